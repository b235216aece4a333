#ifndef FERRY_RUNTIME_TESTING_KERNEL_CASES_H_
#define FERRY_RUNTIME_TESTING_KERNEL_CASES_H_

#include <span>
#include <string>
#include <vector>

#include "ferry/runtime/session.h"

namespace ferry::runtime {

// Graphs that are large enough to span several tiles, blocks and threads, which
// ONNX's node tests are not. Their inputs have fixed sizes.
std::span<const char* const> KernelCases();

// Runs one on noise.
absl::StatusOr<std::vector<HostTensor>> RunKernelCase(
    const char* graph, const SessionOptions& options, int opset = 23);

// The first difference between two results of a case, or nothing.
std::string CaseDifference(const absl::StatusOr<std::vector<HostTensor>>& got,
                           const absl::StatusOr<std::vector<HostTensor>>& want);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_TESTING_KERNEL_CASES_H_
