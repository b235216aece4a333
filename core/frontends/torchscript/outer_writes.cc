#include "ferry/core/frontends/torchscript/outer_writes.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ferry/core/frontends/torchscript/aliases.h"

namespace ferry::torchscript {
namespace {

using ValueSet = absl::flat_hash_set<const Value*>;

ValueSet DefinedIn(const Node& node) {
  ValueSet values;
  const auto add_params = [&](const Node& owner) {
    for (const Block& region : owner.regions) {
      for (const auto& param : region.params) values.insert(param.get());
    }
  };
  add_params(node);
  for (const Block& region : node.regions) {
    Walk(region, [&](const Node& inner) {
      add_params(inner);
      for (const auto& output : inner.outputs) values.insert(output.get());
    });
  }
  return values;
}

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

// Whether the regions reach the memory of `outer` only through `outer`, and
// return no view of it.
bool IsOnlyWayIn(const Node& node, Value* outer, const ValueSet& inside) {
  const Value* root = RootOf(outer);
  bool only = true;
  ForEachRead(node, [&](Value* value) {
    only &= value == outer || inside.contains(value) || RootOf(value) != root;
  });
  node.ForEachOperand([&](Value* value) { only &= value != outer; });
  for (const Block& region : node.regions) {
    for (Value* result : region.results) only &= Entry(result, inside) != outer;
  }
  return only;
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

class Mover {
 public:
  explicit Mover(const Block& graph) {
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
      const ValueSet inside = DefinedIn(node);
      for (Value* written : WrittenBy(node, inside)) {
        if (inside.contains(written)) {
          CopyIfCarried(block, node, written);
        } else if (IsOnlyWayIn(node, written, inside)) {
          block.Append("aten::copy_", {written, Return(node, written)}, {},
                       node.location);
        }
      }
    }
  }

 private:
  // Gives the new result of `node` that has the final contents of `outer`.
  static Value* Return(Node& node, Value* outer) {
    if (node.Is(kIfOp)) {
      for (Block& region : node.regions) {
        region.results.push_back(
            WorkOnCopy(region, outer, outer, node.location));
      }
      return node.AddOutput({});
    }
    // What a loop carries comes before what it collects.
    const size_t carried = node.args.size() - 2;
    Block& body = node.regions[0];
    Value* copy = WorkOnCopy(body, outer, body.AddParam({}), node.location);
    body.results.insert(body.results.begin() + carried + 1, copy);
    node.args.emplace_back(outer);
    Value* output = node.AddOutput({});
    std::rotate(node.outputs.begin() + carried, node.outputs.end() - 1,
                node.outputs.end());
    return output;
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
        return RootOf(result) == next;
      };
      if (is_own(block, first) && uses_[first] == 1 && is_own(body, next) &&
          std::ranges::count_if(body.results, is_next) == 1) {
        WorkOnCopy(body, written, written, loop.location);
      }
    }
  }

  absl::flat_hash_map<const Value*, int> uses_;
};

}  // namespace

void MoveWritesOutOfRegions(Block& graph) { Mover(graph).Run(graph); }

}  // namespace ferry::torchscript
