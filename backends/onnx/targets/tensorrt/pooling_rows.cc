// The forms of pooling that TensorRT lacks.

#include <algorithm>
#include <cmath>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/targets/tensorrt/rows.h"

namespace ferry::onnx_backend::tensorrt {
namespace {

int64_t ItemOr(const Match& m, std::string_view list, size_t i,
               int64_t fallback) {
  const Dims items = m.attr(list).ints();
  return i < items.size() ? items[i] : fallback;
}

bool HasItemOtherThan(const Match& m, std::string_view list, int64_t usual) {
  return std::ranges::any_of(m.attr(list).ints(),
                             [=](int64_t item) { return item != usual; });
}

bool IsDilated(const Emitter&, const Match& m) {
  return HasItemOtherThan(m, "dilations", 1);
}

// What the windows read, as [windows, elements of one].
struct WindowTable {
  // An element in the padding has the place of the window's nearest one that is
  // not. That changes neither the maximum nor where it is first found.
  Formula places;
  Formula inside;
};

WindowTable AlongOneAxis(Emitter& e, const Match& m, size_t axis) {
  const Expr size = m["x"]->shape()[2 + axis], count = m.type().shape[2 + axis];
  const auto integer = [&](const Expr& n) { return Formula(e, e.Int(n)); };
  const int64_t dilation = ItemOr(m, "dilations", axis, 1);
  const Formula starts =
      Formula(e, e.Reshape(e.Range(count, ItemOr(m, "strides", axis, 1)),
                           {count, 1})) -
      integer(ItemOr(m, "pads", axis, 0));
  const Formula all = starts +
                      Formula(e, e.Range(ItemOr(m, "kernel_shape", axis, 1),
                                         dilation)),
                end = integer(size - 1),
                first = starts.Apply(kMod, integer(dilation)),
                last = end - (end - starts).Apply(kMod, integer(dilation));
  const Formula places =
      all.Apply(kMax, first).Apply(kMin, last).Apply(kMax, integer(0));
  return {places, Equal(places, all).Apply(kAnd, all < end + 1)};
}

// Gives `op` of each entry of `outer` with each of `inner`, as one table.
Formula Crossed(const OpName& op, const Formula& outer, const Formula& inner) {
  Emitter& e = outer.emitter();
  const Shape a = outer.value()->shape(), b = inner.value()->shape();
  return {e, e.Reshape(e.Zip(op, e.Reshape(outer.value(), {a[0], 1, a[1], 1}),
                             e.Reshape(inner.value(), {1, b[0], 1, b[1]})),
                       {a[0] * b[0], a[1] * b[1]})};
}

Replacement PoolByGathering(Emitter& e, const Match& m) {
  const std::string_view automatic = m.attr("auto_pad").text();
  if (automatic.starts_with("SAME") || m.attr("storage_order").AsInt() == 1)
    return {};
  const Shape& shape = m["x"]->shape();
  WindowTable table = AlongOneAxis(e, m, 0);
  for (size_t axis = 1; axis + 2 < shape.size(); ++axis) {
    const WindowTable next = AlongOneAxis(e, m, axis);
    table = {Crossed(kAdd, table.places * Formula(e, e.Int(shape[2 + axis])),
                     next.places),
             Crossed(kAnd, table.inside, next.inside)};
  }
  const DType dtype = m.type().dtype;
  const Expr planes = shape[0] * shape[1], space = Product(SubShape(shape, 2));
  const Shape sizes = table.places.value()->shape();
  Formula windows(
      e,
      e.Op(kGather, {e.Reshape(m["x"], {planes, space}), table.places.value()},
           {dtype, Joined({planes}, sizes)}, {{"axis", 1}}));
  // A dilated window can step over the whole input.
  if (IsFloat(dtype) && IsDilated(e, m) && HasItemOtherThan(m, "pads", 0))
    windows = Where(table.inside, windows, windows.Number(-INFINITY));
  Value* maxima =
      e.Reshape(windows.Reduce(kReduceMax, {2}, false).value(), m.type().shape);
  if (m.root().outputs.size() == 1) return maxima;

  const Type indices = {DType::kI64, {planes, sizes[0]}};
  const Formula winners(e, e.Op(kArgMax, {windows.value()}, indices,
                                {{"axis", 2}, {"keepdims", 0}}));
  const Formula places(
      e, e.Op(kGather,
              {e.Reshape(table.places.value(), {Product(sizes)}),
               (winners + Formula(e, e.Range(sizes[0], sizes[1]))).value()},
              indices));
  const Formula offsets = Formula(e, e.Reshape(e.Range(planes), {planes, 1})) *
                          Formula(e, e.Int(space));
  return std::vector{maxima,
                     e.Reshape((places + offsets).value(), m.type().shape)};
}

Value* PoolOneRow(Emitter& e, const Match& m) {
  Attributes attributes = m.root().attrs;
  for (auto& [name, arg] : attributes) {
    const Dims items = arg.ints();
    if (items.empty()) continue;
    arg = name == "pads" ? Dims{0, items.front(), 0, items.back()}
                         : Dims{1, items.front()};
  }
  return e.Reshape(
      e.Op(m.root().op, {e.Reshape(m["x"], WithAxis(m["x"]->shape(), 2, 1))},
           {m.type().dtype, WithAxis(m.type().shape, 2, 1)}, attributes),
      m.type().shape);
}

size_t AxesOf(const Match& m) { return m.attr("kernel_shape").items().size(); }

bool GivesIndices(const Emitter&, const Match& m) {
  return m.root().outputs.size() > 1;
}

}  // namespace

Rows PoolingRows() {
  const Pattern max_pool = Op(kMaxPool, {"x"}),
                any_pool = Op({kAveragePool, kMaxPool, "LpPool"}, {"x"});
  return {
      {.name = "pooling-indices",
       .reason = "MaxPool gives no indices",
       .pattern = max_pool,
       .when = GivesIndices,
       .rewrite = PoolByGathering,
       .reads = Reads::kNoTypes},
      {.name = "dilated-max-pooling",
       .reason = "MaxPool has no dilation",
       .pattern = max_pool,
       .when = IsDilated,
       .rewrite = PoolByGathering,
       .reads = Reads::kNoTypes},
      {.name = "pooling-of-integers",
       .reason = "MaxPool takes no integers",
       .pattern =
           max_pool.Where([](const Value& y) { return IsInteger(y.dtype()); }),
       .rewrite = PoolByGathering,
       .reads = Reads::kElementTypes},
      {.name = "pooling-of-one-axis",
       .reason = "Pooling is over two or three axes, not one",
       .pattern = Op({kAveragePool, kMaxPool}, {"x"}),
       .when =
           [](const Emitter& e, const Match& m) {
             return AxesOf(m) == 1 && !GivesIndices(e, m);
           },
       .rewrite = PoolOneRow,
       .reads = Reads::kNoTypes},
      {.name = "other-pooling",
       .reason = "Pooling has no dilation, no indices and at most three axes",
       .pattern = any_pool,
       .when =
           [](const Emitter& e, const Match& m) {
             return IsDilated(e, m) || GivesIndices(e, m) || AxesOf(m) > 3;
           },
       .reads = Reads::kNoTypes},
  };
}

}  // namespace ferry::onnx_backend::tensorrt
