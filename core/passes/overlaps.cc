#include "ferry/core/passes/overlaps.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ferry/core/ops/slicing.h"
#include "ferry/core/passes/strides.h"
#include "ferry/core/passes/view_strides.h"

namespace ferry {
namespace {

// Whether elements that are apart in the operand's index may meet in the view.
bool MayInterleave(const ShapeEnv& sizes, const Node& view) {
  return view.Is("ferry::strided") ||
         (view.Is("ferry::windows") &&
          !sizes.Proves(Le(view.arg(2).expr(), view.arg(3).expr())));
}

}  // namespace

bool HasDistinctElements(const ShapeEnv& sizes, std::span<Value* const> views,
                         const Condition& given) {
  const auto interleaves = [&](const Value* view) {
    return MayInterleave(sizes, *view->producer);
  };
  const auto first = std::ranges::find_if(views, [&](const Value* view) {
    return interleaves(view) || view->producer->Is("ferry::expand");
  });
  if (first == views.end()) return true;
  const Shape &whole = (*first)->producer->input()->shape(),
              &shape = views.back()->shape();
  if (Product(shape) == 0) return true;
  const auto distinct = [&](SizeCase& c) {
    if (!c.Holds(given)) return true;
    // Up to there the elements are distinct, so any such layout serves.
    Placement x = InFormat(whole);
    for (const Value* view : std::span(first, views.end())) {
      StrideStep step = StrideStep::Of(*view);
      if (step.op == "ferry::contiguous") continue;
      if (step.op == "ferry::view") step.args[2] = true;
      x = step.Apply(c, std::move(x));
      if (x.is_copy) return false;
    }
    if (std::ranges::none_of(views, interleaves)) return !IsBroadcast(c, x);
    for (Expr& stride : x.strides) stride = c.Resolve(stride);
    return c.Holds(ops::HasNoOverlap(c.sizes(), shape, x.strides));
  };
  return WhereTrue(sizes, Joined(shape, whole), distinct) == Condition(true);
}

}  // namespace ferry
