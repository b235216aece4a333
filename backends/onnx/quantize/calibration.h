#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_CALIBRATION_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_CALIBRATION_H_

#include <functional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/quantize/formats.h"
#include "ferry/backends/onnx/quantize/samples.h"

namespace ferry::quantize {

// Told of a stage, and of how many of its steps are done.
using Progress =
    std::function<void(std::string_view stage, size_t done, size_t all)>;

// Each layer in the first of its formats.
struct Calibration {
  Plan plan;
  std::vector<double> noise;  // By layer, as in `RoundedLayer`.
};

// Takes all batches through the float network side by side, and rounds each
// layer when they have reached it. What they hold in between waits on disk.
// Unless the scheme is calibrated, the batches are made up, and there may be
// none.
absl::StatusOr<Calibration> Calibrate(const Network& network,
                                      const Scheme& scheme,
                                      const std::vector<Batch>& batches,
                                      const Progress& progress);

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_CALIBRATION_H_
