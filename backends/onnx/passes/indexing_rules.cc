// Reads elements from where they come from, and with the simplest operator.

#include <optional>
#include <vector>

#include "ferry/backends/onnx/passes/rules.h"
#include "ferry/backends/onnx/sized_ops.h"

namespace ferry::onnx_backend {
namespace {

// Looking through more parts, or further back, would take quadratic time.
constexpr size_t kMaxSearch = 64;

int64_t AxisOf(const Node& node) {
  return node.attr("axis").AsInt().value_or(0);
}

// One position along an axis of a tensor.
struct Place {
  Value* tensor = nullptr;
  int64_t position = 0;
};

// Where a Concat or a Slice took that position from, if that is known.
std::optional<Place> Origin(const Place& place, int64_t axis) {
  if (const Node* slice = place.tensor->DefinedBy("Slice")) {
    const HostTensor* start = slice->input(1)->constant();
    if (slice->args.size() != 4 || Filling(slice->input(3)) != axis ||
        start == nullptr || start->ToInts()[0] < 0 ||
        !place.tensor->shape()[axis].is_constant()) {
      return std::nullopt;
    }
    return Place{slice->input(), start->ToInts()[0] + place.position};
  }
  const Node* concat = place.tensor->DefinedBy("Concat");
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

Value* SelectAtOrigin(RuleContext& context, const Node& gather) {
  const HostTensor* index = gather.input(1)->constant();
  if (index == nullptr || index->rank() != 0) return nullptr;
  const int64_t axis = AxisOf(gather);
  const std::optional<int64_t> size = gather.input()->shape()[axis].AsInt();
  Place place = {gather.input(), index->ToInts()[0]};
  if (place.position < 0) place.position += size.value_or(0);
  if (place.position < 0 || (size && place.position >= *size)) return nullptr;
  for (size_t steps = 0; const auto earlier = Origin(place, axis); ++steps) {
    if (steps == kMaxSearch) return nullptr;
    place = *earlier;
  }
  Emitter& e = context.emitter;
  const Type& type = gather.output()->type;
  if (place.tensor == gather.input()) return nullptr;
  if (place.tensor->shape()[axis] == 1)
    return e.Reshape(place.tensor, type.shape);
  return e.Op("Gather", {place.tensor, e.Int(place.position)}, type,
              gather.attrs);
}

// Whether a vector holds 0, 1, 2 and so on.
bool Counts(const Value* index) {
  const Node* range = index->DefinedBy("Range");
  return range != nullptr && Filling(range->input(0)) == 0 &&
         Filling(range->input(2)) == 1;
}

Value* DropWholeGather(RuleContext&, const Node& gather) {
  return Counts(gather.input(1)) &&
                 gather.input()->shape() == gather.output()->shape()
             ? gather.input()
             : nullptr;
}

// The vector that `coordinates` repeats along all axes of `grid` but `axis`.
// `coordinates` has one more axis than the grid, of size 1.
Value* Coordinate(Value* coordinates, const Shape& grid, int64_t axis) {
  const Node* reshape = coordinates->DefinedBy(kReshapeOp);
  const Node* expand =
      reshape ? reshape->input()->DefinedBy(kExpandOp) : nullptr;
  if (expand == nullptr || expand->output()->shape() != grid) return nullptr;
  Value* line = expand->input();
  if (Joined(Shape(grid.size() - line->rank(), 1), line->shape()) !=
      WithSize(Shape(grid.size(), 1), axis, grid[axis])) {
    return nullptr;
  }
  if (const Node* inner = line->DefinedBy(kReshapeOp)) line = inner->input();
  return line;
}

// x[arange(n)[:, None], columns] needs no pair of coordinates for each element.
// The rows must count, so that picking them first makes nothing larger than x.
Value* GatherByAxes(RuleContext& context, const Node& gather) {
  const Node* pairs = gather.input(1)->DefinedBy("Concat");
  const Shape grid =
      WithoutAxis(gather.input(1)->shape(), gather.input(1)->rank() - 1);
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(grid); ++axis) {
    if (grid[axis] != 1) axes.push_back(axis);
  }
  if (pairs == nullptr || pairs->args.size() != 2 || axes.size() != 2 ||
      AxisOf(*pairs) != std::ssize(grid) ||
      gather.input(1)->shape().back() != 2) {
    return nullptr;
  }
  Value* const lines[] = {Coordinate(pairs->input(0), grid, axes[0]),
                          Coordinate(pairs->input(1), grid, axes[1])};
  if (lines[0] == nullptr || lines[1] == nullptr || !Counts(lines[0]))
    return nullptr;
  Emitter& e = context.emitter;
  Value* x = gather.input();
  for (const int64_t i : {0, 1}) {
    const Expr& count = grid[axes[i]];
    x = e.Op("Gather", {x, e.Reshape(lines[i], {count})},
             {x->dtype(), WithSize(x->shape(), i, count)}, {{"axis", i}});
  }
  return e.Reshape(x, gather.output()->shape());
}

constexpr Rule kRules[] = {
    {"Gather", SelectAtOrigin},
    {"Gather", DropWholeGather},
    {"GatherND", GatherByAxes},
};

}  // namespace

std::span<const Rule> IndexingRules() { return kRules; }

}  // namespace ferry::onnx_backend
