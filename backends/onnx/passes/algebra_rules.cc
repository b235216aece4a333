// Identities of arithmetic, logic and casts.

#include <optional>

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

}  // namespace

const Rules& AlgebraRules() {
  static const absl::NoDestructor rules(Rules{
      {"add-zero", Op({kAdd, kOr}, {"x", Filled(0)}).Commutative(), JustX},
      {"subtract-zero", Op(kSub, {"x", Filled(0)}), JustX},
      {"multiply-by-one", Op({kMul, kAnd}, {"x", Filled(1)}).Commutative(),
       JustX},
      {"divide-by-one", Op({kDiv, kPow}, {"x", Filled(1)}), JustX},
      {"and-false", Op(kAnd, {"other", Filled(0).As("x")}).Commutative(),
       JustX},
      {"or-true", Op(kOr, {"other", Filled(1).As("x")}).Commutative(), JustX},
      {"cancel-negations", Op(kNot, {Op(kNot, {"x"})}), JustX},
      {"choose-first", Op(kWhere, {Filled(1), "x", "other"}), JustX},
      {"choose-second", Op(kWhere, {Filled(0), "other", "x"}), JustX},
      {"swap-choices", Op(kWhere, {Op(kNot, {"flag"}), "a", "b"}), SwapChoices},
      {"compare-choice", Op(kEqual, {Op(kWhere, {"flag", "a", "b"}), "sought"}),
       CompareChoice},
      {"merge-casts", Op(kCast, {Op(kCast, {"x"}).As("between")}), MergeCasts},
  });
  return *rules;
}

}  // namespace ferry::onnx_backend
