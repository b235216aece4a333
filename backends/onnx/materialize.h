#ifndef FERRY_BACKENDS_ONNX_MATERIALIZE_H_
#define FERRY_BACKENDS_ONNX_MATERIALIZE_H_

#include <span>

#include "absl/status/status.h"
#include "ferry/core/ir/program.h"

namespace ferry::onnx_backend {

// Replaces the operators of sized_ops.h by ONNX's own, computing each size once
// from the shapes of tensors, and removes dead code.
absl::Status MaterializeSizes(Program& program, std::span<const Shape> declared,
                              int opset);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_MATERIALIZE_H_
