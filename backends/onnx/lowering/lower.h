#ifndef FERRY_BACKENDS_ONNX_LOWERING_LOWER_H_
#define FERRY_BACKENDS_ONNX_LOWERING_LOWER_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"

namespace ferry::onnx_backend {

// Translates a functional program of primitives into the ONNX dialect, with the
// operators of sized_ops.h where sizes are needed. Adds a warning if that costs
// precision.
absl::StatusOr<Program> Lower(const Program& program, int opset,
                              std::vector<std::string>& warnings);

// Whether one of these warnings is that of `Lower`.
bool WarnsOfLostPrecision(std::span<const std::string> warnings);

bool HasLowering(std::string_view primitive);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_LOWERING_LOWER_H_
