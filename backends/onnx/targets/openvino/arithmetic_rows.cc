// Arithmetic that OpenVINO computes too coarsely.

#include <algorithm>
#include <utility>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/targets/openvino/rows.h"

namespace ferry::onnx_backend::openvino {
namespace {

// Two f32 of 12 bits each whose sum is `x`, so that products of them are exact.
std::pair<Formula, Formula> Halves(const Formula& x) {
  const Formula scaled = x * 4097, high = scaled - (scaled - x);
  return {high, x - high};
}

// Subtracts the multiple of the divisor in exact pieces. If the quotient was
// rounded up to a whole number, the rest comes out negative.
Value* RemainderInPieces(Emitter& e, const Match& m) {
  const Formula x = Formula(e, m["a"]).Widened(), a = x.Apply(kAbs),
                b = Formula(e, m["b"]).Widened().Apply(kAbs);
  const auto [q_high, q_low] = Halves((a / b).Apply(kFloor));
  const auto [b_high, b_low] = Halves(b);
  Formula rest =
      a - q_high * b_high - q_high * b_low - q_low * b_high - q_low * b_low;
  // A quotient beyond 2^24 leaves several divisors.
  rest = rest - (rest / b).Apply(kFloor) * b;
  rest = Where(rest < 0, rest + b, rest);
  return Where(a < b, x, Where(x < 0, rest.Apply(kNeg), rest))
      .To(m.type().dtype)
      .value();
}

// Far below 0, the series of log(1 + t) takes over.
Value* SoftplusWithTail(Emitter& e, const Match& m) {
  const Formula x = Formula(e, m["x"]).Widened(), t = x.Apply(kExp);
  return Where(x < -4, t * (1 - t * (0.5 - t / 3)), x.Apply(kSoftplus))
      .To(m.type().dtype)
      .value();
}

// OpenVINO has a kernel of its own for x * tanh(softplus(x)).
bool IsNotInMish(const Emitter&, const Match& m) {
  const Node* user = m.OnlyUser(m.root().output());
  return user == nullptr || !user->Is(kTanh);
}

// OpenVINO finds attention also with a few nodes after the Softmax.
bool ComesFromSoftmax(const Value& value, int steps) {
  const Node* node = value.producer;
  return node != nullptr && !node->Is(kMatMul) &&
         (node->Is(kSoftmax) ||
          (steps > 0 && std::ranges::any_of(node->args, [&](const Arg& arg) {
             return arg.value() != nullptr &&
                    ComesFromSoftmax(*arg.value(), steps - 1);
           })));
}

bool MayAttendToNothing(const Emitter& e, const Match& m) {
  return !e.Knows(Gt(m["weights"]->shape().back(), 0)) &&
         ComesFromSoftmax(*m["weights"], /*steps=*/3);
}

// A declaration costs nothing at run time, so that is tried first.
Value* AvoidEmptyAttention(Emitter& e, const Match& m) {
  const Expr keys = m["weights"]->shape().back();
  if (e.DeclareNotEmpty({keys})) return nullptr;
  const Formula y(e, e.Op(kMatMul, {m["weights"], m["values"]}, m.type()));
  return Where(0 < Formula(e, e.Int(keys)), y, y.Number(0)).value();
}

}  // namespace

Rows ArithmeticRows() {
  return {
      SharedRow("power-of-integers", "Pow computes integers in f32"),
      {.name = "remainder-of-floats",
       .reason = "Mod of floats rounds the quotient, so fmod(1, 0.1) is 0, and "
                 "gives NaN for an infinite divisor",
       .seen_in = kIn2026,
       .pattern = Op(kMod, {"a", "b"}).Where([](const Value& y) {
         return IsFloat(y.dtype());
       }),
       .rewrite = RemainderInPieces},
      {.name = "softplus-of-negatives",
       .reason = "Softplus loses all digits, and can be negative, far below 0",
       .seen_in = kIn2026,
       .pattern = Op(kSoftplus, {"x"}),
       .when = IsNotInMish,
       .rewrite = SoftplusWithTail},
      {.name = "attention-to-nothing",
       .reason = "Attention without keys leaves its result uninitialized",
       .seen_in = kIn2026,
       .pattern = Op(kMatMul, {"weights", "values"}),
       .when = MayAttendToNothing,
       .rewrite = AvoidEmptyAttention,
       .stage = Stage::kLate},
  };
}

}  // namespace ferry::onnx_backend::openvino
