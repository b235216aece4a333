#include "ferry/core/models/projection.h"

namespace ferry::models {

Tensor Projection::forward(const Tensor& x, Here here) const {
  if (!quantized_) return x.call("linear", {weight_, bias_}, here);
  const auto& [codes, scales, zeros, inputs, group, padding, bits] =
      *quantized_;
  Tensor columns = inputs.defined() ? x.index_select(-1, inputs) : x;
  if (padding > 0)
    columns = columns.call("constant_pad_nd", {Dims{0, padding}}, here);
  const Tensor weight = codes.call(
      "torchao::dequantize_affine",
      {Dims{1, group}, scales, zeros, DType::kU8, 0, (1 << bits) - 1}, here);
  return columns.call("linear", {weight, bias_}, here);
}

}  // namespace ferry::models
