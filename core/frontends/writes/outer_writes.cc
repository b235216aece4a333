#include "ferry/core/frontends/writes/outer_writes.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "ferry/core/frontends/writes/aliases.h"
#include "ferry/core/passes/layout_uses.h"

namespace ferry {
namespace {

// Follows the views that `inside` holds to the value that they start from.
Value* Entry(Value* value, const ValueSet& inside) {
  while (inside.contains(value) && BaseOf(*value)) value = BaseOf(*value);
  return value;
}

std::vector<Value*> WrittenBy(const Node& node, const ValueSet& inside) {
  std::vector<Value*> written;
  for (const Block& region : node.regions) {
    for (const auto& inner : region.nodes) {
      if (!IsWrite(inner->op) || inner->input() == nullptr) continue;
      Value* entry = Entry(inner->input(), inside);
      if (std::ranges::count(written, entry) == 0) written.push_back(entry);
    }
  }
  return written;
}

bool IsAnyOf(const Node& node, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, absl::StripPrefix(node.op, "aten::")) > 0;
}

// Whether several elements of the view may be one place in memory.
bool MayRepeatElements(const Value* view) {
  for (; BaseOf(*view) != nullptr; view = BaseOf(*view)) {
    if (IsAnyOf(*view->producer,
                {"expand", "expand_as", "broadcast_to", "broadcast_tensors",
                 "meshgrid", "unfold", "as_strided"})) {
      return true;
    }
  }
  return false;
}

// Whether strides decide if the node gives a view or a copy.
bool DependsOnStrides(const Node& node) {
  return IsAnyOf(node,
                 {"reshape", "reshape_as", "flatten", "ravel", "contiguous"}) ||
         ReadsLayout(node.op) ||
         (node.Is("aten::to") && !node.attr("memory_format").is_none());
}

// Makes `region` use a copy of `source` wherever it used `replaced`.
Value* WorkOnCopy(Block& region, Value* replaced, Value* source,
                  const LocationPtr& location) {
  Block head;
  Value* copy =
      head.Append("aten::clone", {source}, {Type()}, location)->output();
  const auto replace = [&](Value* value) {
    return value == replaced ? copy : value;
  };
  const auto replace_results = [&](Block& block) {
    std::ranges::transform(block.results, block.results.begin(), replace);
  };
  Walk(region, [&](Node& node) {
    node.ReplaceOperands(replace);
    std::ranges::for_each(node.regions, replace_results);
  });
  replace_results(region);
  region.nodes.insert(region.nodes.begin(), std::move(head.nodes[0]));
  return copy;
}

class WriteHoister {
 public:
  WriteHoister(const Block& graph, SharedMemory& memory) : memory_(memory) {
    const auto count_results = [&](const Block& block) {
      for (const Value* result : block.results) ++uses_[result];
    };
    count_results(graph);
    Walk(graph, [&](const Node& node) {
      node.ForEachOperand([&](Value* operand) { ++uses_[operand]; });
      std::ranges::for_each(node.regions, count_results);
    });
  }

  void Run(Block& block) {
    for (std::unique_ptr<Node>& owned : std::exchange(block.nodes, {})) {
      Node& node = *block.nodes.emplace_back(std::move(owned));
      if (node.regions.empty()) continue;
      for (Block& region : node.regions) Run(region);
      ValueSet inside;
      for (const Block& region : node.regions) inside.merge(DefinedIn(region));
      for (Value* written : WrittenBy(node, inside)) {
        if (inside.contains(written)) {
          CopyIfCarried(block, node, written);
        } else if (CanWorkOnCopy(node, written, inside)) {
          block.Append("aten::copy_", {written, Return(node, written)}, {},
                       node.location);
        }
      }
    }
  }

 private:
  // The regions must reach the memory of `outer` only through `outer`, return
  // no view of it, and not depend on strides that a copy would lack.
  bool CanWorkOnCopy(const Node& node, Value* outer, const ValueSet& inside) {
    bool can = !MayRepeatElements(outer);
    const auto shares = [&](const Value* value) {
      return memory_.MayShare(value, outer);
    };
    ForEachRead(node, [&](Value* value) {
      can = can && (value == outer || inside.contains(value) || !shares(value));
    });
    node.ForEachOperand([&](Value* value) { can &= value != outer; });
    const bool whole = BaseOf(*outer) == nullptr && !MayBeAnother(*outer);
    for (const Block& region : node.regions) {
      can = can && std::ranges::none_of(region.results, shares);
      Walk(region, [&](const Node& inner) {
        can = can && (whole || !DependsOnStrides(inner) ||
                      inner.input() == nullptr || !shares(inner.input()));
      });
    }
    return can;
  }

  // Gives the new result of `node` that has the final contents of `outer`.
  static Value* Return(Node& node, Value* outer) {
    if (node.Is(kIfOp)) {
      for (Block& region : node.regions) {
        region.results.push_back(
            WorkOnCopy(region, outer, outer, node.location));
      }
      return node.AddOutput({});
    }
    Block& body = node.regions[0];
    return Carry(node, outer,
                 WorkOnCopy(body, outer, body.AddParam({}), node.location));
  }

  // A write to what a loop carries can go to a copy if nothing else sees it.
  void CopyIfCarried(const Block& block, Node& loop, Value* written) {
    Block& body = loop.regions[0];
    const auto is_own = [](const Block& home, Value* value) {
      return value != nullptr && value->producer != nullptr &&
             Defines(home, *value) && RootOf(value) == value &&
             !MayBeAnother(*value) && value->constant() == nullptr;
    };
    for (size_t i = 1; i < body.params.size(); ++i) {
      if (body.params[i].get() != written) continue;
      Value *first = loop.input(i + 1), *next = body.results[i];
      const auto is_next = [&](Value* result) {
        return memory_.MayShare(result, next);
      };
      if (is_own(block, first) && uses_[first] == 1 && is_own(body, next) &&
          !memory_.MayHoldCopy(first) && !memory_.MayHoldCopy(next) &&
          std::ranges::count_if(body.results, is_next) == 1) {
        WorkOnCopy(body, written, written, loop.location);
      }
    }
  }

  SharedMemory& memory_;
  absl::flat_hash_map<const Value*, int> uses_;
};

}  // namespace

Value* Carry(Node& loop, const Arg& first, Value* next) {
  // What a loop carries comes before what it collects.
  const size_t carried = loop.args.size() - 2;
  std::vector<Value*>& results = loop.regions[0].results;
  results.insert(results.begin() + carried + 1, next);
  loop.args.push_back(first);
  Value* output = loop.AddOutput({});
  std::rotate(loop.outputs.begin() + carried, loop.outputs.end() - 1,
              loop.outputs.end());
  return output;
}

void MoveWritesOutOfRegions(Block& graph, SharedMemory& memory) {
  WriteHoister(graph, memory).Run(graph);
}

}  // namespace ferry
