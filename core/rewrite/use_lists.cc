#include "ferry/core/rewrite/use_lists.h"

#include <algorithm>
#include <utility>

namespace ferry::rewrite {

int UseLists::Count(const Value* value) const {
  const auto found = lists_.find(value);
  return found == lists_.end() ? 0 : found->second.count;
}

std::vector<Node*> UseLists::Users(const Value* value) const {
  std::vector<Node*> users;
  const auto found = lists_.find(value);
  if (found == lists_.end()) return users;
  absl::flat_hash_set<const Node*> seen;
  for (const Use& use : found->second.uses) {
    if (use.user != nullptr && !IsRetired(*use.user) &&
        seen.insert(use.user).second)
      users.push_back(use.user);
  }
  return users;
}

void UseLists::AddOperand(Node& user, Arg& operand) {
  operand.ForEachLeaf([&](const Arg& leaf) {
    if (leaf.value() == nullptr) return;
    List& list = lists_[leaf.value()];
    list.uses.push_back({.user = &user, .operand = &operand});
    ++list.count;
  });
}

void UseLists::Add(Block& block) {
  if (lists_.empty()) lists_.reserve(block.nodes.size());
  for (const auto& node : block.nodes) {
    for (Arg& arg : node->args) AddOperand(*node, arg);
    for (NamedArg& attr : node->attrs) AddOperand(*node, attr.arg);
    for (Block& region : node->regions) Add(region);
  }
  for (Value*& result : block.results) {
    List& list = lists_[result];
    list.uses.push_back({.result = &result});
    ++list.count;
  }
}

void UseLists::ReplaceAll(Value* from, Value* to) {
  if (from == to) return;
  const List moved = std::exchange(lists_[from], {});
  List& list = lists_[to];
  list.count += moved.count;
  for (const Use& use : moved.uses) {
    if (use.user == nullptr) {
      *use.result = to;
    } else if (IsRetired(*use.user)) {
      continue;
    } else {
      *use.operand = use.operand->MapLeaves([&](const Arg& leaf) {
        return leaf.value() == from ? Arg(to) : leaf;
      });
    }
    list.uses.push_back(use);
  }
}

void UseLists::RetireIfUnused(Node& node, bool (*has_effect)(const Node&)) {
  // A dead chain may be as long as the graph, so this does not recurse.
  std::vector<Node*> pending = {&node};
  while (!pending.empty()) {
    Node& next = *pending.back();
    pending.pop_back();
    const bool read = std::ranges::any_of(
        next.outputs,
        [&](const auto& output) { return Count(output.get()) > 0; });
    if (read || has_effect(next) || !retired_.insert(&next).second) continue;
    const auto release = [&](Value* operand) {
      if (--lists_[operand].count == 0 && operand->producer != nullptr)
        pending.push_back(operand->producer);
    };
    next.ForEachOperand(release);
    for (const Block& region : next.regions) {
      for (Value* result : region.results) release(result);
    }
  }
}

}  // namespace ferry::rewrite
