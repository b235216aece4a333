// The sections that are folded away. A lead is the few words that show while
// its section is folded.

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/api/report/outline.h"
#include "ferry/api/report/phrases.h"
#include "ferry/core/base/text.h"

namespace ferry::reporting {
namespace {

using Rows = std::vector<Row>;

Rows UnsupportedRows(Json graph) {
  Rows rows;
  for (const Json unsupported : graph["unsupported"].items()) {
    std::set<std::string> seen;
    for (const Json use : unsupported["uses"].items()) {
      if (seen.insert(Where(use)).second)
        rows.push_back(
            {{Text(unsupported["op"]), Where(use), Text(use["code"])}});
    }
  }
  return rows;
}

Rows PortRows(Json graph) {
  Rows rows;
  for (const std::string kind : {"input", "output"}) {
    for (const Json port : graph[kind + "s"].items()) {
      std::vector<std::string> sizes;
      for (const Json size : port["shape"].items()) {
        sizes.push_back(size.is_string() ? Text(size)
                        : size           ? absl::StrCat(Count(size))
                                         : "?");
      }
      rows.push_back(
          {{kind, Text(port["name"]),
            port["dtype"] ? absl::StrCat(port["dtype"].text(), "[",
                                         absl::StrJoin(sizes, ", "), "]")
                          : ""}});
    }
  }
  return rows;
}

Rows ConditionRows(Json graph) {
  Rows rows;
  for (const Json size : graph["sizes"].items())
    rows.push_back({{Text(size), "declared"}});
  for (const Json assumption : graph["assumptions"].items()) {
    const std::string place = Where(assumption["location"]);
    rows.push_back({{Text(assumption["condition"]),
                     place.empty() ? "assumed" : "assumed at " + place}});
  }
  return rows;
}

// A cache has dozens of outputs, so a trial shows only its worst.
Rows TrialRows(Json comparison) {
  Rows rows;
  for (const Json trial : comparison["trials"].items()) {
    const Json worst = WorstOutput({trial});
    const auto error = [&](std::string_view member) {
      return worst ? ErrorText(ErrorOf(worst[member])) : "";
    };
    rows.push_back({{Text(trial["inputs"]), Text(trial["device"]),
                     Text(worst ? worst["name"] : trial["detail"]),
                     error("max_absolute_error"), error("max_relative_error"),
                     OutcomeText(trial["outcome"].text())},
                    Text(trial["outcome"])});
  }
  return rows;
}

Rows BranchRows(Json graph) {
  Rows rows;
  for (const Json branch : graph["verification"]["branches"].items()) {
    const bool then = branch["reached_then"].AsBool() == true,
               other = branch["reached_else"].AsBool() == true;
    rows.push_back({{Text(branch["name"]), Where(branch["location"]),
                     then && other ? "both"
                     : then        ? "only then"
                     : other       ? "only else"
                                   : "neither"},
                    then && other ? kPassed : kNotChecked});
  }
  return rows;
}

Rows NodeErrorRows(Json graph) {
  Rows rows;
  for (const Json layer : graph["verification"]["layers"].items()) {
    rows.push_back({{Text(layer["onnx_node"]), Text(layer["source_op"]),
                     ErrorText(ErrorOf(layer["max_absolute_error"])),
                     ErrorText(ErrorOf(layer["max_relative_error"]))}});
  }
  return rows;
}

Rows QuantizedWeightRows(Json graph) {
  Rows rows;
  for (const Json layer : graph["quantization"]["layers"].items()) {
    rows.push_back(
        {{Text(layer["name"]), absl::StrCat(Count(layer["bits"])),
          Text(layer["activations"]), DescribeBytes(Count(layer["bytes"])),
          ErrorText(ErrorOf(layer["error"]))}});
  }
  return rows;
}

Rows OperatorRows(Json graph) {
  std::map<std::string, int> counts;
  for (const Json node : graph["graph"].items()) ++counts[Text(node["op"])];
  counts.erase("input");
  counts.erase("output");
  std::vector<std::pair<std::string, int>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const auto& each) { return each.second; });
  Rows rows;
  for (const auto& [op, count] : sorted)
    rows.push_back({{op, absl::StrCat(count)}});
  return rows;
}

Rows BackendRows(Json graph) {
  Rows rows;
  for (const Json attempt : graph["attempts"].items()) {
    const std::string error = Text(attempt["error"]);
    rows.push_back({{Text(attempt["backend"]), error.empty() ? "converted"
                                               : error == graph["error"].text()
                                                   ? "the error above"
                                                   : error}});
  }
  return rows;
}

struct Detail {
  std::string id, title, noun;  // The noun is what a row is.
  std::vector<std::string> header;
  std::function<Rows(Json)> rows;
};

std::vector<Detail> AllDetails() {
  const std::vector<std::string> trials = {
      "Inputs", "Device", "Worst output", "Absolute", "Relative", "Result"};
  return {
      {"unsupported",
       "Unsupported operators",
       "place",
       {"Operator", "Where", "Code"},
       UnsupportedRows},
      {"ports",
       "Inputs and outputs",
       "tensor",
       {"Role", "Name", "Type"},
       PortRows},
      {"conditions",
       "Conditions",
       "condition",
       {"Condition", "Origin"},
       ConditionRows},
      {"trials", "Trials against the source", "trial", trials,
       [](Json graph) { return TrialRows(graph["verification"]); }},
      {"live", "Trials against the live model", "trial", trials,
       [](Json graph) { return TrialRows(graph["live"]); }},
      {"branches", "Branches", "If", {"If", "Where", "Reached"}, BranchRows},
      {"nodes",
       "Error at each node",
       "value",
       {"Node", "Source operator", "Absolute", "Relative"},
       NodeErrorRows},
      {"weights",
       "Quantized weights",
       "weight",
       {"Weight", "Bits", "Activations", "Size", "Error alone"},
       QuantizedWeightRows},
      {"operators", "Operators", "kind", {"Operator", "Nodes"}, OperatorRows},
      {"backends", "Backends", "attempt", {"Backend", "Result"}, BackendRows},
  };
}

Section Provenance(Json report) {
  Section section = {.id = "files",
                     .title = "Files",
                     .lead = "Ferry " + Text(report["ferry"]),
                     .table = {{"Role", "Path"}}};
  for (const std::string member : {"source", "output"}) {
    if (report[member])
      section.table.rows.push_back({{member, Text(report[member])}});
  }
  return section;
}

}  // namespace

std::vector<Section> DetailsOf(Json report) {
  const Graphs graphs = GraphsOf(report);
  std::vector<Section> sections;
  for (const Detail& detail : AllDetails()) {
    Table table = {detail.header};
    if (graphs.size() > 1) table.header.insert(table.header.begin(), "Graph");
    for (const auto& [prefix, graph] : graphs) {
      for (Row& row : detail.rows(graph)) {
        if (graphs.size() > 1)
          row.cells.insert(row.cells.begin(),
                           prefix.substr(0, prefix.rfind(':')));
        table.rows.push_back(std::move(row));
      }
    }
    if (table.rows.empty()) continue;
    const std::string lead = Counted(table.rows.size(), detail.noun);
    sections.push_back({detail.id, detail.title, lead, std::move(table)});
  }
  if (Section files = Provenance(report); !files.table.rows.empty())
    sections.push_back(std::move(files));
  return sections;
}

}  // namespace ferry::reporting
