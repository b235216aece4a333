// Properties of tensors, and what moves between tensors and numbers or lists.

#include <algorithm>

#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/codes.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

Datum Sizes(Machine& machine, const Datum& tensor) {
  std::vector<Datum> sizes(machine.TypeOf(tensor).rank());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    sizes[axis] = Datum::Number(machine.Emit("aten::size", {tensor.arg, axis}));
  }
  Datum list = machine.New(Kind::kList, std::move(sizes));
  list.container->item_type = DType::kI64;
  return list;
}

Datum Item(Machine& machine, const Arg& tensor) {
  return Datum::Number(machine.Emit("aten::item", {tensor}));
}

Datum ToList(Machine& machine, const Datum& tensor) {
  if (machine.TypeOf(tensor).rank() == 0) return Item(machine, tensor.arg);
  std::vector<Datum> items =
      machine.Items(machine.New(Kind::kList, {{Kind::kRun, tensor.arg}}));
  for (Datum& item : items) {
    if (machine.ok()) item = ToList(machine, item);
  }
  return machine.New(Kind::kList, std::move(items));
}

// A number, or nested lists of them, as a tensor.
Arg Assemble(Machine& machine, const Arg& data, DType dtype) {
  if (!data.is_list()) {
    return machine.Emit("aten::scalar_tensor", {data}, {{"dtype", dtype}});
  }
  std::vector<int64_t> integers;
  std::vector<double> reals;
  for (const Arg& item : data.items()) {
    if (const auto integer = item.AsInt()) integers.push_back(*integer);
    if (const auto real = item.AsDouble()) reals.push_back(*real);
  }
  const Dims shape = {std::ssize(data.items())};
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
  for (const Arg& item : data.items())
    parts.push_back(Assemble(machine, item, dtype));
  return machine.Emit("aten::stack", {parts});
}

Datum FromData(Machine& machine, const Datum& source, const Datum& code) {
  const Arg data = machine.ToArg(source);
  DType dtype = machine.ItemType(source);
  data.ForEachLeaf([&](const Arg& leaf) {
    dtype = machine.TypeOf(Datum::Number(leaf)).dtype;
  });
  if (IsFloat(dtype)) dtype = DType::kF32;
  if (!code.is_none())
    dtype = DTypeOfCode(machine.Fixed(code)).value_or(DType::kUnknown);
  if (dtype == DType::kUnknown)
    return machine.Fail("the tensor's type is unknown");
  return Datum::Tensor(Assemble(machine, data, dtype));
}

// The number of slices stays open, for code that loops over them.
std::optional<Datum> Unbind(Machine& machine, const Arguments& args) {
  const Type type = machine.builder().TypeOf(args[0].arg);
  const int64_t axis = args.size() > 1 ? machine.Fixed(args[1]) : 0;
  if (args.unpacked || axis < -type.rank() || axis >= type.rank() ||
      machine.Emit("aten::size", {args[0].arg, axis}).AsInt()) {
    return std::nullopt;
  }
  return machine.New(
      Kind::kList,
      {{Kind::kRun, machine.Emit("aten::movedim", {args[0].arg, axis, 0})}});
}

}  // namespace

std::optional<Datum> CallOnTensors(Machine& machine, std::string_view name,
                                   const Arguments& args) {
  const Datum& x = args[0];
  if (name == "NumToTensor") {
    // A size is an integer even if the type of its tensor is unknown.
    const Type type = machine.builder().TypeOf(x.arg);
    return Datum::Tensor(
        Assemble(machine, x.arg, type.known() ? type.dtype : DType::kI64));
  }
  if ((name == "tensor" || name == "as_tensor") && !x.is_tensor()) {
    return FromData(machine, x, args.Keyword("dtype"));
  }
  if (!x.is_tensor()) return std::nullopt;
  if (name == "as_tensor") return CallOperator(machine, "aten::to", args);
  if (name == "dim") return Datum::Number(machine.TypeOf(x).rank());
  if (name == "dtype") return Datum::Number(CodeOf(machine.TypeOf(x).dtype));
  if (name == "layout") return Datum::Number(0);
  if (name == "is_floating_point")
    return Datum::Number(IsFloat(machine.TypeOf(x).dtype));
  if (name == "is_complex")
    return Datum::Number(IsComplex(machine.TypeOf(x).dtype));
  if (name == "element_size")
    return Datum::Number(SizeOf(machine.TypeOf(x).dtype));
  if (name == "data") return CallOperator(machine, "aten::detach", args);
  if (name == "shape" || (name == "size" && args.size() == 1))
    return Sizes(machine, x);
  if (name == "size")
    return Datum::Number(machine.Emit("aten::size", {x.arg, args[1].arg}));
  if (name == "len")
    return Datum::Number(machine.Emit("aten::size", {x.arg, 0}));
  if (name == "numel")
    return Datum::Number(machine.Emit("aten::numel", {x.arg}));
  if (name == "_shape_as_tensor") {
    return FromData(machine, Sizes(machine, x),
                    Datum::Number(CodeOf(DType::kI64)));
  }
  if (name == "is_nonzero") return machine.Truth(x);
  if (name == "item" || name == "number") return Item(machine, x.arg);
  if (name == "int" || name == "Int" || name == "float" || name == "Float") {
    const Datum number = Item(machine, x.arg);
    const bool done = machine.builder().TypeOf(number.arg).dtype ==
                      (name.ends_with("nt") ? DType::kI64 : DType::kF64);
    return done ? number : CallOnNumbers(machine, name, {{number}});
  }
  if (name == "tolist") return ToList(machine, x);
  if (name == "unbind") return Unbind(machine, args);
  return std::nullopt;
}

}  // namespace ferry::torchscript
