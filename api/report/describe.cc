#include "ferry/api/report/describe.h"

#include <map>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/passes/elaborate.h"
#include "ferry/core/passes/unsupported.h"

namespace ferry {
namespace {

// The nodes of regions are listed in line, and weights are left out.
class GraphLister {
 public:
  std::vector<Report::GraphNode> List(const Program& program) && {
    for (const auto& input : program.graph.params) {
      places_[input.get()] = nodes_.size();
      nodes_.push_back({input->name, "input", input->type.ToString()});
    }
    Add(program.graph);
    const std::vector<std::string> names = OutputNames(program);
    for (size_t i = 0; i < names.size() && i < program.graph.results.size();
         ++i) {
      const Value* result = program.graph.results[i];
      Read(result, nodes_.emplace_back(Report::GraphNode{
                       names[i], "output", result->type.ToString()}));
    }
    return std::move(nodes_);
  }

 private:
  void Add(const Block& block) {
    for (const auto& node : block.nodes) {
      if (node->arg(0).tensor() != nullptr) continue;
      for (const Block& region : node->regions) Add(region);
      Report::GraphNode listed = {
          .op = node->op,
          .location = node->location ? *node->location : Location()};
      node->ForEachOperand(
          [&](const Value* operand) { Read(operand, listed); });
      for (const Block& region : node->regions) {
        for (const Value* result : region.results) Read(result, listed);
      }
      for (const auto& output : node->outputs)
        places_[output.get()] = nodes_.size();
      if (!node->outputs.empty()) listed.name = node->output()->name;
      if (!node->outputs.empty() && node->output()->type.known())
        listed.type = node->output()->type.ToString();
      nodes_.push_back(std::move(listed));
    }
  }

  void Read(const Value* value, Report::GraphNode& reader) {
    const auto found = places_.find(value);
    if (found != places_.end()) reader.reads.push_back(found->second);
  }

  std::vector<Report::GraphNode> nodes_;
  absl::flat_hash_map<const Value*, size_t> places_;
};

void DescribeProgram(const Program& program, Report& report) {
  report.inputs.clear();
  report.outputs.clear();
  for (const auto& input : program.graph.params)
    report.inputs.push_back({input->name, input->type});
  const std::vector<std::string> names = OutputNames(program);
  for (size_t i = 0; i < names.size() && i < program.graph.results.size(); ++i)
    report.outputs.push_back({names[i], program.graph.results[i]->type});
  report.sizes = DeclaredSizes(program);
  report.assumptions = program.assumptions;
  if (report.detailed) report.graph = GraphLister().List(program);
}

}  // namespace

void DescribeSource(const Program& program, const OperatorOverrides* overrides,
                    Report& report) {
  DescribeProgram(program, report);
  std::map<std::string, std::vector<Location>> uses;
  Walk(program.graph, [&](const Node& node) {
    if (IsSupported(node) || (overrides != nullptr && overrides->Handles(node)))
      return;
    uses[node.op].push_back(node.location ? *node.location : Location());
  });
  report.unsupported.clear();
  for (auto& [op, places] : uses)
    report.unsupported.push_back({op, std::move(places)});
}

void DescribeExport(const OnnxProgram& onnx, Report& report) {
  DescribeProgram(onnx.program, report);
  report.opset = onnx.opset;
  report.warnings = onnx.warnings;
}

}  // namespace ferry
