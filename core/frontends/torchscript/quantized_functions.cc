// The operators that quantize and dequantize, and those of `quantized::` that
// have no packed parameters.

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/strip.h"
#include "ferry/core/frontends/torchscript/codes.h"
#include "ferry/core/frontends/torchscript/quantized_calls.h"

namespace ferry::torchscript {
namespace {

DType TypeOfCodes(const QuantizedCall& c, size_t index) {
  const std::optional<DType> dtype =
      DTypeOfQuantizedCode(c.machine.Fixed(c.args[index]));
  if (!dtype) c.machine.Unsupported("quantizing to other than qint8 or quint8");
  return dtype.value_or(DType::kU8);
}

Arg FloatInput(const QuantizedCall& c) {
  if (!c.args[0].is_tensor() ||
      c.machine.TypeOf(c.args[0]).dtype != DType::kF32) {
    c.machine.Fail("only a tensor of f32 can be quantized");
  }
  return c.args[0].arg;
}

// A scale or a zero point in a tensor is read when the operator runs.
Datum NumberIn(const QuantizedCall& c, const Datum& given) {
  return given.is_tensor() ? Datum::Number(c.Aten("item", {given.arg})) : given;
}

Datum QuantizeByChannel(const QuantizedCall& c) {
  if (IsFloat(c.machine.TypeOf(c.args[2]).dtype))
    return c.machine.Unsupported("quantizing with float zero points");
  return c.Give(FloatInput(c),
                {TypeOfCodes(c, 4), c.args[1], c.args[2], c.args[3]});
}

Datum QuantizeByRange(const QuantizedCall& c) {
  const Arg x = FloatInput(c);
  Quantized result = Quantize(
      c.machine, x, DynamicGrid(c.machine, x, TypeOfCodes(c, 1), c.flag(2)));
  // As numbers, they can meet those of another grid after a branch.
  result.grid.scale = NumberIn(c, result.grid.scale);
  result.grid.zero_point = NumberIn(c, result.grid.zero_point);
  return NewQuantized(c.machine, result);
}

Datum FromCodes(const QuantizedCall& c) {
  const DType dtype = c.machine.TypeOf(c.args[0]).dtype;
  if (dtype != DType::kU8 && dtype != DType::kI8)
    return c.machine.Unsupported("quantizing to other than qint8 or quint8");
  return NewQuantized(
      c.machine, {c.Aten("clone", {c.arg(0)}), {dtype, c.args[1], c.args[2]}});
}

Datum DequantizeOne(Machine& machine, const Datum& x) {
  if (x.is_quantized())
    return Datum::Tensor(Dequantize(machine, PartsOfQuantized(machine, x)));
  return Datum::Tensor(
      machine.Emit("aten::to", {machine.ToArg(x)}, {{"dtype", DType::kF32}}));
}

Datum DequantizeAll(const QuantizedCall& c) {
  if (!c.args[0].is_sequence()) return DequantizeOne(c.machine, c.args[0]);
  std::vector<Datum> items = c.machine.Items(c.args[0]);
  for (Datum& item : items) {
    if (item.is_quantized() || item.is_tensor())
      item = DequantizeOne(c.machine, item);
  }
  return c.machine.New(c.args[0].kind, std::move(items));
}

// The number is rounded to whole steps. The zero point takes them up if it can,
// and otherwise the grid stretches to reach 0.
Datum AddNumber(const QuantizedCall& c, const Quantized& x, double number) {
  const double scale = *x.grid.scale.arg.AsDouble(),
               steps = std::nearbyint(number / scale),
               low = static_cast<double>(x.grid.lowest()),
               high = static_cast<double>(x.grid.highest()),
               moved = static_cast<double>(x.grid.zero()) - steps,
               zero = std::clamp(moved, low, high);
  Grid grid = x.grid;
  grid.zero_point = Datum::Number(static_cast<int64_t>(zero));
  if (moved == zero)
    return NewQuantized(c.machine, {c.Aten("clone", {x.codes}), grid});
  grid.scale = Datum::Number((std::max(high, moved) - std::min(low, moved)) /
                             (high - low) * scale);
  return c.Give(c.Aten("add", {Dequantize(c.machine, x), steps * scale}), grid);
}

// The scale takes up the magnitude. A negative number mirrors the codes.
Datum MultiplyByNumber(const QuantizedCall& c, const Quantized& x,
                       double number) {
  Grid grid = x.grid;
  if (number == 0) {
    return NewQuantized(c.machine,
                        {c.Aten("zeros_like", {x.codes}),
                         {grid.dtype, Datum::Number(1.0), Datum::Number(0)}});
  }
  grid.scale = Datum::Number(std::abs(number) * *grid.scale.arg.AsDouble());
  if (number > 0)
    return NewQuantized(c.machine, {c.Aten("clone", {x.codes}), grid});
  grid.zero_point = Datum::Number(grid.highest() + grid.lowest() - grid.zero());
  return c.Give(c.Aten("mul", {Dequantize(c.machine, x), number}), grid);
}

Datum AddOrMultiply(const QuantizedCall& c) {
  const std::string_view op = absl::StripSuffix(c.name, "_scalar");
  if (c.args.size() == 4)
    return c.Give(c.Aten(op, {c.dequantized(0), c.dequantized(1)}), c.grid(2));
  if (c.args.size() != 2)
    return c.machine.Unsupported("writing a result to `out`");
  const size_t tensor = c.args[0].is_number() ? 1 : 0;
  const Quantized x = c.quantized(tensor);
  const std::optional<double> number =
      NumberIn(c, c.args[1 - tensor]).arg.AsDouble();
  if (!number || !std::isfinite(*number) || !x.grid.is_literal()) {
    return c.machine.Unsupported(
        "a quantized sum or product with a number, unless that number and the "
        "scale are finite constants,");
  }
  return op == "add" ? AddNumber(c, x, *number)
                     : MultiplyByNumber(c, x, *number);
}

Datum Concatenate(const QuantizedCall& c) {
  const std::vector<Datum> parts = c.machine.Items(c.args[0]);
  if (parts.empty()) return c.machine.Fail("there is nothing to join");
  std::vector<Arg> values;
  values.reserve(parts.size());
  for (const Datum& part : parts)
    values.push_back(Dequantize(c.machine, PerTensorParts(c.machine, part)));
  Grid grid = PerTensorParts(c.machine, parts[0]).grid;
  if (!c.args[2].is_none()) grid.scale = c.args[2];
  if (!c.args[3].is_none()) grid.zero_point = c.args[3];
  return c.Give(c.Aten("cat", {values, c.arg(1)}), grid);
}

// The float operator of the same name takes the `count` arguments after the
// input. The scale and the zero point follow them.
template <size_t count>
Datum WithOutputGrid(const QuantizedCall& c) {
  std::vector<Arg> operands = {c.dequantized(0)};
  for (size_t i = 1; i <= count; ++i) operands.push_back(c.arg(i));
  return c.Give(c.Aten(c.name, operands), c.grid(count + 1));
}

// Here its arguments follow the scale and the zero point.
Datum ExponentialUnit(const QuantizedCall& c) {
  std::vector<Arg> operands = {c.dequantized(0)};
  for (size_t i = 3; i < c.args.size(); ++i) operands.push_back(c.arg(i));
  return c.Give(c.Aten(c.name, operands), c.grid(1));
}

// PyTorch rounds the slope 1 of positive values to the grid of the weight.
Datum ParametricRelu(const QuantizedCall& c) {
  const Grid grid = c.quantized(1).grid;
  if (!grid.is_literal())
    return c.machine.Unsupported("prelu with a scale that is not a constant");
  const double one =
      static_cast<double>(grid.CodeFor(1) - grid.zero()) * grid.step();
  const Arg x = c.dequantized(0),
            positive = c.Aten("mul", {c.Aten("relu", {x}), one}),
            negative = c.Aten("prelu",
                              {c.Aten("clamp_max", {x, 0}), c.dequantized(1)});
  return c.Give(c.Aten("add", {positive, negative}), c.grid(2));
}

Datum BatchNorm(const QuantizedCall& c) {
  return c.Give(
      c.Aten("batch_norm", {c.dequantized(0), c.arg(1), c.arg(2), c.arg(3),
                            c.arg(4), false, 0.0, c.arg(5), false}),
      c.grid(6));
}

Datum InstanceNorm(const QuantizedCall& c) {
  return c.Give(c.Aten("instance_norm", {c.dequantized(0),
                                         c.arg(1),
                                         c.arg(2),
                                         {},
                                         {},
                                         true,
                                         0.0,
                                         c.arg(3),
                                         false}),
                c.grid(4));
}

Datum AsMethod(const QuantizedCall& c) {
  c.quantized(0);
  return CallBuiltin(
      c.machine,
      absl::StrCat("torch.", absl::StripPrefix(c.name, "quantized_")), c.args);
}

constexpr QuantizedRule kQuantizedFunctions[] = {
    {"aten::quantize_per_tensor",
     [](const QuantizedCall& c) {
       return c.Give(FloatInput(c), {TypeOfCodes(c, 3), NumberIn(c, c.args[1]),
                                     NumberIn(c, c.args[2])});
     }},
    {"aten::quantize_per_channel", QuantizeByChannel},
    {"aten::quantize_per_tensor_dynamic", QuantizeByRange},
    {"aten::_make_per_tensor_quantized_tensor", FromCodes},
    {"aten::dequantize", DequantizeAll},

    {"add add_scalar mul mul_scalar", AddOrMultiply},
    {"cat", Concatenate},
    {"matmul",
     [](const QuantizedCall& c) {
       return c.Give(c.Aten("matmul", {c.dequantized(0), c.dequantized(1)}),
                     c.grid(2));
     }},

    {"hardswish sigmoid", WithOutputGrid<0>},
    {"softmax", WithOutputGrid<1>},
    {"celu elu", ExponentialUnit},
    {"prelu", ParametricRelu},
    // PyTorch ignores its `inplace`.
    {"leaky_relu",
     [](const QuantizedCall& c) {
       return c.Give(c.Aten("leaky_relu", {c.dequantized(0), c.arg(1)}),
                     c.grid(3));
     }},
    {"relu6",
     [](const QuantizedCall& c) {
       return CallBuiltin(c.machine, c.flag(1) ? "torch.relu6_" : "torch.relu6",
                          {{c.args[0]}});
     }},
    {"dropout",
     [](const QuantizedCall& c) {
       return CallBuiltin(
           c.machine, "torch.dropout",
           {{c.args[0], Datum::Number(0.5), Datum::Number(c.flag(4))}});
     }},
    {"clamp max_pool1d max_pool2d threshold aten::quantized_max_pool1d "
     "aten::quantized_max_pool2d aten::quantized_max_pool3d",
     AsMethod},

    {"batch_norm batch_norm1d batch_norm2d batch_norm3d "
     "aten::quantized_batch_norm",
     BatchNorm},
    {"group_norm layer_norm", WithOutputGrid<4>},
    {"instance_norm", InstanceNorm},
};

}  // namespace

std::span<const QuantizedRule> QuantizedFunctions() {
  return kQuantizedFunctions;
}

}  // namespace ferry::torchscript
