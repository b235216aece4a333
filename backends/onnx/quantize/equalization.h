#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_EQUALIZATION_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_EQUALIZATION_H_

// Cross-layer equalization (Nagel et al., 2019). All channels of a static value
// share one grid, so a small channel gets few levels. Where only convolutions
// make and read a channel, and only ReLU, pooling and sums lie between, the
// first can scale it up and the others down, and the model stays the same.

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/quantize/layers.h"
#include "ferry/backends/onnx/quantize/plan.h"
#include "ferry/backends/onnx/quantize/samples.h"

namespace ferry::quantize {

// For each set of values that must be scaled alike, in the order of the graph.
using Equalization = std::vector<Smoothing>;

absl::StatusOr<Equalization> ChooseEqualization(
    const Network& network, const std::vector<Batch>& batches);

// An empty equalization changes nothing. Another must be for this network.
absl::StatusOr<std::unique_ptr<Network>> Equalize(
    std::unique_ptr<Network> network, const Equalization& equalization);

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_EQUALIZATION_H_
