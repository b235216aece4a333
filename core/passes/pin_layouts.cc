#include "ferry/core/passes/pin_layouts.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "ferry/core/ops/slicing.h"
#include "ferry/core/passes/layout_uses.h"
#include "ferry/core/passes/strides.h"

namespace ferry {

void PinLayouts(
    Program& source,
    absl::FunctionRef<std::optional<MemoryLayout>(const Value&)> recorded) {
  const LayoutUses uses(source.graph);
  const auto pin = [&](Block& block, Value* value) {
    if (!uses.Needs(value)) return;
    const std::optional<MemoryLayout> layout = recorded(*value);
    if (!layout || (value->producer == nullptr && layout->offset == 0 &&
                    CountElements(layout->shape) &&
                    layout->strides == DenseStrides(layout->shape)))
      return;
    block.Append(kLayoutOp,
                 {value, layout->shape, layout->strides, layout->offset}, {},
                 value->producer ? value->producer->location : nullptr);
  };
  const std::function<void(Block&)> pin_all = [&](Block& block) {
    std::vector<std::unique_ptr<Node>> nodes = std::exchange(block.nodes, {});
    if (&block == &source.graph) {
      for (const auto& input : block.params) pin(block, input.get());
    }
    for (std::unique_ptr<Node>& owned : nodes) {
      Node& node = *block.nodes.emplace_back(std::move(owned));
      std::ranges::for_each(node.regions, pin_all);
      if (SharesMemory(node)) continue;
      for (const auto& output : node.outputs) pin(block, output.get());
    }
  };
  pin_all(source.graph);
}

std::optional<Placement> RecordedPlacement(const Node& node, const Type& type) {
  constexpr int64_t kLargest = int64_t{1} << 40;
  const Dims shape = node.arg(1).ints(), strides = node.arg(2).ints();
  const int64_t offset = node.arg(3).AsInt().value_or(-1);
  if (std::ssize(shape) != type.rank() || strides.size() != shape.size() ||
      !CountElements(shape) || std::ranges::any_of(strides, [](int64_t x) {
        return x < 0 || x > kLargest;
      }))
    return std::nullopt;
  const bool anchored = offset >= 0 && offset <= kLargest;
  const Placement seen = {ShapeOf(shape), ShapeOf(strides),
                          anchored ? offset : 0, anchored};
  const ShapeEnv sizes;
  SizeCase c(sizes, {});
  if (type.shape == seen.shape) {
    const bool apart =
        c.Holds(ops::HasNoOverlap(sizes, seen.shape, seen.strides));
    return apart ? std::optional(seen) : std::nullopt;
  }
  std::optional<Dims> order = CountElements(shape) == 0
                                  ? OrderOfFormat(shape.size(), false)
                                  : DenseOrder(c, seen);
  if (!order) return std::nullopt;
  const auto is_exact = [&] {
    return InOrder(seen.shape, *order).strides == seen.strides;
  };
  if (!is_exact()) {
    // An axis of size 1 has the stride of the next axis outside it.
    std::ranges::stable_sort(*order, std::greater(), [&](int64_t axis) {
      return std::pair(strides[axis], shape[axis] != 1);
    });
  }
  Placement placement = InOrder(type.shape, *order);
  placement.exact = is_exact();
  placement.anchored = offset == 0;
  return placement;
}

}  // namespace ferry
