#include <algorithm>
#include <cmath>
#include <numbers>

#include "ferry/backends/onnx/lowering/doubles.h"
#include "ferry/backends/onnx/lowering/formula.h"
#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

// Lets a string literal be a template argument.
template <size_t kSize>
struct Name {
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Name(const char (&literal)[kSize]) {
    std::copy_n(literal, kSize, text);
  }
  char text[kSize];
};

template <Name kOp>
Arg Direct(Emitter& e, const Primitive& p) {
  return e.Multi(kOp.text, p.args, {p.type()})[0];
}

template <Name kOp>
Arg OfReals(Emitter& e, const Primitive& p) {
  return Function(kOp.text, {e, p.input()}).value();
}

template <Name kOp>
Arg Extreme(Emitter& e, const Primitive& p) {
  return e.Extreme(kOp.text, p.input(0), p.input(1));
}

// ONNX Runtime has most activations only for f32.
bool IsDouble(const Primitive& p) { return p.type().dtype == DType::kF64; }

Arg Elu(Emitter& e, const Primitive& p) {
  const double alpha = *p.args[1].AsDouble();
  if (!IsDouble(p)) return e.Like("Elu", {p.input()}, {{"alpha", alpha}});
  // This product is exp(x) - 1, without its loss of digits near 0.
  const Formula x(e, p.input());
  return Where(0 < x, x, (x * 0.5).Apply("Tanh") * (x.Apply("Exp") + 1) * alpha)
      .value();
}

Arg LeakyRelu(Emitter& e, const Primitive& p) {
  const double slope = *p.args[1].AsDouble();
  if (!IsDouble(p)) return e.Like("LeakyRelu", {p.input()}, {{"alpha", slope}});
  const Formula x(e, p.input());
  return Where(0 < x, x, x * slope).value();
}

Arg PRelu(Emitter& e, const Primitive& p) {
  if (!IsDouble(p)) return Direct<"PRelu">(e, p);
  const Formula x(e, p.input());
  return Where(0 < x, x, x * Formula(e, p.input(1))).value();
}

// ONNX Runtime gives 1 for NaN.
Arg Erf(Emitter& e, const Primitive& p) {
  Value* x = p.input();
  return e.Where(e.Test("IsNaN", {x}), x, Function("Erf", {e, x}).value());
}

Arg LessOrEqual(Emitter& e, const Primitive& p) {
  if (e.opset() >= 12) return Direct<"LessOrEqual">(e, p);
  const Formula a(e, p.input(0)), b(e, p.input(1));
  return (IsFloat(p.input()->dtype()) ? (a < b).Apply("Or", Equal(a, b))
                                      : (b < a).Apply("Not"))
      .value();
}

// By squaring, since ONNX Runtime raises integers to a power in f64.
Arg IntegerPower(Emitter& e, const Primitive& p) {
  Formula base = Formula(e, p.input()).To(DType::kI64), power = base.Number(1);
  const Formula one = power;
  const HostTensor* known = p.input(1)->constant();
  if (known != nullptr && known->rank() == 0 && known->ToInts()[0] >= 0) {
    for (int64_t rest = known->ToInts()[0]; rest > 0; rest /= 2) {
      if (rest % 2 == 1)
        power = power.value() == one.value() ? base : power * base;
      if (rest > 1) base = base * base;
    }
    return e.Expand(power.To(p.type().dtype).value(), p.type().shape);
  }
  // Only -1, 0 and 1 have a 64th power, and for those the parity decides.
  constexpr int kBits = 6;
  const Formula exponent = Formula(e, p.input(1)).To(DType::kI64),
                two = base.Number(2);
  const Formula vanishes =
      (exponent < 0).Apply("And", Equal(base.Apply("Abs"), 1).Apply("Not"));
  Formula rest = Where((exponent < 0).Apply("Or", 63 < exponent),
                       62 + exponent.Apply("Mod", two), exponent);
  for (int bit = 0; bit < kBits; ++bit, base = base * base, rest = rest / two)
    power = power * Where(Equal(rest.Apply("Mod", two), 1), base, one);
  return Where(vanishes, one.Number(0), power).To(p.type().dtype).value();
}

Arg Power(Emitter& e, const Primitive& p) {
  if (!IsFloat(p.type().dtype)) return IntegerPower(e, p);
  const HostTensor* known = p.input(1)->constant();
  if (known != nullptr && known->rank() == 0 && known->ToDoubles()[0] == 2)
    return Square({e, p.input()}).value();
  return Direct<"Pow">(e, p);
}

template <Name kOp>
Arg Bitwise(Emitter& e, const Primitive& p) {
  const std::string logical = kOp.text;
  if (p.type().dtype == DType::kBool)
    return e.Multi(logical, p.args, {p.type()})[0];
  if (e.opset() >= 18)
    return e.Multi("Bitwise" + logical, p.args, {p.type()})[0];
  if (logical != "Not") return p.NeedsOpset(18, "of integers ");
  return (-1 - Formula(e, p.input()).To(DType::kI64))
      .To(p.type().dtype)
      .value();
}

Arg Fmod(Emitter& e, const Primitive& p) {
  Value *a = p.input(0), *b = p.input(1);
  if (IsFloat(a->dtype())) return e.Op("Mod", {a, b}, p.type(), {{"fmod", 1}});
  // ONNX Runtime takes this remainder of integers in f64.
  return e.Op("Sub", {a, e.Like("Mul", {e.Op("Div", {a, b}, p.type()), b})},
              p.type());
}

Arg Relu(Emitter& e, const Primitive& p) {
  if (IsFloat(p.type().dtype)) return e.Like("Relu", {p.input()});
  return e.Extreme("Max", p.input(), e.Scalar(0, p.type().dtype));
}

// ONNX Runtime's Sign gives NaN for NaN, and misreads large integers.
Arg Sign(Emitter& e, const Primitive& p) {
  const Formula x(e, p.input());
  return ((0 < x).To(p.type().dtype) - (x < 0).To(p.type().dtype)).value();
}

// Clip's default bounds are the largest finite numbers, which would cut
// infinities.
Arg Clip(Emitter& e, const Primitive& p) {
  if (!IsFloat(p.type().dtype) || (IsDouble(p) && e.opset() < 12)) {
    Value* x = p.input(1) ? e.Extreme("Max", p.input(), p.input(1)) : p.input();
    return p.input(2) ? e.Extreme("Min", x, p.input(2)) : x;
  }
  const auto bound = [&](size_t i, double open) {
    return p.input(i) ? p.input(i) : e.Scalar(open, p.type().dtype);
  };
  return e.Like("Clip", {p.input(), bound(1, -INFINITY), bound(2, INFINITY)});
}

Arg Gelu(Emitter& e, const Primitive& p) {
  const bool by_tanh = p.flag(1);
  if (e.opset() >= 20 && !IsDouble(p))
    return e.Like("Gelu", {p.input()},
                  {{"approximate", by_tanh ? "tanh" : "none"}});
  const Formula x =
      Formula(e, p.input()).To(IsDouble(p) ? DType::kF64 : DType::kF32);
  const Formula curve = by_tanh
                            ? ((x + x.Apply("Pow", x.Number(3)) * 0.044715) *
                               std::sqrt(2 / std::numbers::pi))
                                  .Apply("Tanh")
                            : Function("Erf", x / std::numbers::sqrt2);
  return (x * (curve + 1) * 0.5).To(p.type().dtype).value();
}

Arg HardSigmoid(Emitter& e, const Primitive& p) {
  if (!IsDouble(p)) {
    return e.Like("HardSigmoid", {p.input()},
                  {{"alpha", 1.0 / 6}, {"beta", 0.5}});
  }
  const Formula x(e, p.input());
  return ((x + 3).Apply("Relu").Apply("Min", x.Number(6)) / 6).value();
}

Arg HardSwish(Emitter& e, const Primitive& p) {
  if (e.opset() >= 14 && !IsDouble(p)) return Direct<"HardSwish">(e, p);
  return e.Like("Mul", {p.input(), HardSigmoid(e, p)});
}

constexpr Lowering kLowerings[] = {
    {"aten::abs", Direct<"Abs">},
    {"aten::acos", OfReals<"Acos">},
    {"aten::acosh", OfReals<"Acosh">},
    {"aten::asin", OfReals<"Asin">},
    {"aten::asinh", OfReals<"Asinh">},
    {"aten::atan", OfReals<"Atan">},
    {"aten::atanh", OfReals<"Atanh">},
    {"aten::bitwise_and", Bitwise<"And">},
    {"aten::bitwise_not", Bitwise<"Not">},
    {"aten::bitwise_or", Bitwise<"Or">},
    {"aten::bitwise_xor", Bitwise<"Xor">},
    {"aten::cos", OfReals<"Cos">},
    {"aten::cosh", OfReals<"Cosh">},
    {"aten::eq", Direct<"Equal">},
    {"aten::erf", Erf},
    {"aten::exp", Direct<"Exp">},
    {"aten::fmod", Fmod},
    {"aten::hardsigmoid", HardSigmoid},
    {"aten::hardswish", HardSwish},
    {"aten::le", LessOrEqual},
    {"aten::log", Direct<"Log">},
    {"aten::lt", Direct<"Less">},
    {"aten::maximum", Extreme<"Max">},
    {"aten::minimum", Extreme<"Min">},
    {"aten::mul", Direct<"Mul">},
    {"aten::neg", Direct<"Neg">},
    {"aten::pow", Power},
    {"aten::reciprocal", Direct<"Reciprocal">},
    {"aten::relu", Relu},
    {"aten::sigmoid", OfReals<"Sigmoid">},
    {"aten::sign", Sign},
    {"aten::sin", Direct<"Sin">},
    {"aten::sinh", OfReals<"Sinh">},
    {"aten::sqrt", Direct<"Sqrt">},
    {"aten::tan", OfReals<"Tan">},
    {"aten::tanh", Direct<"Tanh">},
    {"aten::where",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op("Where",
                   {e.Cast(p.input(), DType::kBool), p.input(1), p.input(2)},
                   p.type());
     }},
    {"ferry::add", Direct<"Add">},
    {"ferry::ceil", Direct<"Ceil">},
    {"ferry::clip", Clip},
    {"ferry::div", Direct<"Div">},
    {"ferry::elu", Elu},
    {"ferry::floor", Direct<"Floor">},
    {"ferry::gelu", Gelu},
    {"ferry::isinf", Direct<"IsInf">},
    {"ferry::isnan", Direct<"IsNaN">},
    {"ferry::leaky_relu", LeakyRelu},
    {"ferry::modulo", Direct<"Mod">},
    {"ferry::prelu", PRelu},
    {"ferry::quotient", Direct<"Div">},
    {"ferry::round", Direct<"Round">},
    {"ferry::softplus", OfReals<"Softplus">},
    {"ferry::sub", Direct<"Sub">},
};

}  // namespace

std::span<const Lowering> ElementwiseLowerings() { return kLowerings; }

}  // namespace ferry::onnx_backend
