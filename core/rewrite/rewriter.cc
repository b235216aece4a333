#include "ferry/core/rewrite/rewriter.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/rewrite/known_nodes.h"
#include "ferry/core/rewrite/use_lists.h"

namespace ferry::rewrite {
namespace {

constexpr int kMaxSweeps = 8;
// How often the result of a rule may be rewritten in turn.
constexpr int kMaxDepth = 64;

using Nodes = std::vector<std::unique_ptr<Node>>;

// The rules that may match each operator, by their places in the list.
class RuleIndex {
 public:
  explicit RuleIndex(std::span<const Rule> rules) {
    for (size_t i = 0; i < rules.size(); ++i) {
      if (rules[i].pattern->ops().empty()) {
        for_any_.push_back(i);
        for (auto& [op, places] : by_op_) places.push_back(i);
      }
      for (const OpName& op : rules[i].pattern->ops()) {
        auto& places = by_op_.try_emplace(op, for_any_).first->second;
        if (places.empty() || places.back() != i) places.push_back(i);
      }
    }
  }

  const std::vector<size_t>& For(const OpName& op) const {
    const auto found = by_op_.find(op);
    return found == by_op_.end() ? for_any_ : found->second;
  }

 private:
  absl::flat_hash_map<OpName, std::vector<size_t>> by_op_;
  std::vector<size_t> for_any_;
};

// One visit of every node. What it replaces stays in the graph until
// `RemoveRetired`.
class Sweep : public GraphFacts {
 public:
  Sweep(Block& graph, const Dialect& dialect, std::span<const Rule> rules,
        const RuleIndex& index, const RewriteOptions& options)
      : graph_(graph),
        dialect_(dialect),
        rules_(rules),
        index_(index),
        options_(options),
        known_(dialect.is_shaped_by_type) {}

  absl::StatusOr<bool> Run() {
    VisitBlock(graph_, {});
    if (!status_.ok()) return status_;
    return changed_;
  }

  // A rule has seen its operands in their final form, but not their other
  // users.
  bool MayHaveEnabledRules() const {
    return looked_ahead_ ||
           std::ranges::any_of(shared_, [&](const Value* value) {
             return uses_->Count(value) == 1;
           });
  }

  void RemoveRetired(Block& block) const {
    std::erase_if(block.nodes,
                  [&](const auto& node) { return IsRetired(*node); });
    for (const auto& node : block.nodes) {
      for (Block& region : node->regions) RemoveRetired(region);
    }
  }

  int UseCount(const Value* value) override {
    const int count = uses().Count(value);
    if (count > 1) shared_.push_back(value);
    return count;
  }
  std::vector<Node*> Users(const Value* value) override {
    looked_ahead_ = true;
    return uses().Users(value);
  }

  // A node with an effect between two roots may define what the second needs.
  bool CanBeOtherRoot(const Node& node) override {
    const std::optional<size_t> place = PlaceAhead(node);
    return place &&
           cursor_->effects[*place] == cursor_->effects[cursor_->place];
  }

 private:
  // How a node came to be.
  struct Origin {
    size_t first_rule = 0;  // The first that may match it.
    int depth = 0;
  };
  // Where the sweep is in the innermost block.
  struct Cursor {
    const Block& block;
    size_t place = 0;
    // These two are filled only for patterns with several roots.
    absl::flat_hash_map<const Node*, size_t> places;
    std::vector<int> effects;  // How many nodes before each have one.
  };

  // Many sweeps change nothing and ask for no uses.
  UseLists& uses() { return uses_ ? *uses_ : uses_.emplace(graph_); }
  bool IsRetired(const Node& node) const {
    return uses_ && uses_->IsRetired(node);
  }

  // The node's place in the current block, unless the sweep has passed it.
  std::optional<size_t> PlaceAhead(const Node& node) {
    Cursor& at = *cursor_;
    if (at.places.empty()) {
      int effects = 0;
      for (const auto& each : at.block.nodes) {
        at.places[each.get()] = at.effects.size();
        at.effects.push_back(effects);
        effects += dialect_.has_effect(*each) ? 1 : 0;
      }
    }
    const auto found = at.places.find(&node);
    if (found == at.places.end() || found->second < at.place)
      return std::nullopt;
    return found->second;
  }

  void VisitBlock(Block& block, Origin origin) {
    Cursor cursor = {block};
    Cursor* outer = std::exchange(cursor_, &cursor);
    const size_t scope = known_.EnterRegion();
    Nodes added;
    std::vector<size_t> places;  // Of the node before which each of those goes.
    for (; cursor.place < block.nodes.size(); ++cursor.place) {
      Visit(*block.nodes[cursor.place], origin, added);
      places.resize(added.size(), cursor.place);
    }
    known_.LeaveRegion(scope);
    cursor_ = outer;
    if (added.empty()) return;
    Nodes old = std::exchange(block.nodes, {});
    block.nodes.reserve(old.size() + added.size());
    for (size_t i = 0, next = 0; i < old.size(); ++i) {
      for (; next < added.size() && places[next] == i; ++next)
        block.nodes.push_back(std::move(added[next]));
      block.nodes.push_back(std::move(old[i]));
    }
  }

  // Appends the nodes that replace this one, if any do, to `added`.
  void Visit(Node& node, Origin origin, Nodes& added) {
    if (!status_.ok() || IsRetired(node)) return;
    for (Block& region : node.regions) VisitBlock(region, origin);
    if (options_.merge_duplicates && dialect_.is_barrier(node))
      known_.ForgetComputed();
    for (const size_t i : index_.For(node.op)) {
      Block fresh;
      if (i < origin.first_rule ||
          !match_.Find(
              *rules_[i].pattern, node,
              [&] { return Apply(rules_[i], fresh); })) {
        continue;
      }
      if (origin.depth == kMaxDepth)
        Fail(rules_[i], "keeps matching its own result");
      for (std::unique_ptr<Node>& each : fresh.nodes) {
        Visit(*each, {options_.once ? i + 1 : 0, origin.depth + 1}, added);
        added.push_back(std::move(each));
      }
      return;
    }
    if (options_.merge_duplicates) MergeWithTwin(node);
  }

  void MergeWithTwin(Node& node) {
    if (!node.regions.empty() || node.outputs.empty() ||
        !dialect_.is_pure(node))
      return;
    const Node* twin = known_.FindOrAdd(node);
    if (twin == nullptr) return;
    if (IsRetired(*twin)) return known_.Supersede(*twin, node);
    for (size_t i = 0; i < node.outputs.size(); ++i)
      Replace(node.output(i), twin->output(i));
    uses().RetireIfUnused(node, dialect_.has_effect);
  }

  // Rewrites the current match, unless the rule declines it.
  bool Apply(const Rule& rule, Block& fresh) {
    fresh.nodes.clear();
    std::vector<Value*> values = rule.rewrite(match_, fresh).values;
    if (values.empty() || std::ranges::count(values, nullptr) > 0 ||
        IsForbidden(fresh) ||
        (match_.roots().size() > 1 && !BringOperandsForward(fresh, values))) {
      return false;
    }
    std::vector<Value*> outputs;
    for (const Node* root : match_.roots()) {
      for (const auto& output : root->outputs) outputs.push_back(output.get());
    }
    if (outputs == values) return false;
    if (!std::ranges::equal(
            outputs, values, [](const Value* a, const Value* b) {
              return a->dtype() == b->dtype() && a->rank() == b->rank();
            })) {
      Fail(rule, "does not give one value of the same type for each output");
      return false;
    }
    for (size_t i = 0; i < outputs.size(); ++i) Replace(outputs[i], values[i]);
    uses().Add(fresh);
    for (Node* root : match_.roots())
      uses().RetireIfUnused(*root, dialect_.has_effect);
    for (const auto& node : fresh.nodes)
      uses().RetireIfUnused(*node, dialect_.has_effect);
    return true;
  }

  void Replace(Value* from, Value* to) {
    uses().ReplaceAll(from, to);
    if (to->name.empty()) to->name = from->name;
    changed_ = true;
  }

  bool IsForbidden(const Block& fresh) {
    Match match(*this);
    return options_.forbids &&
           std::ranges::any_of(fresh.nodes, [&](const auto& node) {
             return options_.forbids(*node, match);
           });
  }

  // The replacement goes before the first root, so it cannot read what is
  // computed later. Copies the constants among that, and returns whether that
  // was all.
  bool BringOperandsForward(Block& fresh, std::vector<Value*>& values) {
    Block copies;
    bool available = true;
    const auto forward = [&](Value* value) {
      if (value->producer == nullptr || !PlaceAhead(*value->producer))
        return value;
      available &= value->constant() != nullptr;
      return available ? copies.AppendConstant(*value->constant(), value->name)
                       : value;
    };
    Walk(fresh, [&](Node& node) { node.ReplaceOperands(forward); });
    for (Value*& value : values) value = forward(value);
    std::ranges::move(fresh.nodes, std::back_inserter(copies.nodes));
    fresh = std::move(copies);
    return available;
  }

  void Fail(const Rule& rule, std::string_view problem) {
    status_.Update(absl::InternalError(
        absl::StrCat("the rule ", rule.name, " ", problem)));
  }

  Block& graph_;
  const Dialect& dialect_;
  const std::span<const Rule> rules_;
  const RuleIndex& index_;
  const RewriteOptions& options_;
  KnownNodes known_;
  std::optional<UseLists> uses_;
  Match match_{*this};
  Cursor* cursor_ = nullptr;
  std::vector<const Value*>
      shared_;  // A rule has found that they have several uses.
  bool changed_ = false, looked_ahead_ = false;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<bool> Rewrite(Block& graph, const Dialect& dialect,
                             std::span<const Rule> rules,
                             const RewriteOptions& options) {
  const RuleIndex index(rules);
  for (int sweeps = 1;; ++sweeps) {
    Sweep sweep(graph, dialect, rules, index, options);
    absl::StatusOr<bool> changed = sweep.Run();
    if (!changed.ok()) return changed;
    if (!*changed) return sweeps > 1;
    const bool again =
        !options.once && sweeps < kMaxSweeps && sweep.MayHaveEnabledRules();
    sweep.RemoveRetired(graph);
    if (!again) return true;
  }
}

}  // namespace ferry::rewrite
