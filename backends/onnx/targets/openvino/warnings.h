#ifndef FERRY_BACKENDS_ONNX_TARGETS_OPENVINO_WARNINGS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_OPENVINO_WARNINGS_H_

#include "absl/status/status.h"
#include "ferry/backends/onnx_program.h"

namespace ferry::onnx_backend::openvino {

// Warns of the limits of OpenVINO that the model may meet and that no file can
// avoid, because they depend on the values of inputs or on how it is run.
// Refuses run-time asserts that the user asked for.
absl::Status WarnOfLimits(OnnxProgram& model);

}  // namespace ferry::onnx_backend::openvino

#endif  // FERRY_BACKENDS_ONNX_TARGETS_OPENVINO_WARNINGS_H_
