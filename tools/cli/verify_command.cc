#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/tools/api/export.h"
#include "ferry/tools/cli/command.h"
#include "ferry/tools/cli/source_flags.h"
#include "ferry/tools/cli/verify_flags.h"

namespace ferry::cli {
namespace {

// Random outputs count, since their types and shapes were compared.
bool ComparedAnything(const Verification& verification) {
  return std::ranges::any_of(verification.trials, [](const Trial& trial) {
    return !trial.outputs.empty() || trial.outcome == Outcome::kDiffers;
  });
}

absl::Status Run(const Arguments& arguments, Console console) {
  FERRY_ASSIGN_OR_RETURN(const VerifyOptions options,
                         ReadVerifyFlags(arguments));
  FERRY_ASSIGN_OR_RETURN(const Program source, LoadSource(arguments));
  FERRY_ASSIGN_OR_RETURN(
      const Verification verification,
      Verify(source, arguments.operands[1], options, arguments.extensions));
  if (!ComparedAnything(verification)) {
    return absl::UnimplementedError(absl::StrCat(
        "nothing could be checked: ", verification.trials[0].detail));
  }
  PrintVerification(verification, console);
  if (verification.outcome() != Outcome::kDiffers) return absl::OkStatus();
  return DifferenceError(verification.DescribeDifference());
}

}  // namespace

Command VerifyCommand() {
  return {.name = "verify",
          .usage = "MODEL OUT.onnx [FLAGS]",
          .summary = "Compares an export, from any exporter, with its source.",
          .operands = 2,
          .flags = Joined({SourceFlags(), VerifyFlags()}),
          .examples =
              "ferry verify model.pt2 model.onnx\n"
              "ferry verify model.pt2 model.onnx --device cpu,onnxruntime "
              "--cut-out fault",
          .run = Run};
}

}  // namespace ferry::cli
