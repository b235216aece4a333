#include <set>

#include "absl/strings/str_cat.h"
#include "ferry/api/report/highlights.h"
#include "ferry/api/report/layers.h"

namespace ferry::reporting {
namespace {

// "aten::div.Tensor" gives "div".
std::string ShortOperator(Json layer) {
  std::string_view op = layer["source_op"].text();
  op.remove_prefix(op.rfind(':') + 1);
  return op.empty() ? Text(layer["onnx_node"])
                    : std::string(op.substr(0, op.find('.')));
}

}  // namespace

Section ErrorByLayer(const Graphs& graphs) {
  Section section = {.id = "error", .title = "Error by layer"};
  std::string first_fault;
  bool is_rounded = false;
  for (const auto& [prefix, graph] : graphs) {
    std::set<std::string_view> outputs;
    for (const Json output : graph["outputs"].items())
      outputs.insert(output["name"].text());
    const Json fault = graph["verification"]["divergence"]["onnx_node"];
    is_rounded |= graph["quantization"]["precision"].text().starts_with("int");
    for (const Json layer : graph["verification"]["layers"].items()) {
      const std::string node = Text(layer["onnx_node"]);
      const std::string_view module = layer["location"]["module"].text();
      const bool is_fault = fault && node == fault.text();
      if (is_fault) {
        first_fault = node;
        section.legend = "where the difference starts";
      }
      // Outputs are listed last, wherever they are computed.
      AddPoint(module.empty() ? prefix + ShortOperator(layer) : BlockOf(module),
               {node, ErrorOf(layer["max_relative_error"]), is_fault},
               outputs.contains(layer["value"].text()), section.plot);
    }
  }
  const Point* worst = WorstPoint(section.plot);
  if (worst == nullptr) return section;
  section.lead = absl::StrCat(
      "Relative error against the source",
      is_rounded ? " with the same rounded weights" : "", ", on one input: ",
      worst->error == 0 ? "none at any node."
                        : absl::StrCat("at most ", ErrorText(worst->error),
                                       ", at ", worst->label, "."),
      first_fault.empty()
          ? ""
          : absl::StrCat(" The difference starts at ", first_fault, "."));
  if (section.plot.size() == 1 && section.plot[0].points.size() == 1)
    section.plot.clear();
  return section;
}

}  // namespace ferry::reporting
