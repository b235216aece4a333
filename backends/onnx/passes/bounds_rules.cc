// Removes work that the range of an operand makes needless.

#include <optional>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/bounds.h"
#include "ferry/backends/onnx/passes/rule_sets.h"

namespace ferry::onnx_backend {
namespace {

// The answer that a comparison has for all elements, if there is one.
std::optional<bool> Verdict(const OpName& op, const Bounds& a,
                            const Bounds& b) {
  if (op == kLess ? a.low >= b.high : a.low > b.high) return false;
  if (op == kEqual) return a.high < b.low ? std::optional(false) : std::nullopt;
  // A comparison with NaN is false.
  const bool holds = op == kLess ? a.high < b.low : a.high <= b.low;
  if (holds && !a.may_be_nan && !b.may_be_nan) return true;
  return std::nullopt;
}

Value* CompareBounds(Emitter& e, const Match& m) {
  const std::optional<bool> verdict =
      Verdict(m.root().op, ElementBounds(e.sizes(), m["a"]),
              ElementBounds(e.sizes(), m["b"]));
  return verdict ? e.Expand(e.Scalar(*verdict ? 1 : 0, DType::kBool),
                            m.type().shape)
                 : nullptr;
}

Value* RuleOutNaN(Emitter& e, const Match& m) {
  return ElementBounds(e.sizes(), m["x"]).may_be_nan
             ? nullptr
             : e.Expand(e.Scalar(0, DType::kBool), m.type().shape);
}

Value* DropIdleLimit(Emitter& e, const Match& m) {
  const Bounds x = ElementBounds(e.sizes(), m["x"]),
               limit = ElementBounds(e.sizes(), m["limit"]);
  const bool idle =
      m.root().Is(kMin) ? x.high <= limit.low : x.low >= limit.high;
  return idle && !limit.may_be_nan ? e.Expand(m["x"], m.type().shape) : nullptr;
}

// Rounding down and rounding towards zero differ only below zero.
Value* DivideByTruncating(Emitter& e, const Match& m) {
  if (!IsInteger(m.type().dtype) || ElementBounds(e.sizes(), m["a"]).low < 0 ||
      ElementBounds(e.sizes(), m["b"]).low <= 0) {
    return nullptr;
  }
  return e.Op(kDiv, {m["a"], m["b"]}, m.type());
}

// An index that an empty Expand hides must not make the Gather fail.
Value* GatherBeforeExpanding(Emitter& e, const Match& m) {
  const Shape& shape = m["x"]->shape();
  const int64_t axis = AxisOf(m.root());
  const std::optional<int64_t> length = shape[axis].AsInt();
  if (axis != 0 || !length ||
      !ElementBounds(e.sizes(), m["index"])
           .IsWithin(0, static_cast<double>(*length - 1))) {
    return nullptr;
  }
  const Type rows = {m.type().dtype,
                     Joined(m["index"]->shape(), SubShape(shape, 1))};
  return e.Expand(e.Op(kGather, {m["x"], m["index"]}, rows, m.root().attrs),
                  m.type().shape);
}

}  // namespace

const Rules& BoundsRules() {
  static const absl::NoDestructor rules(Rules{
      {"compare-bounds", Op({kEqual, kLess, kLessOrEqual}, {"a", "b"}),
       CompareBounds},
      {"rule-out-nan", Op(kIsNaN, {"x"}), RuleOutNaN},
      {"drop-idle-limit", Op({kMax, kMin}, {"x", "limit"}).Commutative(),
       DropIdleLimit},
      {"divide-by-truncating",
       Op(kDiv, {Op(kSub, {"a", Op(kMod, {"a", "b"})}), "b"}),
       DivideByTruncating},
      {"gather-before-expanding", Op(kGather, {"x", Op(kExpandOp, {"index"})}),
       GatherBeforeExpanding},
  });
  return *rules;
}

}  // namespace ferry::onnx_backend
