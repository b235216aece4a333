#include "ferry/api/quantized_verification.h"

#include "ferry/runtime/verify/verify.h"

namespace ferry {

absl::StatusOr<Verification> VerifyRounded(const RoundedSource& model,
                                           const std::string& path,
                                           const VerifyOptions& options) {
  return VerifyExport(model.rounded, path, options);
}

}  // namespace ferry
