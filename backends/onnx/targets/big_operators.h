#ifndef FERRY_BACKENDS_ONNX_TARGETS_BIG_OPERATORS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_BIG_OPERATORS_H_

#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend {

// Spells out the big operator at the match's root. A row of a target can name
// this as its rewrite.
Value* Decompose(Emitter& e, const Match& m);

// What becomes of a big operator that the target leaves: ONNX's own operator
// where the opset has one that fits, and otherwise its decomposition.
const Rules& DefaultsForBigOperators();

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_TARGETS_BIG_OPERATORS_H_
