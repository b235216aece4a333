#ifndef FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_CACHES_H_
#define FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_CACHES_H_

// What GroupQueryAttention asks of a decoder's cache, and offers it.

#include "ferry/backends/onnx/emitter.h"
#include "ferry/core/ir/program.h"

namespace ferry::onnx_backend::contrib {

// Whether this is an input past_key_values.N.key or .value, as generation
// libraries feed a decoder.
bool IsDecoderCache(const Value* value);

// The sizes that GroupQueryAttention accepts: it takes several new tokens after
// a past only for one row.
Condition StepIsAccepted(const Expr& batch, const Expr& tokens,
                         const Expr& past);

// Declares that condition for each such node of the main graph.
void DeclareAcceptedSteps(Program& program);

}  // namespace ferry::onnx_backend::contrib

#endif  // FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_CACHES_H_
