// Primitives that make, copy, view and rearrange tensors. Axes count from the
// front.
#include <algorithm>

#include "ferry/core/ops/families.h"
#include "ferry/core/ops/slicing.h"

namespace ferry::ops {
namespace {

// The argument `axis`, which must exist even in a 0-d tensor.
int64_t AxisOfTensor(const Call& c, const Val& x) {
  return c.builder().Axis(c.integer("axis"), x.rank());
}

std::vector<Type> Like(const Call& c, Shape shape) {
  for (const Expr& size : shape)
    c.builder().Require(Ge(size, 0), "a size is negative");
  return {{c.self().dtype(), std::move(shape)}};
}

std::vector<Type> SameType(const Call& c) {
  return {{c.self().dtype(), c.self().shape()}};
}

std::vector<Type> Reshaped(const Call& c) {
  const Shape shape = c.sizes("shape");
  std::vector<Type> types = Like(c, shape);
  if (const Condition fits = Eq(c.self().numel(), Product(shape));
      !fits.AsBool().value_or(false)) {
    c.builder().Require(fits, "cannot view " + ToString(c.self().shape()) +
                                  " as " + ToString(shape));
  }
  return types;
}

std::vector<Type> Permuted(const Call& c) {
  const Dims order = c.ints("order");
  c.Check(std::ranges::is_permutation(order, c.self().AllAxes()),
          "the order must name each axis once");
  return {{c.self().dtype(), ferry::Permuted(c.self().shape(), order)}};
}

std::vector<Type> Sliced(const Call& c) {
  const Val x = c.self();
  const int64_t axis = AxisOfTensor(c, x);
  c.builder().Require(Gt(c.size("step"), 0), "the step must be positive");
  const SliceExtent extent =
      ExtentOfSlice(c.builder().sizes(), x.size(axis), c.size("start"),
                    c.size("end"), c.size("step"));
  return {{x.dtype(), WithSize(x.shape(), axis, extent.count)}};
}

std::vector<Type> Selected(const Call& c) {
  const Val x = c.self();
  const int64_t axis = AxisOfTensor(c, x);
  const Expr index = c.size("index");
  c.builder().Require(Ge(index, -x.size(axis)) && Lt(index, x.size(axis)),
                      "the index is out of range");
  return {{x.dtype(), WithoutAxis(x.shape(), axis)}};
}

std::vector<Type> Expanded(const Call& c) {
  const Val x = c.self();
  const Shape shape = c.sizes("shape");
  if (!c.Check(std::ssize(shape) >= x.rank(), "it cannot remove axes"))
    return {};
  for (int64_t axis = -x.rank(); axis < 0; ++axis) {
    const Expr from = x.size(axis), to = shape.end()[axis];
    if (from == 1 || from == to) continue;
    const bool stretched = c.builder().sizes().Example(Eq(from, to)) == false;
    c.builder().Require(
        to.is_constant() && !stretched && !IsClamped(from)
            ? Eq(from, to)
            : Eq(from, to) || Eq(from, 1),
        "cannot expand " + ToString(x.shape()) + " to " + ToString(shape));
  }
  return Like(c, shape);
}

std::vector<Type> Split(const Call& c) {
  const Val x = c.self();
  const int64_t axis = AxisOfTensor(c, x);
  std::vector<Type> parts;
  Expr total = 0;
  for (const Expr& size : c.sizes("sizes")) {
    c.builder().Require(Ge(size, 0), "a size is negative");
    parts.push_back({x.dtype(), WithSize(x.shape(), axis, size)});
    total = total + size;
  }
  c.builder().Require(Eq(total, x.size(axis)),
                      "the parts do not add up to the axis");
  return parts;
}

std::vector<Type> Windows(const Call& c) {
  const Val x = c.self();
  const int64_t axis = AxisOfTensor(c, x);
  const Expr size = c.size("size"), step = c.size("step");
  c.builder().Require(Gt(step, 0), "the step must be positive");
  c.builder().Require(Ge(x.size(axis), size),
                      "the window is longer than the axis");
  const Expr count = FloorDiv(x.size(axis) - size, step) + 1;
  return Like(c, WithAxis(WithSize(x.shape(), axis, count), axis + 1, size));
}

std::vector<Type> Strided(const Call& c) {
  const Shape shape = c.sizes("shape"), strides = c.sizes("strides");
  if (!c.Check(shape.size() == strides.size(), "each axis needs a stride"))
    return {};
  Expr last = c.size("offset");
  c.builder().Require(Ge(last, 0), "the offset is negative");
  for (size_t i = 0; i < shape.size(); ++i) {
    c.builder().Require(Ge(strides[i], 0), "a stride is negative");
    last = last + (shape[i] - 1) * strides[i];
  }
  c.builder().Require(Lt(last, c.self().size(0)) || Eq(Product(shape), 0),
                      "the view reaches outside the tensor");
  return Like(c, shape);
}

std::vector<Type> Reinterpreted(const Call& c) {
  const Val x = c.self();
  const DType dtype = c.dtype({});
  for (const DType each : {x.dtype(), dtype}) {
    if (SizeOf(each) == 0 || BitsOf(each) != 8 * SizeOf(each)) {
      c.builder().Unsupported("a type that does not fill whole bytes");
      return {};
    }
  }
  const Expr bytes = x.size(-1) * SizeOf(x.dtype());
  c.builder().Require(Eq(Mod(bytes, SizeOf(dtype)), 0),
                      "the last axis does not hold a whole number of elements");
  if (x.rank() == 0) return {{dtype}};
  return {{dtype,
           WithSize(x.shape(), x.rank() - 1, FloorDiv(bytes, SizeOf(dtype)))}};
}

std::vector<Type> Concatenated(const Call& c) {
  const std::vector<Val> parts = c.tensors("parts");
  if (!c.Check(!parts.empty(), "there are no tensors")) return {};
  const int64_t axis = AxisOfTensor(c, parts[0]);
  Expr total = 0;
  for (const Val& part : parts) {
    c.builder().RequireEqual(WithSize(parts[0].shape(), axis, part.size(axis)),
                             part.shape(),
                             "the tensors differ on another axis");
    total = total + part.size(axis);
  }
  return {{parts[0].dtype(), WithSize(parts[0].shape(), axis, total)}};
}

std::vector<Type> Tiled(const Call& c) {
  Shape shape = c.sizes("repeats");
  for (int64_t i = 0; i < std::ssize(shape); ++i)
    shape[i] = shape[i] * c.self().size(i);
  return Like(c, shape);
}

std::vector<Type> Padded(const Call& c) {
  const Val x = c.self();
  const Shape pads = c.sizes("pads");
  if (!c.Check(std::ssize(pads) == 2 * x.rank(), "two pads for each axis"))
    return {};
  Shape shape = x.shape();
  for (int64_t i = 0; i < x.rank(); ++i) {
    const Expr widest = Max(pads[i], pads[i + x.rank()]);
    if (c.text("mode") != "constant" && widest != 0) {
      c.builder().Require(
          Gt(shape[i], c.text("mode") == "reflect" ? widest : 0),
          "the axis is too short for this padding");
    }
    shape[i] = shape[i] + pads[i] + pads[i + x.rank()];
  }
  return Like(c, shape);
}

constexpr OpDef kLayoutPrimitives[] = {
    // A symbolic size as a 0-d tensor.
    Primitive("ferry::size(int size)",
              [](const Call&) -> std::vector<Type> { return {{DType::kI64}}; }),
    // Makes a 0-d i64 tensor the value of a symbol.
    Primitive("ferry::define(Tensor self, str symbol)",
              [](const Call&) -> std::vector<Type> { return {}; }),
    // Marks a 0-d tensor as a Python number.
    Primitive("ferry::number(Tensor self)",
              [](const Call& c) -> std::vector<Type> {
                return {Type::Number(c.self().dtype())};
              }),
    Primitive("ferry::iota(int count)",
              [](const Call& c) -> std::vector<Type> {
                c.builder().Require(Ge(c.size("count"), 0),
                                    "a size is negative");
                return {{DType::kI64, {c.size("count")}}};
              }),
    // Uniform in [0, 1), or standard normal.
    Primitive("ferry::random(int[] shape, bool normal)",
              [](const Call& c) -> std::vector<Type> {
                return {{DType::kF32, c.sizes("shape")}};
              }),
    Primitive("ferry::cast(Tensor self, ScalarType dtype)",
              [](const Call& c) -> std::vector<Type> {
                if (SizeOf(c.dtype({})) == 0)
                  c.builder().Unsupported(
                      "converting to a type that is not a number");
                return {{c.dtype({}), c.self().shape()}};
              }),
    // `format` is a memory format: preserve, contiguous, channels_last, or
    // unknown for any other strides. `like` has the strides to preserve.
    Primitive(
        "ferry::copy(Tensor self, str format='preserve', Tensor? like=None)",
        SameType),
    // The only primitive that mutates: it stores `values` in `self`.
    Primitive("ferry::write(Tensor self, Tensor values)",
              [](const Call& c) -> std::vector<Type> {
                c.builder().RequireEqual(
                    c.self().shape(), c.tensor("values").shape(),
                    "an in-place operator cannot change a shape");
                return {};
              }),

    // Row-major order is kept. With `or_copy`, the result is a copy unless the
    // strides allow a view.
    ViewPrimitive("ferry::view(Tensor self, int[] shape, bool or_copy=False)",
                  Reshaped),
    // `self`, as input or output `index` of a call of a module that is kept.
    ViewPrimitive(
        "ferry::boundary(Tensor self, str module, int call, bool input, "
        "int index)",
        SameType),
    // `self` if it is already in this memory format, and otherwise a copy.
    ViewPrimitive("ferry::contiguous(Tensor self, str format)", SameType),
    ViewPrimitive("ferry::permute(Tensor self, int[] order)", Permuted),
    // The bounds are Python's: negative ones count from the end, and all clamp.
    ViewPrimitive(
        "ferry::slice(Tensor self, int axis, int start, int end, int step)",
        Sliced),
    ViewPrimitive("ferry::select(Tensor self, int axis, int index)", Selected),
    ViewPrimitive("ferry::expand(Tensor self, int[] shape)", Expanded),
    ViewPrimitive("ferry::split(Tensor self, int axis, int[] sizes)", Split),
    // Replaces `axis` by two: the windows, and the places in a window.
    ViewPrimitive("ferry::windows(Tensor self, int axis, int size, int step)",
                  Windows),
    // Of a dense vector.
    ViewPrimitive(
        "ferry::strided(Tensor self, int[] shape, int[] strides, int offset)",
        Strided),
    // The same bytes, with a last axis as long as they make it.
    ViewPrimitive("ferry::bitcast(Tensor self, ScalarType dtype)",
                  Reinterpreted),
    // Of the last two axes, which have one length.
    ViewPrimitive("ferry::diagonal(Tensor self)",
                  [](const Call& c) {
                    return Like(
                        c, WithoutAxis(c.self().shape(), c.self().rank() - 1));
                  }),

    Primitive("ferry::cat(Tensor[] parts, int axis)", Concatenated,
              Promote::kCommon),
    Primitive("ferry::flip(Tensor self, int[] axes)", SameType),
    Primitive("ferry::tile(Tensor self, int[] repeats)", Tiled),
    // `pads` has all the leading counts, then the trailing ones; none is
    // negative. `mode` is constant, reflect or edge.
    Primitive(
        "ferry::pad(Tensor self, int[] pads, str mode, Tensor? value=None)",
        Padded),
    // Zeroes one side of a diagonal of the last two axes.
    Primitive("ferry::triangle(Tensor self, int diagonal, bool upper)",
              [](const Call& c) {
                c.Check(c.self().rank() >= 2, "it needs at least two axes");
                return SameType(c);
              }),
};

}  // namespace

std::span<const OpDef> LayoutPrimitives() { return kLayoutPrimitives; }

}  // namespace ferry::ops
