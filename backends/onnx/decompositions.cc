#include "ferry/backends/onnx/decompositions.h"

#include <cmath>
#include <numbers>

namespace ferry::onnx_backend {

Value* SpellOutGelu(Emitter& e, Value* x, bool by_tanh) {
  const Formula wide = Formula(e, x).Widened();
  const Formula curve =
      by_tanh ? ((wide + wide.Apply(kPow, wide.Number(3)) * 0.044715) *
                 std::sqrt(2 / std::numbers::pi))
                    .Apply(kTanh)
              : (wide / std::numbers::sqrt2).Apply(kErf);
  return (wide * (curve + 1) * 0.5).To(x->dtype()).value();
}

// Runtimes know this form, and fuse it.
Value* SpellOutNormalization(Emitter& e, Value* x, int64_t axis, Value* weight,
                             Value* bias, double epsilon) {
  const Dims axes = AxisRange(axis, x->rank());
  const Formula wide = Formula(e, x).Widened();
  const Formula centred = wide - wide.Reduce(kReduceMean, axes, true);
  const Formula variance = Square(centred).Reduce(kReduceMean, axes, true);
  Formula y = centred / (variance + epsilon).Apply(kSqrt) *
              Formula(e, weight).Widened();
  if (bias != nullptr) y = y + Formula(e, bias).Widened();
  return y.To(x->dtype()).value();
}

Value* PowerBySquaring(Emitter& e, Value* x, int64_t exponent) {
  Formula base = Formula(e, x).To(DType::kI64), power = base.Number(1);
  const Value* one = power.value();
  for (int64_t rest = exponent; rest > 0; rest /= 2) {
    if (rest % 2 == 1) power = power.value() == one ? base : power * base;
    if (rest > 1) base = base * base;
  }
  return e.Expand(power.To(x->dtype()).value(), x->shape());
}

Value* SignByComparing(Emitter& e, Value* x) {
  const Formula number(e, x);
  return ((0 < number).To(x->dtype()) - (number < 0).To(x->dtype())).value();
}

Value* Triangle(Emitter& e, Value* x, const Expr& diagonal, bool upper) {
  if (e.opset() >= 14)
    return e.Like(kTrilu, {x, e.Int(diagonal)}, {{"upper", upper}});
  const Expr rows = x->shape().end()[-2];
  Value* edge =
      e.Zip(kAdd, e.Reshape(e.Range(rows), {rows, 1}), e.Int(diagonal));
  Value* column = e.Range(x->shape().back());
  return e.Where(
      upper ? e.Zip(kLess, column, edge) : e.Zip(kLess, edge, column),
      e.Scalar(0, x->dtype()), x);
}

Value* CausalMask(Emitter& e, const Shape& shape, DType dtype) {
  return Triangle(e, e.Expand(e.Scalar(-INFINITY, dtype), shape), 1, true);
}

}  // namespace ferry::onnx_backend
