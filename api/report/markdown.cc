// The report as Markdown. Tables stand in for the plot and the drawing.

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ferry/api/report/report.h"

namespace ferry {
namespace {

using Rows = std::vector<std::vector<std::string>>;

// Names from the model stay text, whatever they hold.
std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '\n') {
      escaped += "<br>";
    } else if (std::string_view("\\`*_[]<>|&#!~$").find(c) !=
               std::string_view::npos) {
      escaped += {'\\', c};
    } else if (c != '\r') {
      escaped += c;
    }
  }
  return escaped;
}

void AddTable(std::string_view title, const std::vector<std::string>& header,
              const Rows& rows, std::string& text) {
  if (rows.empty()) return;
  const auto cell = [](std::string* out, const std::string& each) {
    out->append(Escaped(each));
  };
  absl::StrAppend(
      &text, "\n## ", title, "\n\n| ", absl::StrJoin(header, " | "), " |\n| ",
      absl::StrJoin(std::vector<std::string>(header.size(), "---"), " | "),
      " |\n");
  for (const auto& row : rows)
    absl::StrAppend(&text, "| ", absl::StrJoin(row, " | ", cell), " |\n");
}

void AddList(std::string_view title, const std::vector<std::string>& items,
             std::string& text) {
  if (!items.empty()) absl::StrAppend(&text, "\n## ", title, "\n\n");
  for (const std::string& item : items)
    absl::StrAppend(&text, "- ", Escaped(item), "\n");
}

std::string Error(double error) { return absl::StrFormat("%.1e", error); }

void AddVerification(const Verification& verification, std::string& text) {
  constexpr const char* kOutcomes[] = {"passed", "not checked", "differs"};
  Rows rows;
  for (const Trial& trial : verification.trials) {
    if (trial.outputs.empty())
      rows.push_back({trial.inputs, trial.device, "",
                      kOutcomes[static_cast<int>(trial.outcome)], "", ""});
    for (const OutputCheck& output : trial.outputs) {
      rows.push_back({trial.inputs, trial.device, output.name,
                      kOutcomes[static_cast<int>(output.outcome)],
                      Error(output.max_absolute_error),
                      Error(output.max_relative_error)});
    }
  }
  AddTable("Verification",
           {"Inputs", "Device", "Output", "Outcome", "Absolute error",
            "Relative error"},
           rows, text);
  AddList("Not checked", verification.NotChecked(), text);
  rows.clear();
  for (const LayerError& layer : verification.layers)
    rows.push_back({layer.onnx_node, layer.source_op,
                    Error(layer.max_absolute_error),
                    Error(layer.max_relative_error)});
  AddTable("Error by layer",
           {"Node", "Source operator", "Absolute error", "Relative error"},
           rows, text);
}

void AddQuantization(const Quantization& quantization, std::string& text) {
  Rows rows;
  if (quantization.error) {
    rows.push_back({quantization.precision, quantization.metric,
                    absl::StrFormat("%.3g", *quantization.error),
                    quantization.measured_on, quantization.device});
  }
  AddTable("Precision",
           {"Precision", "Metric", "Error", "Measured on", "Device"},
           std::exchange(rows, {}), text);
  for (const Quantization::Layer& layer : quantization.layers) {
    rows.push_back({layer.name, absl::StrCat(layer.bits), layer.activations,
                    absl::StrCat(layer.bytes), Error(layer.error)});
  }
  AddTable("Bits and error by weight",
           {"Weight", "Bits", "Activations", "Bytes", "Error alone"}, rows,
           text);
}

}  // namespace

std::string Report::ToMarkdown() const {
  std::string text = absl::StrCat(
      "# ", source.empty() ? "Export" : Escaped(source), "\n\n",
      status.ok() ? "**Done.**" : "**Failed:** " + Escaped(status.message()),
      "\n");
  if (!target.empty())
    absl::StrAppend(&text, "\nTarget: ", Escaped(target), "\n");
  Rows rows;
  for (const auto& [backend, result] : attempts)
    rows.push_back({backend, result.ok() ? absl::StrCat("opset ", opset)
                                         : std::string(result.message())});
  AddTable("Backends", {"Backend", "Result"}, std::exchange(rows, {}), text);
  AddList("Warnings", warnings, text);
  for (const auto& [condition, location] : assumptions)
    rows.push_back({condition, location ? location->ToString() : ""});
  AddTable("Assumptions", {"Condition", "Where"}, std::exchange(rows, {}),
           text);
  for (const Port& port : inputs)
    rows.push_back({"input", port.name, port.type.ToString()});
  for (const Port& port : outputs)
    rows.push_back({"output", port.name, port.type.ToString()});
  AddTable("Inputs and outputs", {"", "Name", "Type"}, std::exchange(rows, {}),
           text);
  AddList("Declared sizes", sizes, text);
  for (const auto& [op, uses] : unsupported) {
    for (const Location& use : uses)
      rows.push_back({op, use.ToString(), use.code});
  }
  AddTable("Unsupported operators", {"Operator", "Where", "Code"},
           std::exchange(rows, {}), text);
  if (quantization) AddQuantization(*quantization, text);
  if (verification) AddVerification(*verification, text);
  std::map<std::string, int> counts;
  for (const GraphNode& node : graph) ++counts[node.op];
  for (const auto& [op, count] : counts) {
    if (op != "input" && op != "output")
      rows.push_back({op, absl::StrCat(count)});
  }
  AddTable("Operators", {"Operator", "Nodes"}, rows, text);
  return text;
}

}  // namespace ferry
