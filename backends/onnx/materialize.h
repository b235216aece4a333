#ifndef FERRY_BACKENDS_ONNX_MATERIALIZE_H_
#define FERRY_BACKENDS_ONNX_MATERIALIZE_H_

#include <span>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"

namespace ferry::onnx_backend {

// Has the graph check these conditions on its inputs' sizes, before anything
// else.
void AddChecks(std::span<const Condition> conditions, Block& graph);

// Replaces checks, and the operators of dialect.h that keep sizes symbolic, by
// ONNX's own. It computes each size once from the shapes of tensors. Returns
// whether there were any.
absl::StatusOr<bool> MaterializeSizes(Program& program,
                                      std::span<const Shape> declared,
                                      int opset);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_MATERIALIZE_H_
