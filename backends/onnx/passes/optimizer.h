#ifndef FERRY_BACKENDS_ONNX_PASSES_OPTIMIZER_H_
#define FERRY_BACKENDS_ONNX_PASSES_OPTIMIZER_H_

#include "ferry/core/ir/program.h"

namespace ferry::onnx_backend {

// Simplifies a lowered program, before its sizes are materialized: folds
// constants, merges equal nodes, applies the rules, and removes dead code.
void Optimize(Program& program, int opset);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PASSES_OPTIMIZER_H_
