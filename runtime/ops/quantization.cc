#include "ferry/runtime/ops/quantization.h"

#include <algorithm>
#include <cmath>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/deferred.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"
#include "ferry/runtime/ops/windows.h"

namespace ferry::runtime {

kernels::QuantizedMatrix QuantizedMatrixOf(Compute& c, const Tensor& x,
                                           const Tensor& scale,
                                           const Tensor& zero, int64_t axis,
                                           int64_t block) {
  const bool blocked = block > 0,
             varies = blocked || scale.numel() != 1 || zero.numel() != 1;
  // A weight keeps its rows, which products need. Others are one long row.
  const bool has_rows = x.rank() == 2 && x.present() && x.buffer->is_stored;
  axis = varies ? c.Axis(axis, x.rank()) : has_rows ? 0 : -1;
  const int64_t length = axis < 0 ? 1 : x.dim(axis),
                inner = x.Volume(axis + 1, x.rank()),
                groups =
                    blocked && length > 0 ? (length - 1) / block + 1 : length;
  const bool along_rows = axis != x.rank() - 1 || !varies;
  kernels::QuantizedMatrix matrix = {
      .rows = x.Volume(0, along_rows ? axis + 1 : axis),
      .columns = along_rows ? inner : length};
  if (along_rows) matrix.period = std::max<int64_t>(length, 1);
  if (blocked) (along_rows ? matrix.row_block : matrix.column_block) = block;
  matrix.codes = NumbersOf(c, x);
  matrix.codes.row_stride = matrix.columns;
  const auto describe = [&](const Tensor& given, kernels::Numbers& numbers) {
    if (!given.present()) return;
    numbers = NumbersOf(c, given);
    if (!blocked) {
      if (given.numel() == 1) return;
      if (given.shape != Dims{length})
        c.Fail(given, " does not fit axis ", axis, " of ", x);
      (along_rows ? numbers.row_stride : numbers.column_stride) = 1;
      return;
    }
    if (given.shape != Replaced(x.shape, axis, groups)) {
      c.Fail(given, " does not fit blocks of ", block, " along axis ", axis,
             " of ", x);
    }
    numbers.column_stride = 1;
    numbers.row_stride = along_rows ? inner : groups;
    numbers.outer_stride = along_rows ? groups * inner : 0;
  };
  describe(scale, matrix.scales);
  describe(zero, matrix.zeros);
  return matrix;
}

namespace {

bool IsByte(DType dtype) { return dtype == DType::kU8 || dtype == DType::kI8; }

Tensor QuantizeToBytes(Compute& c, const Tensor& x, const Tensor& scale,
                       const Tensor& zero, DType dtype, int64_t axis = 0,
                       int64_t block = 0) {
  Tensor out = c.New(dtype, x.shape);
  c.Launch(kernels::Quantize{
      out.numel(), QuantizedMatrixOf(c, x, scale, zero, axis, block),
      c.View(out), static_cast<float>(LowestInteger(dtype))});
  return out;
}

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
  const Tensor &x = c.input(0), &scale = c.input(1), &zero = c.input(2);
  const DType precision = c.DTypeAttribute(
      "precision", IsFloat(scale.dtype) && IsArithmetic(scale.dtype)
                       ? scale.dtype
                       : DType::kF32);
  const DType dtype = c.DTypeAttribute(
      "output_dtype", zero.present() ? zero.dtype : DType::kU8);
  if (!IsArithmetic(precision)) return c.Fail("cannot divide in ", precision);
  if (precision == DType::kF32 && IsByte(dtype) &&
      (!zero.present() || zero.dtype == dtype)) {
    return {QuantizeToBytes(c, Cast(c, x, precision), Cast(c, scale, precision),
                            zero, dtype, c.IntAttribute("axis", 1),
                            c.IntAttribute("block_size"))};
  }
  const Tensor quotient =
      Div(c, Cast(c, x, precision), Cast(c, Parameter(c, 1, x), precision));
  return {Quantize(c, quotient, Parameter(c, 2, x), dtype,
                   c.Flag("saturate", true))};
}

Values RunDequantizeLinear(Call& c) {
  const auto readable = [&](const Tensor& x) {
    return IsFloat(x.dtype) && !IsArithmetic(x.dtype) ? Widen(c, x) : x;
  };
  const Tensor x = readable(c.input(0)), scale = readable(c.input(1)),
               zero = readable(c.input(2));
  const DType dtype = c.DTypeAttribute("output_dtype", c.input(1).dtype);
  if (!IsFloat(dtype) || !IsArithmetic(dtype))
    return c.Fail("its result cannot be ", dtype);
  return {Dequantized(
      c,
      QuantizedMatrixOf(c, x, scale, zero, c.IntAttribute("axis", 1),
                        c.IntAttribute("block_size")),
      {x, scale, zero}, dtype, x.shape)};
}

Values RunDynamicQuantizeLinear(Call& c) {
  const Tensor& x = c.input(0);
  const auto extreme = [&](BinaryOp op) {
    return static_cast<float>(c.Double(Reduce(c, op, x.Flat(), {0})));
  };
  const float low = std::min(extreme(BinaryOp::kMin), 0.0F),
              high = std::max(extreme(BinaryOp::kMax), 0.0F);
  // As ONNX Runtime has it; ONNX's formula divides by 0 if all of x is 0.
  const float step = high == low ? 1 : (high - low) / 255;
  const float level = std::nearbyint(-low / step);
  const Tensor scale = Scalar(DType::kF32, step),
               zero =
                   Scalar(DType::kU8, level > 0 ? std::min(level, 255.F) : 0);
  return {QuantizeToBytes(c, x, scale, zero, DType::kU8), c.Resident(scale),
          c.Resident(zero)};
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
  const Tensor &a = c.input(0), &b = c.input(1), &a_zero = c.input(2),
               &b_zero = c.input(3);
  if (b.rank() == 2 && a_zero.numel() == 1 && b_zero.rank() <= 1 &&
      b.buffer->is_stored && c.on_host()) {
    const auto centered = [&](const Tensor& x, const Tensor& zero) {
      return Dequantized(c, QuantizedMatrixOf(c, x, {}, zero, -1), {x, zero},
                         DType::kF32, x.shape);
    };
    return {NumpyMatMul(c, centered(a, a_zero), centered(b, b_zero),
                        {.of_bytes = true})};
  }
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
    {"DynamicQuantizeLinear", RunDynamicQuantizeLinear},
    {"MatMulInteger", RunMatMulInteger},
    {"QLinearConv", RunQLinearConv},
    {"QLinearMatMul", RunQLinearMatMul},
    {"QuantizeLinear", RunQuantizeLinear},
};

}  // namespace

Operators QuantizationOperators() { return kQuantizationOperators; }

}  // namespace ferry::runtime
