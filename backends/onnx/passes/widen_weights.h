#ifndef FERRY_BACKENDS_ONNX_PASSES_WIDEN_WEIGHTS_H_
#define FERRY_BACKENDS_ONNX_PASSES_WIDEN_WEIGHTS_H_

#include "ferry/core/ir/graph.h"

namespace ferry::onnx_backend {

// Turns each 16-bit weight that is only ever cast to f32 into an f32 weight. A
// large one is not read here, but converted as it is written. Returns whether
// there was any.
bool WidenWeights(Block& graph);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PASSES_WIDEN_WEIGHTS_H_
