#include "ferry/runtime/verify/onnx_graph.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/errors.h"
#include "ferry/runtime/session.h"
#include "onnx/onnx_pb.h"
#include "onnx/shape_inference/implementation.h"

namespace ferry::verify {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

void Visit(const Nodes& nodes,
           const std::function<void(const onnx::NodeProto&)>& visit) {
  for (const onnx::NodeProto& node : nodes) {
    for (const onnx::AttributeProto& attribute : node.attribute())
      Visit(attribute.g().node(), visit);
    visit(node);
  }
}

bool Makes(const onnx::NodeProto& node, DType dtype) {
  return std::ranges::any_of(node.attribute(), [&](const auto& attribute) {
    return (node.op_type() == "Cast" && attribute.name() == "to"
                ? attribute.i()
                : attribute.t().data_type()) == static_cast<int>(dtype);
  });
}

// Why the attributes, types or shapes of the nodes do not fit; empty if they
// do.
std::string Inconsistency(const ModelFile& file) {
  onnx::ModelProto model = file.proto();
  int opset = 0;
  for (const auto& import : model.opset_import()) {
    if (import.domain().empty()) opset = static_cast<int>(import.version());
  }
  try {
    ForEachNode(file, [&](const onnx::NodeProto& node) {
      if (!node.domain().empty()) return;
      if (const auto* schema =
              onnx::OpSchemaRegistry::Schema(node.op_type(), opset))
        schema->Verify(node);
    });
    onnx::shape_inference::InferShapes(
        model, onnx::OpSchemaRegistry::Instance(),
        onnx::ShapeInferenceOptions(/*check_type_val=*/true,
                                    /*strict_mode_val=*/1));
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

}  // namespace

void ForEachNode(const ModelFile& file,
                 const std::function<void(const onnx::NodeProto&)>& visit) {
  Visit(file.proto().graph().node(), visit);
}

int64_t IntAttribute(const onnx::NodeProto& node, std::string_view name,
                     int64_t if_absent) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name) return attribute.i();
  }
  return if_absent;
}

Definitions::Definitions(const ModelFile& file) {
  const auto add = [&](const onnx::GraphProto& graph) {
    for (const onnx::TensorProto& tensor : graph.initializer())
      initializers[tensor.name()] = &tensor;
  };
  add(file.proto().graph());
  ForEachNode(file, [&](const onnx::NodeProto& node) {
    for (const std::string& name : node.output()) nodes[name] = &node;
    for (const onnx::AttributeProto& attribute : node.attribute())
      add(attribute.g());
  });
}

const onnx::TensorProto* Definitions::Stored(const std::string& name) const {
  if (const auto found = initializers.find(name); found != initializers.end())
    return found->second;
  const auto found = nodes.find(name);
  if (found == nodes.end() || found->second->op_type() != "Constant" ||
      found->second->attribute_size() != 1)
    return nullptr;
  const onnx::AttributeProto& value = found->second->attribute(0);
  return value.has_t() ? &value.t() : nullptr;
}

std::vector<bool> OutputsThrough(const ModelFile& file, DType dtype) {
  std::set<std::string> values, functions;
  for (const auto& [name, tensor] : Definitions(file).initializers) {
    if (tensor->data_type() == static_cast<int>(dtype)) values.insert(name);
  }
  for (const onnx::FunctionProto& function : file.proto().functions()) {
    Visit(function.node(), [&](const onnx::NodeProto& node) {
      if (Makes(node, dtype)) functions.insert(function.name());
    });
  }
  const auto is_through = [&](const std::string& name) {
    return values.contains(name);
  };
  ForEachNode(file, [&](const onnx::NodeProto& node) {
    bool through = Makes(node, dtype) || functions.contains(node.op_type()) ||
                   std::ranges::any_of(node.input(), is_through);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      for (const auto& result : attribute.g().output())
        through |= is_through(result.name());
    }
    if (through) values.insert(node.output().begin(), node.output().end());
    values.erase("");
  });
  std::vector<bool> outputs;
  for (const ValueInfo& output : file.outputs())
    outputs.push_back(is_through(output.name));
  return outputs;
}

absl::Status CheckUndamaged(const ModelFile& file) {
  const absl::Status opened = runtime::Session::Open(file.path()).status();
  const std::string problem = opened.ok() || absl::IsUnimplemented(opened) ||
                                      absl::IsResourceExhausted(opened)
                                  ? Inconsistency(file)
                                  : std::string(opened.message());
  if (problem.empty()) return absl::OkStatus();
  return Invalid(file.path(), " is not a valid ONNX model: ", problem);
}

}  // namespace ferry::verify
