#ifndef FERRY_RUNTIME_VERIFY_PLAN_H_
#define FERRY_RUNTIME_VERIFY_PLAN_H_

#include "absl/status/status.h"
#include "ferry/runtime/verify/pairing.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry::verify {

// Runs trials, the most telling first, until one differs or the work budget is
// spent. docs/verification.md lists them.
absl::Status RunTrials(const Pairing& pairing, const VerifyOptions& options,
                       Verification& verification);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_PLAN_H_
