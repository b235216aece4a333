#ifndef FERRY_CORE_EVAL_FLOAT8_H_
#define FERRY_CORE_EVAL_FLOAT8_H_

#include "ferry/core/tensor/tensor.h"

namespace ferry::eval {

// The four 8-bit floats with a sign.
inline bool IsFloat8(DType dtype) {
  return dtype >= DType::kF8E4M3 && dtype <= DType::kF8E5M2Uz;
}

// As PyTorch 2.13 converts. Each type is arithmetic or a float8. A number
// beyond the range becomes the largest one in f8e4m3fn, infinite in f8e5m2, and
// NaN in the other two.
HostTensor CastThroughFloat8(const HostTensor& x, DType dtype);

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_FLOAT8_H_
