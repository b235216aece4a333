#include <cmath>

#include "ferry/backends/onnx/decompositions.h"
#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

template <const OpName& kOp>
Arg Direct(Emitter& e, const Primitive& p) {
  return e.Multi(kOp, p.args, {p.type()})[0];
}

template <const OpName& kOp>
Arg Extreme(Emitter& e, const Primitive& p) {
  return e.Extreme(kOp, p.self(), p.tensor("other"));
}

Arg Elu(Emitter& e, const Primitive& p) {
  return e.Like(kElu, {p.self()}, {{"alpha", *p.arg("alpha").AsDouble()}});
}

Arg LeakyRelu(Emitter& e, const Primitive& p) {
  return e.Like(kLeakyRelu, {p.self()},
                {{"alpha", *p.arg("slope").AsDouble()}});
}

Arg LessOrEqual(Emitter& e, const Primitive& p) {
  if (e.opset() >= 12) return Direct<kLessOrEqual>(e, p);
  const Formula a(e, p.self()), b(e, p.tensor("other"));
  return (IsFloat(p.self()->dtype()) ? (a < b).Apply(kOr, Equal(a, b))
                                     : (b < a).Apply(kNot))
      .value();
}

// ONNX does not define a negative power of an integer.
Arg IntegerPower(Emitter& e, const Primitive& p) {
  const HostTensor* known = p.tensor("exponent")->constant();
  if (known != nullptr && known->rank() == 0 && known->ToInts()[0] >= 0) {
    return e.opset() >= 12 ? Direct<kPow>(e, p)
                           : PowerBySquaring(e, p.self(), known->ToInts()[0]);
  }
  Formula base = Formula(e, p.self()).To(DType::kI64), power = base.Number(1);
  const Formula one = power;
  // Only -1, 0 and 1 have a 64th power, and for those the parity decides.
  constexpr int kBits = 6;
  const Formula exponent = Formula(e, p.tensor("exponent")).To(DType::kI64),
                two = base.Number(2);
  const Formula vanishes =
      (exponent < 0).Apply(kAnd, Equal(base.Apply(kAbs), 1).Apply(kNot));
  Formula rest = Where((exponent < 0).Apply(kOr, 63 < exponent),
                       62 + exponent.Apply(kMod, two), exponent);
  for (int bit = 0; bit < kBits; ++bit, base = base * base, rest = rest / two)
    power = power * Where(Equal(rest.Apply(kMod, two), 1), base, one);
  return Where(vanishes, one.Number(0), power).To(p.type().dtype).value();
}

Arg Power(Emitter& e, const Primitive& p) {
  return IsFloat(p.type().dtype) ? Direct<kPow>(e, p) : IntegerPower(e, p);
}

template <const OpName& kOfFlags, const OpName& kOfIntegers>
Arg Bitwise(Emitter& e, const Primitive& p) {
  if (p.type().dtype == DType::kBool) return Direct<kOfFlags>(e, p);
  if (e.opset() >= 18) return Direct<kOfIntegers>(e, p);
  if (kOfFlags != kNot) return p.NeedsOpset(18, "of integers ");
  return (-1 - Formula(e, p.self()).To(DType::kI64)).To(p.type().dtype).value();
}

Arg Fmod(Emitter& e, const Primitive& p) {
  return e.Op(kMod, {p.self(), p.tensor("other")}, p.type(), {{"fmod", 1}});
}

Arg Relu(Emitter& e, const Primitive& p) {
  if (IsFloat(p.type().dtype)) return e.Like(kRelu, {p.self()});
  return e.Extreme(kMax, p.self(), e.Scalar(0, p.type().dtype));
}

// PyTorch gives 0 for NaN, which ONNX does not promise.
Arg Sign(Emitter& e, const Primitive& p) {
  return IsInteger(p.type().dtype) ? Direct<kSign>(e, p)
                                   : SignByComparing(e, p.self());
}

// Clip's default bounds are the largest finite numbers, which would cut
// infinities.
Arg Clip(Emitter& e, const Primitive& p) {
  Value *x = p.self(), *min = p.tensor("min"), *max = p.tensor("max");
  if (!IsFloat(x->dtype())) {
    if (min != nullptr) x = e.Extreme(kMax, x, min);
    return max != nullptr ? e.Extreme(kMin, x, max) : x;
  }
  return e.Like(kClip,
                {x, min != nullptr ? min : e.Scalar(-INFINITY, x->dtype()),
                 max != nullptr ? max : e.Scalar(INFINITY, x->dtype())});
}

Arg Gelu(Emitter& e, const Primitive& p) {
  if (e.opset() < 20) return SpellOutGelu(e, p.self(), p.flag("by_tanh"));
  return e.Like(kGelu, {p.self()},
                {{"approximate", p.flag("by_tanh") ? "tanh" : "none"}});
}

// The attributes are f32, and 1/6 needs more digits than that has.
Arg HardSigmoid(Emitter& e, const Primitive& p) {
  if (p.type().dtype != DType::kF64)
    return e.Like(kHardSigmoid, {p.self()},
                  {{"alpha", 1.0 / 6}, {"beta", 0.5}});
  const Formula x(e, p.self());
  return ((x + 3).Apply(kRelu).Apply(kMin, x.Number(6)) / 6).value();
}

Arg HardSwish(Emitter& e, const Primitive& p) {
  if (e.opset() >= 14 && p.type().dtype != DType::kF64)
    return Direct<kHardSwish>(e, p);
  return e.Like(kMul, {p.self(), HardSigmoid(e, p)});
}

constexpr Lowering kElementwiseLowerings[] = {
    {"aten::abs", Direct<kAbs>},
    {"aten::acos", Direct<kAcos>},
    {"aten::acosh", Direct<kAcosh>},
    {"aten::asin", Direct<kAsin>},
    {"aten::asinh", Direct<kAsinh>},
    {"aten::atan", Direct<kAtan>},
    {"aten::atanh", Direct<kAtanh>},
    {"aten::bitwise_and", Bitwise<kAnd, kBitwiseAnd>},
    {"aten::bitwise_not", Bitwise<kNot, kBitwiseNot>},
    {"aten::bitwise_or", Bitwise<kOr, kBitwiseOr>},
    {"aten::bitwise_xor", Bitwise<kXor, kBitwiseXor>},
    {"aten::cos", Direct<kCos>},
    {"aten::cosh", Direct<kCosh>},
    {"aten::eq", Direct<kEqual>},
    {"aten::erf", Direct<kErf>},
    {"aten::exp", Direct<kExp>},
    {"aten::fmod", Fmod},
    {"aten::hardsigmoid", HardSigmoid},
    {"aten::hardswish", HardSwish},
    {"aten::le", LessOrEqual},
    {"aten::log", Direct<kLog>},
    {"aten::lt", Direct<kLess>},
    {"aten::maximum", Extreme<kMax>},
    {"aten::minimum", Extreme<kMin>},
    {"aten::mul", Direct<kMul>},
    {"aten::neg", Direct<kNeg>},
    {"aten::pow", Power},
    {"aten::reciprocal", Direct<kReciprocal>},
    {"aten::relu", Relu},
    {"aten::sigmoid", Direct<kSigmoid>},
    {"aten::sign", Sign},
    {"aten::sin", Direct<kSin>},
    {"aten::sinh", Direct<kSinh>},
    {"aten::sqrt", Direct<kSqrt>},
    {"aten::tan", Direct<kTan>},
    {"aten::tanh", Direct<kTanh>},
    {"aten::where",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op(kWhere,
                   {e.Cast(p.tensor("condition"), DType::kBool),
                    p.tensor("self"), p.tensor("other")},
                   p.type());
     }},
    {"ferry::add", Direct<kAdd>},
    {"ferry::ceil", Direct<kCeil>},
    {"ferry::clip", Clip},
    {"ferry::div", Direct<kDiv>},
    {"ferry::elu", Elu},
    {"ferry::floor", Direct<kFloor>},
    {"ferry::gelu", Gelu},
    {"ferry::isinf", Direct<kIsInf>},
    {"ferry::isnan", Direct<kIsNaN>},
    {"ferry::leaky_relu", LeakyRelu},
    {"ferry::modulo", Direct<kMod>},
    {"ferry::prelu", Direct<kPRelu>},
    {"ferry::quotient", Direct<kDiv>},
    {"ferry::round", Direct<kRound>},
    {"ferry::softplus", Direct<kSoftplus>},
    {"ferry::sub", Direct<kSub>},
};

}  // namespace

std::span<const Lowering> ElementwiseLowerings() {
  return kElementwiseLowerings;
}

}  // namespace ferry::onnx_backend
