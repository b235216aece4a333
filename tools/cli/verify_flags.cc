#include "ferry/tools/cli/verify_flags.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/runtime/session.h"

namespace ferry::cli {
namespace {

constexpr Flag kFlags[] = {
    {.name = "device",
     .value = "D,...",
     .help = "Verifies on cpu (default), cuda, cuda-emulated or onnxruntime.",
     .repeats = true},
    {"onnxruntime", "FILE",
     "The path of libonnxruntime. Default: $FERRY_ONNXRUNTIME."},
    {"rtol", "X", "The relative tolerance. Default: by type."},
    {"atol", "X", "The absolute tolerance. Default: by type."},
    {"cut-out", "FOLDER",
     "After a difference, gets the node at fault and its inputs."},
};

absl::StatusOr<std::optional<double>> ReadTolerance(const Arguments& arguments,
                                                    std::string_view flag) {
  double value = 0;
  if (!arguments.Has(flag)) return std::nullopt;
  if (absl::SimpleAtod(arguments.Get(flag), &value) && std::isfinite(value) &&
      value >= 0)
    return value;
  return UsageError(absl::StrCat("--", flag,
                                 " takes a number that is not negative, not '",
                                 arguments.Get(flag), "'"));
}

}  // namespace

std::span<const Flag> VerifyFlags() { return kFlags; }

absl::Status CheckDeviceName(std::string_view name) {
  if (std::ranges::count(runtime::kDeviceNames, name) > 0)
    return absl::OkStatus();
  return UsageError(absl::StrCat("--device must be one of ",
                                 absl::StrJoin(runtime::kDeviceNames, ", "),
                                 ", not '", name, "'"));
}

absl::StatusOr<VerifyOptions> ReadVerifyFlags(const Arguments& arguments) {
  VerifyOptions options = {.onnxruntime_library = arguments.Get("onnxruntime"),
                           .cut_out = arguments.Get("cut-out")};
  if (arguments.Has("device")) options.devices = arguments.List("device");
  for (const std::string& device : options.devices)
    FERRY_RETURN_IF_ERROR(CheckDeviceName(device));
  FERRY_ASSIGN_OR_RETURN(options.rtol, ReadTolerance(arguments, "rtol"));
  FERRY_ASSIGN_OR_RETURN(options.atol, ReadTolerance(arguments, "atol"));
  return options;
}

void PrintVerification(const Verification& verification, Console console) {
  console.out << verification.ToString();
  if (verification.outcome() == Outcome::kDiffers) return;
  for (const std::string& line : verification.NotChecked())
    console.err << "warning: not checked: " << line << "\n";
}

}  // namespace ferry::cli
