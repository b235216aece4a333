#ifndef FERRY_BACKENDS_ONNX_PASSES_FOLDING_H_
#define FERRY_BACKENDS_ONNX_PASSES_FOLDING_H_

#include <cstdint>
#include <vector>

#include "ferry/core/ir/graph.h"

// Both functions give the outputs of a node whose operands are all constants,
// or nothing if they do not know the operator.
namespace ferry::onnx_backend {

// For operators that only view their input. No element is read.
std::vector<HostTensor> FoldView(const Node& node);

// For operators that compute. The caller bounds the sizes.
std::vector<HostTensor> FoldComputation(const Node& node);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PASSES_FOLDING_H_
