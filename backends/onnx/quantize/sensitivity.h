#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_SENSITIVITY_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_SENSITIVITY_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/quantize/calibration.h"
#include "ferry/backends/onnx/quantize/error_meter.h"

namespace ferry::quantize {

// For each layer, the error at the outputs on `batch` if only that layer is
// quantized, in the metric's additive unit. If there are more layers than
// `probes`, neighbours with the same role are quantized together, and share the
// error in proportion to their noise.
absl::StatusOr<std::vector<double>> MeasureSensitivities(
    const Network& network, const Calibration& calibration,
    const Metric& metric, const Batch& batch, size_t probes,
    const Progress& progress);

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_SENSITIVITY_H_
