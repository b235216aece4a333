#include "ferry/core/frontends/torchscript/collected_views.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "ferry/core/base/lists.h"
#include "ferry/core/frontends/writes/aliases.h"

namespace ferry::torchscript {
namespace {

// Whether no write can change which views it gives.
bool OnlyCollectsViews(const Node& loop) {
  if (!loop.Is(kLoopOp) || loop.args.size() > 2) return false;
  return std::ranges::all_of(loop.regions[0].nodes, [](const auto& node) {
    // Unlike reshape, these never copy.
    return node->op.starts_with("python::") ||
           IsOneOf(node->op.text(),
                   {"aten::_assert_scalar", "aten::size", "aten::select",
                    "aten::slice", "aten::narrow", "aten::t", "aten::transpose",
                    "aten::permute", "aten::unsqueeze", "aten::view",
                    "aten::diagonal", "aten::expand", "aten::detach"});
  });
}

}  // namespace

Arg AsOneView(Machine& machine, const Block& body, const Value& collected,
              const Arg& counter, int64_t first_trip, const Arg& trips) {
  const ValueSet inside = DefinedIn(body);
  std::vector<const Node*> steps;  // From the outer tensor on.
  for (const Value* view = &collected; inside.contains(view);
       view = steps.front()->input()) {
    if (!view->DefinedBy("aten::slice") && !view->DefinedBy("aten::select"))
      return {};
    steps.insert(steps.begin(), view->producer);
  }
  const auto follows_counter = [&](const Node* step) {
    return step->Is("aten::select") && step->arg(2) == counter;
  };
  const auto is_invariant = [&](const Node* step) {
    return step->Is("aten::slice") && step->args.size() > 1 &&
           std::ranges::none_of(
               std::span(step->args).subspan(1),
               [&](const Arg& arg) { return inside.contains(arg.value()); });
  };
  if (trips.is_none() || std::ranges::count_if(steps, follows_counter) != 1 ||
      std::ranges::count_if(steps, is_invariant) + 1 != std::ssize(steps) ||
      !std::ranges::all_of(steps, [](const Node* step) {
        return step->arg(1).AsInt() && step->attrs.empty();
      })) {
    return {};
  }
  Arg view = steps[0]->arg(0);
  bool stacked = false;
  for (const Node* step : steps) {
    std::vector<Arg> args = step->args;
    const int64_t axis = *args[1].AsInt();
    args[0] = view;
    args[1] = stacked && axis >= 0 ? axis + 1 : axis;
    if (follows_counter(step)) {
      const Arg end = machine.Emit(
          "python::add",
          {machine.Emit("python::sym_max", {trips, 0}), first_trip});
      args = {machine.Emit("aten::movedim", {view, axis, 0}), 0, first_trip,
              end};
      stacked = true;
    }
    view = machine.Emit("aten::slice", std::move(args));
  }
  return view;
}

void CollectViewsAfterWrites(Block& block) {
  auto& nodes = block.nodes;
  for (auto loop = nodes.end(); loop != nodes.begin();) {
    for (Block& region : (*--loop)->regions) CollectViewsAfterWrites(region);
    if (!OnlyCollectsViews(**loop)) continue;
    auto end = loop + 1;
    for (auto later = end; later != nodes.end(); ++later) {
      bool stops = IsReshapeInPlace((*later)->op),
           writes = IsWrite((*later)->op);
      ForEachRead(**later, [&](const Value* value) {
        stops |= value->producer == loop->get();
      });
      if (stops) break;
      for (const Block& region : (*later)->regions)
        Walk(region, [&](const Node& inner) { writes |= IsWrite(inner.op); });
      if (writes) end = later + 1;
    }
    std::rotate(loop, loop + 1, end);
  }
}

}  // namespace ferry::torchscript
