#ifndef FERRY_BACKENDS_ONNX_PASSES_ROTARY_TABLES_H_
#define FERRY_BACKENDS_ONNX_PASSES_ROTARY_TABLES_H_

#include "ferry/backends/onnx/emitter.h"

namespace ferry::onnx_backend {

// Rotary embedding turns pairs of elements: one from each half of the last
// axis, or neighbours if `interleaved`. Gives one of `factors` for each pair,
// or null unless both elements provably have the same.
Value* FactorOfEachPair(Emitter& e, Value* factors, bool interleaved);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PASSES_ROTARY_TABLES_H_
