#include "ferry/core/frontends/onnx/reader.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ferry/shapes/parse.h"
#include "onnx/onnx_pb.h"

namespace ferry {
namespace {

using Scope = absl::flat_hash_map<std::string_view, Value*>;

class Reader {
 public:
  Reader(ModelFile& file, ShapeEnv& sizes, NodeVisitor visit)
      : file_(file), sizes_(sizes), visit_(visit) {}

  const absl::Status& status() const { return status_; }

  Block Read(const onnx::GraphProto& graph) {
    Block block;
    scopes_.emplace_back();
    absl::flat_hash_map<std::string_view, Type> types;
    for (const auto* infos :
         {&graph.input(), &graph.value_info(), &graph.output()}) {
      for (const onnx::ValueInfoProto& info : *infos)
        types[info.name()] = TypeOf(info);
    }
    for (const onnx::TensorProto& weight : graph.initializer()) {
      scopes_.back()[weight.name()] =
          block.AppendConstant(TensorOf(weight), weight.name());
    }
    for (const onnx::ValueInfoProto& input : graph.input()) {
      Value*& value = scopes_.back()[input.name()];
      if (value == nullptr)
        value = block.AddParam(types[input.name()], input.name());
    }
    for (const onnx::NodeProto& proto : graph.node()) {
      Node& node = *block.Append(
          absl::StrCat(proto.domain(),
                       proto.domain().empty() ? "" : "::", proto.op_type()),
          {}, {});
      for (const std::string& name : proto.input())
        node.args.emplace_back(name.empty() ? nullptr : Lookup(name));
      for (const onnx::AttributeProto& attribute : proto.attribute())
        AddAttribute(attribute, node);
      for (const std::string& name : proto.output())
        scopes_.back()[name] = node.AddOutput(types[name], name);
      visit_(proto, node);
    }
    for (const onnx::ValueInfoProto& output : graph.output())
      block.results.push_back(Lookup(output.name()));
    scopes_.pop_back();
    return block;
  }

 private:
  void AddAttribute(const onnx::AttributeProto& attribute, Node& node) {
    if (attribute.has_g()) {
      const auto place = attribute.name() == "then_branch"
                             ? node.regions.begin()
                             : node.regions.end();
      node.regions.insert(place, Read(attribute.g()));
      return;
    }
    std::vector<Arg> items(attribute.ints().begin(), attribute.ints().end());
    for (const double real : attribute.floats()) items.emplace_back(real);
    items.insert(items.end(), attribute.strings().begin(),
                 attribute.strings().end());
    Arg arg = items;
    if (attribute.type() == onnx::AttributeProto::INT) arg = attribute.i();
    if (attribute.type() == onnx::AttributeProto::FLOAT)
      arg = static_cast<double>(attribute.f());
    if (attribute.type() == onnx::AttributeProto::STRING) arg = attribute.s();
    if (attribute.has_t()) arg = TensorOf(attribute.t());
    node.attrs.push_back({attribute.name(), arg});
  }

  Type TypeOf(const onnx::ValueInfoProto& info) {
    const onnx::TypeProto::Tensor& tensor = info.type().tensor_type();
    if (!tensor.has_shape()) return {};
    Type type = {DTypeFromOnnx(tensor.elem_type())};
    for (const auto& dim : tensor.shape().dim()) {
      type.shape.push_back(
          dim.has_dim_value() && dim.dim_value() >= 0
              ? Expr(dim.dim_value())
              : ParseExpr(dim.dim_param()).value_or(Expr::Invalid()));
      std::vector<std::string> names;
      CollectSymbols(type.shape.back(), names);
      for (const std::string& name : names) {
        if (sizes_.Find(name) == nullptr) sizes_.AddSymbol({.name = name});
      }
    }
    return type;
  }

  HostTensor TensorOf(const onnx::TensorProto& proto) {
    absl::StatusOr<HostTensor> tensor = file_.Tensor(proto);
    status_.Update(tensor.status());
    return std::move(tensor).value_or(HostTensor());
  }

  Value* Lookup(const std::string& name) {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end())
        return found->second;
    }
    status_.Update(absl::InvalidArgumentError(
        absl::StrCat("'", name, "' is used before it is defined")));
    return nullptr;
  }

  ModelFile& file_;
  ShapeEnv& sizes_;
  NodeVisitor visit_;
  std::vector<Scope> scopes_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Program> ReadOnnxGraph(ModelFile& file) {
  return ReadOnnxGraph(file, file.proto().graph(),
                       [](const onnx::NodeProto&, Node&) {});
}

absl::StatusOr<Program> ReadOnnxGraph(ModelFile& file,
                                      const onnx::GraphProto& graph,
                                      NodeVisitor visit) {
  Program program;
  Reader reader(file, program.sizes, visit);
  program.graph = reader.Read(graph);
  if (!reader.status().ok()) return reader.status();
  program.outputs.kind = Tree::Kind::kDict;
  for (const auto& input : program.graph.params)
    program.inputs.children.push_back({.key = input->name});
  for (const Value* output : program.graph.results)
    program.outputs.children.push_back({.key = output->name});
  return program;
}

}  // namespace ferry
