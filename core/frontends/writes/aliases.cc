#include "ferry/core/frontends/writes/aliases.h"

#include <algorithm>
#include <ranges>

#include "ferry/core/ops/table.h"

namespace ferry {
namespace {

bool IsView(const ops::Overloads& overloads) {
  return !overloads.rows.empty() && overloads.rows[0]->def->is_view;
}

// Such a row, as that of normal_, is a view since it gives what it writes to.
bool HasOwnRow(const ops::Overloads& overloads) {
  return overloads.rows[0]->schema.names()[0].ends_with('_');
}

}  // namespace

bool Intersect(const ValueSet& a, const ValueSet& b) {
  if (a.size() > b.size()) return Intersect(b, a);
  return std::ranges::any_of(
      a, [&](const Value* value) { return b.contains(value); });
}

bool IsWrite(std::string_view op) {
  if (!op.ends_with('_') || op.starts_with("python::")) return false;
  const ops::Overloads overloads = ops::FindOperator(op);
  if (IsView(overloads)) return HasOwnRow(overloads);
  return !op.ends_with("__") ||
         (overloads.in_place && !overloads.rows.empty() &&
          op.find("::__i") != std::string_view::npos);
}

bool IsReshapeInPlace(std::string_view op) {
  if (!op.ends_with('_') || op == "aten::detach_") return false;
  const ops::Overloads overloads = ops::FindOperator(op);
  return overloads.in_place && IsView(overloads) && !HasOwnRow(overloads);
}

Value* BaseOf(const Value& value) {
  const Node* node = value.producer;
  if (node == nullptr || !IsView(ops::FindOperator(node->op))) return nullptr;
  // Each result of an operator such as meshgrid is a view of one operand.
  const std::span<const Arg> operands = node->arg(0).items();
  for (size_t i = 0; i < operands.size() && i < node->outputs.size(); ++i) {
    if (node->output(i) == &value) return operands[i].value();
  }
  return node->input();
}

Value* RootOf(Value* value) {
  while (Value* base = BaseOf(*value)) value = base;
  return value;
}

bool MayBeAnother(const Value& root) {
  // Only the model's own inputs have a recorded type and no producer.
  return root.producer == nullptr
             ? !root.type.known()
             : root.DefinedBy(kIfOp) || root.DefinedBy(kLoopOp);
}

bool Defines(const Block& block, const Value& value) {
  if (value.producer == nullptr) {
    return std::ranges::any_of(
        block.params, [&](const auto& param) { return param.get() == &value; });
  }
  return std::ranges::any_of(
      std::views::reverse(block.nodes),
      [&](const auto& node) { return node.get() == value.producer; });
}

ValueSet DefinedIn(const Block& block) {
  ValueSet values;
  const auto add_params = [&](const Block& owner) {
    for (const auto& param : owner.params) values.insert(param.get());
  };
  add_params(block);
  Walk(block, [&](const Node& node) {
    std::ranges::for_each(node.regions, add_params);
    for (const auto& output : node.outputs) values.insert(output.get());
  });
  return values;
}

}  // namespace ferry
