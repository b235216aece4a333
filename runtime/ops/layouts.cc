#include "ferry/runtime/ops/layouts.h"

#include <algorithm>

namespace ferry::runtime {

Dims Broadcast(Compute& c, const Dims& a, const Dims& b) {
  Dims shape = a.size() >= b.size() ? a : b;
  const Dims& other = a.size() >= b.size() ? b : a;
  for (size_t i = 1; i <= other.size(); ++i) {
    int64_t& size = shape[shape.size() - i];
    const int64_t wanted = other[other.size() - i];
    if (size == 1) size = wanted;
    if (wanted != size && wanted != 1)
      return c.Fail("the shapes ", a, " and ", b, " do not broadcast");
  }
  return shape;
}

Dims BroadcastStrides(Compute& c, const Dims& from, const Dims& to) {
  if (!c.ok() || Broadcast(c, from, to) != to)
    return c.Fail("the shape ", from, " does not broadcast to ", to);
  Dims strides = DenseStrides(from);
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] == 1) strides[i] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

template <int kOperands>
kernels::Layout<kOperands> MakeLayout(
    Compute& c, const Dims& shape, const std::array<Dims, kOperands>& strides) {
  kernels::Layout<kOperands> layout;
  if (!c.ok() || CountElements(shape).value_or(0) == 0) return layout;
  int last = -1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool merges = last >= 0;
    for (int i = 0; i < kOperands; ++i) {
      merges =
          merges && layout.strides[i][last] == strides[i][axis] * shape[axis];
    }
    if (!merges && ++last == kernels::kMaxRank) {
      c.Unsupported("the shape ", shape, " has more than ", kernels::kMaxRank,
                    " axes that cannot be merged");
      return {};
    }
    layout.shape[last] =
        merges ? layout.shape[last] * shape[axis] : shape[axis];
    for (int i = 0; i < kOperands; ++i)
      layout.strides[i][last] = strides[i][axis];
  }
  layout.rank = std::max(last + 1, 1);
  return layout;
}

template kernels::Layout<1> MakeLayout<1>(Compute&, const Dims&,
                                          const std::array<Dims, 1>&);
template kernels::Layout<2> MakeLayout<2>(Compute&, const Dims&,
                                          const std::array<Dims, 2>&);
template kernels::Layout<3> MakeLayout<3>(Compute&, const Dims&,
                                          const std::array<Dims, 3>&);

kernels::Rows RowsAlong(const Tensor& x, int axis) {
  const int64_t inner = x.Volume(axis + 1, x.rank());
  return {x.Volume(0, axis) * inner, x.dim(axis), inner};
}

}  // namespace ferry::runtime
