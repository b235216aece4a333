// Identities of arithmetic, logic and casts.
#include <optional>
#include <utility>

#include "ferry/backends/onnx/passes/rules.h"
#include "ferry/backends/onnx/sized_ops.h"

namespace ferry::onnx_backend {
namespace {

template <int kNeutral, bool kCommutes>
Value* DropNeutral(RuleContext& context, const Node& node) {
  for (int i = kCommutes ? 0 : 1; i < 2; ++i) {
    if (Filling(node.input(i)) == kNeutral)
      return context.emitter.Expand(node.input(1 - i), node.output()->shape());
  }
  return nullptr;
}

// Whether every value of `from` survives in `to`.
bool IsExact(DType from, DType to) {
  if (from == DType::kBool) return IsArithmetic(to);
  if (SizeOf(to) <= SizeOf(from) || !IsArithmetic(from) || !IsArithmetic(to))
    return false;
  return IsFloat(to) ||
         (IsInteger(from) && (IsUnsigned(from) || !IsUnsigned(to)));
}

Value* MergeCasts(RuleContext& context, const Node& node) {
  const Node* inner = node.input()->DefinedBy("Cast");
  if (inner == nullptr ||
      !IsExact(inner->input()->dtype(), node.input()->dtype()))
    return nullptr;
  return context.emitter.Cast(inner->input(), node.output()->dtype());
}

Value* CancelNot(RuleContext&, const Node& node) {
  const Node* inner = node.input()->DefinedBy("Not");
  return inner == nullptr ? nullptr : inner->input();
}

Value* SimplifyWhere(RuleContext& context, const Node& node) {
  const Type& type = node.output()->type;
  if (const std::optional<double> known = Filling(node.input())) {
    return context.emitter.Expand(node.input(*known != 0 ? 1 : 2), type.shape);
  }
  const Node* negation = node.input()->DefinedBy("Not");
  if (negation == nullptr) return nullptr;
  return context.emitter.Op(
      "Where", {negation->input(), node.input(2), node.input(1)}, type);
}

// Asking which of two numbers a Where chose gives back its condition.
Value* CompareChoice(RuleContext& context, const Node& node) {
  const Node* where = node.input()->DefinedBy("Where");
  if (where == nullptr || !IsFloat(node.input()->dtype())) return nullptr;
  const std::optional<double> first = Filling(where->input(1)),
                              second = Filling(where->input(2)),
                              sought = Filling(node.input(1));
  if (!first || !second || !sought || (first == sought) == (second == sought))
    return nullptr;
  Emitter& e = context.emitter;
  return e.Expand(
      first == sought ? where->input() : e.Like("Not", {where->input()}),
      node.output()->shape());
}

// An operator that broadcasts needs no Expand along axes that its other
// operands have.
Value* BroadcastImplicitly(RuleContext& context, const Node& node) {
  const Shape& shape = node.output()->shape();
  for (size_t i = 0; i < node.args.size(); ++i) {
    const Node* expand = node.input(i)->DefinedBy(kExpandOp);
    if (expand == nullptr) continue;
    std::vector<Arg> inputs = node.args;
    inputs[i] = expand->input();
    std::vector<bool> covered(shape.size());
    for (const Arg& input : inputs) {
      for (int axis = -input.value()->rank(); axis < 0; ++axis) {
        if (input.value()->shape().end()[axis] == shape.end()[axis])
          covered.end()[axis] = true;
      }
    }
    if (covered != std::vector<bool>(shape.size(), true)) continue;
    return context.emitter
        .Append(node.op, std::move(inputs), {node.output()->type}, node.attrs)
        ->output();
  }
  return nullptr;
}

constexpr Rule kRules[] = {
    {"Add", DropNeutral<0, true>},
    {"Sub", DropNeutral<0, false>},
    {"Or", DropNeutral<0, true>},
    {"Mul", DropNeutral<1, true>},
    {"Div", DropNeutral<1, false>},
    {"And", DropNeutral<1, true>},
    {"Pow", DropNeutral<1, false>},
    {"Cast", MergeCasts},
    {"Not", CancelNot},
    {"Equal", CompareChoice},
    {"Where", SimplifyWhere},
    {"Add", BroadcastImplicitly},
    {"Sub", BroadcastImplicitly},
    {"Mul", BroadcastImplicitly},
    {"Div", BroadcastImplicitly},
    {"And", BroadcastImplicitly},
    {"Or", BroadcastImplicitly},
    {"Where", BroadcastImplicitly},
};

}  // namespace

std::optional<double> Filling(const Value* value) {
  if (const Node* expand = value->DefinedBy(kExpandOp)) value = expand->input();
  const HostTensor* tensor = value->constant();
  if (tensor == nullptr || tensor->numel() != 1 ||
      !IsArithmetic(tensor->dtype()))
    return std::nullopt;
  return tensor->ToDoubles()[0];
}

Value* Squared(const Value* value) {
  if (const Node* power = value->DefinedBy("Pow"))
    return Filling(power->input(1)) == 2 ? power->input() : nullptr;
  const Node* product = value->DefinedBy("Mul");
  return product && product->input(0) == product->input(1) ? product->input()
                                                           : nullptr;
}

std::span<const Rule> AlgebraRules() { return kRules; }

}  // namespace ferry::onnx_backend
