// Identities of arithmetic, logic and casts.

#include <optional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/passes/rule_sets.h"

namespace ferry::onnx_backend {
namespace {

Value* JustX(Emitter& e, const Match& m) {
  return e.Expand(m["x"], m.type().shape);
}

// Whether every value of `from` survives in `to`.
bool Widens(DType from, DType to) {
  if (from == DType::kBool) return IsArithmetic(to);
  if (SizeOf(to) <= SizeOf(from) || !IsArithmetic(from) || !IsArithmetic(to))
    return false;
  return IsFloat(to) ||
         (IsInteger(from) && (IsUnsigned(from) || !IsUnsigned(to)));
}

Value* MergeCasts(Emitter& e, const Match& m) {
  return Widens(m["x"]->dtype(), m["between"]->dtype())
             ? e.Cast(m["x"], m.type().dtype)
             : nullptr;
}

Value* SwapChoices(Emitter& e, const Match& m) {
  return e.Op(kWhere, {m["flag"], m["b"], m["a"]}, m.type());
}

// Asking which of two numbers a Where chose gives back its condition, or
// has one answer for both.
Value* CompareChoice(Emitter& e, const Match& m) {
  const std::optional<double> a = Filling(m["a"]), b = Filling(m["b"]),
                              sought = Filling(m["sought"]);
  if (!IsFloat(m["a"]->dtype()) || !a || !b || !sought) return nullptr;
  if ((a == sought) == (b == sought))
    return e.Expand(e.Scalar(a == sought ? 1 : 0, DType::kBool),
                    m.type().shape);
  return e.Expand(a == sought ? m["flag"] : e.Like(kNot, {m["flag"]}),
                  m.type().shape);
}

// As in attention, which asks whether a query sees any key.
Value* AnyOfTrue(Emitter& e, const Match& m) {
  const Dims axes = ReducedAxes(*m["count"]->producer);
  if (m.type().dtype != DType::kBool || m["ones"]->dtype() != DType::kI64 ||
      axes.size() != 1 || axes[0] < 0 ||
      !e.Knows(Gt(m["ones"]->shape()[axes[0]], 0)))
    return nullptr;
  return e.Expand(e.Scalar(1, DType::kBool), m.type().shape);
}

// An operator that broadcasts needs no Expand along axes that its other
// operands have.
Value* BroadcastImplicitly(Emitter& e, const Match& m) {
  const Shape& shape = m.type().shape;
  for (size_t i = 0; i < m.root().args.size(); ++i) {
    const Node* expand = m.root().input(i)->DefinedBy(kExpandOp);
    if (expand == nullptr) continue;
    std::vector<Arg> inputs = m.root().args;
    inputs[i] = expand->input();
    std::vector<bool> covered(shape.size());
    for (const Arg& input : inputs) {
      for (int axis = -input.value()->rank(); axis < 0; ++axis) {
        if (input.value()->shape().end()[axis] == shape.end()[axis])
          covered.end()[axis] = true;
      }
    }
    if (covered == std::vector<bool>(shape.size(), true))
      return e.Multi(m.root().op, std::move(inputs), {m.type()})[0];
  }
  return nullptr;
}

}  // namespace

const Rules& AlgebraRules() {
  static const absl::NoDestructor rules(Rules{
      {"add-zero", Op({kAdd, kOr}, {"x", Filled(0)}).Commutative(), JustX},
      {"subtract-zero", Op(kSub, {"x", Filled(0)}), JustX},
      {"multiply-by-one", Op({kMul, kAnd}, {"x", Filled(1)}).Commutative(),
       JustX},
      {"divide-by-one", Op({kDiv, kPow}, {"x", Filled(1)}), JustX},
      {"cancel-negations", Op(kNot, {Op(kNot, {"x"})}), JustX},
      {"choose-first", Op(kWhere, {Filled(1), "x", "other"}), JustX},
      {"choose-second", Op(kWhere, {Filled(0), "other", "x"}), JustX},
      {"swap-choices", Op(kWhere, {Op(kNot, {"flag"}), "a", "b"}), SwapChoices},
      {"compare-choice", Op(kEqual, {Op(kWhere, {"flag", "a", "b"}), "sought"}),
       CompareChoice},
      {"any-of-true",
       Op(kCast, {Op(kReduceSum,
                     {Op(kCast, {Op(kNot, {Filled(0)})}).As("ones"), "axes"})
                      .As("count")}),
       AnyOfTrue},
      {"merge-casts", Op(kCast, {Op(kCast, {"x"}).As("between")}), MergeCasts},
      {"broadcast-implicitly", Op({kAdd, kSub, kMul, kDiv, kAnd, kOr, kWhere}),
       BroadcastImplicitly},
  });
  return *rules;
}

}  // namespace ferry::onnx_backend
