#include "ferry/backends/onnx/lowering/lower.h"

#include <algorithm>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/backends/onnx/dialect.h"
#include "ferry/backends/onnx/lowering/lowering.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/dead_code.h"
#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/ops/table.h"

namespace ferry::onnx_backend {
namespace {

const Lowering* FindLowering(const OpName& primitive) {
  static const absl::NoDestructor table([] {
    absl::flat_hash_map<OpName, const Lowering*> rows;
    for (const auto family :
         {BitLowerings, DetectionLowerings, ElementwiseLowerings,
          LayoutLowerings, NetworkLowerings, QuantizationLowerings,
          QuantizedLayerLowerings, SelectionLowerings, SignalLowerings}) {
      for (const Lowering& row : family()) rows[row.primitive] = &row;
    }
    return rows;
  }());
  const auto found = table->find(primitive);
  return found == table->end() ? nullptr : found->second;
}

// A complex tensor becomes a real one, with both parts along a new last axis.
Type InOnnx(const Type& type) {
  if (!IsComplex(type.dtype)) return {type.dtype, type.shape};
  return {ops::PartType(type.dtype), Joined(type.shape, {2})};
}

int FirstOpsetWith(DType dtype) {
  using enum DType;
  constexpr std::pair<DType, int> kLater[] = {
      {kBF16, 13},     {kF8E4M3, 19}, {kF8E4M3Uz, 19}, {kF8E5M2, 19},
      {kF8E5M2Uz, 19}, {kU4, 21},     {kI4, 21},       {kF4E2M1, 23},
      {kF8E8M0, 24},   {kU2, 25},     {kI2, 25}};
  for (const auto& [later, opset] : kLater) {
    if (later == dtype) return opset;
  }
  return 1;
}

absl::Status CheckTypes(const Block& graph, int opset) {
  absl::Status status;
  const auto check = [&](const Value& value, const LocationPtr& location) {
    const int needed = FirstOpsetWith(value.dtype());
    if (needed <= opset) return;
    status.Update(absl::UnimplementedError(
        absl::StrCat("the type ", value.dtype(), " needs opset ", needed,
                     " or later", Cite(location))));
  };
  Walk(graph, [&](const Node& node) {
    if (node.Is(kConstantOp)) return;
    node.ForEachOperand(
        [&](const Value* operand) { check(*operand, node.location); });
    for (const auto& output : node.outputs) check(*output, node.location);
  });
  std::vector<const Value*> ends(graph.results.begin(), graph.results.end());
  for (const auto& input : graph.params) ends.push_back(input.get());
  for (const Value* end : ends) {
    const LocationPtr location =
        end->producer ? end->producer->location : nullptr;
    check(*end, location);
    if (!IsComplex(end->dtype())) continue;
    status.Update(absl::UnimplementedError(absl::StrCat(
        "a complex input or output is not supported", Cite(location),
        "\nPass its parts, with view_as_real and view_as_complex.")));
  }
  return status;
}

class Lowerer {
 public:
  Lowerer(const ShapeEnv& sizes, int opset) : emitter_(sizes, opset) {}

  absl::Status Run(const Block& source, Block& target,
                   bool is_loop_body = false) {
    Block* outer = emitter_.SwitchTo(&target);
    for (const auto& param : source.params) {
      Type type = InOnnx(param->type);
      for (Expr& size : type.shape) {
        // The name that the user gave an input's axis stays, even if it is
        // derived.
        const std::string* name = size.AsSymbol();
        if (name == nullptr || !emitter_.sizes().Find(*name)->user_named)
          size = emitter_.sizes().Simplify(size);
      }
      Adopt(*param, target.AddParam(type, param->name));
      if (is_loop_body && target.params.size() == 1)
        target.AddParam({DType::kBool});
    }
    FindReadValues(source);
    for (const auto& node : source.nodes)
      FERRY_RETURN_IF_ERROR(LowerNode(*node));
    for (const Value* result : source.results)
      target.results.push_back(lowered_[result]);
    emitter_.SwitchTo(outer);
    return absl::OkStatus();
  }

 private:
  // A view of a value does not read it, unless something reads the view.
  void FindReadValues(const Block& block) {
    read_.insert(block.results.begin(), block.results.end());
    for (size_t i = block.nodes.size(); i-- > 0;) {
      const Node& node = *block.nodes[i];
      const bool idle = (node.Is("ferry::view") || node.Is("ferry::copy")) &&
                        !read_.contains(node.output());
      if (!idle) ForEachRead(node, [&](Value* value) { read_.insert(value); });
      if (idle) idle_.insert(&node);
    }
  }

  absl::Status LowerNode(const Node& node) {
    if (idle_.contains(&node)) return absl::OkStatus();
    emitter_.set_location(node.location);
    if (node.Is(kConstantOp)) {
      const HostTensor& tensor = *node.arg(0).tensor();
      Adopt(*node.output(),
            emitter_.Constant(IsComplex(tensor.dtype()) ? ops::PartsOf(tensor)
                                                        : tensor));
      return absl::OkStatus();
    }
    Primitive primitive = {node, ops::FindPrimitive(node.op)};
    for (const Arg& arg : node.args) {
      primitive.args.push_back(arg.MapLeaves([&](const Arg& leaf) {
        return leaf.value() ? Arg(lowered_[leaf.value()]) : leaf;
      }));
    }
    for (const auto& output : node.outputs)
      primitive.is_read.push_back(read_.contains(output.get()));
    if (node.Is("ferry::define")) defined_.emplace(node.arg(1).text());
    if (!node.regions.empty()) return LowerControlFlow(node, primitive.args);
    if (node.Is(kCheckOp) || node.Is(kBoundaryOp) ||
        node.op.starts_with(kVerbatimPrefix)) {
      Pass(node, primitive.args);
      return absl::OkStatus();
    }
    if (GivesNothing(node)) {
      Adopt(*node.output(), Empty(node.output()->type));
      return absl::OkStatus();
    }
    const Lowering* lowering = FindLowering(node.op);
    const Arg result = lowering ? lowering->rule(emitter_, primitive)
                                : primitive.Refuse("has no lowering");
    if (!primitive.refusal.empty()) {
      return absl::UnimplementedError(
          absl::StrCat(node.op.substr(node.op.find("::") + 2), " ",
                       primitive.refusal, Cite(node.location)));
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (i > 0 && !result.is_list()) break;
      Adopt(*node.output(i),
            (result.is_list() ? result.items()[i] : result).value());
    }
    return absl::OkStatus();
  }

  // A tensor that is known to be empty needs no computing.
  bool GivesNothing(const Node& node) const {
    if (node.outputs.size() != 1 || IsComplex(node.output()->dtype()) ||
        Product(node.output()->shape()) != 0) {
      return false;
    }
    std::vector<std::string> names;
    for (const Expr& size : node.output()->shape()) CollectSymbols(size, names);
    return names.empty() ||
           (IsArithmetic(node.output()->dtype()) &&
            std::ranges::all_of(names, [&](const std::string& name) {
              return !emitter_.sizes().Find(name)->data_dependent ||
                     defined_.contains(name);
            }));
  }

  Value* Empty(const Type& type) {
    if (const std::optional<Dims> dims = StaticDims(type.shape))
      return emitter_.Constant(HostTensor::Uninitialized(type.dtype, *dims));
    return emitter_.Cast(
        emitter_.Op(kConstantOfShape, {emitter_.Ints(type.shape)},
                    {DType::kF32, type.shape}),
        type.dtype);
  }

  // For a node that later stages, or the user, have a meaning for.
  void Pass(const Node& node, std::vector<Arg> inputs) {
    std::vector<Type> types;
    types.reserve(node.outputs.size());
    for (const auto& output : node.outputs) types.push_back(output->type);
    const Node* copy =
        emitter_.Append(absl::StripPrefix(node.op.text(), kVerbatimPrefix),
                        std::move(inputs), types, node.attrs);
    for (size_t i = 0; i < types.size(); ++i)
      Adopt(*node.output(i), copy->output(i));
  }

  absl::Status LowerControlFlow(const Node& node, std::vector<Arg> inputs) {
    const bool loop = node.Is(kLoopOp);
    // Without a condition, ONNX would ignore the one that the body returns.
    if (loop && inputs[1].is_none())
      inputs[1] = emitter_.Scalar(1, DType::kBool);
    std::vector<Block> regions(node.regions.size());
    for (size_t i = 0; i < regions.size(); ++i)
      FERRY_RETURN_IF_ERROR(Run(node.regions[i], regions[i], loop));
    std::vector<Type> types;
    types.reserve(node.outputs.size());
    for (const auto& output : node.outputs)
      types.push_back(InOnnx(output->type));
    emitter_.set_location(node.location);
    Node* lowered = emitter_.Append(loop ? kLoop : kIf, inputs, types);
    lowered->regions = std::move(regions);
    for (size_t i = 0; i < types.size(); ++i) {
      Adopt(*node.output(i), lowered->output(i));
      // After no trips, a runtime cannot know the other sizes of what is
      // collected.
      if (loop && i + 2 >= inputs.size() &&
          !emitter_.Knows(Gt(types[i].shape[0], 0))) {
        lowered_[node.output(i)] = emitter_.ReshapeNode(
            lowered->output(i), types[i].shape,
            [&](const Shape& sizes) { return emitter_.Ints(sizes); });
      }
    }
    return absl::OkStatus();
  }

  // Makes `value` stand for `source`, and defines the sizes that it is the
  // first to have.
  void Adopt(const Value& source, Value* value) {
    lowered_[&source] = value;
    if (value->name.empty() && !IsComplex(source.dtype()))
      value->name = source.name;
    for (int axis = 0; axis < source.rank(); ++axis) {
      const std::string* name = source.shape()[axis].AsSymbol();
      if (name != nullptr && emitter_.sizes().Find(*name)->data_dependent &&
          defined_.insert(*name).second) {
        emitter_.Append(kDefineOp, {value, *name, axis}, {});
      }
    }
  }

  Emitter emitter_;
  absl::flat_hash_map<const Value*, Value*> lowered_;
  absl::flat_hash_set<std::string> defined_;
  absl::flat_hash_set<const Value*> read_;
  absl::flat_hash_set<const Node*> idle_;
};

}  // namespace

const Arg& Primitive::arg(std::string_view name) const {
  const int index = row->schema.IndexOf(name);
  if (index < 0) refusal = absl::StrCat("has no parameter ", name);
  return args[std::max(index, 0)];
}

absl::StatusOr<Program> Lower(const Program& program, int opset) {
  FERRY_RETURN_IF_ERROR(CheckTypes(program.graph, opset));
  Program lowered = program.WithoutGraph();
  FERRY_RETURN_IF_ERROR(
      Lowerer(lowered.sizes, opset).Run(program.graph, lowered.graph));
  RemoveDeadCode(lowered.graph, HasEffect);
  return lowered;
}

bool HasLowering(std::string_view primitive) {
  return primitive == kBoundaryOp || FindLowering(primitive) != nullptr;
}

}  // namespace ferry::onnx_backend
