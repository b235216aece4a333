#include "ferry/runtime/verify/cut_out.h"

#include <filesystem>
#include <functional>
#include <set>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/tensor_proto.h"
#include "ferry/core/io/value_files.h"
#include "ferry/runtime/verify/onnx_graph.h"
#include "onnx/onnx_pb.h"

namespace ferry::verify {
namespace {

// Appends the values that the node reads and `defined` lacks, and adds to that.
void CollectReads(const onnx::NodeProto& node, std::set<std::string>& defined,
                  std::vector<std::string>& reads) {
  for (const std::string& name : node.input()) {
    if (defined.insert(name).second) reads.push_back(name);
  }
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    for (const auto& input : attribute.g().input())
      defined.insert(input.name());
    for (const auto& tensor : attribute.g().initializer())
      defined.insert(tensor.name());
    for (const auto& inner : attribute.g().node())
      CollectReads(inner, defined, reads);
  }
  defined.insert(node.output().begin(), node.output().end());
}

void Declare(const std::string& name, const HostTensor& tensor, bool with_sizes,
             onnx::ValueInfoProto& info) {
  info.set_name(name);
  onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(tensor.dtype()));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const int64_t size : tensor.shape()) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (with_sizes) dim.set_dim_value(size);
  }
}

absl::Status Inline(ModelFile& file, onnx::TensorProto& proto) {
  if (proto.data_location() != onnx::TensorProto::EXTERNAL)
    return absl::OkStatus();
  FERRY_ASSIGN_OR_RETURN(const HostTensor tensor, file.Tensor(proto));
  const std::string name = proto.name();
  proto.Clear();
  proto.set_name(name);
  TensorToProto(tensor, proto);
  return absl::OkStatus();
}

absl::Status InlineAll(ModelFile& file, onnx::GraphProto& graph) {
  for (onnx::TensorProto& tensor : *graph.mutable_initializer())
    FERRY_RETURN_IF_ERROR(Inline(file, tensor));
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t())
        FERRY_RETURN_IF_ERROR(Inline(file, *attribute.mutable_t()));
      if (attribute.has_g())
        FERRY_RETURN_IF_ERROR(InlineAll(file, *attribute.mutable_g()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteSelfContained(ModelFile& file, onnx::ModelProto& model,
                                const std::string& path) {
  FERRY_RETURN_IF_ERROR(InlineAll(file, *model.mutable_graph()));
  if (model.ByteSizeLong() > INT32_MAX)
    return absl::ResourceExhaustedError("the model would be larger than 2 GiB");
  FERRY_ASSIGN_OR_RETURN(const auto folder, StagingFolder::Beside(path));
  const std::string name = std::filesystem::path(path).filename();
  OutputFile output(folder->PathOf(name), path);
  output.WriteAt(0, model.SerializeAsString());
  FERRY_RETURN_IF_ERROR(output.Close());
  return folder->Publish({name});
}

absl::Status CutOut(ModelFile& file, const Recording& recording,
                    const Fault& fault, const std::string& folder) {
  if (fault.steps.empty())
    return absl::NotFoundError("no node computes the value that differs");
  onnx::ModelProto model;
  model.set_ir_version(std::max<int64_t>(file.proto().ir_version(), 4));
  *model.mutable_opset_import() = file.proto().opset_import();
  *model.mutable_functions() = file.proto().functions();
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name("cut_out");

  Definitions definitions(file);
  std::set<std::string> defined = {""};
  std::vector<ValueInfo> declared;
  std::vector<HostValue> inputs;
  // With what it reads and the recording lacks: constants, dequantized weights.
  const std::function<absl::Status(const onnx::NodeProto&, size_t)> add =
      [&](const onnx::NodeProto& node, size_t step) -> absl::Status {
    std::vector<std::string> reads;
    CollectReads(node, defined, reads);
    for (const std::string& name : reads) {
      if (const HostTensor* value = recording.Find(name, step)) {
        Declare(name, *value, true, *graph.add_input());
        declared.push_back(DescribeValue(*graph.input().rbegin()));
        inputs.emplace_back(*value);
      } else if (const onnx::TensorProto* weight =
                     definitions.initializers[name]) {
        *graph.add_initializer() = *weight;
      } else if (const onnx::NodeProto* maker = definitions.nodes[name]) {
        FERRY_RETURN_IF_ERROR(add(*maker, step));
      } else {
        return absl::UnimplementedError(
            absl::StrCat("the node reads ", name, ", which a loop carries"));
      }
    }
    *graph.add_node() = node;
    return absl::OkStatus();
  };
  for (const size_t index : fault.steps) {
    const Step& step = recording.steps[index];
    const onnx::NodeProto* node = definitions.nodes[step.output_names[0]];
    if (node == nullptr)
      return absl::UnimplementedError("the node is inside a function");
    FERRY_RETURN_IF_ERROR(add(*node, index));
  }
  const HostTensor* actual =
      recording.Find(fault.value, fault.steps.back() + 1);
  Declare(fault.value, actual ? *actual : fault.expected, false,
          *graph.add_output());

  std::error_code error;
  std::filesystem::create_directories(folder, error);
  const std::string data = folder + "/test_data_set_0";
  FERRY_RETURN_IF_ERROR(
      WriteSelfContained(file, model, folder + "/model.onnx"));
  FERRY_RETURN_IF_ERROR(WriteValues(data, declared, inputs, "input"));
  const ValueInfo output = {.name = fault.value,
                            .dtype = fault.expected.dtype()};
  const HostValue expected = fault.expected;
  return WriteValues(data, {&output, 1}, {&expected, 1});
}

}  // namespace ferry::verify
