#ifndef FERRY_BACKENDS_ONNX_DIALECT_H_
#define FERRY_BACKENDS_ONNX_DIALECT_H_

// Ferry's own operators in the ONNX dialect. They exist from lowering until a
// pass replaces them with ONNX's. Their constants end in Op; those of
// onnx_ops.h do not.

#include <cstdint>
#include <string_view>

#include "ferry/backends/onnx/onnx_ops.h"
#include "ferry/core/ir/graph.h"

namespace ferry::onnx_backend {

// These keep sizes symbolic until `MaterializeSizes`, so that rules see no
// shape arithmetic and no shape operands.

// Its one argument is a size, or a list of them; it gives i64[] or i64[n].
inline constexpr OpName kSizesOp = "sizes";
// (tensor, symbol, axis): the symbol is that axis' length. Without an axis, it
// is the tensor's one element.
inline constexpr OpName kDefineOp = "define";
// These take one tensor. The shape to reach is that of their output.
inline constexpr OpName kReshapeOp = "reshape";
inline constexpr OpName kExpandOp = "expand";

// The big operators stay whole until the target has had its say.

// (query, key, value, mask?) with `causal`, `groups` and perhaps `scale` and
// `softcap`. The scores become softcap * tanh(scores / softcap), and then the
// mask is added. Each head of the keys serves `groups` query heads.
inline constexpr OpName kAttentionOp = "attention";
// (x, cos, sin): x * cos + Concat(-second half of x, first half of x) * sin,
// with the halves along the last axis.
inline constexpr OpName kRotaryOp = "rotary";
// (x, weight?) and (x, weight, bias?), with `epsilon`. They normalize over
// `axis` and all later axes.
inline constexpr OpName kRmsNormOp = "rms_norm";
inline constexpr OpName kLayerNormOp = "layer_norm";

// Marks where a tensor enters or leaves a kept module, until `OutlineCalls`.
inline constexpr OpName kBoundaryOp = "ferry::boundary";
struct Boundary {
  static Boundary Of(const Node& node) {
    return {node.arg(1).text(), node.arg(2).expr().offset(),
            node.arg(3).AsInt() != 0, node.arg(4).expr().offset()};
  }

  std::string_view module;
  int64_t call = 0;
  bool is_input = false;
  int64_t index = 0;
};

// Whether the node must stay although nothing reads it.
inline bool HasEffect(const Node& node) {
  bool found = node.Is(kDefineOp) || node.Is(kCheckOp) || node.Is(kBoundaryOp);
  for (const Block& region : node.regions)
    Walk(region, [&](const Node& inner) { found |= inner.Is(kCheckOp); });
  return found;
}

// The attribute `axis`, for the operators whose default is 0.
inline int64_t AxisOf(const Node& node) {
  return node.attr("axis").AsInt().value_or(0);
}
// The sizes before the last two, over which a matrix product broadcasts.
inline Shape BatchOf(const Value* x) {
  return SubShape(x->shape(), 0, x->rank() - 2);
}

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_DIALECT_H_
