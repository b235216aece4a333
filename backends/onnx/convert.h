#ifndef FERRY_BACKENDS_ONNX_CONVERT_H_
#define FERRY_BACKENDS_ONNX_CONVERT_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/backends/backend.h"

namespace ferry::onnx_backend {

inline constexpr int kFirstOpset = 11;
inline constexpr int kFirstDynamoOpset = 18;

// An error unless `opset` lies between `first` and the last that Ferry writes.
absl::Status CheckOpset(std::string_view backend, int first, int opset);

// The stages that backends share, from an elaborated program on: functionalize,
// lower, optimize, materialize sizes and outline the modules that are kept.
absl::StatusOr<OnnxProgram> Convert(Program primitives,
                                    const BackendOptions& options);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_CONVERT_H_
