#include <algorithm>
#include <cmath>
#include <numbers>

#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

// Lets a string literal be a template argument.
template <size_t kSize>
struct Name {
  constexpr Name(
      const char (&literal)[kSize]) {  // NOLINT(google-explicit-constructor)
    std::copy_n(literal, kSize, text);
  }
  char text[kSize];
};

template <Name kOp>
Arg Direct(Emitter& e, const Primitive& p) {
  return e.Multi(kOp.text, p.args, {p.type()})[0];
}

template <Name kOp>
Arg WithAlpha(Emitter& e, const Primitive& p) {
  return e.Like(kOp.text, {p.input()}, {{"alpha", *p.args[1].AsDouble()}});
}

template <Name kOp>
Arg Bitwise(Emitter& e, const Primitive& p) {
  const std::string logical = kOp.text;
  if (p.type().dtype == DType::kBool)
    return e.Multi(logical, p.args, {p.type()})[0];
  return e.opset() < 18 ? p.NeedsOpset(18)
                        : e.Multi("Bitwise" + logical, p.args, {p.type()})[0];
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
  return e.Like("Max", {p.input(), e.Scalar(0, p.type().dtype)});
}

Arg Sign(Emitter& e, const Primitive& p) {
  Value* sign = e.Like("Sign", {p.input()});
  if (!IsFloat(sign->dtype())) return sign;
  return e.Where(e.Test("IsNaN", {p.input()}), e.Scalar(0, sign->dtype()),
                 sign);
}

// Clip's default bounds are the largest finite numbers, which would cut
// infinities.
Arg Clip(Emitter& e, const Primitive& p) {
  const auto bound = [&](size_t i, double open) {
    return p.input(i) || !IsFloat(p.type().dtype)
               ? p.input(i)
               : e.Scalar(open, p.type().dtype);
  };
  return e.Like("Clip", {p.input(), bound(1, -INFINITY), bound(2, INFINITY)});
}

Arg Gelu(Emitter& e, const Primitive& p) {
  Value* x = p.input();
  const bool by_tanh = p.flag(1);
  if (e.opset() >= 20)
    return e.Like("Gelu", {x}, {{"approximate", by_tanh ? "tanh" : "none"}});
  const auto with = [&](std::string_view op, Value* a, double b) {
    return e.Like(op, {a, e.Scalar(b, x->dtype())});
  };
  Value* curve = nullptr;
  if (by_tanh) {
    Value* cubic = e.Like("Add", {x, with("Mul", with("Pow", x, 3), 0.044715)});
    curve =
        e.Like("Tanh", {with("Mul", cubic, std::sqrt(2 / std::numbers::pi))});
  } else {
    curve = e.Like("Erf", {with("Div", x, std::numbers::sqrt2)});
  }
  return with("Mul", e.Like("Mul", {x, with("Add", curve, 1)}), 0.5);
}

Arg HardSigmoid(Emitter& e, const Primitive& p) {
  return e.Like("HardSigmoid", {p.input()},
                {{"alpha", 1.0 / 6}, {"beta", 0.5}});
}

constexpr Lowering kLowerings[] = {
    {"aten::abs", Direct<"Abs">},
    {"aten::acos", Direct<"Acos">},
    {"aten::acosh", Direct<"Acosh">},
    {"aten::asin", Direct<"Asin">},
    {"aten::asinh", Direct<"Asinh">},
    {"aten::atan", Direct<"Atan">},
    {"aten::atanh", Direct<"Atanh">},
    {"aten::bitwise_and", Bitwise<"And">},
    {"aten::bitwise_not", Bitwise<"Not">},
    {"aten::bitwise_or", Bitwise<"Or">},
    {"aten::bitwise_xor", Bitwise<"Xor">},
    {"aten::cos", Direct<"Cos">},
    {"aten::cosh", Direct<"Cosh">},
    {"aten::eq", Direct<"Equal">},
    {"aten::erf", Direct<"Erf">},
    {"aten::exp", Direct<"Exp">},
    {"aten::fmod", Fmod},
    {"aten::hardsigmoid", HardSigmoid},
    {"aten::hardswish", Direct<"HardSwish">},
    {"aten::le", Direct<"LessOrEqual">},
    {"aten::log", Direct<"Log">},
    {"aten::lt", Direct<"Less">},
    {"aten::maximum", Direct<"Max">},
    {"aten::minimum", Direct<"Min">},
    {"aten::mul", Direct<"Mul">},
    {"aten::neg", Direct<"Neg">},
    {"aten::pow", Direct<"Pow">},
    {"aten::reciprocal", Direct<"Reciprocal">},
    {"aten::relu", Relu},
    {"aten::sigmoid", Direct<"Sigmoid">},
    {"aten::sign", Sign},
    {"aten::sin", Direct<"Sin">},
    {"aten::sinh", Direct<"Sinh">},
    {"aten::sqrt", Direct<"Sqrt">},
    {"aten::tan", Direct<"Tan">},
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
    {"ferry::elu", WithAlpha<"Elu">},
    {"ferry::floor", Direct<"Floor">},
    {"ferry::gelu", Gelu},
    {"ferry::isinf", Direct<"IsInf">},
    {"ferry::isnan", Direct<"IsNaN">},
    {"ferry::leaky_relu", WithAlpha<"LeakyRelu">},
    {"ferry::modulo", Direct<"Mod">},
    {"ferry::prelu", Direct<"PRelu">},
    {"ferry::quotient", Direct<"Div">},
    {"ferry::round", Direct<"Round">},
    {"ferry::softplus", Direct<"Softplus">},
    {"ferry::sub", Direct<"Sub">},
};

}  // namespace

std::span<const Lowering> ElementwiseLowerings() { return kLowerings; }

}  // namespace ferry::onnx_backend
