#include "ferry/core/models/families.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"

namespace ferry::models {

int64_t HeadSizeOf(int64_t width, const Config& heads, int64_t fallback) {
  const int64_t count = heads.Size(fallback);
  if (width % count == 0) return width / count;
  heads.Reject(absl::StrCat("must divide the hidden size, ", width));
  return 1;
}

std::optional<int64_t> ReadTokenId(const Config& setting,
                                   std::optional<int64_t> fallback) {
  if (setting.is_set()) return setting.Integer(0);
  return setting.is_null() ? std::nullopt : fallback;
}

int64_t ReadLabelCount(const Config& config, int64_t fallback) {
  const Config labels = config["id2label"];
  return config["num_labels"].Integer(
      labels.json().is_object() ? std::ssize(labels.json()) : fallback);
}

std::vector<bool> ReadSlidingLayers(const Config& config,
                                    std::vector<bool> usual) {
  const Config setting = config["layer_types"];
  if (!setting.is_set()) return usual;
  const std::vector<Config> types = setting.items();
  if (types.size() != usual.size()) {
    setting.Reject(absl::StrCat("must have an entry for each of the ",
                                usual.size(), " layers"));
    return usual;
  }
  for (size_t i = 0; i < types.size(); ++i) {
    usual[i] = types[i].Text() == "sliding_attention";
    if (!usual[i] && types[i].Text() != "full_attention")
      types[i].Unsupported();
  }
  return usual;
}

HeadStep LinearStep(std::string name, int64_t size, bool bias) {
  return {.kind = HeadStep::Kind::kLinear,
          .name = std::move(name),
          .size = size,
          .bias = bias};
}

HeadStep NormStep(std::string name) {
  return {HeadStep::Kind::kNorm, std::move(name)};
}

HeadStep ActivationStep(Activation activation) {
  return {.kind = HeadStep::Kind::kActivation, .activation = activation};
}

HeadStep VocabularyStep(const std::string& name, bool tied, TableSpec& tokens,
                        bool bias) {
  HeadStep step = LinearStep(name, tokens.rows, bias);
  if (!tied) return step;
  step.tied = tokens.names;
  tokens.names.push_back(name + ".weight");
  return step;
}

HeadSpec FeatureHead() { return {.outputs = {"last_hidden_state"}}; }

HeadSpec SpanHead(std::string name, std::vector<HeadStep> before) {
  before.push_back(LinearStep(std::move(name), 2));
  return {.steps = std::move(before),
          .outputs = {"start_logits", "end_logits"}};
}

}  // namespace ferry::models
