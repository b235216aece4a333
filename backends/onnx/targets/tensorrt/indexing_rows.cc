// Gathers, scatters and sorts.

#include <algorithm>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/targets/tensorrt/rows.h"

namespace ferry::onnx_backend::tensorrt {
namespace {

constexpr int64_t kTopKLimit = 3840;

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

Expr SelectedCount(const Match& m) {
  const int64_t axis = m.attr("axis").AsInt().value_or(-1);
  return SubShape(m.type().shape, axis < 0 ? axis + m.type().rank() : axis)[0];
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
      {.name = "dynamic-top-k",
       .reason = "TopK, which also sorts, fails if a dynamic size makes it "
                 "select 3840 elements or more",
       .pattern = Op(kTopK),
       .when = MaySelectTooMany,
       .rewrite = DeclareFewSelected},
      {.name = "large-top-k",
       .reason = "TopK, which also sorts, must select fewer than 3840 elements",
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
