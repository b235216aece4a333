#ifndef FERRY_BACKENDS_ONNX_CONVERT_H_
#define FERRY_BACKENDS_ONNX_CONVERT_H_

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/onnx_program.h"

namespace ferry::onnx_backend {

inline constexpr int kLastOpset = 25;

// The stages that backends share, from an elaborated program on: functionalize,
// lower, optimize and materialize sizes.
absl::StatusOr<OnnxProgram> Convert(Program primitives, int opset,
                                    bool optimize);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_CONVERT_H_
