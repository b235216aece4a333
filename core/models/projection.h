#ifndef FERRY_CORE_MODELS_PROJECTION_H_
#define FERRY_CORE_MODELS_PROJECTION_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "ferry/core/nn/layers.h"

namespace ferry::models {

// A linear layer of a checkpoint, whose weight may be quantized.
class Projection : public nn::Module {
 public:
  // The weight is (codes - zeros) * scales, as in `UnpackedLayer`.
  struct Quantized {
    Tensor codes, scales, zeros;
    Tensor inputs;  // May be undefined.
    int64_t group = 0;
    int64_t padding = 0;  // How many columns the codes have beyond the inputs.
    int bits = 0;
  };

  // The bias may be undefined.
  Projection(const Tensor& weight, const Tensor& bias)
      : weight_(AddParameter("weight", weight)),
        bias_(AddParameter("bias", bias)) {}
  Projection(Quantized weight, const Tensor& bias)
      : bias_(AddParameter("bias", bias)), quantized_(std::move(weight)) {}

  Tensor forward(const Tensor& x, Here here = {}) const;

 private:
  Tensor weight_, bias_;
  std::optional<Quantized> quantized_;
};

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_PROJECTION_H_
