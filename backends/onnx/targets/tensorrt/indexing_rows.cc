// Gathers, scatters and sorts.

#include <algorithm>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/targets/tensorrt/rows.h"

namespace ferry::onnx_backend::tensorrt {
namespace {

constexpr int64_t kTopKLimit = 3840, kMostRounds = 128;

bool Reduces(const Emitter&, const Match& m) {
  return !m.attr("reduction").is_none() && m.attr("reduction").text() != "none";
}

// The indexed axes become one, and so do the others.
Value* ScatterRows(Emitter& e, const Match& m) {
  const Shape &shape = m["x"]->shape(), &given = m["index"]->shape();
  const int64_t depth = given.empty() ? 0 : given.back().AsInt().value_or(0);
  if (depth < 1 || depth > std::ssize(shape)) return nullptr;
  const Expr count = Product(WithoutAxis(given, std::ssize(given) - 1)),
             width = Product(SubShape(shape, depth));
  Shape strides;
  for (int64_t i = 0; i < depth; ++i)
    strides.push_back(Product(SubShape(shape, i + 1, depth)));
  const Formula index(e, e.Reshape(m["index"], {count, depth})),
      sizes(e, e.Ints(SubShape(shape, 0, depth)));
  const Formula rows =
      (Where(index < 0, index + sizes, index) * Formula(e, e.Ints(strides)))
          .Reduce(kReduceSum, {1}, true);
  return e.Reshape(
      e.Like(kScatterElements,
             {e.Reshape(m["x"], {Product(SubShape(shape, 0, depth)), width}),
              e.Expand(rows.value(), {count, width}),
              e.Reshape(m["updates"], {count, width})},
             {{"axis", 0}, {"reduction", m.attr("reduction")}}),
      shape);
}

int64_t SortedAxis(const Match& m) {
  const int64_t axis = m.attr("axis").AsInt().value_or(-1);
  return axis < 0 ? axis + m.type().rank() : axis;
}

Expr SelectedCount(const Match& m) {
  return Product(SubShape(m.type().shape, SortedAxis(m), SortedAxis(m) + 1));
}

// The places along the last axis of all elements but `taken`, in their order.
Value* PlacesLeft(Emitter& e, const Shape& shape, Value* taken) {
  const int64_t last = std::ssize(shape) - 1;
  const Attributes along = {{"axis", last}};
  const Expr left = shape[last] - taken->shape()[last];
  const Formula all(e, e.Expand(e.Range(shape[last]), shape)),
      marks(e, e.Like(kScatterElements,
                      {e.Expand(e.Int(0), shape), taken,
                       e.Expand(e.Int(1), taken->shape())},
                      along)),
      passed(e, e.Like(kCumSum, {marks.value(), e.Int(last)}));
  // A permutation that moves the taken ones to the end.
  const Formula moved = Where(
      Equal(marks, 1), passed + Formula(e, e.Int(left - 1)), all - passed);
  return e.Slice(e.Like(kScatterElements,
                        {all.value(), moved.value(), all.value()}, along),
                 last, 0, left, 1, left);
}

// Each round selects among what the earlier ones left. Overwriting the selected
// elements instead would confuse them with others of the lowest value.
Replacement SelectInRounds(Emitter& e, const Match& m) {
  int64_t wanted = e.sizes().Simplify(SelectedCount(m)).AsInt().value_or(0);
  if (wanted < kTopKLimit || wanted > kMostRounds * (kTopKLimit - 1)) return {};
  const int64_t last = m.type().rank() - 1;
  const Attributes along = {{"axis", last}};
  const auto pick = [&](Value* from, Value* places) {
    return e.Op(kGatherElements, {from, places},
                {from->dtype(), places->shape()}, along);
  };
  Value* x = e.SwapAxes(m.root().input(), SortedAxis(m), last);
  Value* origins = e.Expand(e.Range(x->shape()[last]), x->shape());
  std::vector<Arg> parts[2];
  while (wanted > 0) {
    const int64_t count = std::min(wanted, kTopKLimit - 1);
    const Shape shape = WithSize(x->shape(), last, count);
    const std::vector<Value*> top =
        e.Multi(kTopK, {x, e.Ints({count})},
                {{x->dtype(), shape}, {DType::kI64, shape}},
                WithAttribute(m.root().attrs, "axis", last));
    parts[0].emplace_back(top[0]);
    parts[1].emplace_back(pick(origins, top[1]));
    wanted -= count;
    if (wanted == 0) break;
    Value* left = PlacesLeft(e, x->shape(), top[1]);
    x = pick(x, left);
    origins = pick(origins, left);
  }
  std::vector<Value*> results;
  for (size_t i = 0; i < std::size(parts); ++i) {
    const Type joined = {m.type(i).dtype,
                         WithSize(x->shape(), last, SelectedCount(m))};
    results.push_back(e.SwapAxes(e.Multi(kConcat, parts[i], {joined}, along)[0],
                                 SortedAxis(m), last));
  }
  return results;
}

bool MaySelectTooMany(const Emitter& e, const Match& m) {
  return !e.Knows(Lt(SelectedCount(m), kTopKLimit));
}

Value* DeclareFewSelected(Emitter& e, const Match& m) {
  e.DeclareNotEmpty({kTopKLimit - SelectedCount(m)});
  return nullptr;
}

Replacement SortSelection(Emitter& e, const Match& m) {
  return e.Multi(kTopK, m.root().args, {m.type(0), m.type(1)},
                 WithAttribute(m.root().attrs, "sorted", {}));
}

Expr GatheredSize(const Match& m) {
  const int64_t axis = AxisOf(m.root());
  return SubShape(m["x"]->shape(), axis < 0 ? axis + m["x"]->rank() : axis)[0];
}

bool CountsFromDynamicEnd(const Emitter& e, const Match& m) {
  return !e.sizes().Simplify(GatheredSize(m)).is_constant() &&
         std::ranges::any_of(m["index"]->constant()->ToInts(),
                             [](int64_t index) { return index < 0; });
}

Value* CountFromStart(Emitter& e, const Match& m) {
  const Formula index = Formula(e, m["index"]).To(DType::kI64);
  Value* places =
      m["index"]->rank() == 0
          ? e.Int(GatheredSize(m) + m["index"]->constant()->ToInts()[0])
          : Where(index < 0, index + Formula(e, e.Int(GatheredSize(m))), index)
                .value();
  return e.Op(m.root().op, {m["x"], places}, m.type(), m.root().attrs);
}

bool IsAssert(const Emitter&, const Match& m) {
  return m.root().location != nullptr &&
         m.root().location->module.starts_with("assert: ");
}

// The result of an assert is added to the shapes of Reshape nodes, and its
// index is 1 if it fails.
Value* SpoilTheShapes(Emitter& e, const Match& m) {
  return e.Like(kAdd,
                {e.Op(kGather, {m["x"], m["index"]}, m.type()), m["index"]});
}

}  // namespace

Rows IndexingRows() {
  return {
      {.name = "reducing-scatter",
       .reason = "ScatterND has no reduction",
       .pattern = Op(kScatterND, {"x", "index", "updates"}),
       .when = Reduces,
       .rewrite = ScatterRows,
       .reads = Reads::kNoTypes},
      {.name = "other-reducing-scatter",
       .reason = "ScatterND has no reduction, and ScatterElements can replace "
                 "it only if the number of indexed axes is static",
       .pattern = Op(kScatterND),
       .when = Reduces},
      {.name = "unsorted-top-k",
       .reason = "TopK is always sorted",
       .pattern = Op(kTopK).With("sorted", 0),
       .rewrite = SortSelection,
       .reads = Reads::kNoTypes},
      {.name = "large-top-k",
       .reason = "TopK, which also sorts, must select fewer than 3840 elements",
       .pattern = Op(kTopK),
       .when = MaySelectTooMany,
       .rewrite = SelectInRounds},
      {.name = "dynamic-top-k",
       .reason = "TopK, which also sorts, fails if a dynamic size makes it "
                 "select 3840 elements or more",
       .pattern = Op(kTopK),
       .when = MaySelectTooMany,
       .rewrite = DeclareFewSelected},
      {.name = "other-top-k",
       .reason =
           "TopK, which also sorts, must select fewer than 3840 elements, and "
           "several can replace it only for a static number up to 491392",
       .pattern = Op(kTopK),
       .when = MaySelectTooMany,
       .stage = Stage::kFinal},
      {.name = "negative-index",
       .reason = "A negative index into a dynamic axis is undefined",
       .pattern = Op({kGather, kGatherElements}, {"x", Constant("index")}),
       .when = CountsFromDynamicEnd,
       .rewrite = CountFromStart,
       .stage = Stage::kLate},
      {.name = "silent-assert",
       .reason = "Gather gives 0 for an index out of range, so a run-time "
                 "assert would not fail",
       .pattern = Op(kGather, {"x", "index"}),
       .when = IsAssert,
       .rewrite = SpoilTheShapes,
       .stage = Stage::kFinal,
       .reads = Reads::kNoTypes},
  };
}

}  // namespace ferry::onnx_backend::tensorrt
