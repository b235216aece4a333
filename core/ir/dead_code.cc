#include "ferry/core/ir/dead_code.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"

namespace ferry {
namespace {

bool Sweep(Block& block, const std::function<bool(const Node&)>& keep,
           absl::flat_hash_set<const Value*>& live) {
  bool changed = false;
  live.insert(block.results.begin(), block.results.end());
  for (std::unique_ptr<Node>& node : std::views::reverse(block.nodes)) {
    const bool needed = std::ranges::any_of(node->outputs, [&](auto& output) {
      return live.contains(output.get());
    });
    if (!needed && !(keep && keep(*node))) {
      node.reset();
      continue;
    }
    node->ForEachOperand([&](Value* operand) { live.insert(operand); });
    for (Block& region : node->regions) changed |= Sweep(region, keep, live);
  }
  return std::erase(block.nodes, nullptr) > 0 || changed;
}

}  // namespace

bool RemoveDeadCode(Block& graph,
                    const std::function<bool(const Node&)>& keep) {
  absl::flat_hash_set<const Value*> live;
  return Sweep(graph, keep, live);
}

}  // namespace ferry
