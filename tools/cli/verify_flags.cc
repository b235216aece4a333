#include "ferry/tools/cli/verify_flags.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ferry/api/tooling.h"
#include "ferry/ferry.h"
#include "ferry/runtime/device_names.h"
#include "ferry/tools/cli/choices.h"
#include "ferry/tools/cli/describe.h"

namespace ferry::cli {
namespace {

constexpr Flag kVerifyFlags[] = {
    {.name = "device",
     .value = "D,...",
     .help = "Verifies on cpu, cuda, cuda:N, cuda-emulated, onnxruntime or "
             "openvino. Default: cpu, and an export's target runtime if it is "
             "installed.",
     .repeats = true,
     .choices = DeviceChoices},
    {"onnxruntime", "FILE",
     "The path of libonnxruntime. Default: $FERRY_ONNXRUNTIME."},
    {"openvino", "FILE",
     "The path of libopenvino_c. Default: $FERRY_OPENVINO."},
    {"strict", "", "Fails if anything could not be checked."},
    {"thorough", "", "Lifts the work budget: more trials, and larger ones."},
    {"expected", "FILE",
     "The outputs that the model's own framework gave for the example."},
    {"rtol", "X", "The relative tolerance. Default: by type."},
    {"atol", "X", "The absolute tolerance. Default: by type."},
    {"cut-out", "FOLDER",
     "After a difference, gets the node at fault and its inputs."},
};

struct PrecisionName {
  std::string_view name;
  DType dtype;  // Its other names are taken too.
  Precision precision;
};

constexpr PrecisionName kPrecisions[] = {
    {"fp32", DType::kF32, Precision::kFp32},
    {"fp16", DType::kF16, Precision::kFp16},
    {"int8", DType::kI8, Precision::kInt8},
    {"int4", DType::kI4, Precision::kInt4}};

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

std::span<const Flag> VerifyFlags() { return kVerifyFlags; }

absl::Status CheckDeviceName(std::string_view name) {
  if (runtime::IsDeviceName(name)) return absl::OkStatus();
  return UsageError(absl::StrCat("--device must be one of ",
                                 runtime::DeviceChoices(), ", not '", name,
                                 "'"));
}

absl::StatusOr<VerifyOptions> ReadVerifyFlags(const Arguments& arguments) {
  VerifyOptions options = {.onnxruntime_library = arguments.Get("onnxruntime"),
                           .cut_out = arguments.Get("cut-out"),
                           .strict = arguments.Has("strict"),
                           .thorough = arguments.Has("thorough"),
                           .openvino_library = arguments.Get("openvino"),
                           .in_target_runtime = !arguments.Has("device")};
  if (arguments.Has("device")) options.devices = arguments.List("device");
  for (const std::string& device : options.devices)
    FERRY_RETURN_IF_ERROR(CheckDeviceName(device));
  FERRY_ASSIGN_OR_RETURN(options.rtol, ReadTolerance(arguments, "rtol"));
  FERRY_ASSIGN_OR_RETURN(options.atol, ReadTolerance(arguments, "atol"));
  return options;
}

absl::StatusOr<std::vector<HostTensor>> ReadExpected(const Arguments& arguments,
                                                     const Program& source) {
  std::vector<HostTensor> expected;
  if (!arguments.Has("expected")) return expected;
  FERRY_ASSIGN_OR_RETURN(const TensorFile file,
                         ReadTensorFile(arguments.Get("expected"), "output"));
  FERRY_ASSIGN_OR_RETURN(const std::vector<NamedTensor> matched,
                         MatchTensors(file, OutputNames(source), "gives"));
  for (const NamedTensor& each : matched) expected.push_back(each.tensor);
  return expected;
}

Words PrecisionChoices(const Extensions& /*extensions*/) {
  Words names;
  for (const PrecisionName& each : kPrecisions) names.emplace_back(each.name);
  return names;
}

absl::StatusOr<Precision> ReadPrecision(const Arguments& arguments) {
  if (!arguments.Has("precision")) return Precision::kAsSource;
  const std::string name = absl::AsciiStrToLower(arguments.Get("precision"));
  const auto dtype = DTypeFromName(absl::StrReplaceAll(name, {{"fp", "f"}}));
  for (const PrecisionName& each : kPrecisions) {
    if (name == each.name || dtype == each.dtype) return each.precision;
  }
  return UsageError(
      absl::StrCat("--precision must be fp32, fp16, int8 or int4, not '",
                   arguments.Get("precision"), "'"));
}

void PrintVerification(const Verification& verification,
                       const Arguments& arguments, Console console) {
  const bool verbose = arguments.Has("verbose");
  console.out << (verbose ? verification.ToString()
                          : verify::Summary(verification));
  // With --strict, the error lists them.
  if (verification.outcome() == Outcome::kDiffers || arguments.Has("strict"))
    return;
  console.err << Listed("warning: not checked: ", verification.NotChecked(),
                        verbose);
}

}  // namespace ferry::cli
