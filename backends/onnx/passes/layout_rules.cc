// Removes and merges nodes that only move data.
#include <utility>

#include "ferry/backends/onnx/passes/rules.h"
#include "ferry/backends/onnx/sized_ops.h"

namespace ferry::onnx_backend {
namespace {

Value* MergeReshapes(RuleContext& context, const Node& node) {
  const Node* inner = node.input()->DefinedBy(kReshapeOp);
  if (inner != nullptr)
    return context.emitter.Reshape(inner->input(), node.output()->shape());
  return node.input()->shape() == node.output()->shape() ? node.input()
                                                         : nullptr;
}

Value* SimplifyExpand(RuleContext& context, const Node& node) {
  const Shape& shape = node.output()->shape();
  const Node* inner = node.input()->DefinedBy(kExpandOp);
  if (inner != nullptr) return context.emitter.Expand(inner->input(), shape);
  const Shape& from = node.input()->shape();
  const bool only_adds_axes =
      Joined(Shape(shape.size() - from.size(), 1), from) == shape;
  return only_adds_axes ? context.emitter.Reshape(node.input(), shape)
                        : nullptr;
}

Value* SimplifyTranspose(RuleContext& context, const Node& node) {
  const Dims order = node.attr("perm").ints();
  if (const Node* inner = node.input()->DefinedBy("Transpose")) {
    const Dims first = inner->attr("perm").ints();
    Dims merged;
    for (const int64_t axis : order) merged.push_back(first[axis]);
    return context.emitter.Transpose(inner->input(), merged);
  }
  // Moving only axes of size 1 moves no data.
  int64_t previous = -1;
  for (const int64_t axis : order) {
    if (node.input()->shape()[axis] == 1) continue;
    if (axis < std::exchange(previous, axis)) return nullptr;
  }
  return context.emitter.Reshape(node.input(), node.output()->shape());
}

Value* DropEmptyParts(RuleContext& context, const Node& node) {
  const int64_t axis = node.attr("axis").AsInt().value_or(0);
  std::vector<Arg> parts = node.args;
  std::erase_if(
      parts, [&](const Arg& part) { return part.value()->shape()[axis] == 0; });
  if (parts.size() == node.args.size()) return nullptr;
  if (parts.size() <= 1) return parts.empty() ? node.input() : parts[0].value();
  return context.emitter
      .Append("Concat", parts, {node.output()->type}, node.attrs)
      ->output();
}

// Stacking rows and then flattening the stack joins them end to end.
Value* FlattenStack(RuleContext& context, const Node& node) {
  const Node* stack = node.input()->DefinedBy("Concat");
  const int64_t last = node.output()->rank() - 1;
  if (stack == nullptr || stack->attr("axis").AsInt() != last ||
      !context.IsOnlyUse(node.input())) {
    return nullptr;
  }
  const Shape outer = SubShape(node.output()->shape(), 0, last);
  std::vector<Arg> rows;
  Expr width = 0;
  for (const Arg& part : stack->args) {
    const Node* reshape = part.value()->DefinedBy(kReshapeOp);
    const Shape& shape = part.value()->shape();
    const Expr size = Product(SubShape(shape, last));
    if (reshape == nullptr || SubShape(shape, 0, last) != outer ||
        reshape->input()->shape() != Joined(outer, {size})) {
      return nullptr;
    }
    rows.emplace_back(reshape->input());
    width = width + size;
  }
  if (width != node.output()->shape().back()) return nullptr;
  return context.emitter
      .Append("Concat", rows, {node.output()->type}, stack->attrs)
      ->output();
}

// Without a step, a slice of the same size is the whole.
Value* DropWholeSlice(RuleContext&, const Node& node) {
  return node.args.size() <= 4 &&
                 node.input()->shape() == node.output()->shape()
             ? node.input()
             : nullptr;
}

Value* DropSingleTile(RuleContext&, const Node& node) {
  return node.input()->shape() == node.output()->shape() ? node.input()
                                                         : nullptr;
}

constexpr Rule kRules[] = {
    {kReshapeOp, MergeReshapes},      {kExpandOp, SimplifyExpand},
    {"Transpose", SimplifyTranspose}, {"Concat", DropEmptyParts},
    {"Slice", DropWholeSlice},        {"Tile", DropSingleTile},
    {kReshapeOp, FlattenStack},
};

}  // namespace

std::span<const Rule> LayoutRules() { return kRules; }

}  // namespace ferry::onnx_backend
