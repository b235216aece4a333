#include "ferry/core/passes/select_outputs.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/ops/table.h"

namespace ferry {
namespace {

using Values = absl::flat_hash_set<const Value*>;

const Value* FirstTensorOf(const Node& node) {
  if (!node.args.empty()) return node.input();
  return node.attrs.empty() ? nullptr : node.attrs[0].arg.value();
}

// The source still has writes, so a node is also needed if it writes to memory
// that a needed one reads. A check stays if it is only about needed values.
class Slicer {
 public:
  explicit Slicer(const Block& graph) {
    Walk(graph, [&](const Node& node) {
      const ops::Overloads overloads = ops::FindOperator(node.op);
      const bool shares =
          overloads.in_place ||
          std::ranges::any_of(overloads.rows, [](const auto* row) {
            return row->def->is_view;
          });
      for (const auto& output : node.outputs) {
        if (shares) roots_[output.get()] = RootOf(FirstTensorOf(node));
      }
    });
  }

  // Returns the values that are still read.
  Values Slice(Block& graph) {
    for (const Value* result : graph.results) Need(result);
    absl::flat_hash_set<const Node*> kept;
    for (const auto& node : std::views::reverse(graph.nodes)) {
      if (WritesWhatIsRead(*node) || node->Is(kAssumeOp) ||
          std::ranges::any_of(node->outputs, [&](const auto& output) {
            return needed_.contains(output.get());
          })) {
        kept.insert(node.get());
        ForEachRead(*node, [&](const Value* value) { Need(value); });
      }
    }
    Values available = needed_;
    std::erase_if(graph.nodes, [&](const auto& node) {
      if (kept.contains(node.get())) return false;
      const bool about_numbers = std::ranges::all_of(
          node->outputs,
          [](const auto& output) { return output->type.number; });
      bool computable = about_numbers && !node->Is(kConstantOp);
      ForEachRead(*node, [&](const Value* value) {
        computable &= available.contains(value);
      });
      for (const auto& output : node->outputs) {
        if (computable) available.insert(output.get());
      }
      return !computable;
    });
    return needed_;
  }

 private:
  const Value* RootOf(const Value* value) const {
    const auto found = roots_.find(value);
    return found == roots_.end() ? value : found->second;
  }
  bool WritesWhatIsRead(const Node& node) const {
    bool writes = false;
    const auto note = [&](const Node& each) {
      writes |= ops::FindOperator(each.op).in_place &&
                read_memory_.contains(RootOf(FirstTensorOf(each)));
    };
    note(node);
    for (const Block& region : node.regions) Walk(region, note);
    return writes;
  }

  void Need(const Value* value) {
    needed_.insert(value);
    read_memory_.insert(RootOf(value));
  }

  absl::flat_hash_map<const Value*, const Value*> roots_;
  Values needed_, read_memory_;
};

void MarkAbsent(Tree& tree, const std::vector<bool>& kept, size_t& next) {
  if (tree.kind == Tree::Kind::kLeaf && !kept[next++])
    tree.kind = Tree::Kind::kAbsent;
  for (Tree& child : tree.children) MarkAbsent(child, kept, next);
}

template <typename Item>
void Keep(const std::vector<bool>& kept, std::vector<Item>& items) {
  size_t next = 0;
  std::erase_if(items, [&](const Item&) { return !kept[next++]; });
}

// A size that only a dropped input has may still be read through another.
void KeepSizeSources(const Program& source, std::vector<bool>& kept) {
  std::vector<std::string> wanted, offered;
  Walk(source.graph, [&](const Node& node) {
    node.ForEachLeaf(
        [&](const Arg& leaf) { CollectSymbols(leaf.expr(), wanted); });
  });
  for (const bool already : {true, false}) {
    for (size_t i = 0; i < kept.size(); ++i) {
      if (kept[i] != already) continue;
      std::vector<std::string> own;
      for (const Expr& size : source.graph.params[i]->shape())
        CollectSymbols(size, own);
      kept[i] =
          already || std::ranges::any_of(own, [&](const std::string& name) {
            return std::ranges::count(wanted, name) > 0 &&
                   std::ranges::count(offered, name) == 0;
          });
      if (kept[i]) offered.insert(offered.end(), own.begin(), own.end());
    }
  }
}

// PyTorch reads a shared size from the first input that has it, which may be
// one that nothing else needs. As an expression, it is read from any that is
// left.
void InlineInputSizes(Program& source) {
  Values inputs;
  for (const auto& input : source.graph.params) inputs.insert(input.get());
  Walk(source.graph, [&](Node& node) {
    const Value* input = FirstTensorOf(node);
    if (!node.op.starts_with("aten::sym_size") || !inputs.contains(input) ||
        !input->type.known()) {
      return;
    }
    const auto axis =
        (node.attrs.empty() ? node.arg(1) : node.attr("dim")).AsInt();
    if (!axis || *axis < 0 || *axis >= input->rank()) return;
    node.op = "python::pos";
    node.args = {input->shape()[*axis]};
    node.attrs.clear();
  });
}

}  // namespace

absl::Status SelectOutputs(std::span<const std::string> names,
                           Program& source) {
  const std::vector<std::string> outputs = OutputNames(source);
  std::vector<bool> kept(outputs.size());
  for (const std::string& name : names) {
    bool found = false;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] == name || outputs[i].starts_with(name + "."))
        found = kept[i] = true;
    }
    if (found) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("there is no output named '", name,
                     "'; the outputs are: ", absl::StrJoin(outputs, ", ")));
  }
  size_t next = 0;
  MarkAbsent(source.outputs, kept, next);
  Keep(kept, source.graph.results);

  InlineInputSizes(source);
  const Values needed = Slicer(source.graph).Slice(source.graph);
  kept.clear();
  for (const auto& input : source.graph.params)
    kept.push_back(needed.contains(input.get()));
  KeepSizeSources(source, kept);
  MarkAbsent(source.inputs, kept, next = 0);
  Keep(kept, source.graph.params);
  Keep(kept, source.examples);
  source.calls.clear();  // They point to values that may be gone.
  return absl::OkStatus();
}

}  // namespace ferry
