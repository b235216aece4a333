#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_BUILD_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_BUILD_H_

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/quantize/layers.h"
#include "ferry/backends/onnx/quantize/plan.h"

namespace ferry::quantize {

// The network's primitives, with its layers as the plan has them.
absl::StatusOr<Program> Build(const Network& network, const Plan& plan);

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_BUILD_H_
