#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"
#include "ferry/runtime/ops/windows.h"

namespace ferry::runtime {
namespace {

// Makes a scale or zero point, of the whole of `x` or of each slice along an
// axis, broadcast against it.
Tensor PerAxis(Compute& c, const Tensor& parameter, const Tensor& x,
               int64_t axis) {
  if (parameter.numel() == 1) return parameter.Reshaped({});
  axis = c.Axis(axis, x.rank());
  if (parameter.shape != Dims{x.dim(axis)})
    return c.Fail(parameter, " does not fit axis ", axis, " of ", x);
  return parameter.Reshaped(Replaced(Dims(x.rank(), 1), axis, x.dim(axis)));
}

// The same for input `index` of an operator that also knows blocks.
Tensor Parameter(Call& c, int index, const Tensor& x) {
  const Tensor& parameter = c.input(index);
  const int64_t block = c.IntAttribute("block_size");
  if (block <= 0 || !parameter.present())
    return PerAxis(c, parameter, x, c.IntAttribute("axis", 1));
  const int axis = c.Axis(c.IntAttribute("axis"), x.rank());
  if (parameter.shape !=
      Replaced(x.shape, axis, (x.dim(axis) - 1) / block + 1)) {
    return c.Fail(parameter, " does not fit blocks of ", block, " along axis ",
                  axis, " of ", x);
  }
  return Gather(
      c, parameter,
      SelectSlices(parameter, Div(c, Iota(c, x.dim(axis)), IntScalar(block)),
                   axis));
}

// x - zero, in f32 for the float types and in i64 for the others.
Tensor Centered(Compute& c, const Tensor& x, const Tensor& zero) {
  return zero.present() ? Sub(c, Widen(c, x), Widen(c, zero)) : Widen(c, x);
}

// Rounds and saturates a quotient by the scale.
Tensor Quantize(Compute& c, const Tensor& quotient, const Tensor& zero,
                DType dtype, bool saturate = true) {
  Tensor y = Cast(c, quotient, DType::kF64);
  if (!IsFloat(dtype)) y = Map(c, UnaryOp::kRound, y);
  if (zero.present()) y = Add(c, y, Widen(c, zero));
  if (!IsFloat(dtype))
    y = Clamp(c, y, IntScalar(LowestInteger(dtype)),
              IntScalar(HighestInteger(dtype)));
  return Cast(c, y, dtype, saturate);
}

Values RunQuantizeLinear(Call& c) {
  const Tensor &x = c.input(0), scale = Parameter(c, 1, x),
               zero = Parameter(c, 2, x);
  const DType precision = c.DTypeAttribute(
      "precision", IsFloat(scale.dtype) && IsArithmetic(scale.dtype)
                       ? scale.dtype
                       : DType::kF32);
  if (!IsArithmetic(precision)) return c.Fail("cannot divide in ", precision);
  const Tensor quotient =
      Div(c, Cast(c, x, precision), Cast(c, scale, precision));
  return {Quantize(c, quotient, zero,
                   c.DTypeAttribute("output_dtype",
                                    zero.present() ? zero.dtype : DType::kU8),
                   c.Flag("saturate", true))};
}

Values RunDequantizeLinear(Call& c) {
  const Tensor &x = c.input(0), zero = Cast(c, Parameter(c, 2, x), DType::kF32),
               wide = Cast(c, x, DType::kF32);
  const Tensor y =
      Mul(c, Centered(c, wide, zero), Widen(c, Parameter(c, 1, x)));
  return {Cast(c, y, c.DTypeAttribute("output_dtype", c.input(1).dtype))};
}

// A vector belongs to the rows of the left matrix, or the columns of the right.
Tensor PerRow(const Tensor& parameter) {
  if (parameter.numel() == 1) return parameter.Reshaped({});
  return parameter.rank() == 1 ? parameter.Reshaped({parameter.numel(), 1})
                               : parameter;
}

Tensor IntegerProduct(Compute& c, const Tensor& a, const Tensor& a_zero,
                      const Tensor& b, const Tensor& b_zero) {
  return NumpyMatMul(c, Centered(c, a, PerRow(a_zero)), Centered(c, b, b_zero));
}

Tensor IntegerConvolution(Call& c, const Tensor& x_zero, const Tensor& w,
                          const Tensor& w_zero, const Tensor& bias) {
  const Tensor& x = c.input(0);
  return Convolve(c, Centered(c, x, PerAxis(c, x_zero, x, 1)),
                  Centered(c, w, PerAxis(c, w_zero, w, 0)), bias);
}

// For the QLinear operators, whose inputs 6 and 7 describe the output.
Tensor Requantize(Call& c, const Tensor& sums, const Tensor& a_scale,
                  const Tensor& b_scale) {
  const Tensor factor =
      Div(c, Mul(c, Widen(c, a_scale), b_scale), PerRow(c.input(6)));
  return Quantize(c, Mul(c, Cast(c, sums, DType::kF32), factor),
                  PerRow(c.input(7)), c.input(7).dtype);
}

Values RunMatMulInteger(Call& c) {
  return {
      Cast(c, IntegerProduct(c, c.input(0), c.input(2), c.input(1), c.input(3)),
           DType::kI32)};
}

Values RunConvInteger(Call& c) {
  return {Cast(c, IntegerConvolution(c, c.input(2), c.input(1), c.input(3), {}),
               DType::kI32)};
}

Values RunQLinearMatMul(Call& c) {
  if (IsFloat(c.input(0).dtype) != IsFloat(c.input(3).dtype))
    return c.Unsupported("cannot multiply ", c.input(0), " by ", c.input(3));
  return {Requantize(
      c, IntegerProduct(c, c.input(0), c.input(2), c.input(3), c.input(5)),
      PerRow(c.input(1)), c.input(4))};
}

Values RunQLinearConv(Call& c) {
  const Tensor sums =
      IntegerConvolution(c, c.input(2), c.input(3), c.input(5), c.input(8));
  return {
      Requantize(c, sums, PerRow(c.input(1)), PerAxis(c, c.input(4), sums, 1))};
}

constexpr Operator kQuantizationOperators[] = {
    {"ConvInteger", RunConvInteger},
    {"DequantizeLinear", RunDequantizeLinear},
    {"MatMulInteger", RunMatMulInteger},
    {"QLinearConv", RunQLinearConv},
    {"QLinearMatMul", RunQLinearMatMul},
    {"QuantizeLinear", RunQuantizeLinear},
};

}  // namespace

Operators QuantizationOperators() { return kQuantizationOperators; }

}  // namespace ferry::runtime
