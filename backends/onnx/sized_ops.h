#ifndef FERRY_BACKENDS_ONNX_SIZED_OPS_H_
#define FERRY_BACKENDS_ONNX_SIZED_OPS_H_

#include <string_view>

// Operators that exist between lowering and `MaterializeSizes`. They keep sizes
// symbolic, so the optimizer sees no shape arithmetic and no shape operands.
namespace ferry::onnx_backend {

// Its one argument is a size, or a list of them; it gives i64[] or i64[n].
inline constexpr std::string_view kSizesOp = "sizes";
// (tensor, symbol, axis): the symbol is that axis' length. Without an axis, it
// is the tensor's one element.
inline constexpr std::string_view kDefineOp = "define";
// These take one tensor. The shape to reach is that of their output.
inline constexpr std::string_view kReshapeOp = "reshape";
inline constexpr std::string_view kExpandOp = "expand";

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_SIZED_OPS_H_
