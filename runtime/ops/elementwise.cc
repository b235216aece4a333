#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/deferred.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

using enum kernels::BinaryOp;
using enum kernels::UnaryOp;
using enum Placement;
using enum Trait;

template <UnaryOp kOp>
Values Unary(Call& c) {
  return {Map(c,
              {kOp, c.FloatAttribute("alpha"),
               c.FloatAttribute(kOp == kSelu ? "gamma" : "beta")},
              c.input(0))};
}

// Also for the operators that take any number of inputs.
Tensor CombineInputs(Call& c, BinaryOp op) {
  Tensor result = c.input(0);
  for (int i = 1; i < c.input_count(); ++i)
    result = Zip(c, op, result, c.input(i));
  return result;
}

template <BinaryOp kOp>
Values Binary(Call& c) {
  return {CombineInputs(c, kOp)};
}

Values RunMean(Call& c) {
  return {Div(c, CombineInputs(c, kAdd), IntScalar(c.input_count()))};
}
Values RunMod(Call& c) {
  return {CombineInputs(c, c.Flag("fmod") ? kFmod : kMod)};
}
Values RunBitShift(Call& c) {
  return {CombineInputs(c, c.Choice<bool>("direction", {"LEFT", "RIGHT"})
                               ? kShiftRight
                               : kShiftLeft)};
}
Values RunGelu(Call& c) {
  return {Map(
      c, c.Choice<bool>("approximate", {"none", "tanh"}) ? kGeluTanh : kGelu,
      c.input(0))};
}
Values RunShrink(Call& c) {
  return {Map(c, {kShrink, c.FloatAttribute("lambd"), c.FloatAttribute("bias")},
              c.input(0))};
}
Values RunWhere(Call& c) {
  return {Where(c, c.input(0), c.input(1), c.input(2))};
}

Values RunIsInf(Call& c) {
  return {Map(c,
              {kIsInf, c.Flag("detect_positive") ? 1.0 : 0.0,
               c.Flag("detect_negative") ? 1.0 : 0.0},
              c.input(0))};
}

Values RunClip(Call& c) {
  const Tensor &low = c.input(1), &high = c.input(2);
  if (low.numel() != 1 || high.numel() != 1)
    return c.Fail("each bound must be one number");
  return {Clamp(c, c.input(0), low.Reshaped({}), high.Reshaped({}))};
}

Values RunCast(Call& c) {
  return {Cast(
      c, c.input(0), c.DTypeAttribute("to", c.input(1).dtype),
      c.Flag("saturate", true),
      c.Choice<kernels::Rounding>("round_mode", {"up", "down", "nearest"}))};
}

Values RunBitCast(Call& c) {
  Tensor x = c.input(0);
  const DType dtype = DTypeFromOnnx(c.IntAttribute("to"));
  if (BitsOf(dtype) != BitsOf(x.dtype))
    return c.Fail(x.dtype, " and ", dtype, " differ in width");
  if (x.buffer->deferred != nullptr) x = Materialize(c, x);
  x.dtype = dtype;
  return {x};
}

constexpr Operator kElementwiseOperators[] = {
    {"Abs", Unary<kAbs>, kSizesOnHost},
    {"Acos", Unary<kAcos>},
    {"Acosh", Unary<kAcosh>},
    {"Add", Binary<kAdd>, kSizesOnHost, kElementwise},
    {"And", Binary<kAnd>, kSizesOnHost},
    {"Asin", Unary<kAsin>},
    {"Asinh", Unary<kAsinh>},
    {"Atan", Unary<kAtan>},
    {"Atanh", Unary<kAtanh>},
    {"BitCast", RunBitCast},
    {"BitShift", RunBitShift},
    {"BitwiseAnd", Binary<kAnd>},
    {"BitwiseNot", Unary<kBitwiseNot>},
    {"BitwiseOr", Binary<kOr>},
    {"BitwiseXor", Binary<kXor>},
    {"Cast", RunCast, kSizesOnHost},
    {"CastLike", RunCast, kSizesOnHost},
    {"Ceil", Unary<kCeil>, kSizesOnHost},
    {"Celu", Unary<kCelu>},
    {"Clip", RunClip, kSizesOnHost},
    {"Cos", Unary<kCos>},
    {"Cosh", Unary<kCosh>},
    {"Div", Binary<kDiv>, kSizesOnHost, kElementwise},
    {"Elu", Unary<kElu>},
    {"Equal", Binary<kEqual>, kSizesOnHost},
    {"Erf", Unary<kErf>, kDevice, kElementwise},
    {"Exp", Unary<kExp>, kDevice, kElementwise},
    {"Floor", Unary<kFloor>, kSizesOnHost},
    {"Gelu", RunGelu, kDevice, kElementwise},
    {"Greater", Binary<kGreater>, kSizesOnHost},
    {"GreaterOrEqual", Binary<kGreaterOrEqual>, kSizesOnHost},
    {"HardSigmoid", Unary<kHardSigmoid>, kDevice, kElementwise},
    {"HardSwish", Unary<kHardSwish>, kDevice, kElementwise},
    {"IsInf", RunIsInf},
    {"IsNaN", Unary<kIsNaN>},
    {"LeakyRelu", Unary<kLeakyRelu>},
    {"Less", Binary<kLess>, kSizesOnHost},
    {"LessOrEqual", Binary<kLessOrEqual>, kSizesOnHost},
    {"Log", Unary<kLog>},
    {"Max", Binary<kMax>, kSizesOnHost},
    {"Mean", RunMean},
    {"Min", Binary<kMin>, kSizesOnHost},
    {"Mod", RunMod, kSizesOnHost},
    {"Mul", Binary<kMul>, kSizesOnHost, kElementwise},
    {"Neg", Unary<kNeg>, kSizesOnHost, kElementwise},
    {"Not", Unary<kNot>, kSizesOnHost},
    {"Or", Binary<kOr>, kSizesOnHost},
    {"PRelu", Binary<kPRelu>},
    {"Pow", Binary<kPow>, kSizesOnHost, kElementwise},
    {"Reciprocal", Unary<kReciprocal>, kSizesOnHost},
    {"Relu", Unary<kRelu>, kDevice, kElementwise},
    {"Round", Unary<kRound>, kSizesOnHost},
    {"Selu", Unary<kSelu>},
    {"Shrink", RunShrink},
    {"Sigmoid", Unary<kSigmoid>, kDevice, kElementwise},
    {"Sign", Unary<kSign>, kSizesOnHost},
    {"Sin", Unary<kSin>},
    {"Sinh", Unary<kSinh>},
    {"Softplus", Unary<kSoftplus>},
    {"Softsign", Unary<kSoftsign>},
    {"Sqrt", Unary<kSqrt>, kSizesOnHost, kElementwise},
    {"Sub", Binary<kSub>, kSizesOnHost, kElementwise},
    {"Sum", Binary<kAdd>},
    {"Tan", Unary<kTan>},
    {"Tanh", Unary<kTanh>, kDevice, kElementwise},
    {"ThresholdedRelu", Unary<kThresholdedRelu>},
    {"Where", RunWhere, kSizesOnHost},
    {"Xor", Binary<kXor>, kSizesOnHost},
};

}  // namespace

Operators ElementwiseOperators() { return kElementwiseOperators; }

}  // namespace ferry::runtime
