#include "ferry/runtime/verify/recording.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "ferry/core/base/files.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/runtime/session.h"
#include "ferry/runtime/verify/cut_out.h"
#include "ferry/runtime/verify/onnx_graph.h"
#include "onnx/onnx_pb.h"

namespace ferry::verify {
namespace {

// Of a node in a loop, only this many runs are kept.
constexpr size_t kMaxRecordedRuns = 1000;

void Add(Step step, Recording& recording) {
  const auto is_full = [&](const std::string& name) {
    const auto runs = recording.producers.find(name);
    return !name.empty() && runs != recording.producers.end() &&
           runs->second.size() >= kMaxRecordedRuns;
  };
  if (step.output_names.empty() ||
      std::ranges::any_of(step.output_names, is_full))
    return;
  for (const std::string& name : step.output_names)
    recording.producers[name].push_back(recording.steps.size());
  if (step.name.empty()) step.name = step.output_names[0];
  recording.steps.push_back(std::move(step));
}

Step StepOf(const onnx::NodeProto& node) {
  return {node.name(),
          node.op_type(),
          {node.input().begin(), node.input().end()},
          {node.output().begin(), node.output().end()},
          std::vector<std::optional<HostTensor>>(node.output_size())};
}

// Together, they would be the whole model in floats.
std::set<std::string> LargeDequantizedWeights(const ModelFile& file) {
  constexpr int64_t kLargeWeight = 1 << 18;
  const Definitions definitions(file);
  std::set<std::string> names;
  ForEachNode(file, [&](const onnx::NodeProto& node) {
    if (node.input().empty() || node.output().empty()) return;
    const onnx::TensorProto* codes = definitions.Stored(node.input(0));
    if (node.op_type() == "Transpose"
            ? names.contains(node.input(0))
            : node.op_type() == "DequantizeLinear" && codes != nullptr &&
                  CountElements({codes->dims().begin(), codes->dims().end()}) >=
                      kLargeWeight)
      names.insert(node.output(0));
  });
  for (const ValueInfo& output : file.outputs()) names.erase(output.name);
  return names;
}

absl::Status Observe(const ModelFile& file, std::span<const HostTensor> inputs,
                     const runtime::SessionOptions& options,
                     Recording& recording) {
  FERRY_ASSIGN_OR_RETURN(const auto session,
                         runtime::Session::Open(file.path(), options));
  const std::set<std::string> weights = LargeDequantizedWeights(file);
  const auto observer = [&](const runtime::ExecutedNode& node) {
    if (!node.output_names().empty() &&
        weights.contains(node.output_names()[0]))
      return true;
    Step step = {std::string(node.name()), std::string(node.op_type()),
                 node.input_names(), node.output_names()};
    for (size_t i = 0; i < step.output_names.size(); ++i)
      step.outputs.push_back(node.output(i));
    Add(std::move(step), recording);
    if (options.device == "cpu") node.EvictWeights();
    return true;
  };
  return session->Run(inputs, {.observer = observer}).status();
}

// An external runtime shows only outputs, so a copy of the model makes each
// value one.
absl::Status Expose(ModelFile& file, std::span<const HostTensor> inputs,
                    const runtime::SessionOptions& options,
                    Recording& recording) {
  onnx::ModelProto model = file.proto();
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.clear_output();
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& name : node.output()) {
      if (!name.empty()) graph.add_output()->set_name(name);
    }
  }
  std::error_code ignored;
  FERRY_ASSIGN_OR_RETURN(
      const auto folder,
      StagingFolder::Beside(std::filesystem::temp_directory_path(ignored) /
                            "ferry"));
  const std::string path = folder->PathOf("exposed.onnx");
  FERRY_RETURN_IF_ERROR(WriteSelfContained(file, model, path));
  FERRY_ASSIGN_OR_RETURN(const auto session,
                         runtime::Session::Open(path, options));
  FERRY_ASSIGN_OR_RETURN(const std::vector<HostTensor> values,
                         session->Run(inputs));
  auto next = values.begin();
  for (const onnx::NodeProto& node : graph.node()) {
    Step step = StepOf(node);
    for (int i = 0; i < node.output_size(); ++i) {
      if (!node.output(i).empty()) step.outputs[i] = *next++;
    }
    Add(std::move(step), recording);
  }
  return absl::OkStatus();
}

}  // namespace

Recording Recording::Of(ModelFile& file, std::span<const HostTensor> inputs,
                        const runtime::SessionOptions& options) {
  Recording recording;
  for (size_t i = 0; i < inputs.size(); ++i)
    recording.inputs[file.inputs()[i].name] = inputs[i];
  if (!runtime::IsExternalDevice(options.device)) {
    recording.status = Observe(file, inputs, options, recording);
  } else if (!Expose(file, inputs, options, recording).ok()) {
    // What fails there mostly fails on the CPU too, where it can be placed.
    recording.status =
        Observe(file, inputs, {.max_packed_bytes = options.max_packed_bytes},
                recording);
  }
  if (recording.status.ok()) return recording;
  const std::set<std::string> weights = LargeDequantizedWeights(file);
  for (const onnx::NodeProto& node : file.proto().graph().node()) {
    if (node.output().empty() || node.op_type() == "Constant" ||
        weights.contains(node.output(0)) ||
        recording.producers.contains(node.output(0))) {
      continue;
    }
    Add(StepOf(node), recording);
    break;
  }
  return recording;
}

std::optional<size_t> Recording::Producer(const std::string& value,
                                          size_t before) const {
  const auto runs = producers.find(value);
  if (value.empty() || runs == producers.end()) return std::nullopt;
  const auto later = std::ranges::lower_bound(runs->second, before);
  return later == runs->second.begin() ? std::nullopt
                                       : std::optional(later[-1]);
}

const HostTensor* Recording::Find(const std::string& value,
                                  size_t before) const {
  if (const std::optional<size_t> producer = Producer(value, before)) {
    const Step& step = steps[*producer];
    const auto& tensor =
        step.outputs[std::ranges::find(step.output_names, value) -
                     step.output_names.begin()];
    return tensor ? &*tensor : nullptr;
  }
  const auto input = inputs.find(value);
  return input == inputs.end() ? nullptr : &input->second;
}

}  // namespace ferry::verify
