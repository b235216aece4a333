// Properties of tensors, and what moves between tensors and numbers.

#include <algorithm>
#include <functional>

#include "ferry/core/base/lists.h"
#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/choices.h"
#include "ferry/core/frontends/torchscript/codes.h"
#include "ferry/core/frontends/torchscript/columns.h"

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

// Where an axis may or may not have the size 1, the result is a choice.
std::optional<Datum> Squeeze(Machine& machine, const Arguments& args) {
  const int rank = machine.builder().TypeOf(args[0].arg).rank();
  Dims axes;
  (args[1].is_none() ? Arg(AxisRange(0, rank)) : machine.ToArg(args[1]))
      .ForEachLeaf([&](const Arg& given) {
        const int64_t axis = machine.Fixed(Datum::Number(given));
        if (axis >= -rank && axis < rank) axes.push_back((axis + rank) % rank);
      });
  std::ranges::sort(axes, std::greater());
  std::vector<Arg> single;
  bool open = false;
  for (const int64_t axis : axes) {
    const Arg size = machine.Emit("aten::size", {args[0].arg, axis});
    open |= machine.DefersSqueeze(
        single.emplace_back(machine.Emit("python::eq", {size, 1})));
  }
  if (!open) return std::nullopt;
  Datum result = Datum::Tensor(machine.Emit("aten::alias", {args[0].arg}));
  for (size_t i = 0; i < axes.size(); ++i) {
    result = Distribute(machine, result, [&](const Datum& x) {
      return Either(
          machine, single[i],
          [&] {
            return Datum::Tensor(
                machine.Emit("aten::select", {x.arg, axes[i], 0}));
          },
          [&] { return x; });
    });
  }
  return result;
}

// In a branch, an axis that the tensor lacks rules out that branch.
bool LacksAxis(Machine& machine, std::string_view name, const Arguments& args) {
  const Type type = machine.builder().TypeOf(args[0].arg);
  const std::optional<int64_t> axis = name == "len" ? 0 : args[1].arg.AsInt();
  return IsOneOf(name, {"len", "size", "select", "slice", "narrow"}) &&
         machine.recorder().in_region() && type.known() && axis &&
         (*axis < -type.rank() || *axis >= type.rank());
}

}  // namespace

std::optional<Datum> CallOnTensors(Machine& machine, std::string_view name,
                                   const Arguments& args) {
  const Datum& x = args[0];
  if (name == "NumToTensor") {
    // A size is an integer even if the type of its tensor is unknown.
    const Type type = machine.builder().TypeOf(x.arg);
    return Datum::Tensor(TensorOfNumbers(
        machine, x.arg, type.known() ? type.dtype : DType::kI64));
  }
  if (!x.is_tensor()) return std::nullopt;
  // The results of an operator that has failed are taken for one tensor.
  if (name == "__getitem__") machine.TypeOf(x);
  if (LacksAxis(machine, name, args))
    return machine.Raise("an axis is out of range");
  // The answers become literals, so a node has to show that a squeeze before
  // this has mattered. See NeedlessSqueezes.
  if (machine.asked().squeezes &&
      IsOneOf(name, {"dim", "size", "shape", "len", "_shape_as_tensor"})) {
    machine.Emit("aten::_assert_tensor_metadata", {x.arg}, {}, 0);
  }
  if (name == "squeeze") return Squeeze(machine, args);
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
    return TensorOfData(machine, Sizes(machine, x),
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
  return std::nullopt;
}

}  // namespace ferry::torchscript
