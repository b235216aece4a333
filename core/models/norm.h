#ifndef FERRY_CORE_MODELS_NORM_H_
#define FERRY_CORE_MODELS_NORM_H_

#include "ferry/core/models/architecture.h"
#include "ferry/core/models/weights.h"

namespace ferry::models {

// Normalizes the last axis.
class Norm : public nn::Module {
 public:
  Norm(const Scope& scope, const NormSpec& spec, int64_t width)
      : spec_(spec),
        width_(width),
        weight_(scope.Take("weight", {width})),
        bias_(spec.bias ? scope.Take("bias", {width}) : Tensor()) {}

  Tensor forward(const Tensor& x) const {
    if (spec_.kind == NormSpec::Kind::kLayer)
      return x.call("layer_norm",
                    {Dims{width_}, weight_, bias_, spec_.epsilon});
    return x.call("rms_norm",
                  {Dims{width_},
                   spec_.kind == NormSpec::Kind::kRms ? weight_ : weight_ + 1,
                   spec_.epsilon});
  }

 private:
  NormSpec spec_;
  int64_t width_;
  Tensor weight_, bias_;
};

// The stack's kind of norm under `name`, or nothing if that is empty.
class OptionalNorm {
 public:
  OptionalNorm() = default;
  OptionalNorm(const Scope& scope, const std::string& name,
               const StackSpec& stack) {
    if (!name.empty())
      norm_ = (scope / name).Make<Norm>(stack.norm, stack.width);
  }

  Tensor operator()(const Tensor& x) const { return norm_ ? norm_(x) : x; }

 private:
  nn::Child<Norm> norm_;
};

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_NORM_H_
