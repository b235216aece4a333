#include "ferry/backends/onnx/materialize.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/checks.h"
#include "ferry/backends/onnx/dialect.h"
#include "ferry/backends/onnx/size_values.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/dead_code.h"

namespace ferry::onnx_backend {
namespace {

// The axes of size 1 that `longer` has beyond `shorter`, if nothing else
// differs.
std::optional<Dims> ExtraAxes(const Shape& longer, const Shape& shorter) {
  Dims axes;
  size_t matched = 0;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (matched < shorter.size() && longer[axis] == shorter[matched]) {
      ++matched;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() && !axes.empty() ? std::optional(axes)
                                                    : std::nullopt;
}

class Materializer {
 public:
  Materializer(const ShapeEnv& sizes, int opset)
      : emitter_(sizes, opset), plain_(nothing_known_, opset) {}

  absl::Status Run(Block& graph, std::span<const Shape> declared) {
    SizeValues unassumed(plain_);
    for (size_t i = 0; i < declared.size(); ++i)
      unassumed.SeeAs(graph.params[i].get(), declared[i]);
    Rewrite(graph, SizeValues(emitter_), unassumed);
    if (missing_.empty()) return absl::OkStatus();
    return absl::UnimplementedError(absl::StrCat(
        "the size ", missing_, " cannot be computed from the inputs"));
  }

 private:
  // Checks take their sizes from `unassumed`, which does not know their answer.
  void Rewrite(Block& block, SizeValues values, SizeValues unassumed) {
    Block* outer = emitter_.SwitchTo(&block);
    plain_.SwitchTo(&block);
    Checks checks(plain_, unassumed);
    for (const auto& param : block.params) values.See(param.get());
    const auto forward = [&](Value* value) {
      const auto found = replaced_.find(value);
      return found == replaced_.end() ? value : found->second;
    };
    for (std::unique_ptr<Node>& node : std::exchange(block.nodes, {})) {
      emitter_.set_location(node->location);
      node->ReplaceOperands(forward);
      if (node->Is(kDefineOp)) {
        for (SizeValues* each : {&values, &unassumed}) {
          each->Define(std::string(node->arg(1).text()), node->input(),
                       node->arg(2).AsInt().value_or(-1));
        }
        continue;
      }
      if (node->Is(kCheckOp)) {
        checks.Add(*node);
        continue;
      }
      node->ReplaceOperands(
          [&](Value* operand) { return checks.Gated(operand); });
      if (Value* value = Replacement(*node, values)) {
        if (value->name.empty()) value->name = node->output()->name;
        replaced_[node->output()] = value;
        values.See(value);
        retired_.push_back(std::move(node));
        continue;
      }
      for (Block& region : node->regions) Rewrite(region, values, unassumed);
      if (node->Is(kBoundaryOp)) values.SeeFirst(node->output());
      // What a loop collects has the right sizes only once it is reshaped.
      for (const auto& output : node->outputs) {
        if (!node->Is(kLoop)) values.See(output.get());
      }
      block.nodes.push_back(std::move(node));
    }
    for (Value*& result : block.results)
      result = checks.GatedResult(forward(result));
    if (missing_.empty()) missing_ = values.missing();
    if (missing_.empty()) missing_ = unassumed.missing();
    emitter_.SwitchTo(outer);
    plain_.SwitchTo(outer);
  }

  Value* Replacement(const Node& node, SizeValues& values) {
    if (node.Is(kSizesOp)) {
      return node.arg(0).is_list() ? values.Vector(node.arg(0).exprs())
                                   : values.Scalar(node.arg(0).expr());
    }
    if (node.Is(kReshapeOp))
      return Reshape(node.input(), node.output()->type, values);
    if (!node.Is(kExpandOp)) return nullptr;
    // A 1 leaves an axis as it is.
    const Shape& from = node.input()->shape();
    Shape to = node.output()->shape();
    for (int64_t axis = -std::ssize(from); axis < 0; ++axis) {
      if (from.end()[axis] == to.end()[axis]) to.end()[axis] = 1;
    }
    return emitter_.Op(kExpand, {node.input(), values.Vector(to)},
                       node.output()->type);
  }

  Value* Reshape(Value* x, const Type& type, SizeValues& values) {
    const Shape &from = x->shape(), &to = type.shape;
    if (const auto axes = ExtraAxes(to, from))
      return emitter_.WithAxes(kUnsqueeze, x, *axes, type);
    if (const auto axes = ExtraAxes(from, to))
      return emitter_.WithAxes(kSqueeze, x, *axes, type);
    if (const std::optional<Dims> codes = ShapeCodes(from, to)) {
      return emitter_.Op(kReshape, {x, emitter_.Ints(ShapeOf(*codes))}, type);
    }
    for (int64_t axis = 0; to.size() == 2 && axis <= x->rank(); ++axis) {
      if (Product(SubShape(from, 0, axis)) == to[0] &&
          Product(SubShape(from, axis)) == to[1]) {
        return emitter_.Op(kFlatten, {x}, type, {{"axis", axis}});
      }
    }
    return emitter_.ReshapeNode(
        x, to, [&](const Shape& sizes) { return values.Vector(sizes); });
  }

  // A constant operand for Reshape, in which 0 copies a size and -1 infers one.
  // Inferring fails when another size is 0, so that must be impossible.
  std::optional<Dims> ShapeCodes(const Shape& from, const Shape& to) const {
    Dims codes;
    bool others_positive = true;
    for (size_t i = 0; i < to.size(); ++i) {
      const bool literal = to[i].is_constant() && to[i] != 0;
      codes.push_back(literal                               ? to[i].offset()
                      : i < from.size() && from[i] == to[i] ? 0
                                                            : -1);
      if (codes.back() == 0) others_positive &= emitter_.Knows(Gt(to[i], 0));
    }
    const int64_t inferred = std::ranges::count(codes, -1);
    return inferred == 0 || (inferred == 1 && others_positive)
               ? std::optional(codes)
               : std::nullopt;
  }

  const ShapeEnv nothing_known_;
  Emitter emitter_, plain_;
  absl::flat_hash_map<const Value*, Value*> replaced_;
  std::vector<std::unique_ptr<Node>>
      retired_;  // Keeps the keys above distinct.
  std::string missing_;
};

}  // namespace

// They come after the inputs that are sizes.
void AddChecks(std::span<const Condition> conditions, Block& graph) {
  auto place = graph.nodes.begin();
  for (auto node = place; node != graph.nodes.end(); ++node) {
    if ((*node)->Is(kDefineOp) && (*node)->input()->producer == nullptr)
      place = node + 1;
  }
  for (const Condition& cond : conditions) {
    place = graph.nodes.insert(place, std::make_unique<Node>(Node{
                                          .op = kCheckOp, .args = {cond}})) +
            1;
  }
}

absl::StatusOr<bool> MaterializeSizes(Program& program,
                                      std::span<const Shape> declared,
                                      int opset) {
  constexpr OpName kSymbolic[] = {kCheckOp, kDefineOp, kExpandOp, kReshapeOp,
                                  kSizesOp};
  RemoveDeadCode(program.graph, HasEffect);
  bool any = false;
  Walk(program.graph,
       [&](const Node& node) { any |= node.op.IsAnyOf(kSymbolic); });
  FERRY_RETURN_IF_ERROR(
      Materializer(program.sizes, opset).Run(program.graph, declared));
  // A function keeps even the inputs that it does not read.
  RemoveDeadCode(program.graph, [](const Node& node) {
    return node.Is(kBoundaryOp) && Boundary::Of(node).is_input;
  });
  return any;
}

}  // namespace ferry::onnx_backend
