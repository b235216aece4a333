#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_FREQUENT_ROWS_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_FREQUENT_ROWS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/quantize/layers.h"

namespace ferry::quantize {

// Makes two layers of each large table that an output layer shares: its first
// eighth, and the rest. Tokenizers give frequent tokens low ids, so most of the
// table's error can be avoided by giving more bits to the first part alone.
absl::StatusOr<std::unique_ptr<Network>> SplitOffFrequentRows(
    std::unique_ptr<Network> network);

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_FREQUENT_ROWS_H_
