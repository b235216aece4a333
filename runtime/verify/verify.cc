#include "ferry/runtime/verify/verify.h"

#include <algorithm>

#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/runtime/verify/plan.h"
#include "ferry/runtime/verify/summary.h"

namespace ferry {

absl::StatusOr<Verification> VerifyExport(
    const Program& source, const std::string& path,
    const VerifyOptions& options, const eval::CustomRunner& custom,
    const verify::TrialObserver& on_trial) {
  if (options.devices.empty()) return Invalid("verification needs a device");
  if (options.precision != DType::kUnknown &&
      options.precision != DType::kF16 && options.precision != DType::kF32)
    return Invalid("the precision can be f16 or f32, not ", options.precision);
  const std::vector<std::string> outputs = OutputNames(source);
  if (!source.examples.empty())
    FERRY_RETURN_IF_ERROR(eval::CheckInputs(source, source.examples));
  FERRY_ASSIGN_OR_RETURN(ModelFile file, ModelFile::Open(path));
  FERRY_ASSIGN_OR_RETURN(verify::Pairing pairing,
                         verify::Pairing::Of(source, file));
  pairing.custom = custom;
  pairing.on_trial = on_trial;
  Verification verification;
  std::vector<std::string> lacking;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (std::ranges::count(pairing.outputs, i) == 0)
      lacking.push_back(outputs[i]);
  }
  if (!lacking.empty()) {
    verification.gaps.push_back(verify::Abridged(lacking) +
                                ", which the export lacks");
  }
  FERRY_RETURN_IF_ERROR(verify::RunTrials(pairing, options, verification));
  return verification;
}

}  // namespace ferry
