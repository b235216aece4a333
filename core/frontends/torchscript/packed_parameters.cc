#include "ferry/core/frontends/torchscript/packed_parameters.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/frontends/torchscript/quantized_tensor.h"
#include "ferry/core/frontends/torchscript/saved_quantized.h"

namespace ferry::torchscript {
namespace {

constexpr std::string_view kClasses = "__torch__.torch.classes.",
                           kLinearClass = "quantized.LinearPackedParamsBase",
                           kConv2dClass = "quantized.Conv2dPackedParamsBase",
                           kConv3dClass = "quantized.Conv3dPackedParamsBase",
                           kTableClass = "quantized.EmbeddingPackedParamsBase",
                           kCellClass = "rnn.CellParamsBase";

std::string_view ConvolutionClass(int64_t spatial_axes) {
  return spatial_axes == 3 ? kConv3dClass : kConv2dClass;
}

Datum Packed(Machine& machine, std::string_view type,
             std::vector<Datum> state) {
  return machine.heap().New(
      Datum::Kind::kObject,
      {{Datum::String("state")},
       {machine.New(Datum::Kind::kTuple, std::move(state))}},
      absl::StrCat(kClasses, type));
}

// Reads the state of one object. After an error it gives empty answers.
class StateReader {
 public:
  StateReader(Machine& machine, const Datum& packed, std::string_view type)
      : machine_(machine), type_(type) {
    if (packed.kind != Datum::Kind::kObject ||
        packed.container->type != absl::StrCat(kClasses, type)) {
      machine.Fail(absl::StrCat("a ", type, " is needed, not ",
                                packed.kind == Datum::Kind::kObject
                                    ? packed.container->type
                                    : packed.Describe()));
    } else if (Check(packed.container->entries.items.size() == 1,
                     "it has no state")) {
      state_ = List(packed.container->entries.items[0]);
    }
  }

  // The parts of the state; None for one that is absent.
  const Datum& operator[](size_t index) const { return state_[index]; }

  bool Check(bool holds, std::string_view problem) {
    if (!holds)
      machine_.Fail(absl::StrCat("a ", type_, " is damaged: ", problem));
    return machine_.ok();
  }

  Arguments List(const Datum& list) {
    if (!Check(list.is_sequence(), "it lacks a list")) return {};
    return {machine_.Items(list)};
  }

  HostTensor Elements(const Datum& tensor) {
    if (!Check(tensor.is_tensor(), "it lacks a tensor")) return {};
    const HostTensor* saved = machine_.recorder().ReadSaved(tensor.arg.value());
    if (saved == nullptr) {
      machine_.Unsupported("packing weights that the code computes or changes");
      return {};
    }
    // A few bytes can describe any number of elements.
    const int64_t size = static_cast<int64_t>(saved->bytes().size());
    return Check(IsArithmetic(saved->dtype()) && saved->byte_size() <= size,
                 "it holds a tensor of repeated or unusable elements")
               ? *saved
               : HostTensor();
  }

  // The integers in a number, a tensor, or a list of those.
  Dims Integers(const Datum& datum) {
    constexpr int64_t kMaxCount = 16;
    Dims all;
    for (const Datum& item :
         datum.is_sequence() ? List(datum).positional : std::vector{datum}) {
      if (const std::optional<int64_t> integer = item.arg.AsInt()) {
        all.push_back(*integer);
      } else if (const HostTensor tensor = Elements(item);
                 Check(IsInteger(tensor.dtype()) && tensor.numel() <= kMaxCount,
                       "its settings are not a few integers")) {
        std::ranges::copy(tensor.ToInts(), std::back_inserter(all));
      }
    }
    return all;
  }

  // Sets the codes, scales and zero points.
  void Weight(const Datum& weight, PackedLayer& layer) {
    if (!Check(weight.is_quantized(), "its weight is not quantized")) return;
    const auto [codes, grid] = PartsOfQuantized(machine_, weight);
    layer.weight = Elements(Datum::Tensor(codes));
    if (!Check(grid.per_channel() || grid.is_literal(), "it lacks a scale"))
      return;
    if (grid.is_literal()) {
      layer.scales =
          HostTensor::FromDoubles(DType::kF32, {}, {{double{grid.step()}}});
      layer.zero_points =
          HostTensor::FromInts(DType::kI64, {}, {{grid.zero()}});
      return;
    }
    const HostTensor scales = Elements(grid.scale),
                     zeros = Elements(grid.zero_point);
    layer.axis = machine_.Fixed(grid.axis);
    if (!machine_.ok()) return;
    layer.scales = scales.Cast(DType::kF32);
    layer.zero_points = zeros.Cast(DType::kI64);
  }

  void Bias(const Datum& bias, int64_t outputs, PackedLayer& layer) {
    if (bias.is_none()) return;
    layer.bias = Elements(bias);
    Check(layer.bias->dtype() == DType::kF32 &&
              layer.bias->shape() == Dims{outputs},
          "its bias does not fit its weight");
  }

 private:
  Machine& machine_;
  std::string_view type_;
  Arguments state_;
};

// As PyTorch packs them, weights that are too large saturate.
HostTensor AsHalf(const HostTensor& weight) {
  constexpr double kLargestHalf = 65504;
  std::vector<double> values = weight.ToDoubles();
  for (double& value : values)
    value = std::clamp(value, -kLargestHalf, kLargestHalf);
  return HostTensor::FromDoubles(DType::kF16, weight.shape(), values);
}

struct ConvolutionState {
  Datum weight, bias;
  // The number of axes; the strides, paddings, dilations and output paddings;
  // the groups; and whether it is transposed.
  Dims settings;
};

ConvolutionState OfAnyVersion(StateReader& state) {
  if (state[0] == Datum::String("2")) {
    const Arguments tensors = state.List(state[1]);
    return {tensors[1], state.List(state[2])[0], state.Integers(tensors[0])};
  }
  if (state[0] == Datum::Number(3)) {
    const Arguments tensors = state.List(state[2]);
    return {tensors[1], tensors[2], state.Integers(state[1])};
  }
  if (!state.Check(state[0].is_quantized(), "its version is not 1, 2 or 3"))
    return {};
  const Dims stride = state.Integers(state[2]);
  Dims settings = {std::ssize(stride)};
  for (const Dims& part :
       {stride, state.Integers(state[3]), state.Integers(state[4]),
        Dims(stride.size(), 0), state.Integers(state[5]), Dims{0}}) {
    settings.insert(settings.end(), part.begin(), part.end());
  }
  return {state[0], state[1], settings};
}

}  // namespace

bool IsPackedClass(std::string_view type) {
  return absl::ConsumePrefix(&type, kClasses) &&
         IsOneOf(type, {kLinearClass, kConv2dClass, kConv3dClass, kTableClass,
                        kCellClass});
}

std::optional<PackedLayer> ReadLinear(Machine& machine, const Datum& packed) {
  StateReader state(machine, packed, kLinearClass);
  PackedLayer layer;
  if (state[0].is_tensor()) {
    const HostTensor weight = state.Elements(state[0]);
    if (state.Check(weight.dtype() == DType::kF32, "its weight is not f32"))
      layer.weight = AsHalf(weight);
  } else {
    state.Weight(state[0], layer);
  }
  if (!state.Check(layer.weight.rank() == 2 && layer.axis == 0,
                   "its weight is not a matrix with scales by row")) {
    return std::nullopt;
  }
  state.Bias(state[1], layer.weight.shape()[0], layer);
  return machine.ok() ? std::optional(layer) : std::nullopt;
}

std::optional<PackedLayer> ReadConvolution(Machine& machine,
                                           const Datum& packed,
                                           int64_t spatial_axes) {
  StateReader state(machine, packed, ConvolutionClass(spatial_axes));
  const auto [weight, bias, settings] = OfAnyVersion(state);
  PackedLayer layer;
  state.Weight(weight, layer);
  // One axis is saved as two, of which the first has size 1.
  const int64_t saved = layer.weight.rank() - 2;
  Dims shape = layer.weight.shape();
  if (!state.Check(saved == spatial_axes ||
                       (saved == 2 && spatial_axes == 1 && shape[2] == 1),
                   "its weight has the wrong number of axes") ||
      !state.Check(
          std::ssize(settings) == 4 * saved + 3 && settings[0] == saved,
          "its settings do not fit its weight")) {
    return std::nullopt;
  }
  if (saved != spatial_axes) shape.erase(shape.begin() + 2);
  layer.weight = layer.weight.Reshape(shape);
  auto end = settings.begin() + 1;
  for (Dims* part : {&layer.stride, &layer.padding, &layer.dilation,
                     &layer.output_padding}) {
    end += saved;
    part->assign(end - spatial_axes, end);
  }
  layer.groups = end[0];
  layer.transposed = end[1] == 1;
  if (!state.Check(layer.groups > 0 && layer.groups <= shape[0] &&
                       layer.weight.numel() > 0 &&
                       (end[1] == 0 || layer.transposed),
                   "its groups or flags are invalid") ||
      !state.Check(
          layer.scales.rank() == 0 || layer.axis == (layer.transposed ? 1 : 0),
          "its scales are not by output channel")) {
    return std::nullopt;
  }
  state.Bias(bias, layer.transposed ? shape[1] * layer.groups : shape[0],
             layer);
  return machine.ok() ? std::optional(layer) : std::nullopt;
}

// The state is: a kind, tensors, floats, integers, and two linear layers.
std::optional<PackedCell> ReadCell(Machine& machine, const Datum& packed) {
  StateReader state(machine, packed, kCellClass);
  const std::string_view kind = state[0].arg.text();
  if (!IsOneOf(kind, {"quantized_dynamic", "quantized_fp16"})) {
    machine.Unsupported(
        absl::StrCat("a recurrent layer packed as '", kind, "'"));
  }
  const Arguments layers = state.List(state[4]);
  const Dims flags = state.Integers(state[3]);
  const std::optional<PackedLayer> from_input = ReadLinear(machine, layers[0]),
                                   from_state = ReadLinear(machine, layers[1]);
  if (!from_input || !from_state) return std::nullopt;
  return PackedCell{*from_input, *from_state, !flags.empty() && flags[0] != 0};
}

// The state is: a version, the weight in a list, floats, and integers.
std::optional<PackedTable> ReadTable(Machine& machine, const Datum& packed) {
  StateReader state(machine, packed, kTableClass);
  state.Check(state[0] == Datum::Number(1), "its version is not 1");
  const Datum weight = state.List(state[1])[0];
  if (!state.Check(weight.is_quantized() && IsOneOf(weight.container->type,
                                                    {kByteTable, kNibbleTable}),
                   "its weight is not a quantized table")) {
    return std::nullopt;
  }
  const std::vector<Datum>& parts = weight.container->entries.items;
  PackedTable table = {.codes = state.Elements(parts[0]),
                       .bits = weight.container->type == kNibbleTable ? 4 : 8};
  const HostTensor scales = state.Elements(parts[1]),
                   zeros = state.Elements(parts[2]);
  // PyTorch misreads 4-bit rows that do not end with a byte.
  if (!state.Check(table.codes.rank() == 2 && parts[3] == Datum::Number(0) &&
                       table.codes.shape()[1] % (8 / table.bits) == 0,
                   "its rows do not each have a scale and whole bytes")) {
    return std::nullopt;
  }
  const Dims column = {table.codes.shape()[0], 1};
  const std::vector<double> steps = scales.ToDoubles();
  std::vector<double> offsets = zeros.ToDoubles();
  for (size_t row = 0; row < offsets.size(); ++row) offsets[row] *= -steps[row];
  // Beside 4-bit codes, PyTorch keeps both as f16.
  const auto as_kept = [&](const std::vector<double>& values) {
    const HostTensor all = HostTensor::FromDoubles(DType::kF32, column, values);
    return table.bits == 4 ? all.Cast(DType::kF16).Cast(DType::kF32) : all;
  };
  table.scales = as_kept(steps);
  table.offsets = as_kept(offsets);
  return table;
}

Datum PackLinear(Machine& machine, const Arguments& args) {
  return Packed(machine, kLinearClass, {args[0], args[1]});
}

// The arguments are: weight, bias, stride, padding, the output padding if it is
// transposed, dilation, and groups. They become a state of version 3.
Datum PackConvolution(Machine& machine, const Arguments& args,
                      int64_t spatial_axes, bool transposed) {
  const int64_t saved = args[0].is_quantized()
                            ? machine.TypeOf(args[0].codes()).rank() - 2
                            : spatial_axes;
  std::vector<Datum> settings = {Datum::Number(saved)};
  const auto add = [&](const Datum& list) {
    const std::vector<Datum> items = machine.Items(list);
    // With one axis, a list may also have a first item that means nothing.
    for (int64_t i = 0; i < saved && !items.empty(); ++i) {
      settings.push_back(
          items[std::max<int64_t>(std::ssize(items) - saved + i, 0)]);
    }
  };
  add(args[2]);
  add(args[3]);
  add(args[transposed ? 5 : 4]);
  add(transposed ? args[4]
                 : machine.New(Datum::Kind::kList, {Datum::Number(0)}));
  settings.push_back(args[transposed ? 6 : 5]);
  settings.push_back(Datum::Number(transposed ? 1 : 0));
  return Packed(machine, ConvolutionClass(spatial_axes),
                {Datum::Number(3), machine.New(Datum::Kind::kList, settings),
                 machine.New(Datum::Kind::kList, {Datum(), args[0], args[1]})});
}

}  // namespace ferry::torchscript
