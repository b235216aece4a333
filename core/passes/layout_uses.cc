#include "ferry/core/passes/layout_uses.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/passes/result_strides.h"

namespace ferry {
namespace {

bool GivesViewOrCopy(const Node& node) {
  const std::string_view stem = OperatorStem(node.op);
  return IsOneOf(stem,
                 {"contiguous", "flatten", "ravel", "reshape", "reshape_as"}) ||
         (stem == "to" &&
          (!node.attr("memory_format").is_none() || node.args.size() > 4));
}

bool WritesToSelf(const ops::Overloads& overloads) {
  // An in-place view, such as t_, has the row of the view.
  return overloads.in_place && !overloads.rows.empty() &&
         (!overloads.rows[0]->def->is_view ||
          overloads.rows[0]->schema.names()[0].ends_with('_'));
}

// Groups the values that may share memory.
class MemoryGroups {
 public:
  void Add(const Node& node) {
    const auto join_outputs = [&](const Value* value) {
      for (const auto& output : node.outputs) Join(output.get(), value);
    };
    if (!node.regions.empty()) {
      node.ForEachOperand(join_outputs);
      for (const Block& region : node.regions) {
        std::ranges::for_each(region.results, join_outputs);
        for (const auto& param : region.params) join_outputs(param.get());
      }
    } else if (IsOneOf(OperatorStem(node.op),
                       {"cartesian_prod", "einsum", "conj_physical",
                        "sum_to_size"})) {
      node.ForEachOperand(join_outputs);
    } else if (SharesMemory(node)) {
      SelfOf(node).ForEachLeaf([&](const Arg& leaf) {
        if (leaf.value() != nullptr) join_outputs(leaf.value());
      });
    }
  }

  // Null stands for all weights, which may overlap.
  const Value* Find(const Value* value) {
    const Value* root = value != nullptr && value->constant() ? nullptr : value;
    std::vector<const Value*> path;
    for (auto up = parents_.find(root); up != parents_.end();
         up = parents_.find(root)) {
      path.push_back(std::exchange(root, up->second));
    }
    for (const Value* step : path) parents_[step] = root;
    return root;
  }

 private:
  void Join(const Value* a, const Value* b) {
    const Value *from = Find(a), *to = Find(b);
    if (from != to) parents_[from] = to;
  }

  absl::flat_hash_map<const Value*, const Value*> parents_;
};

}  // namespace

const Arg& SelfOf(const Node& node) {
  return node.args.empty() && !node.attrs.empty() ? node.attrs[0].arg
                                                  : node.arg(0);
}

bool SharesMemory(const Node& node) {
  const ops::Overloads overloads = ops::FindOperator(node.op);
  return !overloads.rows.empty() && !overloads.copies &&
         (overloads.in_place || overloads.rows[0]->def->is_view);
}

bool ReadsLayout(std::string_view op) {
  const std::string_view stem = OperatorStem(op);
  return stem.starts_with("as_strided") ||
         IsOneOf(stem,
                 {"is_contiguous", "storage_offset", "stride",
                  "sym_is_contiguous", "sym_storage_offset", "sym_stride"});
}

LayoutUses::LayoutUses(const Block& source) {
  std::vector<const Node*> nodes;
  MemoryGroups groups;
  std::vector<std::pair<const Value*, size_t>> writes;
  size_t top = 0;
  Walk(source, [&](const Node& node) {
    const bool in_region =
        top == source.nodes.size() || source.nodes[top].get() != &node;
    top += in_region ? 0 : 1;
    groups.Add(node);
    // In a loop, a write also comes after what follows it.
    if (WritesToSelf(ops::FindOperator(node.op)))
      writes.emplace_back(SelfOf(node).value(),
                          in_region ? SIZE_MAX : nodes.size());
    nodes.push_back(&node);
  });
  absl::flat_hash_map<const Value*, size_t> last_writes;
  for (const auto& [value, time] : writes) {
    size_t& last = last_writes[groups.Find(value)];
    last = std::max(last, time);
  }
  for (size_t time = 0; time < nodes.size() && !writes.empty(); ++time) {
    const Node& node = *nodes[time];
    if (!GivesViewOrCopy(node) || node.outputs.empty()) continue;
    const auto last = last_writes.find(groups.Find(node.output()));
    if (last != last_writes.end() && last->second > time)
      decided_.insert(&node);
  }

  const auto need = [&](const Value* value) {
    if (!value->type.number) needed_.insert(value);
  };
  const std::function<void(const Block&)> follow = [&](const Block& block) {
    for (const auto& node : std::views::reverse(block.nodes)) {
      bool wanted =
          std::ranges::any_of(node->outputs,
                              [&](const auto& x) { return Needs(x.get()); }) ||
          Follows(*node) || MustDecide(*node) || ReadsLayout(node->op) ||
          (Needs(SelfOf(*node).value()) &&
           ops::FindOperator(node->op).in_place);
      for (const Block& region : node->regions) {
        if (wanted) std::ranges::for_each(region.results, need);
        follow(region);
        // What a loop's body needs comes from its last trip, or from before.
        if (wanted || std::ranges::none_of(region.params, [&](const auto& x) {
              return Needs(x.get());
            }))
          continue;
        wanted = true;
        std::ranges::for_each(region.results, need);
        follow(region);
      }
      if (!wanted) continue;
      followed_.insert(node.get());
      const std::string_view stem = OperatorStem(node->op);
      if (ResultStrides::RuleOf(stem) != ResultStrides::Rule::kContiguous ||
          IsOneOf(stem, {"max", "min"}))
        node->ForEachOperand(need);
    }
  };
  if (!decided_.empty() || std::ranges::any_of(nodes, [](const Node* node) {
        return ReadsLayout(node->op);
      })) {
    follow(source);
  }
}

}  // namespace ferry
