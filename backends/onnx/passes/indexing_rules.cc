// Reads elements from where they come from, and with the simplest operator.

#include <optional>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/passes/rule_sets.h"

namespace ferry::onnx_backend {
namespace {

// Looking through more parts, or further back, would take quadratic time.
constexpr size_t kMaxSearch = 64;

// One position along an axis of a tensor.
struct Place {
  Value* tensor = nullptr;
  int64_t position = 0;
};

// Where a Concat or a Slice took that position from, if that is known.
std::optional<Place> Origin(const Place& place, int64_t axis) {
  if (const Node* slice = place.tensor->DefinedBy(kSlice)) {
    const HostTensor* start = slice->input(1)->constant();
    if (slice->args.size() != 4 || Filling(slice->input(3)) != axis ||
        start == nullptr || start->ToInts()[0] < 0 ||
        !place.tensor->shape()[axis].is_constant()) {
      return std::nullopt;
    }
    return Place{slice->input(), start->ToInts()[0] + place.position};
  }
  const Node* concat = place.tensor->DefinedBy(kConcat);
  if (concat == nullptr || AxisOf(*concat) != axis ||
      concat->args.size() > kMaxSearch) {
    return std::nullopt;
  }
  int64_t position = place.position;
  for (const Arg& part : concat->args) {
    const std::optional<int64_t> size = part.value()->shape()[axis].AsInt();
    if (!size) break;
    if (position < *size) return Place{part.value(), position};
    position -= *size;
  }
  return std::nullopt;
}

Value* SelectAtOrigin(Emitter& e, const Match& m) {
  if (m["index"]->rank() != 0) return nullptr;
  const int64_t axis = AxisOf(m.root());
  const std::optional<int64_t> size = m["x"]->shape()[axis].AsInt();
  Place place = {m["x"], m["index"]->constant()->ToInts()[0]};
  if (place.position < 0) place.position += size.value_or(0);
  if (place.position < 0 || (size && place.position >= *size)) return nullptr;
  for (size_t steps = 0; const auto earlier = Origin(place, axis); ++steps) {
    if (steps == kMaxSearch) return nullptr;
    place = *earlier;
  }
  if (place.tensor == m["x"]) return nullptr;
  if (place.tensor->shape()[axis] == 1)
    return e.Reshape(place.tensor, m.type().shape);
  return e.Op(kGather, {place.tensor, e.Int(place.position)}, m.type(),
              m.root().attrs);
}

// 0, 1, 2 and so on.
Pattern Counting() { return Op(kRange, {Filled(0), "count", Filled(1)}); }

Value* DropWholeGather(Emitter&, const Match& m) {
  return m["x"]->shape() == m.type().shape ? m["x"] : nullptr;
}

// A vector that is spread over a grid, and given one more axis.
Pattern Spread(const char* grid, const char* line, const Pattern& vector) {
  return Op(kReshapeOp,
            {Op(kExpandOp, {OneOf({Op(kReshapeOp, {vector}), vector}).As(line)})
                 .As(grid)});
}

// x[arange(n)[:, None], columns] needs no pair of coordinates for each element.
// The rows must count, so that picking them first makes nothing larger than x.
Value* GatherByAxes(Emitter& e, const Match& m) {
  const Shape& grid = m["row_grid"]->shape();
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(grid); ++axis) {
    if (grid[axis] != 1) axes.push_back(axis);
  }
  const auto runs_along = [&](const Value* line, int64_t axis) {
    return Joined(Shape(grid.size() - line->rank(), 1), line->shape()) ==
           WithSize(Shape(grid.size(), 1), axis, grid[axis]);
  };
  if (axes.size() != 2 || m["column_grid"]->shape() != grid ||
      m["pairs"]->shape() != Joined(grid, {2}) ||
      AxisOf(m.node("pairs")) != std::ssize(grid) ||
      !runs_along(m["row_line"], axes[0]) ||
      !runs_along(m["column_line"], axes[1])) {
    return nullptr;
  }
  Value* x = m["x"];
  for (const int64_t i : {0, 1}) {
    const Expr& count = grid[axes[i]];
    x = e.Op(kGather, {x, e.Reshape(m[i == 0 ? "rows" : "columns"], {count})},
             {x->dtype(), WithSize(x->shape(), i, count)}, {{"axis", i}});
  }
  return e.Reshape(x, m.type().shape);
}

// As for the `position_ids` that a model keeps in a buffer.
Value* CountInsteadOfSlicing(Emitter& e, const Match& m) {
  const HostTensor& buffer = *m["buffer"]->constant();
  const std::optional<double> axis = Filling(m["axis"]);
  if (buffer.dtype() != DType::kI64 || m["axis"]->shape() != Shape{1} ||
      axis != buffer.rank() - 1 || buffer.shape().back() != buffer.numel() ||
      m.type().shape.back().is_constant() ||
      buffer.ToInts() != AxisRange(0, buffer.numel())) {
    return nullptr;
  }
  return e.Reshape(e.Range(m.type().shape.back()), m.type().shape);
}

Value* TakeSortedValues(Emitter&, const Match& m) {
  const Node& sort = m.node("order");
  return sort.attr("axis").AsInt() == AxisOf(m.root()) ? sort.output(0)
                                                       : nullptr;
}

}  // namespace

const Rules& IndexingRules() {
  static const absl::NoDestructor rules(Rules{
      {"select-at-origin", Op(kGather, {"x", Constant("index")}),
       SelectAtOrigin},
      {"drop-whole-gather", Op(kGather, {"x", Counting()}), DropWholeGather},
      {"count-instead-of-slicing",
       Op(kSlice, {Constant("buffer"), Filled(0), "end", "axis"}),
       CountInsteadOfSlicing},
      {"take-sorted-values",
       Op(kGatherElements, {"x", Op(kTopK, {"x", "k"}).Output(1).As("order")}),
       TakeSortedValues},
      {"gather-by-axes",
       Op(kGatherND,
          {"x",
           Op(kConcat, {Spread("row_grid", "row_line", Counting().As("rows")),
                        Spread("column_grid", "column_line", "columns")})
               .As("pairs")}),
       GatherByAxes},
  });
  return *rules;
}

}  // namespace ferry::onnx_backend
