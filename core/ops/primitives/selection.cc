// Primitives that index, reduce and order. Indices may count from the end.
#include <algorithm>

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

int64_t AxisOf(const Call& c) {
  return c.builder().Axis(c.integer("axis"), c.self().rank());
}

Val IndexOf(const Call& c) {
  const Val index = c.tensor("index");
  c.Check(index.dtype() == DType::kI64 || index.dtype() == DType::kI32,
          "indices must be i64 or i32");
  return index;
}

std::vector<Type> Taken(const Call& c) {
  const Shape& shape = c.self().shape();
  const int64_t axis = AxisOf(c);
  return {{c.self().dtype(),
           Joined(Joined(SubShape(shape, 0, axis), IndexOf(c).shape()),
                  SubShape(shape, axis + 1))}};
}

std::vector<Type> Gathered(const Call& c) {
  const Val x = c.self(), index = IndexOf(c);
  c.Check(index.rank() == x.rank(), "the index needs the rank of the tensor");
  const int64_t indexed = AxisOf(c);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis == indexed) continue;
    c.builder().Require(Le(index.size(axis), x.size(axis)),
                        "the index is larger than the tensor");
  }
  return {{x.dtype(), index.shape()}};
}

std::vector<Type> GatheredSlices(const Call& c) {
  const Val x = c.self(), index = IndexOf(c);
  return {{x.dtype(),
           Joined(SubShape(index.shape(), 0, index.rank() - 1),
                  SubShape(x.shape(), c.builder().Fix(index.size(-1))))}};
}

// `kWritten` gives the type of the elements that the index picks.
template <ShapeRule kWritten>
std::vector<Type> Scattered(const Call& c) {
  const Val x = c.self(), values = c.tensor("values");
  c.builder().RequireEqual(kWritten(c)[0].shape, values.shape(),
                           "the values do not fit the index");
  c.Check(values.dtype() == x.dtype(),
          "the values need the type of the tensor");
  return {{x.dtype(), x.shape()}};
}

std::vector<Type> Reduced(const Call& c) {
  const Val x = c.self();
  const Dims axes = c.ints("axes");
  const bool needs_element = c.text("kind") == "max" || c.text("kind") == "min";
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      shape.push_back(x.size(axis));
      continue;
    }
    if (c.flag("keep")) shape.emplace_back(1);
    if (needs_element)
      c.builder().Require(Gt(x.size(axis), 0), "the axis is empty");
  }
  return {{x.dtype(), shape}};
}

std::vector<Type> AlongAxis(const Call& c) {
  AxisOf(c);
  return {{c.self().dtype(), c.self().shape()}};
}

constexpr OpDef kSelectionPrimitives[] = {
    Primitive("ferry::take(Tensor self, int axis, Tensor index)", Taken),
    Primitive("ferry::gather(Tensor self, int axis, Tensor index)", Gathered),
    // The last axis of `index` holds coordinates in the first axes of `self`.
    Primitive("ferry::gather_nd(Tensor self, Tensor index)", GatheredSlices),
    // `reduce` is none, add, mul, max or min.
    Primitive(
        "ferry::scatter(Tensor self, int axis, Tensor index, Tensor values, "
        "str reduce)",
        Scattered<Gathered>),
    Primitive("ferry::scatter_nd(Tensor self, Tensor index, Tensor values)",
              Scattered<GatheredSlices>),
    // One row of coordinates for each axis; there is at least one.
    Primitive("ferry::nonzero(Tensor self)",
              [](const Call& c) -> std::vector<Type> {
                return {{DType::kI64,
                         {c.self().rank(), c.builder().NewSize("selected")}}};
              }),

    Primitive("ferry::reduce(Tensor self, str kind, int[] axes, bool keep)",
              Reduced),
    Primitive("ferry::cumsum(Tensor self, int axis)", AlongAxis),
    Primitive("ferry::softmax(Tensor self, int axis, bool log)",
              [](const Call& c) {
                c.Check(IsFloat(c.self().dtype()),
                        "it is only defined for floats");
                return AlongAxis(c);
              }),
    // The first extreme element, or the first NaN. The axis is removed.
    Primitive("ferry::arg_extreme(Tensor self, int axis, bool largest)",
              [](const Call& c) -> std::vector<Type> {
                const int64_t axis = AxisOf(c);
                c.builder().Require(Gt(c.self().size(axis), 0),
                                    "the axis is empty");
                return {{DType::kI64, WithoutAxis(c.self().shape(), axis)}};
              }),
    // The indices of the first k elements in a stable sort. NaN is the largest.
    Primitive("ferry::order(Tensor self, int axis, int k, bool largest)",
              [](const Call& c) -> std::vector<Type> {
                const int64_t axis = AxisOf(c);
                const Expr k = c.size("k");
                c.builder().Require(Ge(k, 0) && Le(k, c.self().size(axis)),
                                    "k is out of range");
                return {{DType::kI64, WithSize(c.self().shape(), axis, k)}};
              }),
};

}  // namespace

std::span<const OpDef> SelectionPrimitives() { return kSelectionPrimitives; }

}  // namespace ferry::ops
