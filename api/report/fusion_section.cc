#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/api/report/highlights.h"

namespace ferry::reporting {

Section WhatWasFused(const Graphs& graphs) {
  struct Total {
    std::string layer;
    int64_t calls = 0;
    std::map<std::string_view, int64_t> nodes;
  };
  std::vector<Total> totals;
  for (const auto& [prefix, graph] : graphs) {
    for (const Json fusion : graph["fusions"].items()) {
      const std::string layer = Text(fusion["layer"]);
      auto total = std::ranges::find(totals, layer, &Total::layer);
      if (total == totals.end()) total = totals.insert(total, {layer});
      total->calls += Count(fusion["source_calls"]);
      for (const auto& [op, count] : fusion["nodes"].members())
        total->nodes[op] += Count(count);
    }
  }
  Section section = {.id = "fused",
                     .title = "What was fused",
                     .table = {{"Layer", "Became", "Fused"}}};
  for (const auto& [layer, calls, nodes] : totals) {
    int64_t fused = 0;
    std::vector<std::string> ops;
    for (const auto& [op, count] : nodes) {
      fused += count;
      const bool absorbs = layer == "batch norm" && op != "BatchNormalization";
      ops.push_back(
          absl::StrCat(absorbs ? "part of " : "", op,
                       nodes.size() > 1 ? absl::StrCat(" ×", count) : ""));
    }
    // A source that writes a layer out has no calls of it to count.
    section.table.rows.push_back(
        {{Capitalized(layer),
          ops.empty() ? "plain operators" : absl::StrJoin(ops, ", "),
          calls >= fused ? absl::StrCat(fused, " of ", calls)
                         : absl::StrCat(fused)}});
  }
  return section;
}

}  // namespace ferry::reporting
