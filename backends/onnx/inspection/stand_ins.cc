#include "ferry/backends/onnx/inspection/stand_ins.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ferry/backends/onnx/emitter.h"

namespace ferry::onnx_backend {
namespace {

struct OwnOperator {
  OpName standard, own;
  size_t operands;
};

constexpr OwnOperator kOwnOperators[] = {
    {kAttention, kAttentionOp, 4},    {kExpand, kExpandOp, 1},
    {kFlatten, kReshapeOp, 1},        {kLayerNormalization, kLayerNormOp, 3},
    {kReshape, kReshapeOp, 1},        {kRMSNormalization, kRmsNormOp, 2},
    {kRotaryEmbedding, kRotaryOp, 3}, {kSqueeze, kReshapeOp, 1},
    {kUnsqueeze, kReshapeOp, 1}};

const OwnOperator* FindOwnOperator(const Node& node) {
  const auto* found =
      std::ranges::find(kOwnOperators, node.op, &OwnOperator::standard);
  return found != std::end(kOwnOperators) ? found : nullptr;
}

std::optional<Attributes> AttentionAttributes(const Node& node) {
  if (node.input(4) != nullptr || node.input(0)->rank() != 4 ||
      node.input(1)->rank() != 4 || node.input(2)->rank() != 4 ||
      node.attr("softcap").AsDouble().value_or(0) != 0) {
    return std::nullopt;
  }
  const std::optional<Expr> groups =
      DivideExactly(node.input(0)->shape()[1], node.input(1)->shape()[1]);
  if (!groups || !groups->is_constant()) return std::nullopt;
  return WithAttribute(
      {{"causal", node.attr("is_causal")}, {"groups", *groups}}, "scale",
      node.attr("scale"));
}

}  // namespace

OpName OwnOperatorFor(const Node& node) {
  const OwnOperator* row = FindOwnOperator(node);
  return row != nullptr ? row->own : OpName();
}

Node* AppendStandIn(const Node& node, Block& scratch) {
  const OwnOperator& row = *FindOwnOperator(node);
  std::optional<Attributes> attributes = Attributes();
  if (node.Is(kAttention)) attributes = AttentionAttributes(node);
  if (row.own == kLayerNormOp || row.own == kRmsNormOp)
    attributes = {{"axis", node.attr("axis")},
                  {"epsilon", node.attr("epsilon")}};
  if (!attributes || (row.own == kRotaryOp && node.input()->rank() != 4))
    return nullptr;
  std::vector<Arg> operands = node.args;
  operands.resize(std::min(operands.size(), row.operands));
  Node* own = scratch.Append(row.own, std::move(operands),
                             {node.output()->type}, node.location);
  own->attrs = *std::move(attributes);
  return own;
}

}  // namespace ferry::onnx_backend
