#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ferry/api/report/highlights.h"
#include "ferry/api/report/layers.h"
#include "ferry/core/base/text.h"

namespace ferry::reporting {
namespace {

std::string DescribeCost(Json quantization) {
  const std::string cost = CostOf(quantization);
  if (cost.empty()) return "the cost was not measured.";
  const std::string_view device = quantization["device"].text();
  const int64_t samples = Count(quantization["calibration_samples"]);
  return absl::StrCat(
      cost,
      quantization["max_error"]
          ? absl::StrFormat(" (the budget is %g)",
                            ErrorOf(quantization["max_error"]))
          : "",
      ", on ", quantization["measured_on"].text(),
      device.empty() ? "" : ", in ",
      device == "cpu" ? "Ferry's runtime" : device,
      samples > 0 ? "; calibrated on " + Counted(samples, "sample") : "", ".");
}

}  // namespace

Section WhatWasQuantized(const Graphs& graphs) {
  struct Total {
    int64_t layers = 0, weights = 0, bytes = 0;
  };
  std::map<int64_t, Total> by_bits;
  std::vector<std::string> costs;
  for (const auto& [prefix, graph] : graphs) {
    if (graph["quantization"])
      costs.push_back(
          Capitalized(prefix + DescribeCost(graph["quantization"])));
    for (const Json layer : graph["quantization"]["layers"].items()) {
      Total& total = by_bits[Count(layer["bits"])];
      total = {total.layers + 1, total.weights + Count(layer["weights"]),
               total.bytes + Count(layer["bytes"])};
    }
  }
  Section section = {.id = "quantized",
                     .title = "What was quantized",
                     .lead = absl::StrJoin(costs, " "),
                     .table = {{"Stored as", "Weights", "In float32", "Size"}}};
  for (const auto& [bits, total] : by_bits) {
    section.table.rows.push_back(
        {{absl::StrCat(bits, " bits"), absl::StrCat(total.layers),
          DescribeBytes(total.weights * 4), DescribeBytes(total.bytes)}});
  }
  for (const auto& [prefix, graph] : graphs) {
    for (const Json layer : graph["quantization"]["layers"].items()) {
      const std::string_view name = layer["name"].text(),
                             module = ModuleOfWeight(name);
      const int64_t bits = Count(layer["bits"]);
      AddPoint(BlockOf(module.empty() ? name : module),
               {absl::StrCat(name, " (", bits, " bits)"),
                ErrorOf(layer["error"]), bits > by_bits.begin()->first},
               false, section.plot);
    }
  }
  const Point* worst = WorstPoint(section.plot);
  if (worst == nullptr || worst->error == 0) {
    section.plot.clear();
  } else {
    section.caption =
        absl::StrCat("What each weight alone is estimated to cost",
                     graphs.size() > 1 ? ", in its graph's metric:" : ":");
    if (by_bits.size() > 1)
      section.legend = absl::StrCat("over ", by_bits.begin()->first, " bits");
  }
  return section;
}

}  // namespace ferry::reporting
