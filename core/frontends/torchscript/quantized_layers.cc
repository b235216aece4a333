// Linear layers, convolutions and embeddings with packed parameters.

#include <cmath>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "ferry/core/frontends/torchscript/quantized_calls.h"

namespace ferry::torchscript {
namespace {

// Dequantizes constant codes. The scales are 0-d, or run along `axis`.
Arg DequantizedConstant(Machine& machine, const std::string& name,
                        const HostTensor& codes, const HostTensor& scales,
                        const HostTensor& zero_points, int64_t axis) {
  Grid grid = {codes.dtype()};
  if (scales.rank() == 0) {
    grid.scale = Datum::Number(scales.ToDoubles()[0]);
    grid.zero_point = Datum::Number(zero_points.ToInts()[0]);
  } else {
    grid.scale = Datum::Tensor(LayerConstant(machine, scales, name + "_scale"));
    grid.zero_point = Datum::Tensor(
        LayerConstant(machine, zero_points, name + "_zero_point"));
    grid.axis = Datum::Number(axis);
  }
  return Dequantize(machine, {LayerConstant(machine, codes, name), grid});
}

// Integer kernels start their sums from the bias, in units of the input's scale
// times the weight's. None if those units are too fine for it to fit, or
// coarser than the steps of the output.
Arg BiasInSums(Machine& machine, const PackedLayer& layer, const Grid& input,
               const Grid& output) {
  constexpr double kLargestBias = 1 << 30;  // The products need the rest.
  if (!layer.bias || !input.is_literal() || !output.is_literal() ||
      (layer.scales.rank() > 0 &&
       layer.scales.shape() != layer.bias->shape())) {
    return {};
  }
  std::vector<double> units = layer.scales.ToDoubles(),
                      sums = layer.bias->ToDoubles();
  for (double& unit : units) unit = static_cast<float>(unit) * input.step();
  for (size_t i = 0; i < sums.size(); ++i) {
    const double unit = units[units.size() == 1 ? 0 : i];
    sums[i] = std::nearbyint(sums[i] / unit);
    if (!(std::abs(sums[i]) <= kLargestBias) || unit > output.step()) return {};
  }
  const Dims& shape = layer.scales.shape();
  return DequantizedConstant(
      machine, "bias",
      HostTensor::FromDoubles(DType::kI32, layer.bias->shape(), sums),
      HostTensor::FromDoubles(DType::kF32, shape, units),
      HostTensor::FromInts(DType::kI64, shape, Dims(units.size(), 0)), 0);
}

// Gives floats, for `output` to round. `product` takes the input, the weight
// and the bias; its channels are followed by the weight's spatial axes.
Arg ApplyLayer(
    const QuantizedCall& c, const Quantized& x, const PackedLayer& layer,
    const Grid& output,
    absl::FunctionRef<Arg(const Arg&, const Arg&, const Arg&)> product) {
  if (layer.is_half()) c.machine.Fail("the layer's weight is not quantized");
  if (!c.machine.ok()) return {};
  const Arg input = Dequantize(c.machine, x),
            weight = DequantizedConstant(c.machine, "weight", layer.weight,
                                         layer.scales, layer.zero_points,
                                         layer.axis),
            bias = BiasInSums(c.machine, layer, x.grid, output);
  Arg y = product(input, weight, bias);
  if (!layer.bias || !bias.is_none()) return y;
  // Inside the product, a runtime would round the bias to i32 all the same.
  Dims shape(layer.weight.rank() - 1, 1);
  shape[0] = layer.bias->numel();
  return c.Aten(
      "add", {y, LayerConstant(c.machine, layer.bias->Reshape(shape), "bias")});
}

Datum StaticLinear(const QuantizedCall& c) {
  Quantized x = c.quantized(0);
  const std::optional<PackedLayer> layer = ReadLinear(c.machine, c.args[1]);
  if (!layer) return {};
  // Only a product of matrices takes a bias, so other axes are merged.
  const int64_t rank = c.machine.TypeOf(Datum::Tensor(x.codes)).rank();
  std::vector<Arg> sizes;
  for (int64_t axis = 0; axis + 1 < rank; ++axis)
    sizes.push_back(c.Aten("size", {x.codes, axis}));
  sizes.emplace_back(layer->weight.shape()[0]);
  if (rank > 2) x.codes = c.Aten("flatten", {x.codes, 0, -2});
  Arg y = ApplyLayer(c, x, *layer, c.grid(2),
                     [&](const Arg& input, const Arg& weight, const Arg& bias) {
                       return c.Aten("linear", {input, weight, bias});
                     });
  if (c.name == "linear_tanh") y = c.Aten("tanh", {y});
  if (c.name == "linear_leaky_relu") y = c.Aten("leaky_relu", {y, c.arg(4)});
  Quantized result = Quantize(c.machine, y, c.grid(2));
  if (rank > 2) result.codes = c.Aten("view", {result.codes, sizes});
  return NewQuantized(c.machine, result);
}

int64_t SpatialAxes(const QuantizedCall& c) {
  return absl::StrContains(c.name, "1d")   ? 1
         : absl::StrContains(c.name, "3d") ? 3
                                           : 2;
}

bool IsTransposed(const QuantizedCall& c) {
  return c.name.starts_with("conv_transpose");
}

Quantized Convolved(const QuantizedCall& c, const Quantized& x,
                    const Grid& output) {
  const std::optional<PackedLayer> layer =
      ReadConvolution(c.machine, c.args[1], SpatialAxes(c));
  if (!layer) return {};
  if (layer->transposed != IsTransposed(c))
    c.machine.Fail("the weights were packed for another kind of convolution");
  const auto product = [&](const Arg& input, const Arg& weight,
                           const Arg& bias) {
    return c.Aten(
        "convolution",
        {input, weight, bias, layer->stride, layer->padding, layer->dilation,
         layer->transposed, layer->output_padding, layer->groups});
  };
  return Quantize(c.machine, ApplyLayer(c, x, *layer, output, product), output);
}

// An older form has four more arguments, which PyTorch ignores.
Datum StaticConvolution(const QuantizedCall& c) {
  return NewQuantized(c.machine, Convolved(c, c.quantized(0),
                                           c.grid(c.args.size() == 8 ? 6 : 2)));
}

// PyTorch rounds the output to the grid that it chose for the input.
Datum DynamicConvolution(const QuantizedCall& c) {
  const Grid grid = DynamicGrid(c.machine, c.arg(0), DType::kU8, c.flag(2));
  return Datum::Tensor(Dequantize(
      c.machine, Convolved(c, Quantize(c.machine, c.arg(0), grid), grid)));
}

// The rows are gathered as codes, so the table is never held as floats.
Arg GatheredRows(const QuantizedCall& c, const Arg& indices, size_t pruned) {
  const std::optional<PackedTable> table = ReadTable(c.machine, c.args[0]);
  if (!table) return {};
  if (c.flag(pruned)) c.machine.Unsupported("a pruned embedding");
  if (table->bits != (c.name.ends_with("4bit") ? 4 : 8))
    c.machine.Fail("the table was packed with another number of bits");
  const auto rows = [&](const HostTensor& all, std::string_view name) {
    return c.Aten("embedding", {LayerConstant(c.machine, all, name), indices});
  };
  const Arg codes = c.machine.Emit("aten::to", {rows(table->codes, "weight")},
                                   {{"dtype", DType::kF32}}),
            scaled =
                c.Aten("mul", {codes, rows(table->scales, "weight_scale")});
  return c.Aten("add", {scaled, rows(table->offsets, "weight_offset")});
}

// The arguments are: table, indices, offsets, scale_grad_by_freq, mode, pruned,
// per_sample_weights, a map of pruned rows, and include_last_offset.
Datum SumOfRows(const QuantizedCall& c) {
  if (c.flag(4)) return c.machine.Unsupported("a quantized bag's mean or max");
  const Arg rows = GatheredRows(c, c.arg(1), 5), weights = c.arg(6);
  if (c.args[2].is_none()) {
    if (c.machine.TypeOf(c.args[1]).rank() != 2)
      return c.machine.Fail("without offsets, the indices need two axes");
    const Arg weighted =
        weights.is_none()
            ? rows
            : c.Aten("mul", {rows, c.Aten("unsqueeze", {weights, -1})});
    return Datum::Tensor(c.Aten("sum", {weighted, Dims{1}}));
  }
  const Arg all = c.Aten("arange", {c.Aten("size", {rows, 0})});
  const Arg results = c.machine.Emit(
      "aten::embedding_bag",
      {rows, all, c.arg(2), false, 0, false, weights, c.flag(8)}, {}, 4);
  return results.items().empty() ? Datum() : Datum::Tensor(results.items()[0]);
}

constexpr QuantizedRule kQuantizedLayers[] = {
    {"linear_prepack linear_prepack_fp16",
     [](const QuantizedCall& c) { return PackLinear(c.machine, c.args); }},
    {"linear linear_leaky_relu linear_tanh", StaticLinear},
    {"linear_dynamic linear_dynamic_fp16",
     [](const QuantizedCall& c) {
       const std::optional<PackedLayer> layer =
           ReadLinear(c.machine, c.args[1]);
       if (!layer) return Datum();
       return Datum::Tensor(
           DynamicLinear(c.machine, c.arg(0), *layer, c.flag(2)));
     }},

    {"conv_prepack conv1d_prepack conv2d_prepack conv3d_prepack "
     "conv_transpose1d_prepack conv_transpose2d_prepack "
     "conv_transpose3d_prepack",
     [](const QuantizedCall& c) {
       return PackConvolution(c.machine, c.args, SpatialAxes(c),
                              IsTransposed(c));
     }},
    {"conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d",
     StaticConvolution},
    {"conv1d_dynamic conv2d_dynamic conv3d_dynamic conv_transpose1d_dynamic "
     "conv_transpose2d_dynamic conv_transpose3d_dynamic",
     DynamicConvolution},

    {"embedding_byte embedding_4bit",
     [](const QuantizedCall& c) {
       return Datum::Tensor(GatheredRows(c, c.arg(1), 2));
     }},
    {"embedding_bag_byte embedding_bag_4bit", SumOfRows},
};

}  // namespace

Arg LayerConstant(Machine& machine, const HostTensor& tensor,
                  std::string_view name) {
  const LocationPtr& line = machine.builder().location();
  const std::string module = line != nullptr ? line->module : "";
  return machine.recorder().Constant(
      tensor, absl::StrCat(module, module.empty() ? "" : ".", name));
}

Arg DynamicLinear(Machine& machine, const Arg& x, const PackedLayer& layer,
                  bool reduce_range) {
  // Runtimes fuse the product if the weight is stored as it is multiplied.
  const HostTensor columns = layer.weight.Permute({1, 0});
  Arg input = x, weight;
  if (layer.is_half()) {
    weight =
        machine.Emit("aten::to", {LayerConstant(machine, columns, "weight")},
                     {{"dtype", DType::kF32}});
  } else {
    const Grid grid = DynamicGrid(machine, x, DType::kU8, reduce_range);
    input = Dequantize(machine, Quantize(machine, x, grid));
    weight = DequantizedConstant(machine, "weight", columns, layer.scales,
                                 layer.zero_points, 1);
  }
  Arg y = machine.Emit("aten::matmul", {input, weight});
  if (!layer.bias) return y;
  return machine.Emit("aten::add",
                      {y, LayerConstant(machine, *layer.bias, "bias")});
}

std::span<const QuantizedRule> QuantizedLayers() { return kQuantizedLayers; }

}  // namespace ferry::torchscript
