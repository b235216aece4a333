#include "ferry/core/frontends/onnx/normalize.h"

#include <algorithm>
#include <exception>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/frontends/onnx/node_checks.h"
#include "ferry/shapes/parse.h"
#include "onnx/defs/schema.h"
#include "onnx/inliner/inliner.h"
#include "onnx/shape_inference/implementation.h"

namespace ferry {
namespace {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

void ForEachNode(NodeProtos& nodes,
                 absl::FunctionRef<void(onnx::NodeProto&)> visit) {
  for (onnx::NodeProto& node : nodes) {
    visit(node);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g())
        ForEachNode(*attribute.mutable_g()->mutable_node(), visit);
    }
  }
}

void ForEachGraph(onnx::GraphProto& graph,
                  absl::FunctionRef<void(onnx::GraphProto&)> visit) {
  visit(graph);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) ForEachGraph(*attribute.mutable_g(), visit);
    }
  }
}

// Gives the model and its functions the same version of every domain that they
// use, which the inliner and shape inference both ask for.
std::map<std::string, int> UnifyImports(onnx::ModelProto& model) {
  std::map<std::string, int> versions;
  const auto add = [&](const auto& imports) {
    for (const onnx::OperatorSetIdProto& each : imports) {
      versions.try_emplace(
          each.domain() == "ai.onnx" ? "" : each.domain(),
          static_cast<int>(std::clamp<int64_t>(each.version(), 0, 1 << 30)));
    }
  };
  const auto use = [&](onnx::NodeProto& node) {
    if (node.domain() == "ai.onnx") node.clear_domain();
    versions.try_emplace(node.domain(), node.domain().empty() ? 0 : 1);
  };
  add(model.opset_import());
  for (const onnx::FunctionProto& each : model.functions())
    add(each.opset_import());
  ForEachNode(*model.mutable_graph()->mutable_node(), use);
  for (onnx::FunctionProto& each : *model.mutable_functions())
    ForEachNode(*each.mutable_node(), use);
  model.clear_opset_import();
  for (const auto& [domain, version] : versions) {
    onnx::OperatorSetIdProto& import = *model.add_opset_import();
    import.set_domain(domain);
    import.set_version(version);
  }
  for (onnx::FunctionProto& each : *model.mutable_functions())
    *each.mutable_opset_import() = model.opset_import();
  return versions;
}

// `ModelFile` has made sure that this ends.
absl::Status InlineFunctions(onnx::ModelProto& model) {
  if (model.functions().empty()) return absl::OkStatus();
  try {
    onnx::inliner::InlineLocalFunctions(model);
  } catch (const std::exception& error) {
    return Invalid("its functions cannot be inlined: ", error.what());
  }
  model.clear_functions();
  return absl::OkStatus();
}

const onnx::OpSchema* SchemaOf(const std::map<std::string, int>& versions,
                               const onnx::NodeProto& node) {
  const auto version = versions.find(node.domain());
  return onnx::OpSchemaRegistry::Schema(
      node.op_type(), version != versions.end() ? version->second : 0,
      node.domain());
}

void MarkUndefined(onnx::NodeProto& node) {
  node.set_op_type(kUndefinedMark + node.op_type());
}

void AddDefaults(const onnx::OpSchema& schema, onnx::NodeProto& node) {
  for (const auto& entry : schema.attributes()) {
    const onnx::AttributeProto& value = entry.second.default_value;
    if (value.type() != onnx::AttributeProto::UNDEFINED &&
        std::ranges::none_of(node.attribute(), [&](const auto& given) {
          return given.name() == entry.first;
        })) {
      *node.add_attribute() = value;
    }
  }
}

void CompleteNodes(const std::map<std::string, int>& versions,
                   onnx::GraphProto& graph) {
  int unnamed = 0;
  ForEachNode(*graph.mutable_node(), [&](onnx::NodeProto& node) {
    auto& outputs = *node.mutable_output();
    while (outputs.size() > 1 && outputs.rbegin()->empty())
      outputs.RemoveLast();
    for (std::string& name : outputs) {
      if (name.empty()) name = absl::StrCat("@unused", unnamed++);
    }
    if (outputs.empty()) node.add_output(absl::StrCat("@unused", unnamed++));
    const onnx::OpSchema* schema = SchemaOf(versions, node);
    if (schema != nullptr && FitsSchema(node, *schema))
      return AddDefaults(*schema, node);
    // In Ferry's graphs, the domain `ferry` has operators with meanings.
    if (schema != nullptr || node.domain().empty() || node.domain() == "ferry")
      MarkUndefined(node);
  });
}

bool TryInference(bool strict, bool follow_sizes, onnx::ModelProto& model) {
  try {
    onnx::shape_inference::InferShapes(
        model, onnx::OpSchemaRegistry::Instance(),
        onnx::ShapeInferenceOptions(/*check_type_val=*/strict, strict ? 1 : 0,
                                    follow_sizes));
  } catch (const std::exception&) {
    return false;
  }
  return true;
}

// The vectors that are far too long to be a shape, by their recorded types.
std::set<std::string> LongVectors(onnx::GraphProto& top) {
  constexpr int64_t kLongest = 1 << 16;
  std::set<std::string> names;
  ForEachGraph(top, [&](onnx::GraphProto& graph) {
    for (const auto* values :
         {&graph.input(), &graph.value_info(), &graph.output()}) {
      for (const onnx::ValueInfoProto& value : *values) {
        const auto& dims = value.type().tensor_type().shape().dim();
        if (dims.size() == 1 && dims[0].dim_value() > kLongest)
          names.insert(value.name());
      }
    }
  });
  return names;
}

// ONNX's inference makes an object for each element of what may be a shape. If
// it follows the values of sizes, that is any vector.
void InferTypes(onnx::ModelProto& model) {
  const std::set<std::string> long_vectors =
      LongVectors(*model.mutable_graph());
  ForEachNode(
      *model.mutable_graph()->mutable_node(), [&](onnx::NodeProto& node) {
        if (node.domain().empty() &&
            IsOneOf(node.op_type(), {"ConstantOfShape", "Expand", "Reshape"}) &&
            long_vectors.contains(*node.input().rbegin()))
          MarkUndefined(node);
      });
  onnx::ModelProto trial = model;
  const bool consistent =
      TryInference(/*strict=*/true, /*follow_sizes=*/false, trial);
  const bool follow_sizes = LongVectors(*trial.mutable_graph()).empty();
  if (consistent && TryInference(/*strict=*/true, follow_sizes, model)) return;
  // Recorded types that contradict the nodes are dropped. What cannot be
  // inferred without them stays unknown.
  ForEachGraph(*model.mutable_graph(), [](onnx::GraphProto& graph) {
    graph.clear_value_info();
    for (onnx::ValueInfoProto& output : *graph.mutable_output())
      output.clear_type();
  });
  TryInference(/*strict=*/false, follow_sizes, model);
}

void NameSizes(onnx::GraphProto& top) {
  std::map<std::string, size_t> renamed;
  size_t count = 0;
  const auto name = [&](onnx::TensorShapeProto::Dimension& dim) {
    const std::string& text = dim.dim_param();
    if ((dim.has_dim_value() && dim.dim_value() >= 0) ||
        ParseExpr(text).value_or(Expr::Invalid()).valid())
      return;
    const size_t number = text.empty() || text == "?"
                              ? count
                              : renamed.try_emplace(text, count).first->second;
    ++count;
    dim.set_dim_param(absl::StrCat("unnamed__", number));
  };
  ForEachGraph(top, [&](onnx::GraphProto& graph) {
    for (auto* values : {graph.mutable_input(), graph.mutable_value_info(),
                         graph.mutable_output()}) {
      for (onnx::ValueInfoProto& value : *values) {
        if (!value.type().has_tensor_type()) continue;
        auto& tensor = *value.mutable_type()->mutable_tensor_type();
        if (tensor.has_shape()) {
          std::ranges::for_each(*tensor.mutable_shape()->mutable_dim(), name);
        } else {
          tensor.mutable_shape()->add_dim()->set_dim_param("?");
        }
      }
    }
  });
}

// A `HostTensor` holds neither sparse weights nor strings, so those become
// Constant nodes, of which only the types are kept.
void MoveOddWeightsToNodes(onnx::GraphProto& graph) {
  NodeProtos nodes;
  const auto add = [&](const std::string& name) -> onnx::AttributeProto& {
    onnx::NodeProto& node = *nodes.Add();
    node.set_op_type("Constant");
    node.add_output(name);
    return *node.add_attribute();
  };
  for (const onnx::SparseTensorProto& weight : graph.sparse_initializer()) {
    onnx::AttributeProto& value = add(weight.values().name());
    value.set_name("sparse_value");
    value.set_type(onnx::AttributeProto::SPARSE_TENSOR);
    *value.mutable_sparse_tensor() = weight;
  }
  graph.clear_sparse_initializer();
  for (int i = graph.initializer_size(); i-- > 0;) {
    if (graph.initializer(i).data_type() != onnx::TensorProto::STRING) continue;
    onnx::AttributeProto& value = add(graph.initializer(i).name());
    value.set_name("value");
    value.set_type(onnx::AttributeProto::TENSOR);
    *value.mutable_t() = graph.initializer(i);
    graph.mutable_initializer()->DeleteSubrange(i, 1);
  }
  if (nodes.empty()) return;
  nodes.MergeFrom(graph.node());
  graph.mutable_node()->Swap(&nodes);
}

void DropStrings(onnx::NodeProto& node) {
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.t().data_type() == onnx::TensorProto::STRING)
      attribute.clear_t();
  }
}

}  // namespace

absl::Status Normalize(onnx::ModelProto& model) {
  const std::map<std::string, int> versions = UnifyImports(model);
  FERRY_RETURN_IF_ERROR(InlineFunctions(model));
  ForEachGraph(*model.mutable_graph(), MoveOddWeightsToNodes);
  CompleteNodes(versions, *model.mutable_graph());
  InferTypes(model);
  FindMistypedNodes(*model.mutable_graph(),
                    std::bind_front(SchemaOf, std::cref(versions)),
                    MarkUndefined);
  ForEachNode(*model.mutable_graph()->mutable_node(), DropStrings);
  NameSizes(*model.mutable_graph());
  return absl::OkStatus();
}

}  // namespace ferry
