#ifndef FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_PROJECTIONS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_PROJECTIONS_H_

// The linear layers that give the queries, keys and values of attention.

#include <array>
#include <optional>

#include "ferry/backends/onnx/emitter.h"

namespace ferry::onnx_backend::contrib {

using QueryKeyValue = std::array<Value*, 3>;

// The linear layers that give queries, keys and values.
struct Projections {
  Value* input;  // [batch, position, width].
  QueryKeyValue weights;
  Value* joined_weights;
  Value* joined_biases;  // With zeros for a layer that has none.
  bool has_bias;
};
// If all three, each [batch, head, position, size], are columns of layers with
// stored weights that read one input.
std::optional<Projections> FindProjections(Emitter& e,
                                           const QueryKeyValue& heads);

// Takes the biases off the three, each [batch, position, width], and gives
// them joined. Null if there are none.
Value* TakeOffBiases(Emitter& e, QueryKeyValue& rows);

}  // namespace ferry::onnx_backend::contrib

#endif  // FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_PROJECTIONS_H_
