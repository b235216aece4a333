#ifndef FERRY_RUNTIME_OPS_QUANTIZATION_H_
#define FERRY_RUNTIME_OPS_QUANTIZATION_H_

#include <cstdint>

#include "ferry/runtime/ops/compute.h"

namespace ferry::runtime {

// Describes `x` with a scale and a zero point as DequantizeLinear takes them:
// one in all, one for each index of `axis`, or one for each block along it.
// Either may be absent. Valid while the tensors and `c` live.
kernels::QuantizedMatrix QuantizedMatrixOf(Compute& c, const Tensor& x,
                                           const Tensor& scale,
                                           const Tensor& zero, int64_t axis,
                                           int64_t block = 0);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_QUANTIZATION_H_
