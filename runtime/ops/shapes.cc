// Operators that read or change a shape, and touch no elements.
#include <algorithm>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

Values RunShape(Call& c) {
  const Tensor& x = c.input(0);
  const auto bound = [&](int64_t axis) {
    return axis < 0 ? axis + x.rank() : axis;
  };
  return {IntVector(Part(x.shape, bound(c.IntAttribute("start")),
                         bound(c.IntAttribute("end", x.rank()))))};
}

Values RunSize(Call& c) { return {IntScalar(c.input(0).numel())}; }

Values RunReshape(Call& c) {
  const Tensor& x = c.input(0);
  const Dims wanted = c.Ints(c.input(1));
  Dims shape = wanted;
  for (int axis = 0; axis < std::ssize(shape) && !c.Flag("allowzero"); ++axis) {
    if (shape[axis] == 0) shape[axis] = x.dim(c.Axis(axis, x.rank()));
  }
  if (const auto unknown = std::ranges::find(shape, -1);
      unknown != shape.end()) {
    *unknown = 1;
    const int64_t known = CountElements(shape).value_or(0);
    *unknown = known == 0 ? -1 : x.numel() / known;
  }
  if (CountElements(shape) != x.numel() || c.input(1).rank() != 1 ||
      shape.size() > kMaxTensorRank) {
    return c.Fail("cannot reshape ", x, " to ", wanted);
  }
  return {x.Reshaped(shape)};
}

Values RunFlatten(Call& c) {
  const Tensor& x = c.input(0);
  const int64_t given = c.IntAttribute("axis");
  const int axis = given == x.rank() ? x.rank() : c.Axis(given, x.rank());
  return {x.Reshaped({x.Volume(0, axis), x.Volume(axis, x.rank())})};
}

Values RunSqueeze(Call& c) {
  const Tensor& x = c.input(0);
  const bool listed = c.Has("axes") || c.input(1).present();
  const Dims axes = c.Axes(c.IntList("axes", 1), x.rank());
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (listed ? std::ranges::count(axes, axis) == 0 : x.dim(axis) != 1) {
      shape.push_back(x.dim(axis));
    } else if (x.dim(axis) != 1) {
      return c.Fail("axis ", axis, " of ", x, " is not of size 1");
    }
  }
  return {x.Reshaped(shape)};
}

Values RunUnsqueeze(Call& c) {
  Tensor x = c.input(0);
  Dims axes = c.IntList("axes", 1);
  axes = c.Axes(axes, x.rank() + std::ssize(axes));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) x.shape = Inserted(x.shape, axis, 1);
  return {x};
}

constexpr Operator kShapesOperators[] = {
    {"Flatten", RunFlatten}, {"Reshape", RunReshape},
    {"Shape", RunShape},     {"Size", RunSize},
    {"Squeeze", RunSqueeze}, {"Unsqueeze", RunUnsqueeze},
};

}  // namespace

Operators ShapeOperators() { return kShapesOperators; }

}  // namespace ferry::runtime
