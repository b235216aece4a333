// The top of a report: what was exported, and whether it can be trusted.

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "ferry/api/report/outline.h"
#include "ferry/api/report/phrases.h"
#include "ferry/core/base/text.h"

namespace ferry::reporting {
namespace {

// The end of a path that tells the model from others.
std::string ShortName(std::string_view path) {
  std::vector<std::string> parts =
      absl::StrSplit(path, '/', [](std::string_view part) {
        return !part.empty() && part != "." && part != "..";
      });
  if (parts.empty()) return "";
  // Hugging Face's cache has models--OWNER--NAME/snapshots/COMMIT.
  constexpr std::string_view kCached = "models--";
  if (parts.size() > 2 && parts.end()[-3].starts_with(kCached) &&
      parts.end()[-2] == "snapshots") {
    return absl::StrReplaceAll(parts.end()[-3].substr(kCached.size()),
                               {{"--", "/"}});
  }
  const bool is_generic = std::filesystem::path(parts.back()).stem() == "model";
  return is_generic && parts.size() > 1
             ? absl::StrCat(parts.end()[-2], "/", parts.back())
             : parts.back();
}

std::vector<std::string> FactsOf(Json report) {
  int64_t bytes = 0;
  for (const auto& [prefix, graph] : GraphsOf(report))
    bytes += Count(graph["bytes"]);
  std::vector<std::string> facts;
  if (report["output"]) {
    facts.push_back(absl::StrCat(
        "wrote ", ShortName(report["output"].text()),
        bytes > 0 ? absl::StrCat(", ", DescribeBytes(bytes)) : ""));
  }
  if (report["task"]) facts.push_back(Text(report["task"]));
  if (report["quantization"])
    facts.push_back(Text(report["quantization"]["precision"]));
  if (report["target"]) facts.push_back("for " + Text(report["target"]));
  if (report["opset"])
    facts.push_back(absl::StrCat("opset ", Count(report["opset"])));
  if (report["backend"]) facts.push_back(Text(report["backend"]) + " backend");
  return facts;
}

// What the comparisons of one kind found, in all graphs.
struct Findings {
  Findings(Json report, std::string_view member) {
    for (const auto& [prefix, graph] : GraphsOf(report)) {
      const Json found = graph[member];
      exist |= static_cast<bool>(found);
      differ |= found["outcome"].text() == kDiffers;
      std::ranges::copy(found["trials"].items(), std::back_inserter(trials));
      for (const Json gap : found["not_checked"].items())
        gaps.push_back(prefix + Text(gap));
      for (const Json note : found["notes"].items()) notes.insert(Text(note));
    }
  }

  bool exist = false, differ = false;
  std::vector<Json> trials;
  std::vector<std::string> gaps;
  std::set<std::string> notes;
};

// One row for each device.
void AddChecks(std::string_view reference, const Findings& findings,
               Table& checks) {
  std::vector<std::string_view> devices;
  for (const Json trial : findings.trials) {
    if (std::ranges::count(devices, trial["device"].text()) == 0)
      devices.push_back(trial["device"].text());
  }
  for (const std::string_view device : devices) {
    std::vector<Json> trials = findings.trials;
    std::erase_if(trials,
                  [&](Json trial) { return trial["device"].text() != device; });
    const auto count = [&](std::string_view outcome) {
      return std::ranges::count(
          trials, outcome, [](Json trial) { return trial["outcome"].text(); });
    };
    const std::string tone = count(kDiffers) > 0      ? kDiffers
                             : count(kNotChecked) > 0 ? kNotChecked
                                                      : kPassed;
    const Json worst = WorstOutput(trials);
    const double error = ErrorOf(worst["max_relative_error"]);
    checks.rows.push_back(
        {{absl::StrCat(reference, ", on ", device), absl::StrCat(trials.size()),
          !worst ? ""
          : error == 0
              ? "0"
              : absl::StrCat(ErrorText(error), " in ", worst["name"].text()),
          tone == kNotChecked && worst ? "partly checked" : OutcomeText(tone)},
         tone});
  }
}

Table RemarksOf(Json report, const Findings& source, const Findings& live) {
  Table remarks;
  for (const Findings* findings : {&source, &live}) {
    for (const std::string& gap : findings->gaps)
      remarks.rows.push_back({{"Not checked: " + gap}, kNotChecked});
  }
  for (const auto& [prefix, graph] : GraphsOf(report)) {
    for (const Json warning : graph["warnings"].items()) {
      // The whole repeats the gaps of its parts, which are listed above.
      const bool is_repeated =
          std::ranges::any_of(graph["parts"].items(), [&](Json part) {
            return warning.text().starts_with(Text(part["output"]) +
                                              ": not checked: ");
          });
      if (!is_repeated)
        remarks.rows.push_back(
            {{"Warning: " + prefix + Text(warning)}, kNotChecked});
    }
  }
  for (const Findings* findings : {&source, &live}) {
    for (const std::string& note : findings->notes)
      remarks.rows.push_back({{note}});
  }
  return remarks;
}

std::string NameOfFailure(Json report, const Findings& source,
                          const Findings& live) {
  if (source.differ) return "Differs from the source";
  if (live.differ) return "Differs from the live model";
  const Json quantization = report["quantization"];
  if (Count(report["exit_code"]) == 3 && quantization["max_error"])
    return "Over the error budget";
  const bool has_source =
      !report["inputs"].items().empty() || !report["outputs"].items().empty();
  return has_source && !report["backend"] && !source.exist ? "Refused"
                                                           : "Failed";
}

std::string CostSentence(Json report) {
  std::vector<std::string> costs;
  for (const auto& [prefix, graph] : GraphsOf(report)) {
    if (const std::string cost = CostOf(graph["quantization"]); !cost.empty())
      costs.push_back(prefix + cost);
  }
  return costs.empty()
             ? ""
             : absl::StrCat(" What ",
                            report["quantization"]["precision"].text(),
                            " costs: ", absl::StrJoin(costs, "; "), ".");
}

bool IsRounded(Json report) {
  return !report["quantization"]["layers"].items().empty() &&
         report["quantization"]["precision"].text() != "fp16";
}

}  // namespace

Outline VerdictOf(Json report) {
  const Findings source(report, "verification"), live(report, "live");
  Outline outline = {
      .title = ShortName(report["source"].text()),
      .facts = FactsOf(report),
      .checks = {{"Compared with", "Trials", "Worst relative error", "Result"}},
      .remarks = RemarksOf(report, source, live)};
  if (outline.title.empty()) outline.title = "Export";
  AddChecks("The source", source, outline.checks);
  AddChecks("The live model", live, outline.checks);

  if (report["ok"].AsBool() != true || source.differ || live.differ) {
    const std::pair<std::string, std::string> lines =
        absl::StrSplit(report["error"].text(), absl::MaxSplits('\n', 1));
    outline.tone = kDiffers;
    outline.verdict = NameOfFailure(report, source, live);
    outline.reason = lines.first;
    outline.error = lines.second;
    if (!report["output"] &&
        (report["quantization"] || !report["attempts"].items().empty()))
      outline.facts.insert(outline.facts.begin(), "nothing was written");
    return outline;
  }
  if (!source.exist) {
    outline.tone = kNotChecked;
    outline.verdict = "Not verified";
    outline.reason = "The export was not compared with its source.";
  } else if (!source.gaps.empty() || !live.gaps.empty()) {
    outline.tone = kNotChecked;
    outline.verdict = "Partly checked";
    outline.reason = "No difference was found, but not everything was checked.";
  } else {
    outline.tone = kPassed;
    outline.verdict = "Verified";
    outline.reason = absl::StrCat(
        IsRounded(report) ? "Apart from the rounding of its weights, the"
                          : "The",
        " export matches the source", live.exist ? " and the live model" : "",
        " in ", Counted(source.trials.size() + live.trials.size(), "trial"),
        ".");
  }
  outline.reason += CostSentence(report);
  return outline;
}

}  // namespace ferry::reporting
