#ifndef FERRY_RUNTIME_VERIFY_ON_EXAMPLE_H_
#define FERRY_RUNTIME_VERIFY_ON_EXAMPLE_H_

#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry::verify {

// Compares an export that is no ONNX file with its source, on the example only.
// `run` gives its outputs, or kUnimplemented. `device` is what reports call it.
Verification CompareOnExample(
    const Program& source, const std::string& device,
    absl::FunctionRef<
        absl::StatusOr<std::vector<HostTensor>>(std::span<const HostTensor>)>
        run,
    const VerifyOptions& options, const eval::CustomRunner& custom);

// Adds a check of each output to the trial, by the plain tolerance.
void CompareOutputs(const Program& source, std::span<const HostTensor> expected,
                    std::span<const HostTensor> actual,
                    std::span<const eval::Fidelity> fidelities,
                    const VerifyOptions& options, Trial& trial);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_ON_EXAMPLE_H_
