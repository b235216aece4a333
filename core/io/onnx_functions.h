#ifndef FERRY_CORE_IO_ONNX_FUNCTIONS_H_
#define FERRY_CORE_IO_ONNX_FUNCTIONS_H_

#include <cstdint>

#include "absl/status/status.h"

namespace onnx {
class ModelProto;
}  // namespace onnx

namespace ferry {

inline constexpr int64_t kMaxInlinedNodes = 1 << 21;

// An error if the functions that the model's graph calls are recursive, nest
// too deeply, or stand for too many nodes: `max_function_nodes` for one call,
// or `kMaxInlinedNodes` for all. Whatever inlines, infers or runs them relies
// on this. It takes time in proportion to the size of the file.
absl::Status CheckFunctionCalls(const onnx::ModelProto& model,
                                int64_t max_function_nodes = kMaxInlinedNodes);

}  // namespace ferry

#endif  // FERRY_CORE_IO_ONNX_FUNCTIONS_H_
