#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ferry/api/report/highlights.h"
#include "ferry/api/report/layers.h"
#include "ferry/core/base/text.h"

namespace ferry::reporting {
namespace {

constexpr size_t kRowsOfBytes = 7, kDeepest = 10;

struct WeightGroup {
  void Add(const WeightGroup& other) {
    bytes += other.bytes;
    modules += other.modules;
    for (const auto& [format, size] : other.formats) formats[format] += size;
  }

  int64_t bytes = 0, modules = 0;
  std::map<std::string, int64_t> formats;
};
using WeightGroups = std::map<std::string, WeightGroup>;

WeightGroups WeightsByModule(const Graphs& graphs) {
  WeightGroups groups;
  for (const auto& [prefix, graph] : graphs) {
    // Codes are packed into bytes, so their type does not tell their bits.
    std::map<std::string_view, int64_t> bits;
    for (const Json layer : graph["quantization"]["layers"].items())
      bits[layer["name"].text()] = Count(layer["bits"]);
    for (const Json weight : graph["weights"].items()) {
      const std::string_view name = weight["name"].text();
      std::string_view module = ModuleOfWeight(name);
      if (module.empty()) module = weight["module"].text();
      if (module.empty()) module = name;
      if (module.empty() || module.starts_with('@')) module = "constants";
      auto coded = bits.find(name);
      if (coded == bits.end())
        coded = bits.find(name.substr(0, name.rfind('.')));
      // Two graphs may each store one tied table.
      WeightGroup& group = groups[absl::StrCat(
          module.find(prefix.substr(0, prefix.find(':'))) == std::string::npos
              ? prefix
              : "",
          module)];
      group.modules = 1;
      group.bytes += Count(weight["bytes"]);
      group.formats[coded != bits.end() ? absl::StrCat(coded->second, " bits")
                                        : Text(weight["dtype"])] +=
          Count(weight["bytes"]);
    }
  }
  return groups;
}

struct Ranking {
  std::vector<std::pair<std::string, WeightGroup>> largest;
  WeightGroup rest;
};

// Paths are cut to `depth` parts. If that leaves too many, repeats are joined.
Ranking Ranked(const WeightGroups& modules, size_t depth) {
  WeightGroups owners, kinds;
  for (const auto& [module, group] : modules) {
    std::vector<std::string_view> parts = absl::StrSplit(module, '.');
    parts.resize(std::min(parts.size(), depth));
    WeightGroup& owner = owners[absl::StrJoin(parts, ".")];
    owner.Add(group);
    owner.modules = 1;
  }
  std::map<std::string, std::string> only_owner;
  for (const auto& [owner, group] : owners) {
    const std::string kind =
        owners.size() > kRowsOfBytes ? KindOf(owner) : owner;
    kinds[kind].Add(group);
    only_owner[kind] = owner;
  }
  Ranking ranking;
  for (const auto& [kind, group] : kinds)
    ranking.largest.emplace_back(group.modules == 1 ? only_owner[kind] : kind,
                                 group);
  std::ranges::stable_sort(ranking.largest, std::greater(),
                           [](const auto& each) { return each.second.bytes; });
  while (ranking.largest.size() + (ranking.rest.modules > 0) > kRowsOfBytes) {
    ranking.rest.Add(ranking.largest.back().second);
    ranking.largest.pop_back();
  }
  return ranking;
}

Row RowOfBytes(const std::string& name, const WeightGroup& group,
               int64_t total) {
  std::vector<std::string> formats;
  for (const auto& [format, bytes] : group.formats) {
    if (bytes * 10 >= group.bytes) formats.push_back(format);
  }
  const double share = static_cast<double>(group.bytes) / total;
  return {
      .cells = {name, absl::StrJoin(formats, ", "), DescribeBytes(group.bytes),
                share < 0.005 ? "<1%" : absl::StrFormat("%.0f%%", share * 100)},
      .share = share};
}

}  // namespace

Section WhereTheBytesGo(const Graphs& graphs) {
  Section section = {.id = "bytes",
                     .title = "Where the bytes go",
                     .table = {{"Module", "Stored as", "Size", "Share"}}};
  const WeightGroups modules = WeightsByModule(graphs);
  int64_t total = 0, on_disk = 0;
  for (const auto& [module, group] : modules) total += group.bytes;
  if (total == 0) return section;
  // The finest modules of which a few hold most of the bytes.
  Ranking ranking = Ranked(modules, kDeepest);
  for (size_t depth = kDeepest - 1; depth > 0 && ranking.rest.bytes > total / 4;
       --depth) {
    Ranking coarser = Ranked(modules, depth);
    if (coarser.largest.size() == 1) break;
    ranking = std::move(coarser);
  }
  for (const auto& [name, group] : ranking.largest) {
    section.table.rows.push_back(RowOfBytes(
        group.modules > 1 ? absl::StrCat(name, " ×", group.modules) : name,
        group, total));
  }
  if (ranking.rest.modules > 0) {
    section.table.rows.push_back(RowOfBytes(
        Counted(ranking.rest.modules, "other"), ranking.rest, total));
  }
  for (const auto& [prefix, graph] : graphs) on_disk += Count(graph["bytes"]);
  section.lead = absl::StrCat(
      "Weights take ", DescribeBytes(total),
      on_disk > total ? ", and the graph " + DescribeBytes(on_disk - total)
                      : "",
      ".");
  return section;
}

}  // namespace ferry::reporting
