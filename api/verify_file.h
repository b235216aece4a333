#ifndef FERRY_API_VERIFY_FILE_H_
#define FERRY_API_VERIFY_FILE_H_

// Sets up the verification of a written file. `Verify`, which export.h
// declares, is defined here too.

#include <string>

#include "absl/functional/function_ref.h"
#include "ferry/api/export.h"

namespace ferry {

// Whether there is one expected output for each of the source's, or none at
// all.
absl::Status CheckExpected(const Program& source, const VerifyOptions& options);

// Calls `compare`, which reads `settings`. If their devices are the default, it
// adds `device`, the target's own runtime, unless that is not installed or the
// model is `too_large` for it.
absl::StatusOr<Verification> CompareInTargetRuntimeToo(
    absl::FunctionRef<absl::StatusOr<Verification>()> compare,
    const std::string& device, bool too_large, VerifyOptions& settings);

}  // namespace ferry

#endif  // FERRY_API_VERIFY_FILE_H_
