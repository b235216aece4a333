#ifndef FERRY_BACKENDS_ONNX_STORED_CODES_H_
#define FERRY_BACKENDS_ONNX_STORED_CODES_H_

#include "absl/status/statusor.h"
#include "ferry/core/ir/graph.h"

namespace ferry::onnx_backend {

// Gives each quantized weight in a graph of primitives one form: a
// ferry::dequantize of three constants, with a row for each output of a
// product. It rounds the float weights that the graph quantizes, as the
// evaluator does, and finds the integers that the graph only casts and scales.
// Returns whether the graph changed.
absl::StatusOr<bool> StoreCodes(Block& graph);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_STORED_CODES_H_
