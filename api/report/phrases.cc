#include "ferry/api/report/phrases.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "ferry/api/report/outline.h"
#include "ferry/core/ir/graph.h"

namespace ferry {

std::string DescribeBytes(int64_t bytes) {
  if (bytes < 1000) return absl::StrCat(bytes, " B");
  double amount = static_cast<double>(bytes) / 1000;
  const char* prefix = "kMGTPE";
  while (amount >= 999.95) {
    amount /= 1000;
    ++prefix;
  }
  return absl::StrFormat("%.1f %cB", amount, *prefix);
}

namespace reporting {

Graphs GraphsOf(Json report) {
  Graphs graphs;
  for (const Json part : report["parts"].items()) {
    const std::string stem = std::filesystem::path(Text(part["output"])).stem();
    graphs.push_back({stem.substr(0, stem.find('_')) + ": ", part});
  }
  graphs.push_back({graphs.empty() ? "" : "decoder: ", report});
  return graphs;
}

int64_t Count(Json json) {
  return std::clamp<int64_t>(json.AsInt().value_or(0), 0, int64_t{1} << 44);
}

double ErrorOf(Json json) { return json.AsDouble().value_or(INFINITY); }

std::string ErrorText(double error) {
  if (!std::isfinite(error)) return "infinite";
  return error == 0
             ? "0"
             : absl::StrReplaceAll(absl::StrFormat("%.1e", error),
                                   {{"e-0", "e-"}, {"e+00", ""}, {"e+0", "e"}});
}

std::string OutcomeText(std::string_view outcome) {
  return absl::StrReplaceAll(outcome, {{"_", " "}});
}

std::string Capitalized(std::string text) {
  if (!text.empty()) text[0] = absl::ascii_toupper(text[0]);
  return text;
}

std::string Where(Json location) {
  return Location{.file = Text(location["file"]),
                  .line = static_cast<int>(Count(location["line"])),
                  .module = Text(location["module"])}
      .ToString();
}

std::string CostOf(Json quantization) {
  if (!quantization["device"] && !quantization["error"]) return "";
  return absl::StrFormat("%s %.3g", quantization["metric"].text(),
                         ErrorOf(quantization["error"]));
}

Json WorstOutput(const std::vector<Json>& trials) {
  const auto rank = [](Json output) {
    return std::pair(output["outcome"].text() == kDiffers,
                     ErrorOf(output["max_relative_error"]));
  };
  Json worst;
  for (const Json trial : trials) {
    for (const Json output : trial["outputs"].items()) {
      // An output that was not checked has no error to speak of.
      if (output["outcome"].text() == kNotChecked) continue;
      if (!worst || rank(output) > rank(worst)) worst = output;
    }
  }
  return worst;
}

}  // namespace reporting
}  // namespace ferry
