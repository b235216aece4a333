#include "ferry/runtime/verify/verification.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/lists.h"
#include "ferry/runtime/verify/summary.h"

namespace ferry {
namespace {

std::string Named(const BranchCoverage& branch) {
  const std::string place = branch.location.ToString();
  return absl::StrCat("the If '", branch.name, "'",
                      place.empty() ? "" : " (" + place + ")");
}

std::string Describe(const OutputCheck& output) {
  const std::string errors =
      absl::StrFormat("abs %.1e  rel %.1e", output.max_absolute_error,
                      output.max_relative_error);
  switch (output.outcome) {
    case Outcome::kPassed:
      return "passed  " + errors;
    case Outcome::kNotChecked:
      return "not checked: " + output.detail;
    default:
      return "DIFFERS " + errors;
  }
}

std::string_view FirstLine(std::string_view text) {
  return text.substr(0, text.find('\n'));
}

}  // namespace

Outcome Verification::outcome() const {
  if (std::ranges::count(trials, Outcome::kDiffers, &Trial::outcome) > 0)
    return Outcome::kDiffers;
  return NotChecked().empty() ? Outcome::kPassed : Outcome::kNotChecked;
}

std::vector<std::string> Verification::NotChecked() const {
  // In the order in which the reasons came up.
  std::vector<std::pair<std::string, std::vector<std::string>>> by_reason;
  const auto add = [&](const std::string& what, std::string_view reason) {
    auto entry = std::ranges::find(by_reason, reason,
                                   [](const auto& each) { return each.first; });
    if (entry == by_reason.end())
      entry = by_reason.insert(entry, {std::string(reason), {}});
    AddOnce(what, entry->second);
  };
  for (const Trial& trial : trials) {
    if (trial.outputs.empty() && trial.outcome == Outcome::kNotChecked)
      add(trial.inputs, FirstLine(trial.detail));
    for (const OutputCheck& output : trial.outputs) {
      if (output.outcome == Outcome::kNotChecked)
        add(output.name, output.detail);
    }
  }
  for (const BranchCoverage& branch : branches) {
    if (branch.reached_then && branch.reached_else) continue;
    add(Named(branch), branch.reached_then ? "no input reached its else branch"
                       : branch.reached_else
                           ? "no input reached its then branch"
                           : "no input reached it");
  }
  std::vector<std::string> lines = gaps;
  for (const auto& [reason, items] : by_reason)
    lines.push_back(absl::StrCat(verify::Abridged(items), ": ", reason));
  return lines;
}

std::string Verification::ToString() const {
  int inputs_width = 0, name_width = 0;
  std::vector<std::string> devices;
  for (const Trial& trial : trials) {
    inputs_width = std::max<int>(inputs_width, trial.inputs.size());
    for (const OutputCheck& output : trial.outputs)
      name_width = std::max<int>(name_width, output.name.size());
    if (std::ranges::count(devices, trial.device) == 0)
      devices.push_back(trial.device);
  }
  std::string text;
  for (const std::string& device : devices) {
    absl::StrAppend(&text, "Compared with the source on ", device, ":\n");
    for (const Trial& trial : trials) {
      if (trial.device != device) continue;
      if (trial.outputs.empty()) {
        absl::StrAppendFormat(
            &text, "  %-*s  %s: %s\n", inputs_width, trial.inputs,
            trial.outcome == Outcome::kDiffers ? "DIFFERS" : "not checked",
            FirstLine(trial.detail));
      }
      for (const OutputCheck& output : trial.outputs) {
        absl::StrAppendFormat(
            &text, "  %-*s  %-*s  %s\n", inputs_width,
            &output == trial.outputs.data() ? trial.inputs : "", name_width,
            output.name, Describe(output));
      }
    }
  }
  for (const BranchCoverage& branch : branches) {
    absl::StrAppend(&text, "  Reached ",
                    branch.reached_then && branch.reached_else ? "both branches"
                    : branch.reached_then ? "only the then branch"
                    : branch.reached_else ? "only the else branch"
                                          : "neither branch",
                    " of ", Named(branch), "\n");
  }
  for (const std::string& gap : gaps)
    absl::StrAppend(&text, "  Not checked: ", gap, "\n");
  for (const std::string& note : notes)
    absl::StrAppend(&text, "  ", note, "\n");
  return text;
}

std::string Verification::DescribeDifference() const {
  const auto trial =
      std::ranges::find(trials, Outcome::kDiffers, &Trial::outcome);
  if (trial == trials.end()) return "";
  const auto output = std::ranges::find(trial->outputs, Outcome::kDiffers,
                                        &OutputCheck::outcome);
  std::string text = absl::StrCat(
      "the export differs from ",
      trial->inputs == verify::kExpectedTrial ? "the expected outputs"
                                              : "the source",
      divergence && !divergence->onnx_node.empty()
          ? absl::StrCat(", first at the node '", divergence->onnx_node, "' (",
                         divergence->onnx_op, ")")
          : "");
  const auto line = [&](std::string_view label, std::string_view content) {
    if (!content.empty())
      absl::StrAppendFormat(&text, "\n  %-8s%s", label, content);
  };
  line("inputs", absl::StrCat(trial->inputs, ", on ", trial->device));
  line("result", output == trial->outputs.end()
                     ? trial->detail
                     : absl::StrCat(output->name, ": ", output->detail));
  line("pass", absl::StrCat(passes_at_fault.size() > 1 ? "one of " : "",
                            absl::StrJoin(passes_at_fault, ", ")));
  if (!divergence) return text;
  const Location& location = divergence->location;
  const std::string place = location.ToString();
  line("source",
       absl::StrCat(divergence->source_op, place.empty() ? "" : " at ", place));
  line("", location.code);
  if (divergence->detail != trial->detail) line("values", divergence->detail);
  line("or in", absl::StrJoin(divergence->other_source_nodes, "; "));
  line("or in", absl::StrJoin(divergence->other_onnx_nodes, ", "));
  line("cut out", cut_out.empty() ? "" : " " + cut_out);
  return text;
}

}  // namespace ferry
