#ifndef FERRY_BACKENDS_ONNX_TARGETS_OPENVINO_STABLE_TOP_K_H_
#define FERRY_BACKENDS_ONNX_TARGETS_OPENVINO_STABLE_TOP_K_H_

#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend::openvino {

// Whether the axis of this TopK can be longer than 1.
bool MayHaveTies(const Emitter& e, const Node& top_k);

// Rewrites a TopK so that the lower index comes first among equal elements,
// whatever order the runtime's TopK gives them. Integers need only 32 bits. It
// may declare that k is at most 2^20, and leaves the ties among more than 2^24
// results as they come.
Replacement StableTopK(Emitter& e, const Match& m);

}  // namespace ferry::onnx_backend::openvino

#endif  // FERRY_BACKENDS_ONNX_TARGETS_OPENVINO_STABLE_TOP_K_H_
