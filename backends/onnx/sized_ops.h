#ifndef FERRY_BACKENDS_ONNX_SIZED_OPS_H_
#define FERRY_BACKENDS_ONNX_SIZED_OPS_H_

#include <string_view>

#include "ferry/core/ir/graph.h"

// Operators that exist between lowering and `MaterializeSizes`. They keep sizes
// symbolic, so the optimizer sees no shape arithmetic and no shape operands.
namespace ferry::onnx_backend {

// Its one argument is a size, or a list of them; it gives i64[] or i64[n].
inline constexpr std::string_view kSizesOp = "sizes";
// (tensor, symbol, axis): the symbol is that axis' length. Without an axis, it
// is the tensor's one element.
inline constexpr std::string_view kDefineOp = "define";
// Whether the node must stay although nothing reads it.
inline bool HasEffect(const Node& node) {
  bool found =
      node.Is(kDefineOp) || node.Is(kCheckOp) || node.Is("ferry::boundary");
  for (const Block& region : node.regions)
    Walk(region, [&](const Node& inner) { found |= inner.Is(kCheckOp); });
  return found;
}

// The arguments of ferry::boundary. It lasts until `OutlineCalls`.
inline constexpr std::string_view kBoundaryOp = "ferry::boundary";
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

// These take one tensor. The shape to reach is that of their output.
inline constexpr std::string_view kReshapeOp = "reshape";
inline constexpr std::string_view kExpandOp = "expand";

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_SIZED_OPS_H_
