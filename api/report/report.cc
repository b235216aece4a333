#include "ferry/api/report/report.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/base/status_macros.h"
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

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(
      std::filesystem::path(path).extension().string());
}

}  // namespace

void Report::DescribeSource(const Program& program,
                            const OperatorOverrides* overrides) {
  DescribeProgram(program, *this);
  std::map<std::string, std::vector<Location>> uses;
  Walk(program.graph, [&](const Node& node) {
    if (IsSupported(node) || (overrides != nullptr && overrides->Handles(node)))
      return;
    uses[node.op].push_back(node.location ? *node.location : Location());
  });
  unsupported.clear();
  for (auto& [op, places] : uses)
    unsupported.push_back({op, std::move(places)});
}

void Report::DescribeExport(const OnnxProgram& onnx) {
  DescribeProgram(onnx.program, *this);
  opset = onnx.opset;
  warnings = onnx.warnings;
}

absl::Status Report::Ended(const absl::Status& with) {
  exit_code = with.ok() ? 0
              : verification && verification->outcome() == Outcome::kDiffers
                  ? 3
                  : 1;
  return status = with;
}

absl::Status CheckReportPath(const std::string& path) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".html" || extension == ".md" || extension == ".json")
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the name of a report must end in .html, .md or .json, unlike '", path,
      "'"));
}

absl::Status Report::Write(const std::string& path) const {
  FERRY_RETURN_IF_ERROR(CheckReportPath(path));
  const std::string extension = ExtensionOf(path),
                    name = std::filesystem::path(path).filename();
  FERRY_ASSIGN_OR_RETURN(const auto folder, StagingFolder::Beside(path));
  OutputFile file(folder->PathOf(name), path);
  file.WriteAt(0, extension == ".html" ? ToHtml()
                  : extension == ".md" ? ToMarkdown()
                                       : ToJson());
  FERRY_RETURN_IF_ERROR(file.Close());
  return folder->Publish({name});
}

}  // namespace ferry
