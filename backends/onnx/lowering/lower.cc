#include "ferry/backends/onnx/lowering/lower.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/backends/onnx/lowering/lowering.h"
#include "ferry/backends/onnx/sized_ops.h"
#include "ferry/core/base/status_macros.h"

namespace ferry::onnx_backend {
namespace {

const Lowering* FindLowering(std::string_view primitive) {
  static const absl::NoDestructor table([] {
    absl::flat_hash_map<std::string_view, const Lowering*> rows;
    for (const auto family : {ElementwiseLowerings, LayoutLowerings,
                              NetworkLowerings, SelectionLowerings}) {
      for (const Lowering& row : family()) rows[row.primitive] = &row;
    }
    return rows;
  }());
  const auto found = table->find(primitive);
  return found == table->end() ? nullptr : found->second;
}

class Lowerer {
 public:
  Lowerer(const ShapeEnv& sizes, int opset) : emitter_(sizes, opset) {}

  absl::Status Run(const Block& source, Block& target,
                   bool is_loop_body = false) {
    Block* outer = emitter_.SwitchTo(&target);
    for (const auto& param : source.params) {
      Type type = {param->dtype(), param->shape()};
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
    for (const auto& node : source.nodes)
      FERRY_RETURN_IF_ERROR(LowerNode(*node));
    for (const Value* result : source.results)
      target.results.push_back(lowered_[result]);
    emitter_.SwitchTo(outer);
    return absl::OkStatus();
  }

 private:
  absl::Status LowerNode(const Node& node) {
    emitter_.set_location(node.location);
    if (node.Is(kConstantOp)) {
      Adopt(*node.output(), emitter_.Constant(*node.arg(0).tensor()));
      return absl::OkStatus();
    }
    Primitive primitive = {node};
    for (const Arg& arg : node.args) {
      primitive.args.push_back(arg.MapLeaves([&](const Arg& leaf) {
        return leaf.value() ? Arg(lowered_[leaf.value()]) : leaf;
      }));
    }
    if (node.Is("ferry::define")) defined_.emplace(node.arg(1).text());
    if (!node.regions.empty()) return LowerControlFlow(node, primitive.args);
    if (node.Is(kCheckOp) || node.Is(kBoundaryOp) ||
        node.op.starts_with(kVerbatimPrefix)) {
      Pass(node, primitive.args);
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
      Adopt(*node.output(i),
            (result.is_list() ? result.items()[i] : result).value());
    }
    return absl::OkStatus();
  }

  // For a node that later stages, or the user, have a meaning for.
  void Pass(const Node& node, std::vector<Arg> inputs) {
    std::vector<Type> types;
    types.reserve(node.outputs.size());
    for (const auto& output : node.outputs) types.push_back(output->type);
    const Node* copy =
        emitter_.Append(absl::StripPrefix(node.op, kVerbatimPrefix),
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
    for (const auto& output : node.outputs) types.push_back(output->type);
    emitter_.set_location(node.location);
    Node* lowered = emitter_.Append(loop ? "Loop" : "If", inputs, types);
    lowered->regions = std::move(regions);
    for (size_t i = 0; i < types.size(); ++i) {
      Adopt(*node.output(i), lowered->output(i));
      // After no trips, a runtime cannot know the other sizes of what is
      // collected.
      if (loop && i + 2 >= inputs.size() &&
          !emitter_.Knows(Gt(types[i].shape[0], 0))) {
        lowered_[node.output(i)] =
            emitter_
                .Append("Reshape",
                        {lowered->output(i), emitter_.Ints(types[i].shape)},
                        {types[i]}, LiteralZeros(emitter_.opset()))
                ->output();
      }
    }
    return absl::OkStatus();
  }

  // Makes `value` stand for `source`, and defines the sizes that it is the
  // first to have.
  void Adopt(const Value& source, Value* value) {
    lowered_[&source] = value;
    if (value->name.empty()) value->name = source.name;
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
};

}  // namespace

absl::StatusOr<Program> Lower(const Program& program, int opset) {
  Program lowered = program.WithoutGraph();
  FERRY_RETURN_IF_ERROR(
      Lowerer(lowered.sizes, opset).Run(program.graph, lowered.graph));
  return lowered;
}

bool HasLowering(std::string_view primitive) {
  return primitive == kBoundaryOp || FindLowering(primitive) != nullptr;
}

}  // namespace ferry::onnx_backend
