#include "ferry/core/frontends/torchscript/quantized_tensor.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"

namespace ferry::torchscript {
namespace {

void CheckGrid(Machine& machine, const Grid& grid) {
  for (const Datum& part : {grid.scale, grid.zero_point}) {
    if (!part.is_number() && !part.is_tensor()) {
      machine.Fail(absl::StrCat("a scale or a zero point is needed, not ",
                                part.Describe()));
    }
  }
  if (const std::optional<double> scale = grid.scale.arg.AsDouble();
      scale && !(*scale >= std::numeric_limits<float>::min() &&
                 *scale <= std::numeric_limits<float>::max())) {
    machine.Fail(
        absl::StrCat("a scale must be positive and finite, not ", *scale));
  }
  if (const std::optional<double> zero = grid.zero_point.arg.AsDouble();
      zero && (!grid.zero_point.arg.AsInt() || grid.zero() < grid.lowest() ||
               grid.zero() > grid.highest())) {
    machine.Fail(absl::StrCat("the zero point ", *zero,
                              " is not an integer from ", grid.lowest(), " to ",
                              grid.highest()));
  }
}

// Calls the quantize or dequantize operator that takes this grid.
Arg CallWithGrid(Machine& machine, std::string_view verb, const Arg& input,
                 const Grid& grid) {
  const auto operand = [&](const Datum& part, DType dtype) {
    return part.is_tensor() || grid.is_literal()
               ? part.arg
               : machine.Emit("aten::scalar_tensor", {part.arg},
                              {{"dtype", dtype}});
  };
  std::vector<Arg> args = {input, operand(grid.scale, DType::kF32),
                           operand(grid.zero_point, grid.dtype)};
  if (grid.per_channel()) {
    // Bytes would wrap as they are subtracted.
    args[2] = machine.Emit("aten::to", {args[2]}, {{"dtype", DType::kI64}});
    args.emplace_back(machine.Fixed(grid.axis));
  }
  args.insert(args.end(), {grid.lowest(), grid.highest(), grid.dtype});
  return machine.Emit(
      absl::StrCat("quantized_decomposed::", verb,
                   grid.per_channel() ? "_per_channel" : "_per_tensor"),
      std::move(args));
}

}  // namespace

int64_t Grid::CodeFor(double value) const {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const float steps =
      static_cast<float>(std::clamp(value, -kLargest, kLargest)) * (1 / step());
  return static_cast<int64_t>(std::clamp<double>(
      std::nearbyint(steps) + static_cast<double>(zero()),
      static_cast<double>(lowest()), static_cast<double>(highest())));
}

Datum NewQuantized(Machine& machine, const Quantized& tensor) {
  const Grid& grid = tensor.grid;
  CheckGrid(machine, grid);
  if (!machine.ok()) return {};
  return machine.New(
      Datum::Kind::kQuantized,
      {Datum::Tensor(tensor.codes), grid.scale, grid.zero_point, grid.axis});
}

void SetGrid(Machine& machine, const Datum& tensor, const Grid& grid) {
  if (!machine.ok()) return;
  machine.Edit(tensor).items = {tensor.codes(), grid.scale, grid.zero_point,
                                grid.axis};
}

Quantized PartsOfQuantized(Machine& machine, const Datum& tensor) {
  if (!tensor.is_quantized()) {
    machine.Fail(absl::StrCat("a quantized tensor is needed, not ",
                              tensor.is_tensor()
                                  ? "a plain one\n  Quantize the model's input "
                                    "inside it, with a QuantStub."
                                  : tensor.Describe()));
    return {};
  }
  const std::vector<Datum>& items = tensor.container->entries.items;
  const DType dtype = machine.TypeOf(items[0]).dtype;
  if (!tensor.container->type.empty()) {
    machine.Unsupported(
        absl::StrCat("this use of a tensor of type ", tensor.container->type));
  }
  if (!machine.ok()) return {};
  return {items[0].arg, {dtype, items[1], items[2], items[3]}};
}

Quantized PerTensorParts(Machine& machine, const Datum& tensor) {
  Quantized parts = PartsOfQuantized(machine, tensor);
  if (parts.grid.per_channel())
    machine.Unsupported("this use of a tensor with a scale for each channel");
  return parts;
}

Quantized Quantize(Machine& machine, const Arg& values, const Grid& grid) {
  CheckGrid(machine, grid);
  if (!machine.ok()) return {};
  return {CallWithGrid(machine, "quantize", values, grid), grid};
}

Arg Dequantize(Machine& machine, const Quantized& tensor) {
  return CallWithGrid(machine, "dequantize", tensor.codes, tensor.grid);
}

Arg ClampedCodes(Machine& machine, const Quantized& tensor, const Arg& min,
                 const Arg& max) {
  const Grid& grid = tensor.grid;
  const auto is_known = [](const Arg& bound) {
    return bound.is_none() || !std::isnan(bound.AsDouble().value_or(NAN));
  };
  if (!grid.is_literal() || !is_known(min) || !is_known(max)) {
    const Arg values =
        machine.Emit("aten::clamp", {Dequantize(machine, tensor), min, max});
    return Quantize(machine, values, grid).codes;
  }
  const int64_t low = grid.CodeFor(min.AsDouble().value_or(-INFINITY)),
                high = grid.CodeFor(max.AsDouble().value_or(INFINITY));
  // Calibration leaves no codes for what a ReLU removes, so this is usual.
  if (low == grid.lowest() && high == grid.highest())
    return machine.Emit("aten::clone", {tensor.codes});
  return machine.Emit("aten::clamp", {tensor.codes, low, high});
}

// As ChooseQuantizationParams in PyTorch's QuantUtils.h. It computes in f64,
// which decides the zero point of a range that is symmetric about 0.
Grid DynamicGrid(Machine& machine, const Arg& values, DType dtype,
                 bool reduce_range) {
  constexpr double kSmallestScale = 6.1e-5F, kWithoutInverse = 0x1p-128,
                   kScaleOfZeros = 0.1;
  const auto op = [&](std::string_view name, std::vector<Arg> args) {
    return machine.Emit(absl::StrCat("aten::", name), std::move(args));
  };
  const auto as = [&](const Arg& x, DType type) {
    return machine.Emit("aten::to", {x}, {{"dtype", type}});
  };
  const int64_t low = LowestInteger(dtype) / (reduce_range ? 2 : 1),
                high = HighestInteger(dtype) / (reduce_range ? 2 : 1);
  const Arg min = as(op("clamp_max", {op("amin", {values}), 0}), DType::kF64),
            max = as(op("clamp_min", {op("amax", {values}), 0}), DType::kF64),
            exact = op("div", {op("sub", {max, min}), high - low}),
            scale =
                op("masked_fill",
                   {exact, op("le", {exact, kWithoutInverse}), kScaleOfZeros}),
            below = op("div", {min, scale});
  Arg zero = op("rsub", {below, low});
  if (low != 0) {
    const Arg above = op("div", {max, scale});
    zero = op("where",
              {op("lt", {op("sub", {below, low}), op("rsub", {above, high})}),
               zero, op("rsub", {above, high})});
  }
  return {
      dtype,
      Datum::Tensor(op("clamp_min", {as(scale, DType::kF32), kSmallestScale})),
      Datum::Tensor(as(op("round", {zero}), dtype))};
}

}  // namespace ferry::torchscript
