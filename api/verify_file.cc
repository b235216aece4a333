#include "ferry/api/verify_file.h"

#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/api/overrides.h"
#include "ferry/api/quantized_verification.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/ir/verifier.h"
#include "ferry/runtime/verify/summary.h"
#include "ferry/runtime/verify/verify.h"

namespace ferry {
namespace {

bool NamesLibrary(const VerifyOptions& options, std::string_view device) {
  return (device == "onnxruntime" && !options.onnxruntime_library.empty()) ||
         (device == "openvino" && !options.openvino_library.empty());
}

}  // namespace

absl::Status CheckExpected(const Program& source,
                           const VerifyOptions& options) {
  const size_t count = source.graph.results.size();
  if (options.expected.empty() || options.expected.size() == count)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the model has ", Counted(count, "output"), ", but ",
                   options.expected.size(), " are expected"));
}

absl::StatusOr<Verification> CompareInTargetRuntimeToo(
    absl::FunctionRef<absl::StatusOr<Verification>()> compare,
    const std::string& device, bool too_large, VerifyOptions& settings) {
  if (device.empty() || !settings.in_target_runtime ||
      settings.devices != VerifyOptions().devices)
    return compare();
  std::string obstacle =
      absl::StrCat("it would hold all weights in memory; --device cpu,", device,
                   " allows that");
  if (!too_large) {
    AddOnce(device, settings.devices);
    absl::StatusOr<Verification> both = compare();
    // A library that the user named must load.
    if (!absl::IsUnavailable(both.status()) || NamesLibrary(settings, device))
      return both;
    obstacle = both.status().message();
    settings.devices = VerifyOptions().devices;
  }
  absl::StatusOr<Verification> result = compare();
  if (result.ok()) {
    result->notes.push_back(
        absl::StrCat("Not verified on ", device, ": ", obstacle));
  }
  return result;
}

absl::StatusOr<Verification> Verify(const Program& source,
                                    const std::string& path,
                                    const VerifyOptions& options,
                                    const Extensions* extensions) {
  FERRY_RETURN_IF_ERROR(Verify(source));
  FERRY_RETURN_IF_ERROR(CheckExpected(source, options));
  const Overrides overrides(extensions);
  auto result = VerifyByRecipe(source, path, options, overrides);
  if (!result) {
    // Only a recipe tells how a file was rounded to integers.
    VerifyOptions plain = options;
    if (plain.precision == DType::kI8 || plain.precision == DType::kI4)
      plain.precision = DType::kUnknown;
    result = VerifyExport(source, path, plain, overrides.runner());
  }
  FERRY_ASSIGN_OR_RETURN(Verification verification, *std::move(result));
  if (options.strict)
    FERRY_RETURN_IF_ERROR(verify::RequireAllChecked(verification));
  return verification;
}

}  // namespace ferry
