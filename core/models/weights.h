#ifndef FERRY_CORE_MODELS_WEIGHTS_H_
#define FERRY_CORE_MODELS_WEIGHTS_H_

// Hands a checkpoint's tensors to the modules that are built from it.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "ferry/core/io/torch_save.h"
#include "ferry/core/models/packed_weights.h"
#include "ferry/core/models/projection.h"
#include "ferry/core/nn/layers.h"

namespace ferry::models {

// The tensors of a checkpoint, and the root of its modules. It keeps account of
// those that were asked for, so that none goes unused.
class Weights : public nn::Module {
 public:
  // `renamed` is that of `Architecture`.
  Weights(const TensorsByName& tensors,
          std::vector<std::pair<std::string, std::string>> renamed,
          std::optional<Packing> packing = std::nullopt);

  bool Has(const std::string& name) const { return stored_.contains(name); }
  // The f32 parameter under the first of these names that is stored. Equal
  // tensors under the others are the same parameter. Undefined after a problem.
  Tensor Take(std::span<const std::string> names, const Dims& shape);
  // For a tensor that is used through views. Null after a problem. It holds
  // floats, or else i32 words.
  const HostTensor* TakeStored(const std::string& name, const Dims& shape,
                               bool of_words = false);
  // A parameter that stays in the file, in its stored type.
  static Tensor Parameter(const std::string& name, const HostTensor& stored);

  // Whether the layer with this path is stored as GPTQ or AWQ store it.
  bool IsPacked(const std::string& path) const {
    return packing_ && Has(path + ".qweight");
  }
  // Its tensors are undefined after a problem.
  Projection::Quantized TakePacked(const std::string& path, int64_t in,
                                   int64_t out);

  using Module::Add;

  bool ok() const { return missing_.empty() && unfit_.empty(); }
  // Names what was missing or did not fit, or else what nothing took and whose
  // name starts with none of `ignored`.
  absl::Status Check(std::span<const std::string> ignored) const;

 private:
  struct Stored {
    std::string name;  // As it is in the file.
    HostTensor tensor;
    bool used = false;
    Tensor parameter;
  };

  std::optional<Packing> packing_;
  std::map<std::string, Stored> stored_;
  std::vector<std::string> missing_, unfit_;
};

// A place in the tree of modules.
class Scope {
 public:
  explicit Scope(Weights& weights) : weights_(&weights) {}

  // The module with this dotted name in this one. An empty name stays here.
  Scope operator/(const std::string& name) const;
  const std::string& path() const { return path_; }
  Weights& weights() const { return *weights_; }

  bool Has(const std::string& name) const {
    return weights_->Has((*this / name).path_);
  }
  // `tied` has whole names under which it may be stored too.
  Tensor Take(const std::string& name, const Dims& shape,
              std::vector<std::string> tied = {}) const;

  // Makes this place's module, so that its operations carry the path.
  template <typename T, typename... Arguments>
  nn::Child<T> Make(const Arguments&... arguments) const {
    return weights_->Add(path_, T(*this, arguments...));
  }
  // With `inputs_first`, the stored weight is [in, out].
  nn::Child<Projection> Linear(int64_t in, int64_t out, bool bias,
                               bool inputs_first = false) const;
  nn::Child<Projection> Linear(const Tensor& weight,
                               const Tensor& bias = {}) const;

 private:
  Weights* weights_;
  std::string path_;
};

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_WEIGHTS_H_
