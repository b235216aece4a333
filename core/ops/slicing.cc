#include "ferry/core/ops/slicing.h"

#include <algorithm>

namespace ferry::ops {
namespace {

// No axis is this long, so a bound beyond it stands for that end of the axis.
constexpr int64_t kFar = int64_t{1} << 60;

Expr FromFront(const ShapeEnv& sizes, const Expr& index, const Expr& size) {
  if (index.is_constant() && index.offset() >= kFar) return size;
  if (index.is_constant() && index.offset() <= -kFar) return 0;
  if (sizes.Proves(Ge(index, 0))) return index;
  if (sizes.Proves(Lt(index, 0))) return index + size;
  return index + size * Min(Max(-index, 0), 1);
}

}  // namespace

SliceExtent ExtentOfSlice(const ShapeEnv& sizes, const Expr& size,
                          const Expr& start, const Expr& end,
                          const Expr& step) {
  // Each bound is clamped on one side only, which gives x[1:] and x[:-1] the
  // same form.
  const Expr first = sizes.Simplify(Max(FromFront(sizes, start, size), 0));
  const Expr last = sizes.Simplify(Min(FromFront(sizes, end, size), size));
  return {first, sizes.Simplify(CeilDiv(Max(last - first, 0), step))};
}

bool IsClamped(const Expr& size) {
  return size.AsAtom() != nullptr && size.AsAtom()->kind == Atom::Kind::kMin;
}

// Each stride must step over all that the smaller ones reach.
Condition HasNoOverlap(const ShapeEnv& sizes, const std::vector<Expr>& shape,
                       const std::vector<Expr>& strides) {
  std::vector<size_t> order;
  for (size_t axis = shape.size(); axis-- > 0;) order.push_back(axis);
  std::ranges::stable_sort(order, {}, [&](size_t axis) {
    return sizes.Example(strides[axis]).value_or(kFar);
  });
  Condition apart;
  Expr reach = 0;
  for (const size_t axis : order) {
    apart = apart && (Le(shape[axis], 1) || Gt(strides[axis], reach));
    reach = reach + (shape[axis] - 1) * strides[axis];
  }
  return apart;
}

}  // namespace ferry::ops
