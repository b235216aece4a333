#include "ferry/core/frontends/torchscript/columns.h"

#include <algorithm>
#include <utility>

#include "ferry/core/frontends/torchscript/leaves.h"

namespace ferry::torchscript {
namespace {

Dims Shifted(Dims axes) {
  for (int64_t& axis : axes) ++axis;
  return axes;
}

Arg SizeIn(Machine& machine, const Arg& tensor) {
  Arg size = machine.Emit("aten::item", {tensor});
  machine.Emit("aten::sym_constrain_range_for_size", {size}, {}, 0);
  return size;
}

// How many rows of `data` a range of items takes.
Arg RowsOf(Machine& machine, const Column& column, const Arg& first,
           const Arg& count) {
  if (count == Arg(0)) return 0;
  const Arg sizes =
      machine.Emit("aten::narrow", {column.sizes, 0, first, count});
  Arg rows = machine.Emit("aten::select", {sizes, 1, 0});
  for (size_t i = 1; i < VaryingAxes(column.item).size(); ++i) {
    rows = machine.Emit("aten::mul",
                        {rows, machine.Emit("aten::select", {sizes, 1, i})});
  }
  return SizeIn(machine, machine.Emit("aten::sum", {rows}));
}

std::vector<Arg> SizesOfItem(Machine& machine, const Column& column,
                             const Arg& index) {
  const Arg row = machine.Emit("aten::select", {column.sizes, 0, index});
  std::vector<Arg> sizes(VaryingAxes(column.item).size());
  for (size_t i = 0; i < sizes.size(); ++i)
    sizes[i] = SizeIn(machine, machine.Emit("aten::select", {row, 0, i}));
  return sizes;
}

// Gives `rows` these varying sizes, at these axes.
Arg Unflattened(Machine& machine, Arg rows, const std::vector<Arg>& sizes,
                const Dims& axes) {
  if (sizes.size() > 1)
    rows = machine.Emit("aten::unflatten", {rows, 0, sizes});
  return machine.Emit("aten::movedim",
                      {rows, AxisRange(0, std::ssize(axes)), axes});
}

Arg Flattened(Machine& machine, const Arg& tensor, const Dims& axes) {
  const int64_t count = std::ssize(axes);
  return machine.Emit(
      "aten::flatten",
      {machine.Emit("aten::movedim", {tensor, axes, AxisRange(0, count)}), 0,
       count - 1});
}

// In PyTorch the items would keep their memory, and their strides.
Arg CopyOfItems(Machine& machine, const std::vector<Arg>& rows,
                const std::vector<Arg>& originals) {
  Arg data = machine.Emit("aten::clone", {machine.Emit("aten::cat", {rows, 0})},
                          {{"memory_format", "unknown"}});
  machine.recorder().StandsFor(data.value(), originals);
  return data;
}

}  // namespace

Dims VaryingAxes(const Type& item) {
  Dims axes;
  for (int axis = 0; axis < item.rank(); ++axis) {
    if (!item.shape[axis].valid()) axes.push_back(axis);
  }
  return axes;
}

std::vector<Type> ColumnTypes(const Type& item) {
  Type data = {item.dtype, item.shape};
  const int64_t varying =
      std::erase_if(data.shape, [](const Expr& size) { return !size.valid(); });
  data.shape = WithAxis(data.shape, 0, Expr::Invalid());
  if (varying == 0) return {data};
  return {data, {DType::kI64, {Expr::Invalid(), varying}}};
}

Column ColumnOf(Machine& machine, const Type& item,
                std::span<const Arg> items) {
  const Dims axes = VaryingAxes(item);
  const std::vector<Arg> all(items.begin(), items.end());
  if (all.empty()) {
    std::vector<Arg> empty;
    for (const Type& type : ColumnTypes(item))
      empty.push_back(Placeholder(machine, {Datum::Kind::kTensor, type}));
    return {item, empty[0], axes.empty() ? Arg() : empty[1]};
  }
  if (item.number) return {item, TensorOfNumbers(machine, all, item.dtype)};
  std::vector<Arg> rows, sizes;
  for (const Arg& tensor : all) {
    rows.push_back(axes.empty() ? machine.Emit("aten::unsqueeze", {tensor, 0})
                                : Flattened(machine, tensor, axes));
    sizes.push_back(Arg(axes).MapLeaves([&](const Arg& axis) {
      return machine.Emit("aten::size", {tensor, axis});
    }));
  }
  return {item, CopyOfItems(machine, rows, all),
          axes.empty() ? Arg() : TensorOfNumbers(machine, sizes, DType::kI64)};
}

Column JoinColumns(Machine& machine, std::span<const Column> columns) {
  if (columns.size() == 1) return columns[0];
  std::vector<Arg> data, sizes;
  for (const Column& column : columns) {
    data.push_back(column.data);
    sizes.push_back(column.sizes);
  }
  const Column& first = columns[0];
  return {first.item,
          first.item.number ? machine.Emit("aten::cat", {data, 0})
                            : CopyOfItems(machine, data, data),
          first.is_ragged() ? machine.Emit("aten::cat", {sizes, 0}) : Arg()};
}

Column TakeFromColumn(Machine& machine, const Column& column,
                      const Arg& positions) {
  const Arg taken =
      machine.Emit("aten::index_select", {column.data, 0, positions});
  return {column.item, column.item.number
                           ? taken
                           : CopyOfItems(machine, {taken}, {column.data})};
}

Column AsRagged(Machine& machine, const Column& column, const Type& item) {
  Dims axes = Shifted(VaryingAxes(item));
  const Arg each = Arg(axes).MapLeaves([&](const Arg& axis) {
    return machine.Emit("aten::size", {column.data, axis});
  });
  const Arg sizes = machine.Emit(
      "aten::repeat", {TensorOfNumbers(machine, each, DType::kI64),
                       std::vector<Arg>{CountOf(machine, column), 1}});
  axes.insert(axes.begin(), 0);
  return {item,
          CopyOfItems(machine, {Flattened(machine, column.data, axes)},
                      {column.data}),
          sizes};
}

Arg CountOf(Machine& machine, const Column& column) {
  return machine.Emit("aten::size",
                      {column.is_ragged() ? column.sizes : column.data, 0});
}

Arg ItemOf(Machine& machine, const Column& column, const Arg& index) {
  const Dims axes = VaryingAxes(column.item);
  Arg item;
  if (!column.is_ragged()) {
    item = machine.Emit("aten::select", {column.data, 0, index});
    if (column.item.number) return machine.Emit("aten::item", {item});
  } else if (!column.step.is_none()) {
    const Arg start = machine.Emit("python::mul", {index, column.step});
    const Arg end = machine.Emit("python::add", {start, column.step});
    item = machine.Emit(
        "aten::slice",
        {Unflattened(machine, column.data, {}, axes), axes[0], start, end});
  } else {
    const std::vector<Arg> sizes = SizesOfItem(machine, column, index);
    Arg rows = 1;
    for (const Arg& size : sizes)
      rows = machine.Emit("python::mul", {rows, size});
    const Arg start = RowsOf(machine, column, 0, index);
    item = Unflattened(
        machine, machine.Emit("aten::narrow", {column.data, 0, start, rows}),
        sizes, axes);
  }
  machine.recorder().identities().MayBe(item.value(), column.data.value());
  return item;
}

Column RangeOf(Machine& machine, const Column& column, const Arg& first,
               const Arg& count) {
  Column range = {column.item};
  Arg start = first, rows = count;
  if (column.is_ragged()) {
    range.sizes = machine.Emit("aten::narrow", {column.sizes, 0, first, count});
    start = RowsOf(machine, column, 0, first);
    rows = RowsOf(machine, column, first, count);
  }
  range.data = machine.Emit("aten::narrow", {column.data, 0, start, rows});
  machine.recorder().identities().MayBe(range.data.value(),
                                        column.data.value());
  return range;
}

// PyTorch raises unless there is a first item, and all have its sizes.
Arg StackOf(Machine& machine, const Column& column) {
  if (!column.is_ragged()) return column.data;
  std::vector<Arg> sizes = SizesOfItem(machine, column, 0);
  sizes.insert(sizes.begin(), CountOf(machine, column));
  Dims axes = Shifted(VaryingAxes(column.item));
  axes.insert(axes.begin(), 0);
  return Unflattened(machine, column.data, sizes, axes);
}

Arg CatOf(Machine& machine, const Column& column, int64_t axis) {
  const Dims axes = VaryingAxes(column.item);
  if (std::ranges::count(axes, axis) == 0) {
    const Arg moved =
        machine.Emit("aten::movedim", {StackOf(machine, column), 0, axis});
    return machine.Emit("aten::flatten", {moved, axis, axis + 1});
  }
  if (axes[0] != axis) return {};
  std::vector<Arg> sizes;
  if (axes.size() > 1) {
    sizes = SizesOfItem(machine, column, 0);
    const Arg lengths = machine.Emit("aten::select", {column.sizes, 1, 0});
    sizes[0] = SizeIn(machine, machine.Emit("aten::sum", {lengths}));
  }
  return Unflattened(machine, column.data, sizes, axes);
}

Arg TensorOfNumbers(Machine& machine, const Arg& numbers, DType dtype) {
  if (!numbers.is_list()) {
    return machine.Emit("aten::scalar_tensor", {numbers}, {{"dtype", dtype}});
  }
  std::vector<int64_t> integers;
  std::vector<double> reals;
  for (const Arg& item : numbers.items()) {
    if (const auto integer = item.AsInt()) integers.push_back(*integer);
    if (const auto real = item.AsDouble()) reals.push_back(*real);
  }
  const Dims shape = {std::ssize(numbers.items())};
  if (std::ssize(reals) == shape[0] && IsArithmetic(dtype)) {
    // Each call makes a new tensor, which the code may go on to change.
    return machine.Emit("aten::clone",
                        {machine.recorder().Constant(
                            integers.size() == reals.size()
                                ? HostTensor::FromInts(dtype, shape, integers)
                                : HostTensor::FromDoubles(dtype, shape, reals),
                            "")});
  }
  std::vector<Arg> parts;
  for (const Arg& item : numbers.items())
    parts.push_back(TensorOfNumbers(machine, item, dtype));
  return machine.Emit("aten::stack", {parts});
}

}  // namespace ferry::torchscript
