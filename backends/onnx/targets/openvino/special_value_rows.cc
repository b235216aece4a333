// Operators that lose a NaN or an infinity in OpenVINO.

#include <cmath>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/targets/openvino/rows.h"

namespace ferry::onnx_backend::openvino {
namespace {

bool IsOfFloats(const Value& value) { return IsFloat(value.dtype()); }

bool MayBeNaN(const Value* x) {
  const std::optional<double> number = Filling(x);
  return !number || std::isnan(*number);
}

// The node's result, or `x` where that is NaN.
Value* PassNaNOn(Emitter& e, const Match& m) {
  Value* x = m.root().input();
  Value* y = e.Multi(m.root().op, m.root().args, {m.type()}, m.root().attrs)[0];
  return e.Where(e.Test(kIsNaN, {x}), x, y);
}

// That activation is fused into the layer before it.
bool IsNotRelu6(const Emitter&, const Match& m) {
  const Value *low = m.root().input(1), *high = m.root().input(2);
  return low == nullptr || high == nullptr || Filling(low) != 0 ||
         Filling(high) != 6;
}

Value* CompareWithZero(Emitter& e, const Match& m) {
  return Equal(Formula(e, m["x"]), 0).Apply(kNot).value();
}

// Gives the infinity where no element is beyond it.
Value* ReduceWithInfinity(Emitter& e, const Match& m) {
  const Dims axes = ReducedAxes(m.root());
  if (axes.empty()) return nullptr;
  const bool keep = m.type().rank() == m.root().input()->rank();
  const Formula x(e, m.root().input()),
      start = x.Number(m.root().Is(kReduceMax) ? -INFINITY : INFINITY);
  const Formula all_at_start =
      Equal(x, start).To(DType::kF32).Reduce(kReduceMin, axes, keep);
  return Where(0 < all_at_start, start, x.Reduce(m.root().op, axes, keep))
      .value();
}

}  // namespace

Rows SpecialValueRows() {
  return {
      {.name = "exp-of-nan",
       .reason = "Exp gives infinity for NaN",
       .seen_in = kIn2026,
       .pattern = Op(kExp),
       .rewrite = PassNaNOn},
      {.name = "extremes-of-nan",
       .reason = "Max and Min ignore a NaN in their first operand",
       .seen_in = kIn2026,
       .pattern = Op({kMax, kMin}, {"a", "b"}).Where(IsOfFloats),
       .when = [](const Emitter&, const Match& m) { return MayBeNaN(m["a"]); },
       .rewrite = PassNaNOn},
      {.name = "clip-of-nan",
       .reason = "Clip gives its lower bound for NaN",
       .seen_in = kIn2026,
       .pattern = Op(kClip).Where(IsOfFloats),
       .when = IsNotRelu6,
       .rewrite = PassNaNOn},
      {.name = "truth-of-nan",
       .reason = "Cast to bool gives false for NaN",
       .seen_in = kIn2026,
       .pattern = Op(kCast, {Pattern("x").Where(IsOfFloats)})
                      .Where(OfType(DType::kBool)),
       .rewrite = CompareWithZero},
      {.name = "reduced-infinities",
       .reason = "ReduceMax of -inf, and ReduceMin of inf, give a finite "
                 "number",
       .seen_in = kIn2026,
       .pattern = Op({kReduceMax, kReduceMin}).Where(IsOfFloats),
       .rewrite = ReduceWithInfinity},
  };
}

}  // namespace ferry::onnx_backend::openvino
