#ifndef FERRY_BACKENDS_ONNX_LOWERING_LOWER_H_
#define FERRY_BACKENDS_ONNX_LOWERING_LOWER_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"

namespace ferry::onnx_backend {

// Translates a functional program of primitives into plain ONNX, with no regard
// to any runtime, and into the operators of dialect.h.
absl::StatusOr<Program> Lower(const Program& program, int opset);

bool HasLowering(std::string_view primitive);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_LOWERING_LOWER_H_
