#include "ferry/core/passes/pin_layouts.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "ferry/core/ops/table.h"

namespace ferry {
namespace {

// What happens to a tensor, or to any view of it.
struct Uses {
  bool DependOnLayout() const { return strided || (written && maybe_copied); }

  bool written = false;
  bool maybe_copied = false;
  bool strided = false;
};

std::string_view NameOf(const Node& node) {
  return absl::StripPrefix(
      std::string_view(node.op).substr(0, node.op.find('.')), "aten::");
}

const Arg& SelfOf(const Node& node) {
  return node.args.empty() && !node.attrs.empty() ? node.attrs[0].arg
                                                  : node.arg(0);
}

bool SharesMemory(const Node& node) {
  const ops::Overloads overloads = ops::FindOperator(node.op);
  if (overloads.in_place) return true;
  if (overloads.rows.empty() || overloads.copies) return false;
  // A change of type copies.
  const Value* self = SelfOf(node).value();
  if ((NameOf(node) == "to" || NameOf(node) == "type_as") && self != nullptr &&
      !node.outputs.empty() && self->type.known() &&
      node.output()->type.known()) {
    return self->dtype() == node.output()->dtype();
  }
  return overloads.rows[0]->def->is_view;
}

Uses OwnUses(const Node& node) {
  constexpr std::string_view kMayCopy[] = {"contiguous", "flatten", "ravel",
                                           "reshape", "reshape_as"};
  const ops::Overloads overloads = ops::FindOperator(node.op);
  return {.written = overloads.in_place && !overloads.rows.empty() &&
                     !overloads.rows[0]->def->is_view,
          .maybe_copied =
              std::ranges::count(kMayCopy, NameOf(node)) > 0 ||
              (NameOf(node) == "to" && !node.attr("memory_format").is_none()),
          .strided = NameOf(node).starts_with("as_strided")};
}

absl::flat_hash_map<const Value*, Uses> UsesIn(const Block& graph) {
  std::vector<const Node*> nodes;
  Walk(graph, [&](const Node& node) { nodes.push_back(&node); });
  absl::flat_hash_map<const Value*, Uses> uses;
  const auto add = [](Uses& to, const Uses& more) {
    to = {to.written || more.written, to.maybe_copied || more.maybe_copied,
          to.strided || more.strided};
  };
  for (const Node* node : std::views::reverse(nodes)) {
    Uses all = OwnUses(*node);
    if (SharesMemory(*node)) {
      for (const auto& output : node->outputs) add(all, uses[output.get()]);
    }
    SelfOf(*node).ForEachLeaf(
        [&](const Arg& leaf) { add(uses[leaf.value()], all); });
  }
  return uses;
}

// The axes from the outermost in memory to the innermost, unless the elements
// leave gaps or overlap.
std::optional<Dims> DenseOrder(const MemoryLayout& layout) {
  if (layout.strides.size() != layout.shape.size()) return std::nullopt;
  Dims order = AxisRange(0, std::ssize(layout.shape)), places;
  for (const int64_t axis : order) {
    if (layout.shape[axis] != 1) places.push_back(axis);
  }
  if (CountElements(layout.shape).value_or(0) == 0) return order;
  Dims sorted = places;
  std::ranges::stable_sort(sorted, std::greater(),
                           [&](int64_t axis) { return layout.strides[axis]; });
  int64_t stride = 1;
  for (size_t i = places.size(); i-- > 0; stride *= layout.shape[sorted[i]]) {
    if (layout.strides[sorted[i]] != stride) return std::nullopt;
    order[places[i]] = sorted[i];
  }
  return order;
}

class Pinner {
 public:
  Pinner(const Block& graph,
         absl::FunctionRef<std::optional<MemoryLayout>(const Value&)> recorded)
      : recorded_(recorded), uses_(UsesIn(graph)) {}

  void Run(Block& graph) {
    std::vector<std::unique_ptr<Node>> nodes = std::exchange(graph.nodes, {});
    std::vector<Pin> written;
    for (std::unique_ptr<Value>& input : graph.params) {
      const bool changes = uses_[input.get()].written;
      if (const std::optional<Pin> pin = PinValue(input, graph);
          pin && changes) {
        written.push_back(*pin);
      }
    }
    Append(std::move(nodes), graph);
    for (const Pin& pin : written)
      graph.Append("aten::copy_", {pin.original, pin.copy}, {});
  }

 private:
  // Both have their axes in the order of the memory.
  struct Pin {
    Value* original;
    Value* copy;
  };

  void Append(std::vector<std::unique_ptr<Node>> nodes, Block& block) {
    for (std::unique_ptr<Node>& owned : nodes) {
      Node& node = *block.nodes.emplace_back(std::move(owned));
      for (Block& region : node.regions)
        Append(std::exchange(region.nodes, {}), region);
      if (NameOf(node) == "as_strided" || NameOf(node) == "as_strided_copy") {
        // It reads the storage, whatever the order of the axes.
        node.ReplaceOperands([&](Value* operand) {
          const auto found = copies_.find(operand);
          return found == copies_.end() ? operand : found->second;
        });
      }
      // A weight has its strides already.
      if (node.Is(kConstantOp) || SharesMemory(node)) continue;
      for (std::unique_ptr<Value>& output : node.outputs)
        PinValue(output, block);
    }
  }

  // The value keeps its address, so its uses need no change. It becomes a view
  // of a copy, and a new value takes its place in `slot`.
  std::optional<Pin> PinValue(std::unique_ptr<Value>& slot, Block& block) {
    const Uses uses = uses_[slot.get()];
    const std::optional<MemoryLayout> layout =
        uses.DependOnLayout() ? recorded_(*slot) : std::nullopt;
    if (!layout || std::ssize(layout->shape) != slot->rank())
      return std::nullopt;
    const std::optional<Dims> dense = uses.strided && layout->offset != 0
                                          ? std::nullopt
                                          : DenseOrder(*layout);
    const Node* producer = slot->producer;
    if (producer == nullptr && dense && std::ranges::is_sorted(*dense))
      return std::nullopt;
    const Dims order = dense.value_or(AxisRange(0, slot->rank()));
    const LocationPtr location = producer ? producer->location : nullptr;
    std::unique_ptr<Value> pinned =
        std::exchange(slot, std::make_unique<Value>(*slot));
    const Type type = {slot->dtype(), Permuted(slot->shape(), order)};
    Value* original =
        block.Append("aten::permute", {slot.get(), order}, {type}, location)
            ->output();
    Node* copy = block.Append("aten::clone", {original}, {type}, location);
    copy->attrs = {{"memory_format", dense ? "contiguous" : "unknown"}};
    Node* view =
        block.Append("aten::permute",
                     {copy->output(), InversePermutation(order)}, {}, location);
    copies_[pinned.get()] = copy->output();
    pinned->name.clear();
    pinned->producer = view;
    view->outputs.push_back(std::move(pinned));
    return Pin{original, copy->output()};
  }

  absl::FunctionRef<std::optional<MemoryLayout>(const Value&)> recorded_;
  absl::flat_hash_map<const Value*, Uses> uses_;
  absl::flat_hash_map<const Value*, Value*> copies_;
};

}  // namespace

void PinLayouts(
    Program& source,
    absl::FunctionRef<std::optional<MemoryLayout>(const Value&)> recorded) {
  Pinner(source.graph, recorded).Run(source.graph);
}

}  // namespace ferry
