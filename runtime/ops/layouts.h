// Describes shapes to kernels.
#ifndef FERRY_RUNTIME_OPS_LAYOUTS_H_
#define FERRY_RUNTIME_OPS_LAYOUTS_H_

#include <array>

#include "ferry/runtime/ops/compute.h"

namespace ferry::runtime {

// The shape that both broadcast to.
Dims Broadcast(Compute& c, const Dims& a, const Dims& b);
// The strides of a dense array of shape `from` when it is broadcast to `to`.
Dims BroadcastStrides(Compute& c, const Dims& from, const Dims& to);

// Defined for one to three operands.
template <int kOperands>
kernels::Layout<kOperands> MakeLayout(
    Compute& c, const Dims& shape, const std::array<Dims, kOperands>& strides);

kernels::Rows RowsAlong(const Tensor& x, int axis);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_LAYOUTS_H_
