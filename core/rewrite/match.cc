#include "ferry/core/rewrite/match.h"

#include <algorithm>

namespace ferry::rewrite {

bool Match::Find(const Pattern& pattern, Node& root, Next accept) {
  return FitRoot(pattern, root,
                 [&] { return FitOtherRoots(pattern.other_roots_, accept); });
}

Value* Match::operator[](std::string_view name) const {
  for (const auto& [each, value] : names_) {
    if (each == name) return value;
  }
  return nullptr;
}

const Node* Match::OnlyUser(const Value* value) const {
  if (!IsUsedOnce(value)) return nullptr;
  const std::vector<Node*> users = facts_.Users(value);
  return users.empty() ? nullptr : users[0];
}

bool Match::FitValue(const Pattern& pattern, Value* value, Next next) {
  if (value == nullptr) return pattern.optional_ && next();
  const Node* node = value->producer;
  if (pattern.is_node_ &&
      (node == nullptr ||
       !(pattern.ops_.empty() || node->op.IsAnyOf(pattern.ops_)))) {
    return false;
  }
  if (pattern.output_ &&
      (node == nullptr || *pattern.output_ >= node->outputs.size() ||
       node->output(*pattern.output_) != value)) {
    return false;
  }
  const Value* earlier = (*this)[pattern.name_];
  if (earlier != nullptr && earlier != value) return false;
  // These come after the structure, which rules out most nodes at less cost.
  const auto rest = [&] {
    return std::ranges::all_of(
               pattern.conditions_,
               [&](const auto& holds) { return holds(*value); }) &&
           (!pattern.used_once_ || IsUsedOnce(value)) && next();
  };
  if (!pattern.name_.empty()) names_.emplace_back(pattern.name_, value);
  const bool found = pattern.is_node_ ? FitNode(pattern, *node, rest)
                     : pattern.alternatives_.empty()
                         ? rest()
                         : std::ranges::any_of(
                               pattern.alternatives_, [&](const Pattern& each) {
                                 return FitValue(each, value, rest);
                               });
  if (!pattern.name_.empty()) names_.pop_back();
  return found;
}

bool Match::FitNode(const Pattern& pattern, const Node& node, Next next) {
  for (const auto& [name, value] : pattern.attributes_) {
    if (node.attr(name) != value) return false;
  }
  if (!pattern.lists_operands_) return next();
  for (size_t i = pattern.operands_.size(); i < node.args.size(); ++i) {
    if (!node.args[i].is_none()) return false;
  }
  return FitOperands(pattern, node, 0, /*swapped=*/false, next) ||
         (pattern.commutative_ &&
          FitOperands(pattern, node, 0, /*swapped=*/true, next));
}

bool Match::FitOperands(const Pattern& pattern, const Node& node, size_t first,
                        bool swapped, Next next) {
  if (first == pattern.operands_.size()) return next();
  const Arg& operand = node.arg(swapped && first < 2 ? 1 - first : first);
  // A number or a list is no value, but neither is it omitted.
  if (operand.value() == nullptr && !operand.is_none()) return false;
  return FitValue(pattern.operands_[first], operand.value(), [&] {
    return FitOperands(pattern, node, first + 1, swapped, next);
  });
}

bool Match::FitRoot(const Pattern& pattern, Node& node, Next next) {
  const size_t output = pattern.output_.value_or(0);
  if (output >= node.outputs.size()) return false;
  roots_.push_back(&node);
  const bool found = FitValue(pattern, node.output(output), next);
  roots_.pop_back();
  return found;
}

bool Match::FitOtherRoots(std::span<const Pattern> patterns, Next next) {
  if (patterns.empty()) return next();
  for (const Pattern& operand : patterns[0].operands_) {
    const Value* shared = (*this)[operand.name_];
    if (shared == nullptr) continue;
    return std::ranges::any_of(facts_.Users(shared), [&](Node* user) {
      return std::ranges::count(roots_, user) == 0 &&
             facts_.CanBeOtherRoot(*user) && FitRoot(patterns[0], *user, [&] {
               return FitOtherRoots(patterns.subspan(1), next);
             });
    });
  }
  return false;
}

}  // namespace ferry::rewrite
