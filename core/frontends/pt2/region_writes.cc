#include "ferry/core/frontends/pt2/region_writes.h"

#include <string>
#include <utility>

#include "ferry/core/frontends/writes/outer_writes.h"

namespace ferry::pt2 {
namespace {

std::string WithoutOverload(const Node& node) {
  return node.op.substr(0, node.op.find('.'));
}

bool AnyRegionWrites(const Block& graph) {
  bool writes = false;
  for (const auto& owner : graph.nodes) {
    for (const Block& region : owner->regions) {
      Walk(region,
           [&](const Node& node) { writes |= IsWrite(WithoutOverload(node)); });
    }
  }
  return writes;
}

}  // namespace

void HoistWritesToOperands(Block& graph) {
  if (!AnyRegionWrites(graph)) return;
  // The analyses of writes expect bare names, and `self` by position.
  Walk(graph, [](Node& node) {
    if (!node.op.starts_with("aten::")) return;
    node.op = WithoutOverload(node);
    if (!node.args.empty() || node.attrs.empty()) return;
    node.args.push_back(std::move(node.attrs[0].arg));
    node.attrs.erase(node.attrs.begin());
  });
  SharedMemory memory(graph, {});
  MoveWritesOutOfRegions(graph, memory);
}

}  // namespace ferry::pt2
