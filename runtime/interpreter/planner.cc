#include "ferry/runtime/interpreter/planner.h"

#include <deque>
#include <unordered_map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/runtime/interpreter/fusion.h"
#include "ferry/runtime/interpreter/schemas.h"
#include "ferry/runtime/interpreter/sparse_tensor.h"
#include "ferry/runtime/ops/deferred.h"
#include "ferry/runtime/packed_bytes.h"
#include "onnx/defs/schema.h"

namespace ferry::runtime {

const std::string& NameOf(const Node& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0]
                                                    : node.name;
}

std::string LabelOf(const Node& node) {
  return absl::StrCat("node '", NameOf(node), "' (", node.op_type, ")");
}

// Plans the main graph or one function body, with the subgraphs inside it.
class Planner::RoutinePlanner {
 public:
  explicit RoutinePlanner(Planner& planner) : planner_(planner) {
    Import(planner.model_.proto());
  }

  absl::StatusOr<Routine> PlanMain() {
    FERRY_ASSIGN_OR_RETURN(Graph graph,
                           PlanGraph(planner_.model_.proto().graph()));
    return Routine{std::move(graph), frame_size_};
  }

  absl::StatusOr<Routine> PlanBody(
      std::shared_ptr<const onnx::FunctionProto> body, const Node& caller) {
    if (std::ssize(caller.inputs) > body->input_size() ||
        std::ssize(caller.outputs) > body->output_size()) {
      return absl::InvalidArgumentError(
          "it has more inputs or outputs than its function");
    }
    Import(*body);
    Graph graph;
    scopes_.emplace_back();
    for (const std::string& name : body->input()) {
      FERRY_ASSIGN_OR_RETURN(graph.inputs.emplace_back(), Define(name));
    }
    std::vector<std::string> outputs(caller.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (caller.has_output(i)) outputs[i] = body->output(i);
    }
    FERRY_RETURN_IF_ERROR(FinishGraph(body->node(), outputs, graph));
    return Routine{std::move(graph), frame_size_, std::move(body)};
  }

 private:
  static constexpr int kNoStep = -1;

  struct Scope {
    struct Entry {
      Slot slot;
      int last_step;  // The last that needs it, itself or in a subgraph.
      bool is_only_factor_or_table = true;
    };
    std::unordered_map<std::string, Entry> values;
    int step = kNoStep;  // The one that is being planned.
  };

  void Import(const auto& proto) {
    for (const auto& opset : proto.opset_import())
      opsets_[DomainOf(opset.domain())] = opset.version();
  }

  absl::StatusOr<Slot> Define(const std::string& name) {
    if (name.empty()) return kOmitted;
    Scope& scope = scopes_.back();
    if (scope.values.try_emplace(name, Scope::Entry{frame_size_, scope.step})
            .second)
      return frame_size_++;
    return absl::InvalidArgumentError(
        absl::StrCat("the value '", name, "' is defined twice"));
  }

  absl::StatusOr<Slot> Use(const std::string& name,
                           bool as_factor_or_table = false) {
    if (name.empty()) return kOmitted;
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      const auto found = scope->values.find(name);
      if (found == scope->values.end()) continue;
      found->second.last_step = scope->step;
      found->second.is_only_factor_or_table &= as_factor_or_table;
      return found->second.slot;
    }
    return absl::InvalidArgumentError(
        absl::StrCat("nothing defines the value '", name, "' before its use"));
  }

  absl::StatusOr<Tensor> Load(const onnx::TensorProto& proto) {
    const DType dtype = DTypeFromOnnx(proto.data_type());
    const bool packed = kernels::Cast::TinyIntegerBits(dtype) != 0;
    FERRY_ASSIGN_OR_RETURN(const HostTensor given,
                           packed ? PackedBytes(planner_.model_, proto)
                                  : planner_.model_.Tensor(proto));
    const Tensor tensor = Tensor::FromHost(given);
    tensor.buffer->is_stored = true;
    return packed
               ? PackedIntegers(
                     dtype, {proto.dims().begin(), proto.dims().end()}, tensor)
               : tensor;
  }

  absl::StatusOr<Tensor> Load(const onnx::SparseTensorProto& proto) {
    FERRY_ASSIGN_OR_RETURN(const HostTensor indices,
                           planner_.model_.Tensor(proto.indices()));
    FERRY_ASSIGN_OR_RETURN(const HostTensor values,
                           planner_.model_.Tensor(proto.values()));
    FERRY_ASSIGN_OR_RETURN(const HostTensor dense,
                           Densify({proto.dims().begin(), proto.dims().end()},
                                   indices, values, planner_.densified_bytes_));
    planner_.densified_bytes_ += dense.byte_size();
    return Tensor::FromHost(dense);
  }

  absl::StatusOr<Graph> PlanGraph(const onnx::GraphProto& proto) {
    // Graphs that functions pass to each other nest deeper than a file can.
    if (std::ssize(scopes_) > kMaxDepth) {
      return absl::ResourceExhaustedError(
          absl::StrCat("subgraphs are nested more than ", kMaxDepth, " deep"));
    }
    Graph graph;
    const Scope& scope = scopes_.emplace_back();
    for (const onnx::TensorProto& initializer : proto.initializer()) {
      auto& [slot, tensor] = graph.constants.emplace_back();
      FERRY_ASSIGN_OR_RETURN(slot, Define(initializer.name()));
      FERRY_ASSIGN_OR_RETURN(tensor, Load(initializer));
    }
    for (const auto& initializer : proto.sparse_initializer()) {
      auto& [slot, tensor] = graph.constants.emplace_back();
      FERRY_ASSIGN_OR_RETURN(slot, Define(initializer.values().name()));
      FERRY_ASSIGN_OR_RETURN(tensor, Load(initializer));
    }
    const Slot first_input = frame_size_;
    for (const onnx::ValueInfoProto& input : proto.input()) {
      const auto known = scope.values.find(input.name());
      if (known != scope.values.end() && known->second.slot < first_input)
        continue;  // An initializer supplies it.
      FERRY_ASSIGN_OR_RETURN(graph.inputs.emplace_back(), Define(input.name()));
    }
    std::vector<std::string> outputs;
    for (const onnx::ValueInfoProto& output : proto.output()) {
      outputs.push_back(output.name());
      graph.declared_outputs.push_back(DescribeValue(output));
    }
    FERRY_RETURN_IF_ERROR(FinishGraph(proto.node(), outputs, graph));
    return graph;
  }

  // Plans the nodes of the innermost scope, and leaves it.
  absl::Status FinishGraph(
      const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes,
      const std::vector<std::string>& outputs, Graph& graph) {
    Scope& scope = scopes_.back();
    graph.steps.resize(nodes.size());
    for (scope.step = 0; scope.step < nodes.size(); ++scope.step) {
      Step& step = graph.steps[scope.step];
      if (const absl::Status status = PlanStep(nodes[scope.step], step);
          !status.ok())
        return WithContext(status, LabelOf(step.node));
    }
    scope.step = kNoStep;
    for (const std::string& name : outputs) {
      FERRY_ASSIGN_OR_RETURN(graph.outputs.emplace_back(), Use(name));
    }
    for (const auto& [name, entry] : scope.values) {
      (entry.last_step == kNoStep ? graph.leftovers
                                  : graph.steps[entry.last_step].releases)
          .push_back(entry.slot);
    }
    for (Step& step : graph.steps) {
      step.node.is_only_factor_or_table =
          step.node.has_output(0) &&
          scope.values.at(step.node.outputs[0]).is_only_factor_or_table;
    }
    PlanFusion(graph);
    scopes_.pop_back();
    return absl::OkStatus();
  }

  absl::Status PlanStep(const onnx::NodeProto& proto, Step& step) {
    step.proto = &proto;
    step.node = {.name = proto.name(),
                 .op_type = proto.op_type(),
                 .inputs = {proto.input().begin(), proto.input().end()},
                 .outputs = {proto.output().begin(), proto.output().end()}};
    FERRY_RETURN_IF_ERROR(Classify(step));
    for (const std::string& name : proto.input()) {
      FERRY_ASSIGN_OR_RETURN(
          const Slot slot,
          Use(name, step.node.op_type ==
                        (step.inputs.empty() ? "Gather" : "MatMul")));
      step.inputs.push_back(slot);
    }
    if (step.kind < Step::Kind::kStandardFunction) {
      for (const auto& [name, formal] : step.schema->attributes()) {
        if (formal.default_value.has_type())
          FERRY_RETURN_IF_ERROR(AddAttribute(name, formal.default_value, step));
      }
      for (const auto& given : proto.attribute())
        FERRY_RETURN_IF_ERROR(AddAttribute(given.name(), given, step));
    }
    for (const std::string& name : proto.output()) {
      FERRY_ASSIGN_OR_RETURN(step.outputs.emplace_back(), Define(name));
    }
    return absl::OkStatus();
  }

  absl::Status Classify(Step& step) {
    using enum Step::Kind;
    step.kind = kLocalFunction;
    if (planner_.FindFunction(*step.proto) != nullptr) return absl::OkStatus();
    FERRY_RETURN_IF_ERROR(FindSchema(opsets_, step));
    const onnx::OpSchema& schema = *step.schema;
    step.node.version = schema.since_version();
    step.type_rules =
        &planner_.type_rules_.try_emplace(&schema, schema).first->second;
    const std::string name =
        schema.domain().empty()
            ? schema.Name()
            : absl::StrCat(schema.domain(), "::", schema.Name());
    step.op = FindOperator(name);
    if (step.op != nullptr &&
        (step.op->declines == nullptr || !step.op->declines(step.node))) {
      step.kind = kOperator;
    } else if (name == "If" || name == "Loop" || name == "Scan") {
      step.kind = name == "If" ? kIf : name == "Loop" ? kLoop : kScan;
    } else if (schema.HasFunction() || schema.HasContextDependentFunction()) {
      step.kind = kStandardFunction;
    } else {
      return absl::UnimplementedError("this operator is not supported");
    }
    return absl::OkStatus();
  }

  absl::Status AddAttribute(const std::string& name,
                            const onnx::AttributeProto& proto, Step& step) {
    using Proto = onnx::AttributeProto;
    Attribute& value = step.node.attributes[name] = {};
    if (proto.has_ref_attr_name()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the attribute ", name, " refers to another outside a function"));
    }
    switch (proto.type()) {
      case Proto::INT:
        value.ints = {proto.i()};
        break;
      case Proto::INTS:
        value.ints.assign(proto.ints().begin(), proto.ints().end());
        break;
      case Proto::FLOAT:
        value.floats = {proto.f()};
        break;
      case Proto::FLOATS:
        value.floats.assign(proto.floats().begin(), proto.floats().end());
        break;
      case Proto::STRING:
        value.strings = {proto.s()};
        break;
      case Proto::STRINGS:
        value.strings.assign(proto.strings().begin(), proto.strings().end());
        break;
      case Proto::TENSOR: {
        FERRY_ASSIGN_OR_RETURN(value.tensor, Load(proto.t()));
        break;
      }
      case Proto::SPARSE_TENSOR: {
        FERRY_ASSIGN_OR_RETURN(value.tensor, Load(proto.sparse_tensor()));
        break;
      }
      case Proto::GRAPH: {
        FERRY_ASSIGN_OR_RETURN(step.subgraphs[name], PlanGraph(proto.g()));
        break;
      }
      default:
        break;
    }
    return absl::OkStatus();
  }

  Planner& planner_;
  Opsets opsets_;
  std::deque<Scope> scopes_;  // References to them outlast a push.
  int frame_size_ = 0;
};

Planner::Planner(ModelFile model) : model_(std::move(model)) {
  for (const onnx::FunctionProto& function : model_.proto().functions()) {
    functions_[{function.domain(), function.name(), function.overload()}] =
        &function;
  }
}

const onnx::FunctionProto* Planner::FindFunction(
    const onnx::NodeProto& node) const {
  if (functions_.empty()) return nullptr;
  const auto found =
      functions_.find({node.domain(), node.op_type(), node.overload()});
  return found != functions_.end() ? found->second : nullptr;
}

absl::StatusOr<Routine> Planner::PlanModel() {
  return RoutinePlanner(*this).PlanMain();
}

absl::StatusOr<Routine> Planner::PlanFunction(
    const Step& step, std::span<const Value* const> inputs) {
  FERRY_ASSIGN_OR_RETURN(auto body,
                         BindFunction(step, FindFunction(*step.proto), inputs));
  return RoutinePlanner(*this).PlanBody(std::move(body), step.node);
}

}  // namespace ferry::runtime
