#ifndef FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_PROJECTIONS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_PROJECTIONS_H_

// The linear layers that give the queries, keys and values of attention.

#include <array>
#include <optional>

#include "ferry/backends/onnx/emitter.h"

namespace ferry::onnx_backend::contrib {

using QueryKeyValue = std::array<Value*, 3>;

// input * weight + bias has the queries, keys and values side by side.
struct PackedProjection {
  Value *input, *weight, *bias;
};
// If all three, each [batch, head, position, size], are columns of layers with
// stored weights that read one input.
std::optional<PackedProjection> PackProjections(Emitter& e,
                                                const QueryKeyValue& heads);

// Takes the biases off the three, each [batch, position, width], and gives
// them joined. Null if there are none.
Value* TakeOffBiases(Emitter& e, QueryKeyValue& rows);

}  // namespace ferry::onnx_backend::contrib

#endif  // FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_PROJECTIONS_H_
