#ifndef FERRY_BACKENDS_ONNX_SEPARATE_RESHAPES_H_
#define FERRY_BACKENDS_ONNX_SEPARATE_RESHAPES_H_

#include "ferry/core/ir/program.h"

namespace ferry::onnx_backend {

// ONNX Runtime 1.26 merges a Reshape with a following Reshape, Squeeze or
// Unsqueeze whose result has a static shape, and cannot load the model if the
// first one's shape is computed. This keeps such pairs apart. It comes after
// `MaterializeSizes`.
void SeparateReshapes(Program& program, int opset);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_SEPARATE_RESHAPES_H_
