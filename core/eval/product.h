#ifndef FERRY_CORE_EVAL_PRODUCT_H_
#define FERRY_CORE_EVAL_PRODUCT_H_

#include <cstdint>
#include <functional>

#include "ferry/core/tensor/tensor.h"

namespace ferry::eval {

// The product of two matrices of one arithmetic type, with any strides. It is
// f32 for 16-bit floats, so that a bias can be added before rounding.
HostTensor Multiply(const HostTensor& a, const HostTensor& b);

// The f32 matrix `a`, which is not empty, times one that is never held whole.
// `panel(first, count)` gives those of its columns, as the rows of a dense f32
// matrix. It is called from several threads.
HostTensor MultiplyByPanels(
    const HostTensor& a, int64_t columns,
    const std::function<HostTensor(int64_t, int64_t)>& panel);

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_PRODUCT_H_
