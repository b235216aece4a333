#include "ferry/api/inspection/inspection.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "ferry/backends/onnx/inspection/obstacles.h"
#include "ferry/backends/onnx/targets/apply.h"
#include "ferry/backends/onnx/targets/file_limits.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/frontends/onnx/typed_graph.h"
#include "onnx/onnx_pb.h"

namespace ferry {
namespace {

using onnx_backend::FileFacts;
using onnx_backend::Finding;
using onnx_backend::Target;
using onnx_backend::Workaround;

std::string MadeFor(const onnx::ModelProto& model) {
  if (model.producer_name() != "ferry") return "";
  for (const onnx::StringStringEntryProto& entry : model.metadata_props()) {
    if (entry.key() == onnx_backend::kTargetKey) return entry.value();
  }
  return onnx_backend::PortableTarget().name;
}

void CollectDataFiles(const onnx::GraphProto& graph,
                      std::set<std::string>& names) {
  const auto add = [&](const onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
      if (entry.key() == "location")
        names.insert(std::filesystem::path(entry.value()).lexically_normal());
    }
  };
  std::ranges::for_each(graph.initializer(), add);
  for (const onnx::NodeProto& node : graph.node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      add(attribute.t());
      CollectDataFiles(attribute.g(), names);
    }
  }
}

FileFacts FactsOf(const ModelFile& file, int opset) {
  FileFacts facts = {.opset = opset};
  for (const ValueInfo& input : file.inputs())
    facts.ports.push_back({"the input " + input.name, input.dtype});
  for (const ValueInfo& output : file.outputs())
    facts.ports.push_back({"the output " + output.name, output.dtype});
  const std::filesystem::path path = file.path();
  std::set<std::string> names = {path.filename()};
  CollectDataFiles(file.proto().graph(), names);
  for (const std::string& name : names) {
    std::error_code error;
    const auto bytes =
        std::filesystem::file_size(path.parent_path() / name, error);
    if (!error) facts.file_bytes.push_back(static_cast<int64_t>(bytes));
  }
  return facts;
}

// Joins the findings of one row and remedy, and those that lack the same thing.
void Group(const std::vector<onnx_backend::NodeFinding>& findings,
           const TypedGraph& graph, Inspection& result) {
  using enum Finding;
  using Remedy = Inspection::Remedy;
  using Missing = Inspection::Missing;
  const std::map<Finding, Remedy> remedies = {
      {kRewritten, Remedy::kRewrite},
      {kDeclared, Remedy::kDeclare},
      {kRefused, Remedy::kNone},
      {kRefusedOrRewritten, Remedy::kUnknown}};
  std::map<Finding, Inspection::NotJudged> unjudged = {
      {kNoType, {Missing::kType}},
      {kNoRank, {Missing::kRank}},
      {kNoSize, {Missing::kSize}},
      {kNoDefinition, {Missing::kDefinition}}};
  std::map<std::pair<const Workaround*, Finding>, Inspection::Obstacle> found;
  std::map<Finding, const Node*> latest;
  for (const auto& [node, row, finding] : findings) {
    Inspection::FileNode listed = {
        graph.names.at(node),
        graph.undefined.contains(node) ? graph.undefined.at(node)
                                       : std::string(node->op),
        node->location ? *node->location : Location()};
    if (remedies.contains(finding)) {
      found
          .try_emplace({row, finding},
                       Inspection::Obstacle{row->name, row->reason,
                                            row->seen_in, remedies.at(finding)})
          .first->second.nodes.push_back(std::move(listed));
      continue;
    }
    if (row != nullptr) AddOnce(row->name, unjudged[finding].rows);
    if (std::exchange(latest[finding], node) != node)
      unjudged[finding].nodes.push_back(std::move(listed));
  }
  for (auto& [key, obstacle] : found)
    result.obstacles.push_back(std::move(obstacle));
  for (auto& [finding, group] : unjudged) {
    if (!group.nodes.empty()) result.not_judged.push_back(std::move(group));
  }
}

}  // namespace

absl::StatusOr<Inspection> InspectFile(const std::string& path,
                                       const Target& target,
                                       std::span<const Target* const> known) {
  FERRY_ASSIGN_OR_RETURN(ModelFile file, ModelFile::Open(path));
  absl::StatusOr<TypedGraph> graph = ReadTypedGraph(file);
  if (!graph.ok()) return WithContext(graph.status(), path);
  Inspection result = {.source = path,
                       .target = target.name,
                       .made_for = MadeFor(file.proto()),
                       .opset = graph->opset,
                       .warning = target.warning};
  const FileFacts facts = FactsOf(file, graph->opset);
  for (const onnx_backend::Limit& limit : target.limits) {
    if (std::string excess = limit.excess(facts); !excess.empty()) {
      result.obstacles.push_back({limit.name,
                                  limit.reason,
                                  limit.seen_in,
                                  Inspection::Remedy::kNone,
                                  {},
                                  std::move(excess)});
    }
  }
  const auto maker = std::ranges::find(known, result.made_for, &Target::name);
  Group(onnx_backend::FindObstacles(
            target, {graph->program, graph->opset, graph->undefined,
                     maker != known.end() ? *maker : nullptr}),
        *graph, result);
  return result;
}

absl::Status CheckWrittenFile(const OnnxProgram& model, const std::string& path,
                              const Target& target) {
  bool supplied = !model.serialized_functions.empty();
  const auto see = [&](const Node& node) {
    supplied |=
        node.op.find("::") != std::string::npos &&
        std::ranges::count(model.functions, node.op, &OnnxFunction::op) == 0;
  };
  Walk(model.program.graph, see);
  for (const OnnxFunction& function : model.functions) Walk(function.body, see);
  if (!supplied ||
      std::ranges::count(target.workarounds, Workaround::Stage::kWritten,
                         &Workaround::stage) == 0) {
    return absl::OkStatus();
  }
  const Target* const known[] = {&target};
  FERRY_ASSIGN_OR_RETURN(const Inspection inspection,
                         InspectFile(path, target, known));
  for (const Inspection::Obstacle& obstacle : inspection.obstacles) {
    if (obstacle.nodes.empty()) continue;
    const Inspection::FileNode& first = obstacle.nodes[0];
    LocationPtr location = std::make_shared<const Location>(first.location);
    Walk(model.program.graph, [&](const Node& node) {
      if (node.Is(first.op) && node.location && location->file.empty() &&
          node.location->module == first.location.module)
        location = node.location;
    });
    return onnx_backend::Refusal(target, first.op, obstacle.reason,
                                 obstacle.seen_in, location);
  }
  return absl::OkStatus();
}

}  // namespace ferry
