#include "ferry/core/frontends/torchscript/nested_tensor.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace ferry::torchscript {
namespace {

Arg LengthsIn(Machine& machine, const Arg& inside) {
  return machine.Emit("aten::sum", {inside, Dims{1}});
}

Arg MaskOfLengths(Machine& machine, const Arg& lengths, const Arg& extent) {
  return machine.Emit("aten::lt",
                      {machine.Emit("aten::arange", {extent}),
                       machine.Emit("aten::unsqueeze", {lengths, 1})});
}

}  // namespace

Datum NewNested(Machine& machine, const NestedTensor& tensor) {
  const auto optional = [](const Arg& arg) {
    return arg.is_none() ? Datum() : Datum::Tensor(arg);
  };
  Entries entries = {.items = {Datum::Tensor(tensor.values),
                               Datum::Number(tensor.is_tight),
                               optional(tensor.is_nested)}};
  for (const Arg& mask : tensor.inside) entries.items.push_back(optional(mask));
  for (size_t i = 0; i < entries.items.size(); ++i)
    entries.keys.push_back(Datum::String(absl::StrCat(i)));
  return machine.heap().New(Datum::Kind::kObject, std::move(entries),
                            std::string(Datum::kNestedTensorType));
}

NestedTensor PartsOfNested(Machine& machine, const Datum& datum) {
  constexpr size_t kFirstMask = 3;
  if (!datum.is_nested() ||
      datum.container->entries.items.size() <= kFirstMask) {
    machine.Unsupported(absl::StrCat("using ", datum.Describe(),
                                     " together with a nested tensor here"));
    return {.inside = {Arg()}};
  }
  const std::vector<Datum>& items = datum.container->entries.items;
  NestedTensor tensor = {.values = machine.ToArg(items[0]),
                         .is_tight = items[1].arg == Arg(true),
                         .is_nested = machine.ToArg(items[2])};
  for (const Datum& mask : items | std::views::drop(kFirstMask))
    tensor.inside.push_back(machine.ToArg(mask));
  return tensor;
}

NestedTensor NestedFromList(Machine& machine, const std::vector<Arg>& tensors) {
  NestedTensor nested = {.inside = {Arg()}};
  std::vector<Shape> shapes;
  for (const Arg& tensor : tensors) {
    shapes.push_back(machine.TypeOf(Datum::Tensor(tensor)).shape);
    if (shapes.back().size() != shapes[0].size())
      machine.Raise("the components of a nested tensor differ in rank");
  }
  if (tensors.empty()) machine.Unsupported("a nested tensor of no components");
  if (!machine.ok()) return nested;
  std::vector<Arg> extents;
  for (size_t axis = 0; axis < shapes[0].size(); ++axis) {
    Arg extent = machine.Emit("aten::size", {tensors[0], axis}), inside;
    if (std::ranges::any_of(shapes, [&](const Shape& shape) {
          return shape[axis] != shapes[0][axis];
        })) {
      std::vector<Arg> lengths;
      for (const Arg& tensor : tensors) {
        const Arg size = machine.Emit("aten::size", {tensor, axis});
        extent = machine.Emit("python::sym_max", {extent, size});
        lengths.push_back(machine.Emit("aten::scalar_tensor", {size},
                                       {{"dtype", DType::kI64}}));
      }
      inside = MaskOfLengths(machine, machine.Emit("aten::stack", {lengths}),
                             extent);
    }
    extents.push_back(extent);
    nested.inside.push_back(inside);
  }
  std::vector<Arg> padded = tensors;
  for (Arg& tensor : padded) tensor = PaddedTo(machine, tensor, extents);
  nested.values = machine.Emit("aten::stack", {padded});
  return nested;
}

Arg LeftAligned(Machine& machine, const Arg& inside) {
  return MaskOfLengths(machine, LengthsIn(machine, inside),
                       machine.Emit("aten::size", {inside, 1}));
}

Arg PaddedWith(Machine& machine, const NestedTensor& tensor, const Arg& fill,
               int64_t axis) {
  if (tensor.inside[axis].is_none()) return tensor.values;
  Arg padding = machine.Emit("aten::logical_not", {tensor.inside[axis]});
  if (!tensor.is_nested.is_none())
    padding = machine.Emit("aten::logical_and", {padding, tensor.is_nested});
  for (int64_t other = 1; other < tensor.rank(); ++other) {
    if (other != axis)
      padding = machine.Emit("aten::unsqueeze", {padding, other});
  }
  return machine.Emit("aten::masked_fill", {tensor.values, padding, fill});
}

Arg PaddedWith(Machine& machine, NestedTensor tensor, const Arg& fill) {
  for (int64_t axis = 1; axis < tensor.rank(); ++axis)
    tensor.values = PaddedWith(machine, tensor, fill, axis);
  return tensor.values;
}

NestedTensor Tightened(Machine& machine, NestedTensor tensor) {
  if (std::exchange(tensor.is_tight, true)) return tensor;
  if (!tensor.is_nested.is_none())
    machine.Unsupported("this use of TransformerEncoder's nested tensor");
  for (int64_t axis = 1; axis < tensor.rank(); ++axis) {
    Arg& inside = tensor.inside[axis];
    if (inside.is_none()) continue;
    const Arg longest =
        machine.Emit("aten::item",
                     {machine.Emit("aten::max", {LengthsIn(machine, inside)})});
    tensor.values =
        machine.Emit("aten::narrow", {tensor.values, axis, 0, longest});
    inside = machine.Emit("aten::narrow", {inside, 1, 0, longest});
  }
  return tensor;
}

Arg PaddedTo(Machine& machine, const Arg& tensor, const std::vector<Arg>& sizes,
             const Arg& fill) {
  std::vector<Arg> counts;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    counts.emplace_back(0);
    counts.push_back(machine.Emit(
        "python::sub",
        {sizes[axis], machine.Emit("aten::size", {tensor, axis})}));
  }
  return machine.Emit("aten::constant_pad_nd", {tensor, counts, fill});
}

Arg ComponentOf(Machine& machine, const NestedTensor& tensor,
                const Arg& index) {
  Arg component = machine.Emit("aten::select", {tensor.values, 0, index});
  for (int64_t axis = 1; axis < tensor.rank(); ++axis) {
    if (tensor.inside[axis].is_none()) continue;
    const Arg length = machine.Emit(
        "aten::select", {LengthsIn(machine, tensor.inside[axis]), 0, index});
    component = machine.Emit(
        "aten::narrow",
        {component, axis - 1, 0, machine.Emit("aten::item", {length})});
  }
  return component;
}

}  // namespace ferry::torchscript
