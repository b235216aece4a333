#ifndef FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_CONTRIB_H_
#define FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_CONTRIB_H_

// ONNX Runtime's own operators, and the passes that write them. Each pass is
// in the file of its subject.

#include "absl/status/status.h"
#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend::contrib {

inline constexpr OpName kBiasGelu = "com.microsoft::BiasGelu";
inline constexpr OpName kGatherBlockQuantized =
    "com.microsoft::GatherBlockQuantized";
inline constexpr OpName kGroupQueryAttention =
    "com.microsoft::GroupQueryAttention";
inline constexpr OpName kMatMulNBits = "com.microsoft::MatMulNBits";
inline constexpr OpName kMultiHeadAttention =
    "com.microsoft::MultiHeadAttention";
inline constexpr OpName kPackedAttention = "com.microsoft::Attention";
inline constexpr OpName kRotary = "com.microsoft::RotaryEmbedding";
inline constexpr OpName kSkipLayerNorm =
    "com.microsoft::SkipLayerNormalization";
inline constexpr OpName kSkipRmsNorm =
    "com.microsoft::SkipSimplifiedLayerNormalization";

// (x, cos, sin) with `interleaved`, all of rank 4: a rotary embedding that can
// become `kRotary`. The tables have a column for each pair that is turned, and
// the rest of the last axis stays. It exists while attention is fused, which
// may swap its axes 1 and 2.
inline constexpr OpName kRotationOp = "rotation";

absl::Status PackQuantizedBlocks(OnnxProgram& model);
absl::Status RecognizeAttention(OnnxProgram& model);
absl::Status FuseAttention(OnnxProgram& model);
absl::Status FuseLayers(OnnxProgram& model);
absl::Status ShareCacheBuffers(OnnxProgram& model);

const Rules& RotationRules();
const Rules& RotaryFusionRules();
const Rules& TransposeRules();

}  // namespace ferry::onnx_backend::contrib

#endif  // FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_CONTRIB_H_
