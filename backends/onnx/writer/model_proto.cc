#include "ferry/backends/onnx/writer/model_proto.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/version.h"
#include "ferry/core/io/tensor_proto.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/ir/unique_names.h"

namespace ferry::onnx_backend {
namespace {

using onnx::AttributeProto;

// Shape inference reads operands such as axes, and runtimes want those inline.
constexpr int64_t kMaxInlineBytes = 1024;

int IrVersion(int opset) {
  constexpr std::pair<int, int> kFirstOpsets[] = {
      {25, 13}, {24, 12}, {23, 11}, {21, 10}, {19, 9}, {15, 8}, {12, 7}};
  for (const auto& [first, version] : kFirstOpsets) {
    if (opset >= first) return version;
  }
  return 6;
}

void Describe(const std::string& name, const Type& type,
              onnx::ValueInfoProto& info) {
  info.set_name(name);
  SetType(type, *info.mutable_type());
}

void SetHeader(const HostTensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(static_cast<int>(tensor.dtype()));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
}

// "com.microsoft::Gelu" gives the domain and the name.
std::pair<std::string_view, std::string_view> SplitDomain(std::string_view op) {
  const size_t colons = op.find("::");
  if (colons == std::string_view::npos) return {"", op};
  return {op.substr(0, colons), op.substr(colons + 2)};
}

class GraphWriter {
 public:
  GraphWriter(bool source_locations, onnx::GraphProto& top)
      : source_locations_(source_locations), top_(top) {}

  std::vector<Weight> Write(const Program& program) && {
    for (const auto& input : program.graph.params) Name(*input, "input");
    std::vector<std::string> outputs = OutputNames(program);
    for (std::string& name : outputs) name = value_names_.Take(name);
    WriteBlock(program.graph, outputs, "main", top_);
    return std::move(weights_);
  }

  // The body holds its constants as nodes, so there are no weights.
  void WriteFunction(const Block& body, onnx::FunctionProto& function) && {
    for (const auto& input : body.params) Name(*input, "input");
    WriteBlock(body, {}, "", top_);
    for (const auto& input : top_.input()) function.add_input(input.name());
    for (const auto& output : top_.output()) function.add_output(output.name());
    function.mutable_node()->Swap(top_.mutable_node());
  }

 private:
  // `outputs` is empty in a region, whose outputs can have any names.
  void WriteBlock(const Block& block, std::vector<std::string> outputs,
                  const std::string& name, onnx::GraphProto& graph) {
    graph.set_name(name);
    for (const auto& param : block.params)
      Describe(Name(*param, "carried"), param->type, *graph.add_input());
    // An output must come from a node of its own graph, and have a name of its
    // own.
    absl::flat_hash_set<const Node*> local;
    for (const auto& node : block.nodes) {
      if (!IsInitializer(*node)) local.insert(node.get());
    }
    absl::flat_hash_set<const Value*> direct;
    for (size_t i = 0; i < block.results.size(); ++i) {
      const Value* result = block.results[i];
      const bool is_direct =
          local.contains(result->producer) && direct.insert(result).second;
      if (i == outputs.size())
        outputs.push_back(is_direct ? Name(*result, "result")
                                    : value_names_.Take("@result"));
      if (is_direct) names_[result] = outputs[i];
    }
    for (const auto& node : block.nodes) {
      if (IsInitializer(*node)) {
        WriteInitializer(*node);
        continue;
      }
      WriteNode(*node, *graph.add_node());
      for (const auto& output : node->outputs) {
        if (!direct.contains(output.get()) && output->name != kOmittedOutput)
          Describe(names_[output.get()], output->type, *graph.add_value_info());
      }
    }
    for (size_t i = 0; i < block.results.size(); ++i) {
      Describe(outputs[i], block.results[i]->type, *graph.add_output());
      if (names_[block.results[i]] == outputs[i]) continue;
      onnx::NodeProto& copy = *graph.add_node();
      copy.set_op_type("Identity");
      copy.set_name(node_names_.Take("Identity"));
      copy.add_input(names_[block.results[i]]);
      copy.add_output(outputs[i]);
    }
  }

  static bool IsInitializer(const Node& node) {
    return node.Is(kConstantOp) || node.Is(kStreamedConstantOp);
  }

  void WriteInitializer(const Node& node) {
    Weight weight = {.tensor = *node.arg(0).tensor()};
    if (node.arg(1).tensor() != nullptr)
      weight.row_factors = *node.arg(1).tensor();
    weight.header.set_name(Name(*node.output(), "constant"));
    SetHeader(weight.tensor, weight.header);
    weight.header.set_data_type(static_cast<int>(node.output()->dtype()));
    if (weight.tensor.byte_size() > kMaxInlineBytes || weight.row_factors) {
      weights_.push_back(std::move(weight));
      return;
    }
    const DType dtype = node.output()->dtype();
    TensorToProto(weight.tensor.Cast(dtype), weight.header);
    // OpenVINO reads a tensor whose raw data is there but empty as a scalar.
    if (weight.tensor.numel() == 0) weight.header.clear_raw_data();
    weight.tensor.bytes().Evict();
    *top_.add_initializer() = std::move(weight.header);
  }

  void WriteNode(const Node& node, onnx::NodeProto& proto) {
    const auto [domain, op] = SplitDomain(node.op);
    proto.set_op_type(op);
    if (!domain.empty()) proto.set_domain(domain);
    const std::string_view module =
        node.location ? std::string_view(node.location->module) : "";
    proto.set_name(
        node_names_.Take(absl::StrCat(module, module.empty() ? "" : "/", op)));
    if (source_locations_ && node.location && !node.location->file.empty()) {
      proto.set_doc_string(absl::StrCat(node.location->file, ":",
                                        node.location->line, ": ",
                                        node.location->code));
    }
    for (const Arg& input : node.args)
      proto.add_input(input.value() ? names_[input.value()] : "");
    for (const auto& output : node.outputs)
      proto.add_output(output->name == kOmittedOutput ? "" : Name(*output, op));
    for (const NamedArg& attribute : node.attrs)
      SetAttribute(attribute, *proto.add_attribute());
    for (size_t i = 0; i < node.regions.size(); ++i) {
      AttributeProto& attribute = *proto.add_attribute();
      attribute.set_name(node.Is("Loop") ? "body"
                         : i == 0        ? "then_branch"
                                         : "else_branch");
      attribute.set_type(AttributeProto::GRAPH);
      WriteBlock(node.regions[i], {},
                 absl::StrCat(proto.name(), "/", attribute.name()),
                 *attribute.mutable_g());
    }
  }

  // A value that the source does not name gets a name that starts with @.
  std::string Name(const Value& value, std::string_view fallback) {
    const auto [entry, added] = names_.try_emplace(&value);
    if (added)
      entry->second = value_names_.Take(
          value.name.empty() ? absl::StrCat("@", fallback) : value.name);
    return entry->second;
  }

  bool source_locations_;
  onnx::GraphProto& top_;
  UniqueNames value_names_, node_names_;
  absl::flat_hash_map<const Value*, std::string> names_;
  std::vector<Weight> weights_;
};

}  // namespace

void SetType(const Type& type, onnx::TypeProto& proto) {
  onnx::TypeProto::Tensor& tensor = *proto.mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(type.dtype));
  onnx::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const Expr& size : type.shape) {
    size.is_constant() ? shape.add_dim()->set_dim_value(size.offset())
                       : shape.add_dim()->set_dim_param(size.ToString());
  }
}

void SetAttribute(const NamedArg& attribute, AttributeProto& proto) {
  const Arg& arg = attribute.arg;
  proto.set_name(attribute.name);
  const Arg::Kind kind = (arg.items().empty() ? arg : arg.items()[0]).kind();
  const bool list = arg.is_list();
  if (const HostTensor* tensor = arg.tensor()) {
    proto.set_type(AttributeProto::TENSOR);
    SetHeader(*tensor, *proto.mutable_t());
    proto.mutable_t()->set_raw_data(tensor->Dense().bytes().view());
  } else if (kind == Arg::Kind::kFloat) {
    proto.set_type(list ? AttributeProto::FLOATS : AttributeProto::FLOAT);
    arg.ForEachLeaf([&](const Arg& leaf) {
      const auto real = static_cast<float>(leaf.AsDouble().value_or(0));
      list ? proto.add_floats(real) : proto.set_f(real);
    });
  } else if (kind == Arg::Kind::kString) {
    proto.set_type(list ? AttributeProto::STRINGS : AttributeProto::STRING);
    arg.ForEachLeaf([&](const Arg& leaf) {
      list ? proto.add_strings(leaf.text()) : proto.set_s(leaf.text());
    });
  } else {
    proto.set_type(list ? AttributeProto::INTS : AttributeProto::INT);
    arg.ForEachLeaf([&](const Arg& leaf) {
      list ? proto.add_ints(leaf.expr().offset())
           : proto.set_i(leaf.expr().offset());
    });
  }
}

std::vector<Weight> BuildModelProto(const OnnxProgram& program,
                                    bool source_locations,
                                    onnx::ModelProto& model) {
  model.set_ir_version(IrVersion(program.opset));
  model.set_producer_name("ferry");
  model.set_producer_version(kVersion);
  for (const std::string& bytes : program.serialized_functions)
    (void)model.add_functions()->ParseFromString(bytes);
  std::map<std::string, int> versions = program.domain_versions;
  versions[""] = program.opset;
  const auto add_domain = [&](const Node& node) {
    versions.try_emplace(std::string(SplitDomain(node.op).first), 1);
  };
  Walk(program.program.graph, add_domain);
  for (const OnnxFunction& function : program.functions)
    Walk(function.body, add_domain);
  for (const onnx::FunctionProto& function : model.functions()) {
    for (const auto& used : function.opset_import())
      versions.try_emplace(used.domain(), used.version());
  }
  for (const auto& [domain, version] : versions) {
    onnx::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  for (const auto& [op, body] : program.functions) {
    onnx::FunctionProto& function = *model.add_functions();
    function.set_domain(SplitDomain(op).first);
    function.set_name(SplitDomain(op).second);
    *function.mutable_opset_import() = model.opset_import();
    onnx::GraphProto scratch;
    GraphWriter(source_locations, scratch).WriteFunction(body, function);
  }
  // Local functions came with IR version 8.
  if (!model.functions().empty())
    model.set_ir_version(std::max<int64_t>(model.ir_version(), 8));
  std::map<std::string, std::string> metadata = program.metadata;
  if (const std::vector<std::string> conditions =
          DeclaredSizes(program.program);
      !conditions.empty())
    metadata[std::string(kDeclaredSizesKey)] = absl::StrJoin(conditions, "; ");
  for (const auto& [key, value] : metadata) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  return GraphWriter(source_locations, *model.mutable_graph())
      .Write(program.program);
}

}  // namespace ferry::onnx_backend
