#include "ferry/backends/onnx/passes/widen_weights.h"

#include "absl/container/flat_hash_set.h"
#include "ferry/backends/onnx/onnx_ops.h"
#include "ferry/backends/onnx_program.h"

namespace ferry::onnx_backend {
namespace {

using Weights = absl::flat_hash_set<const Value*>;

// Rules can compute with a real constant, as with the statistics of a norm.
bool IsWorthStreaming(const HostTensor& weight) {
  constexpr int64_t kSmallElements = 256;
  return weight.rank() > 1 && weight.numel() > kSmallElements;
}

// Adds those that are cast to f32 to `widened`, and all else that is read to
// `others`.
void SortUses(const Block& block, Weights& widened, Weights& others) {
  for (const auto& node : block.nodes) {
    const bool widens =
        node->Is(kCast) && node->output()->dtype() == DType::kF32;
    node->ForEachOperand([&](const Value* operand) {
      if (operand->constant() != nullptr && IsHalf(operand->dtype()))
        (widens ? widened : others).insert(operand);
    });
    for (const Block& region : node->regions) SortUses(region, widened, others);
  }
  others.insert(block.results.begin(), block.results.end());
}

void Widen(Block& block, const Weights& weights) {
  const auto is_cast = [&](const Node* node) {
    return node != nullptr && node->Is(kCast) &&
           weights.contains(node->input());
  };
  const auto uncast = [&](Value* value) {
    return is_cast(value->producer) ? value->producer->input() : value;
  };
  for (const auto& node : block.nodes) {
    node->ReplaceOperands(uncast);
    for (Block& region : node->regions) Widen(region, weights);
    if (!node->Is(kConstantOp) || !weights.contains(node->output())) continue;
    node->output()->type.dtype = DType::kF32;
    const HostTensor stored = *node->arg(0).tensor();
    if (IsWorthStreaming(stored)) {
      node->op = kStreamedConstantOp;
    } else {
      node->args = {stored.Cast(DType::kF32)};
      stored.bytes().Evict();
    }
  }
  for (Value*& result : block.results) result = uncast(result);
  std::erase_if(block.nodes,
                [&](const auto& node) { return is_cast(node.get()); });
}

}  // namespace

bool WidenWeights(Block& graph) {
  Weights widened, others;
  SortUses(graph, widened, others);
  for (const Value* value : others) widened.erase(value);
  Widen(graph, widened);
  return !widened.empty();
}

}  // namespace ferry::onnx_backend
