#ifndef FERRY_BACKENDS_ONNX_TARGETS_APPLY_H_
#define FERRY_BACKENDS_ONNX_TARGETS_APPLY_H_

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/targets/target.h"

namespace ferry::onnx_backend {

// The entry of a file's metadata that names its target, unless that is
// `portable`.
inline constexpr std::string_view kTargetKey = "ferry.target";

// The error of an export in which a row or a limit rules out `what`.
absl::Status Refusal(const Target& target, std::string_view what,
                     std::string_view reason, std::string_view seen_in,
                     const LocationPtr& location = nullptr);

// Applies the target's rows of one stage, each node once. A row without a
// rewrite refuses in its own stage, and again in the final one.
absl::StatusOr<bool> ApplyWorkarounds(const Target& target,
                                      Workaround::Stage stage, Emitter& emitter,
                                      Block& graph);

// Whether a row of the stage kPlain would apply to the node.
bool NeedsWorkaround(const Target& target, const Emitter& emitter, Node& node,
                     Match& match);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_TARGETS_APPLY_H_
