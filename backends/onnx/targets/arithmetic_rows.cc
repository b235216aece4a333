// Elementwise operators, reductions and draws that ONNX Runtime gets wrong.

#include <bit>
#include <cmath>
#include <numbers>

#include "ferry/backends/onnx/bounds.h"
#include "ferry/backends/onnx/decompositions.h"
#include "ferry/backends/onnx/targets/portable_rows.h"

namespace ferry::onnx_backend {
namespace {

bool IsIntegral(const Value& value) { return IsInteger(value.dtype()); }

// The types that are computed as i64, for lack of kernels of their own.
bool IsWideInteger(const Value& value) {
  return IsIntegral(value) && SizeOf(value.dtype()) >= 4 &&
         value.dtype() != DType::kI32;
}

bool MayExceed32Bits(const Emitter& e, const Match& m) {
  const auto fits = [&](const Value* x) {
    return ElementBounds(e.sizes(), x).IsWithin(-0x1p31, 0x1p31 - 1);
  };
  return !fits(m["a"]) || !fits(m["b"]);
}

Value* ChooseByComparing(Emitter& e, const Match& m) {
  return e.ExtremeByComparing(m.root().op, m["a"], m["b"]);
}

Value* ReduceByIndex(Emitter& e, const Match& m) {
  Value* x = m.root().input();
  for (const int64_t axis : ReducedAxes(m.root())) {
    const Shape shape = WithSize(x->shape(), axis, 1);
    Value* index = e.Op(m.root().Is(kReduceMax) ? kArgMax : kArgMin, {x},
                        {DType::kI64, shape}, {{"axis", axis}});
    x = e.Op(kGatherElements, {x, index}, {x->dtype(), shape},
             {{"axis", axis}});
  }
  return e.Reshape(x, m.type().shape);
}

bool HasOneExponent(const Emitter&, const Match& m) {
  return m["exponent"]->rank() == 0;
}

Value* RaiseByMultiplying(Emitter& e, const Match& m) {
  return PowerBySquaring(e, m["x"], m["exponent"]->constant()->ToInts()[0]);
}

Value* RemainderByDividing(Emitter& e, const Match& m) {
  Value* quotient = e.Op(kDiv, {m["a"], m["b"]}, m.type());
  return e.Op(kSub, {m["a"], e.Like(kMul, {quotient, m["b"]})}, m.type());
}

// In x * (erf(x / c) + 1), a NaN of x reaches the result anyway.
bool IsNotInGelu(const Emitter&, const Match& m) {
  const Node* quotient = m["x"]->DefinedBy(kDiv);
  const Node* sum = m.OnlyUser(m.root().output());
  const Node* product =
      sum != nullptr && sum->Is(kAdd) ? m.OnlyUser(sum->output()) : nullptr;
  return quotient == nullptr || product == nullptr || !product->Is(kMul) ||
         product->input() != quotient->input() ||
         !std::isnormal(Filling(quotient->input(1)).value_or(0));
}

Value* KeepNaN(Emitter& e, const Match& m) {
  return e.Where(e.Test(kIsNaN, {m["x"]}), m["x"], e.Like(kErf, {m["x"]}));
}

bool HasAwkwardLength(const Emitter& e, const Match& m) {
  const Expr length =
      m.root().Is(kSTFT) ? m["window"]->shape()[0] : m.type().shape[1];
  return !std::has_single_bit(
      static_cast<uint64_t>(e.sizes().Simplify(length).AsInt().value_or(0)));
}

Value* TransformInF64(Emitter& e, const Match& m) {
  std::vector<Arg> inputs = m.root().args;
  for (Arg& input : inputs) {
    if (IsFloat(input.value()->dtype()))
      input = e.Cast(input.value(), DType::kF64);
  }
  return e.Cast(e.Multi(m.root().op, std::move(inputs),
                        {{DType::kF64, m.type().shape}}, m.root().attrs)[0],
                DType::kF32);
}

// Each binary digit is a mask of Dropout.
Formula UniformFromDropout(Emitter& e, const Shape& shape) {
  constexpr int kDigits = 24;
  std::vector<double> digits(kDigits);
  for (int i = 0; i < kDigits; ++i) digits[i] = std::ldexp(1, -1 - i);
  Value* all = e.Expand(
      e.Constant(HostTensor::FromDoubles(DType::kF32, {kDigits}, digits)),
      Joined(shape, {kDigits}));
  // The mask is what is used: without it, the node is removed even in training
  // mode.
  Value* mask = e.Multi(
      kDropout, {all, e.Scalar(0.5, DType::kF32), e.Scalar(1, DType::kBool)},
      {all->type, {DType::kBool, all->shape()}})[1];
  return (Formula(e, mask).To(DType::kF32) * Formula(e, all))
      .Reduce(kReduceSum, {std::ssize(shape)}, false);
}

Value* DrawByDropout(Emitter& e, const Match& m) {
  const Formula unit = UniformFromDropout(e, m.type().shape);
  if (m.root().Is(kRandomUniformLike)) return unit.value();
  const Formula radius = (-2 * (1 - unit).Apply(kLog)).Apply(kSqrt);
  return (radius *
          (UniformFromDropout(e, m.type().shape) * (2 * std::numbers::pi))
              .Apply(kCos))
      .value();
}

}  // namespace

Rows ArithmeticRows() {
  return {
      {.name = "extremes-of-i64",
       .reason = "Max and Min misorder i64 values that differ in bit 31",
       .seen_in = kInBoth,
       .pattern = Op({kMax, kMin}, {"a", "b"}).Where(IsWideInteger),
       .when = MayExceed32Bits,
       .rewrite = ChooseByComparing},
      {.name = "reduced-extremes-of-i64",
       .reason =
           "ReduceMax and ReduceMin misorder i64 values that differ in bit 31",
       .seen_in = kInBoth,
       .pattern = Op({kReduceMax, kReduceMin}).Where(IsWideInteger),
       .rewrite = ReduceByIndex},
      {.name = "sign-of-i64",
       .reason = "Sign misreads i64 values in which bit 31 is set",
       .seen_in = kInBoth,
       .pattern = Op(kSign, {"x"}).Where(IsWideInteger),
       .rewrite = [](Emitter& e,
                     const Match& m) { return SignByComparing(e, m["x"]); }},
      {.name = "power-of-integers",
       .reason = "Pow computes integers in f64",
       .seen_in = kInBoth,
       .pattern = Op(kPow, {"x", Constant("exponent")}).Where(IsIntegral),
       .when = HasOneExponent,
       .rewrite = RaiseByMultiplying},
      {.name = "remainder-of-integers",
       .reason = "Mod with fmod=1 computes integers in f64",
       .seen_in = kInBoth,
       .pattern = Op(kMod, {"a", "b"}).With("fmod", 1).Where(IsIntegral),
       .rewrite = RemainderByDividing},
      {.name = "erf-of-nan",
       .reason = "Erf gives 1 for NaN",
       .seen_in = kInBoth,
       .pattern = Op(kErf, {"x"}),
       .when = IsNotInGelu,
       .rewrite = KeepNaN},
      {.name = "dft-of-f32",
       .reason =
           "DFT of f32 loses four digits unless the length is a power of two",
       .seen_in = kInBoth,
       .pattern = Op(kDFT, {"x"}).Where(OfType(DType::kF32)),
       .when = HasAwkwardLength,
       .rewrite = TransformInF64},
      {.name = "stft-of-f32",
       .reason =
           "STFT of f32 loses three digits unless a frame is a power of two",
       .seen_in = kInBoth,
       .pattern = Op(kSTFT, {"x", "hop", "window", "frame"})
                      .Where(OfType(DType::kF32)),
       .when = HasAwkwardLength,
       .rewrite = TransformInF64},
      {.name = "random-from-opset-22",
       .reason = "RandomUniformLike and RandomNormalLike have no kernel from "
                 "opset 22",
       .seen_in = kInBoth,
       .pattern = Op({kRandomUniformLike, kRandomNormalLike}),
       .when = [](const Emitter& e, const Match&) { return e.opset() >= 22; },
       .rewrite = DrawByDropout},
  };
}

}  // namespace ferry::onnx_backend
