#ifndef FERRY_CORE_EVAL_PRODUCT_H_
#define FERRY_CORE_EVAL_PRODUCT_H_

#include "ferry/core/tensor/tensor.h"

namespace ferry::eval {

// The product of two matrices of one arithmetic type, with any strides. It is
// f32 for 16-bit floats, so that a bias can be added before rounding.
HostTensor Multiply(const HostTensor& a, const HostTensor& b);

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_PRODUCT_H_
