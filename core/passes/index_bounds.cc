#include "ferry/core/passes/index_bounds.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "ferry/core/ops/size_policy.h"
#include "ferry/core/ops/table.h"

namespace ferry {
namespace {

// Bounds the search through a long sum.
constexpr int kMaxDepth = 12;

bool KeepsElements(const Node& node) {
  constexpr std::string_view kOps[] = {
      "ferry::boundary", "ferry::cast",   "ferry::contiguous", "ferry::copy",
      "ferry::expand",   "ferry::number", "ferry::permute",    "ferry::view"};
  return std::ranges::count(kOps, node.op) > 0;
}

// The largest element of a tensor of integers; invalid unless sizes alone tell.
Expr Largest(const Value* value, int depth = 0) {
  const Node* node = value->producer;
  if (node == nullptr || depth > kMaxDepth ||
      (value->dtype() != DType::kI64 && value->dtype() != DType::kI32)) {
    return Expr::Invalid();
  }
  if (value->constant() != nullptr && value->rank() == 0)
    return value->constant()->ToInts()[0];
  if (node->Is("ferry::size")) return node->arg(0).expr();
  if (node->Is("ferry::iota")) return node->arg(0).expr() - 1;
  if (KeepsElements(*node)) return Largest(node->input(), depth + 1);
  if (node->Is("ferry::add") &&
      (node->input(0)->rank() == 0 || node->input(1)->rank() == 0)) {
    return Largest(node->input(0), depth + 1) +
           Largest(node->input(1), depth + 1);
  }
  return Expr::Invalid();
}

bool DeclareWithin(const Value* index, const Expr& size, Program& program) {
  const Expr largest = Largest(index);
  if (!largest.valid()) return false;
  const Condition fits = Lt(largest, size);
  if (program.sizes.Decide(fits) != Truth::kUnknown ||
      program.sizes.Example(fits) != true) {
    return false;
  }
  ShapeEnv with_indices = program.sizes;
  with_indices.Assume(Ge(largest, 0));
  if (with_indices.Proves(fits)) return false;
  // Where this would fix a dynamic size, the export fails as the model does.
  static_cast<void>(ops::SizePolicy(program).Require(fits));
  return true;
}

}  // namespace

bool DeclareIndexBounds(Program& program) {
  bool declared = false;
  // A region may not run, so what it needs is no condition of the whole.
  for (const auto& node : program.graph.nodes) {
    if (node->Is("ferry::take") || node->Is("ferry::gather") ||
        node->Is("ferry::scatter")) {
      declared |= DeclareWithin(
          ops::NamedArgument(*node, "index").value(),
          node->input()
              ->shape()[ops::NamedArgument(*node, "axis").expr().offset()],
          program);
    }
    if (!node->Is("ferry::gather_nd") && !node->Is("ferry::scatter_nd"))
      continue;
    const Value* coordinates = ops::NamedArgument(*node, "index").value();
    const Node* stack = coordinates->DefinedBy("ferry::cat");
    if (stack == nullptr) {
      if (coordinates->shape().back() == 1)
        declared |=
            DeclareWithin(coordinates, node->input()->shape()[0], program);
      continue;
    }
    const std::span<const Arg> columns = stack->arg(0).items();
    if (ops::NamedArgument(*stack, "axis").AsInt() != coordinates->rank() - 1 ||
        coordinates->shape().back() != columns.size()) {
      continue;
    }
    for (size_t i = 0; i < columns.size(); ++i)
      declared |=
          DeclareWithin(columns[i].value(), node->input()->shape()[i], program);
  }
  return declared;
}

}  // namespace ferry
