#include "ferry/core/ops/aten/grids.h"

#include <algorithm>
#include <cmath>

#include "ferry/core/ops/promotion.h"

namespace ferry::ops {
namespace {

bool IsCodeType(DType dtype) {
  return dtype == DType::kI32 ||
         (IsInteger(dtype) && IsArithmetic(dtype) && SizeOf(dtype) < 4);
}

Grid ShapedGrid(Builder& b, const Shape& shape, const Arg& scale,
                const Arg& zero) {
  Grid grid = {scale.is_number() ? b.Tensor(scale, DType::kF32)
                                 : b.Result(scale)};
  grid.scale = grid.scale.View(shape);
  if (zero.is_none()) return grid;
  grid.zero =
      (zero.is_number() ? b.Tensor(zero, NumberType(zero)) : b.Result(zero))
          .View(shape);
  return grid;
}

// A scale or zero point that broadcasts against the tensor.
Val PerElement(const Val& parameter, const Grid& grid) {
  return grid.block > 0
             ? parameter.Call("repeat_interleave", {grid.block, grid.axis})
             : parameter;
}

// The type in which a primitive can take both the codes and the zero points;
// kUnknown if there is none.
DType SharedCodeType(DType codes, const Val& zero) {
  if (!IsCodeType(codes)) return DType::kUnknown;
  if (!zero || IsKnownWithin(zero, LimitsOf(codes))) return codes;
  return IsInteger(zero.dtype()) ? DType::kI32 : DType::kUnknown;
}

void CheckCodeLimits(Builder& b, CodeLimits limits, DType dtype) {
  b.Check(limits.low <= limits.high &&
              (!IsInteger(dtype) || (LowestInteger(dtype) <= limits.low &&
                                     limits.high <= HighestInteger(dtype))),
          "the limits must be in order, and fit the type of the codes");
}

}  // namespace

CodeLimits LimitsOf(DType dtype) {
  return {LowestInteger(dtype), HighestInteger(dtype)};
}

Grid WholeGrid(const Val& x, const Arg& scale, const Arg& zero) {
  return ShapedGrid(x.builder(), {}, scale, zero);
}

Grid GridAlong(const Val& x, int64_t axis, const Arg& scale, const Arg& zero) {
  if (x.rank() == 0) return WholeGrid(x, scale, zero);
  return ShapedGrid(x.builder(),
                    WithSize(Shape(x.rank(), 1), x.Axis(axis), x.size(axis)),
                    scale, zero);
}

bool IsKnownWithin(const Val& x, CodeLimits limits) {
  const Value* value = x.value();
  while (true) {
    if (IsInteger(value->dtype())) {
      const auto [lowest, highest] = LimitsOf(value->dtype());
      if (limits.low <= lowest && highest <= limits.high) return true;
      // A cast keeps only what its type holds.
      limits = {std::max(limits.low, lowest), std::min(limits.high, highest)};
    }
    const Node* node = value->producer;
    if (node == nullptr || !IsArithmetic(value->dtype())) return false;
    if (const HostTensor* known = value->constant()) {
      return std::ranges::all_of(known->ToDoubles(), [&](double number) {
        return number == std::floor(number) &&
               number >= static_cast<double>(limits.low) &&
               number <= static_cast<double>(limits.high);
      });
    }
    if (node->Is("ferry::clip") && IsInteger(value->dtype())) {
      return std::ranges::all_of(
          std::span(node->args).subspan(1), [&](const Arg& bound) {
            return bound.value() != nullptr &&
                   IsKnownWithin({&x.builder(), bound.value()}, limits);
          });
    }
    constexpr std::string_view kKeepValues[] = {
        "ferry::cast",   "ferry::contiguous", "ferry::copy", "ferry::expand",
        "ferry::number", "ferry::permute",    "ferry::view"};
    if (std::ranges::count(kKeepValues, node->op) == 0) return false;
    value = node->input();
  }
}

Val ToCodes(const Val& x, const Grid& grid, CodeLimits limits, DType dtype) {
  Builder& b = x.builder();
  CheckCodeLimits(b, limits, dtype);
  const DType shared = SharedCodeType(dtype, grid.zero);
  // With two 16-bit operands, PyTorch rounds after each step.
  if (shared == DType::kUnknown ||
      (IsHalf(x.dtype()) && grid.scale.dtype() == x.dtype())) {
    const Val steps = (x * (1 / PerElement(grid.scale, grid))).Call("round");
    return Clamp(grid.zero ? steps + PerElement(grid.zero, grid) : steps,
                 limits.low, limits.high)
        .To(dtype);
  }
  const Val zero =
      grid.zero ? grid.zero.To(shared) : b.Full(grid.scale.shape(), 0, shared);
  return x
      .Call("ferry::quantize",
            {grid.scale, zero, grid.axis, grid.block, limits.low, limits.high})
      .To(dtype);
}

Val ToCodesZeroFirst(const Val& x, const Grid& grid, CodeLimits limits,
                     DType dtype) {
  CheckCodeLimits(x.builder(), limits, dtype);
  const Val steps =
      x * (1 / PerElement(grid.scale, grid)) + PerElement(grid.zero, grid);
  return Clamp(steps.Call("round"), limits.low, limits.high).To(dtype);
}

Val FromCodes(const Val& codes, const Grid& grid, CodeLimits limits) {
  const DType shared = SharedCodeType(codes.dtype(), grid.zero),
              result = grid.scale.dtype();
  if (shared == DType::kUnknown) {
    const Val scale = PerElement(grid.scale, grid).Widened();
    Val steps = codes.To(scale.dtype());
    if (grid.zero) steps = steps - PerElement(grid.zero, grid);
    return (steps * scale).To(result);
  }
  const CodeLimits nibble =
      IsUnsigned(shared) ? CodeLimits{0, 15} : CodeLimits{-8, 7};
  const bool narrow = SizeOf(shared) == 1 && nibble.low <= limits.low &&
                      limits.high <= nibble.high;
  return codes.To(shared).Call(
      "ferry::dequantize",
      {grid.scale, grid.zero ? grid.zero.To(shared) : Val(), grid.axis,
       grid.block, narrow ? 4 : BitsOf(shared)});
}

}  // namespace ferry::ops
