#ifndef FERRY_BACKENDS_ONNX_PASSES_OUTLINE_H_
#define FERRY_BACKENDS_ONNX_PASSES_OUTLINE_H_

#include "absl/status/status.h"
#include "ferry/backends/onnx_program.h"

namespace ferry::onnx_backend {

// Moves what lies between the boundaries of each call into a local function of
// the domain `ferry.module`. It takes the call's tensors, and then the weights
// and whatever else it reads from outside.
absl::Status OutlineCalls(OnnxProgram& program);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PASSES_OUTLINE_H_
