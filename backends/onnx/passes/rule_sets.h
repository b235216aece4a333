#ifndef FERRY_BACKENDS_ONNX_PASSES_RULE_SETS_H_
#define FERRY_BACKENDS_ONNX_PASSES_RULE_SETS_H_

// Ferry's own rules. Each list is in the file of its name.

#include <cstdint>

#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend {

const Rules& AlgebraRules();
const Rules& AttentionRules();
const Rules& BoundsRules();
const Rules& BroadcastRules();
const Rules& FusionRules();
const Rules& IndexingRules();
const Rules& LayoutRules();
const Rules& MaskRules();
const Rules& RecognitionRules();
// `folded_bytes` counts what folding has computed for this graph so far.
Rules FoldingRules(int64_t& folded_bytes);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PASSES_RULE_SETS_H_
