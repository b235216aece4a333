#include "ferry/runtime/verify/summary.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/base/text.h"

namespace ferry::verify {
namespace {

std::string OnDevice(const Verification& verification,
                     const std::string& device) {
  size_t compared = 0;
  Outcome outcome = Outcome::kPassed;
  const Trial* worst_trial = nullptr;
  const OutputCheck* worst = nullptr;
  for (const Trial& trial : verification.trials) {
    if (trial.device != device) continue;
    compared += trial.outputs.empty() ? 0 : 1;
    outcome = std::max(outcome, trial.outcome);
    for (const OutputCheck& output : trial.outputs) {
      if (worst != nullptr && std::pair(output.outcome == Outcome::kDiffers,
                                        output.max_relative_error) <=
                                  std::pair(worst->outcome == Outcome::kDiffers,
                                            worst->max_relative_error))
        continue;
      worst_trial = &trial;
      worst = &output;
    }
  }
  const std::string_view verdict =
      outcome == Outcome::kDiffers                     ? "DIFFERS"
      : compared == 0                                  ? "not checked"
      : verification.outcome() == Outcome::kNotChecked ? "partly checked"
                                                       : "passed";
  std::string text =
      absl::StrCat("Compared with the source on ", device, ", in ",
                   Counted(compared, "trial"), ": ", verdict, "\n");
  if (worst != nullptr && worst->max_absolute_error > 0) {
    absl::StrAppendFormat(&text,
                          "  worst error  abs %.1e  rel %.1e  in %s, at %s\n",
                          worst->max_absolute_error, worst->max_relative_error,
                          worst->name, worst_trial->inputs);
  }
  return text;
}

}  // namespace

std::string Abridged(std::span<const std::string> items) {
  constexpr size_t kShown = 3;
  if (items.size() <= kShown + 1) return absl::StrJoin(items, ", ");
  return absl::StrCat(absl::StrJoin(items.first(kShown), ", "), " and ",
                      items.size() - kShown, " more");
}

std::string Summary(const Verification& verification) {
  std::vector<std::string> devices;
  for (const Trial& trial : verification.trials) AddOnce(trial.device, devices);
  std::string text;
  for (const std::string& device : devices)
    text += OnDevice(verification, device);
  for (const std::string& note : verification.notes)
    absl::StrAppend(&text, "  ", note, "\n");
  return text;
}

absl::Status RequireAllChecked(const Verification& verification) {
  if (verification.outcome() != Outcome::kNotChecked) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("verification is strict, and this was not checked: ",
                   absl::StrJoin(verification.NotChecked(), "\n  and this: ")));
}

}  // namespace ferry::verify
