#ifndef FERRY_CORE_MODELS_FAMILIES_H_
#define FERRY_CORE_MODELS_FAMILIES_H_

// The architectures that Ferry defines, and what their definitions share.

#include <span>
#include <string>
#include <string_view>

#include "ferry/core/models/architecture.h"
#include "ferry/core/models/config.h"

namespace ferry::models {

struct Family {
  std::string_view model_type;
  std::string_view class_prefix;
  // What a checkpoint with a head puts before the names of the other weights.
  std::string_view base;
  // `base` is that prefix with its dot, or empty. Errors go to `config`.
  Architecture (*describe)(const Config& config, const std::string& base);
};

// Each list is in the file of its name.
std::span<const Family> Decoders();
std::span<const Family> Encoders();
std::span<const Family> EncoderDecoders();

inline constexpr int64_t kMaxLayers = 10'000;

// The size of each head, where they share the width equally.
int64_t HeadSizeOf(int64_t width, const Config& heads, int64_t fallback);
// The setting's id; nothing if it is null, or missing and without a fallback.
std::optional<int64_t> ReadTokenId(const Config& setting,
                                   std::optional<int64_t> fallback);
int64_t ReadLabelCount(const Config& config, int64_t fallback = 2);
// Whether each layer has a sliding window: as `layer_types` says, or else as
// `usual` does.
std::vector<bool> ReadSlidingLayers(const Config& config,
                                    std::vector<bool> usual);

HeadStep LinearStep(std::string name, int64_t size, bool bias = true);
HeadStep NormStep(std::string name);
HeadStep ActivationStep(Activation activation);
// The projection to the vocabulary. If `tied`, it and `tokens` learn each
// other's names.
HeadStep VocabularyStep(const std::string& name, bool tied, TableSpec& tokens,
                        bool bias = false);

HeadSpec FeatureHead();
// A head that ends in a linear layer with a start and an end score.
HeadSpec SpanHead(std::string name, std::vector<HeadStep> before = {});

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_FAMILIES_H_
