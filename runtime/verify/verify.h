#ifndef FERRY_RUNTIME_VERIFY_VERIFY_H_
#define FERRY_RUNTIME_VERIFY_VERIFY_H_

#include <string>

#include "absl/status/statusor.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/ir/program.h"
#include "ferry/runtime/verify/pairing.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry {

// Compares the ONNX file at `path` with the source, on its example and on
// inputs derived from that. A difference is a result, not an error. Errors are
// a file or a device that cannot be used, and inputs or outputs that do not
// correspond. `options.strict` is left to the caller, and `options.expected`
// may leave out the last outputs.
absl::StatusOr<Verification> VerifyExport(
    const Program& source, const std::string& path,
    const VerifyOptions& options = {},
    const eval::CustomRunner& custom = nullptr,
    const verify::TrialObserver& on_trial = nullptr);

}  // namespace ferry

#endif  // FERRY_RUNTIME_VERIFY_VERIFY_H_
