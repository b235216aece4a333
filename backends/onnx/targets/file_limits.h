#ifndef FERRY_BACKENDS_ONNX_TARGETS_FILE_LIMITS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_FILE_LIMITS_H_

// The limits that several targets have, and how an export is held to them.

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ferry/backends/onnx/targets/target.h"

namespace ferry::onnx_backend {

Limit OpsetLimit(int first, int last, std::string seen_in);
// Inputs and outputs must have one of these types.
Limit PortLimit(const std::vector<DType>& types, std::string seen_in);

// Without the sizes of the files.
FileFacts FactsOf(const OnnxProgram& model);

// The refusal of the first limit that is exceeded.
absl::Status CheckLimits(const Target& target, const FileFacts& facts);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_TARGETS_FILE_LIMITS_H_
