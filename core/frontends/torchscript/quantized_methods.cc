// What the ordinary operators do to a quantized tensor.

#include <algorithm>
#include <vector>

#include "absl/strings/strip.h"
#include "ferry/core/frontends/torchscript/codes.h"
#include "ferry/core/frontends/torchscript/quantized_calls.h"

namespace ferry::torchscript {
namespace {

// Calls the plain operator `name`, with `self` as its first argument.
Datum CallPlain(const QuantizedCall& c, std::string_view name,
                const Arg& self) {
  Arguments args = c.args;
  args.positional[0] = Datum::Tensor(self);
  // Such an operator reads only the shape of its other tensor.
  if (name.ends_with("_as") && args[1].is_quantized())
    args.positional[1] = args[1].codes();
  return CallOperator(c.machine, absl::StrCat("aten::", name), args);
}

Datum Property(const QuantizedCall& c) {
  Arguments args = c.args;
  args.positional[0] = args[0].codes();
  return CallBuiltin(c.machine, absl::StrCat("torch.", c.name), args);
}

// Gives codes, which are a result of the call, the grid of its first argument.
Datum WithSameGrid(const QuantizedCall& c, const Datum& codes) {
  if (codes == c.args[0].codes()) return c.args[0];
  if (!codes.is_sequence())
    return NewQuantized(c.machine, {codes.arg, c.quantized(0).grid});
  std::vector<Datum> parts = c.machine.Items(codes);
  for (Datum& part : parts) part = WithSameGrid(c, part);
  return c.machine.New(Datum::Kind::kList, std::move(parts));
}

// Moves the codes themselves, so that views share memory as they do in PyTorch.
Datum MoveCodes(const QuantizedCall& c) {
  const Arg codes = c.quantized(0).codes;
  if (!c.machine.ok()) return {};
  return WithSameGrid(c, CallPlain(c, c.name, codes));
}

// Whether these copy depends on strides, and PyTorch's quantized kernels choose
// those of their results differently from its float ones.
Datum ViewOrCopy(const QuantizedCall& c) {
  const Quantized x = c.quantized(0);
  const Datum view = CallPlain(c, c.name, x.codes);
  const Arg copy = c.machine.Emit("aten::clone", {view.arg},
                                  {{"memory_format", "contiguous"}});
  c.machine.recorder().StandsFor(copy.value(), x.codes);
  return NewQuantized(c.machine, {copy, x.grid});
}

// Gives new codes, or for an in-place operator writes them.
Datum GiveCodes(const QuantizedCall& c, const Quantized& result) {
  if (!c.name.ends_with('_')) return NewQuantized(c.machine, result);
  c.Aten("copy_", {c.args[0].codes().arg, result.codes});
  return c.args[0];
}

// Computes in floats, and rounds to `grid`. Indices stay as they are.
Datum ThroughFloats(const QuantizedCall& c, const Grid& grid) {
  const Datum result =
      CallPlain(c, absl::StripSuffix(c.name, "_"), c.dequantized(0));
  if (!result.is_sequence())
    return GiveCodes(c, Quantize(c.machine, result.arg, grid));
  std::vector<Datum> parts = c.machine.Items(result);
  if (!parts.empty()) parts[0] = c.Give(parts[0].arg, grid);
  return c.machine.New(Datum::Kind::kList, std::move(parts));
}

Datum OnSameGrid(const QuantizedCall& c) {
  return ThroughFloats(c, c.quantized(0).grid);
}

// A function whose range is from `least` to 1 spreads that over all codes.
Datum OnFixedGrid(const QuantizedCall& c, int64_t least) {
  constexpr int64_t kCodes = 256;
  Grid grid = c.quantized(0).grid;
  grid.scale = Datum::Number(static_cast<double>(1 - least) / kCodes);
  grid.zero_point = Datum::Number(grid.lowest() - least * kCodes / (1 - least));
  Datum result = ThroughFloats(c, grid);
  if (c.name.ends_with('_')) SetGrid(c.machine, result, grid);
  return result;
}

Datum Limited(const QuantizedCall& c, const Arg& min, const Arg& max) {
  const Quantized x = c.quantized(0);
  return GiveCodes(c, {ClampedCodes(c.machine, x, min, max), x.grid});
}

// Where a factor such as 1.1 or 2.1 keeps or just doubles a size, PyTorch's
// float and quantized kernels disagree on whether its fraction counts.
Datum Resized(const QuantizedCall& c) {
  Machine& machine = c.machine;
  Datum result = OnSameGrid(c);
  const bool linear = c.name == "upsample_bilinear2d";
  int64_t axis = 2;
  const auto check = [&](const Arg& factor) {
    const double value = factor.AsDouble().value_or(0);
    if ((value > 1 && value < 2) || (!linear && value > 2 && value < 3)) {
      const Arg before = c.Aten("size", {c.args[0].codes().arg, axis}),
                whole =
                    machine.Emit("python::mul", {before, value < 2 ? 1 : 2}),
                after = c.Aten("size", {result.codes().arg, axis});
      machine.Emit("aten::_assert_scalar",
                   {machine.Emit("python::ne", {after, whole}),
                    "to resize a quantized tensor, give a size, or a factor "
                    "whose fraction adds an element"},
                   {}, 0);
    }
    ++axis;
  };
  for (size_t i = linear ? 3 : 2; i < c.args.size(); ++i)
    c.arg(i).ForEachLeaf(check);
  return result;
}

Datum Dropout(const QuantizedCall& c) {
  if (c.flag(2) && c.args[1].arg.AsDouble() != 0)
    return c.machine.Unsupported("dropout of a quantized tensor in training");
  return c.args[0];
}

// The result is on the grid of the first part.
Datum JoinOnFirstGrid(const QuantizedCall& c) {
  const std::vector<Datum> parts = c.machine.Items(c.args[0]);
  if (!c.machine.ok()) return {};
  std::vector<Arg> values;
  values.reserve(parts.size());
  for (const Datum& part : parts)
    values.push_back(Dequantize(c.machine, PerTensorParts(c.machine, part)));
  return c.Give(c.Aten(c.name, {values, c.arg(1, 0)}),
                PerTensorParts(c.machine, parts[0]).grid);
}

Datum CompareValues(const QuantizedCall& c) {
  return Datum::Tensor(
      c.Aten(c.name, {c.dequantized(0),
                      c.args[1].is_quantized() ? c.dequantized(1) : c.arg(1)}));
}

Datum ToDevice(const QuantizedCall& c) {
  const Datum own = Datum::Number(
      QuantizedCodeOf(PartsOfQuantized(c.machine, c.args[0]).grid.dtype));
  const auto changes = [&](const Datum& arg) {
    return !arg.is_text() && !arg.is_none() && arg != own &&
           arg != Datum::Number(false);
  };
  bool converts =
      std::ranges::any_of(std::span(c.args.positional).subspan(1), changes);
  for (const auto& [name, arg] : c.args.keywords)
    converts |= name == "layout" ? changes(arg) && arg != Datum::Number(0)
                                 : changes(arg);
  return converts ? c.machine.Unsupported("converting a quantized tensor")
                  : c.args[0];
}

Datum OfChannels(const QuantizedCall& c, Datum Grid::* part, DType dtype) {
  const Grid grid = PartsOfQuantized(c.machine, c.args[0]).grid;
  if (!grid.per_channel())
    return c.machine.Fail("the tensor has no scale for each channel");
  if (!(grid.*part).is_tensor()) return grid.*part;
  return Datum::Tensor(
      c.machine.Emit("aten::to", {(grid.*part).arg}, {{"dtype", dtype}}));
}

constexpr QuantizedRule kQuantizedMethods[] = {
    {"size shape dim len numel layout element_size is_floating_point "
     "is_complex requires_grad",
     Property},
    {"is_quantized", [](const QuantizedCall&) { return Datum::Number(true); }},
    {"dtype",
     [](const QuantizedCall& c) {
       return Datum::Number(
           QuantizedCodeOf(PartsOfQuantized(c.machine, c.args[0]).grid.dtype));
     }},
    {"q_scale",
     [](const QuantizedCall& c) { return c.quantized(0).grid.scale; }},
    {"q_zero_point",
     [](const QuantizedCall& c) { return c.quantized(0).grid.zero_point; }},
    {"q_per_channel_scales",
     [](const QuantizedCall& c) {
       return OfChannels(c, &Grid::scale, DType::kF64);
     }},
    {"q_per_channel_zero_points",
     [](const QuantizedCall& c) {
       return OfChannels(c, &Grid::zero_point, DType::kI64);
     }},
    {"q_per_channel_axis",
     [](const QuantizedCall& c) {
       return OfChannels(c, &Grid::axis, DType::kI64);
     }},
    {"int_repr",
     [](const QuantizedCall& c) {
       return Datum::Tensor(
           c.Aten("clone", {PartsOfQuantized(c.machine, c.args[0]).codes}));
     }},

    {"alias channel_shuffle chunk clone detach diagonal expand expand_as flip "
     "index index_select moveaxis movedim mT narrow permute pixel_shuffle "
     "pixel_unshuffle repeat repeat_interleave select slice split "
     "split_with_sizes squeeze squeeze_ swapaxes swapdims t t_ tensor_split "
     "tile transpose transpose_ unbind unflatten unfold unsqueeze unsqueeze_ "
     "view view_as",
     MoveCodes},
    {"contiguous flatten reshape reshape_as", ViewOrCopy},
    {"cpu", [](const QuantizedCall& c) { return c.args[0]; }},
    {"to", ToDevice},
    {"alpha_dropout alpha_dropout_ dropout dropout_ feature_alpha_dropout "
     "feature_alpha_dropout_ feature_dropout feature_dropout_",
     Dropout},
    {"cat concat stack", JoinOnFirstGrid},
    {"eq ne lt le gt ge", CompareValues},

    {"relu relu_", [](const QuantizedCall& c) { return Limited(c, 0, {}); }},
    {"relu6 relu6_", [](const QuantizedCall& c) { return Limited(c, 0, 6); }},
    {"hardtanh hardtanh_",
     [](const QuantizedCall& c) {
       return Limited(c, c.arg(1, -1), c.arg(2, 1));
     }},
    {"clamp clip",
     [](const QuantizedCall& c) { return Limited(c, c.arg(1), c.arg(2)); }},
    {"_adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_avg_pool1d "
     "adaptive_avg_pool2d adaptive_avg_pool3d avg_pool1d avg_pool2d avg_pool3d "
     "constant_pad_nd gelu gelu_ leaky_relu leaky_relu_ masked_fill "
     "masked_fill_ max max_pool1d max_pool2d max_pool3d mean min pad "
     "reflection_pad1d reflection_pad2d sort threshold topk",
     OnSameGrid},
    {"_upsample_nearest_exact2d _upsample_nearest_exact3d upsample_bilinear2d "
     "upsample_nearest2d upsample_nearest3d",
     Resized},
    {"hardsigmoid hardsigmoid_ sigmoid",
     [](const QuantizedCall& c) { return OnFixedGrid(c, 0); }},
    {"tanh", [](const QuantizedCall& c) { return OnFixedGrid(c, -1); }},
};

}  // namespace

std::span<const QuantizedRule> QuantizedMethods() { return kQuantizedMethods; }

}  // namespace ferry::torchscript
