// Between tensors and lists, whose length may only be known at run time.

#include <algorithm>

#include "ferry/core/base/lists.h"
#include "ferry/core/frontends/torchscript/assumptions.h"
#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/choices.h"
#include "ferry/core/frontends/torchscript/codes.h"
#include "ferry/core/frontends/torchscript/runs.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

// A longer list of a tensor's numbers stays one tensor.
constexpr int64_t kMaxUnrolledNumbers = 64;

bool IsListWithRun(const Datum& datum) {
  return datum.kind == Kind::kList && HasRun(datum.container->entries);
}

Datum ListOf(Machine& machine, const Column& column) {
  Datum list = machine.New(Kind::kList, {NewRun(machine, column)});
  list.container->item_type = machine.ItemType(list);
  return list;
}

std::optional<int64_t> AxisOf(Machine& machine, const Datum& given, int rank) {
  const int64_t axis = given.is_none() ? 0 : machine.Fixed(given);
  if (axis < -rank || axis >= rank) return std::nullopt;
  return axis < 0 ? axis + rank : axis;
}

Column SlicesOf(Machine& machine, const Arg& tensor, int64_t axis) {
  Type item = machine.builder().TypeOf(tensor);
  item.shape = WithoutAxis(item.shape, axis);
  return {item, machine.Emit("aten::movedim", {tensor, axis, 0})};
}

Datum ToList(Machine& machine, const Datum& tensor) {
  const Type type = machine.TypeOf(tensor);
  if (type.rank() == 0)
    return Datum::Number(machine.Emit("aten::item", {tensor.arg}));
  const DType dtype = IsFloat(type.dtype)          ? DType::kF64
                      : type.dtype == DType::kBool ? DType::kBool
                                                   : DType::kI64;
  const Arg length = machine.Emit("aten::size", {tensor.arg, 0});
  const bool open =
      machine.Defers(length) || length.AsInt() > kMaxUnrolledNumbers;
  if (open && type.rank() == 1) {
    return ListOf(machine, {Type::Number(dtype),
                            machine.Emit("aten::_to_copy", {tensor.arg},
                                         {{"dtype", dtype}})});
  }
  const Datum rows = ListOf(machine, SlicesOf(machine, tensor.arg, 0));
  Datum list = MapItems(
      machine, open ? rows.container->entries.items : machine.Items(rows),
      [&](const Datum& row) { return ToList(machine, row); });
  if (type.rank() == 1) list.container->item_type = dtype;
  return list;
}

// The number of slices stays open, for code that loops over them.
std::optional<Datum> Unbind(Machine& machine, const Arguments& args) {
  const std::optional<int64_t> axis =
      AxisOf(machine, args[1], machine.builder().TypeOf(args[0].arg).rank());
  if (!axis || machine.Emit("aten::size", {args[0].arg, *axis}).AsInt())
    return std::nullopt;
  return ListOf(machine, SlicesOf(machine, args[0].arg, *axis));
}

// split, split_with_sizes and chunk, if the number of parts is open.
std::optional<Datum> Parts(Machine& machine, std::string_view name,
                           const Arguments& args) {
  Type item = machine.builder().TypeOf(args[0].arg);
  const std::optional<int64_t> axis = AxisOf(machine, args[2], item.rank());
  if (!axis || (!args[1].is_number() && !IsListWithRun(args[1])))
    return std::nullopt;
  item.shape[*axis] = Expr::Invalid();
  Column column = {item};
  if (args[1].is_number()) {
    const Arg size = machine.Emit("aten::size", {args[0].arg, *axis});
    const bool chunks = name == "chunk";
    column.step =
        chunks ? PartsOfSize(machine, size, args[1].arg) : args[1].arg;
    // An empty axis gives one part, or as many as there are chunks.
    const Arg empty = machine.Emit(
        "python::sub", {1, machine.Emit("python::sym_min", {size, 1})});
    const Arg count = machine.Emit(
        "python::add",
        {PartsOfSize(machine, size, column.step),
         machine.Emit("python::mul", {empty, chunks ? args[1].arg : Arg(1)})});
    if (!machine.Defers(count)) return std::nullopt;
    const Arg starts = machine.Emit(
        "aten::mul", {machine.Emit("aten::arange", {count}), column.step});
    column.sizes =
        machine.Emit("aten::clamp_max",
                     {machine.Emit("aten::rsub", {starts, size}), column.step});
  } else {
    const Datum run = AsRun(machine, args[1].container->entries.items);
    column.sizes = ColumnsOf(machine, run)[0].data;
  }
  column.sizes = machine.Emit("aten::unsqueeze", {column.sizes, 1});
  column.data = machine.Emit("aten::movedim", {args[0].arg, *axis, 0});
  return ListOf(machine, column);
}

// All items of a list of tensors. Nothing after an error.
std::optional<Column> TensorsIn(Machine& machine, const Datum& list) {
  const Datum run = AsRun(machine, list.container->entries.items);
  const Form item = ItemFormOf(machine, run);
  if (item.kind == Kind::kChoice) {
    machine.Unsupported("joining a list of run-time length that holds both " +
                            item.parts[0].Describe() + " and " +
                            item.parts[1].Describe(),
                        "Give its items one type and rank.");
  } else if (item.kind != Kind::kTensor) {
    machine.Fail("a list of tensors is needed");
  }
  machine.Update(machine.builder().WhyUnknown(item.untyped));
  if (!machine.ok()) return std::nullopt;
  return ColumnsOf(machine, run)[0];
}

Datum Contiguous(Machine& machine, const Arg& view) {
  return Datum::Tensor(
      machine.Emit("aten::clone", {view}, {{"memory_format", "contiguous"}}));
}

Datum Stack(Machine& machine, const Datum& list, const Datum& given) {
  const std::optional<Column> column = TensorsIn(machine, list);
  if (!column) return {};
  const Arg axis = given.is_none() ? 0 : machine.Fixed(given);
  return Contiguous(
      machine,
      machine.Emit("aten::movedim", {StackOf(machine, *column), 0, axis}));
}

Datum Cat(Machine& machine, const Datum& list, const Datum& given) {
  const std::optional<Column> column = TensorsIn(machine, list);
  if (!column) return {};
  const auto axis = AxisOf(machine, given, column->item.rank());
  if (!axis) return machine.Fail("cat's axis is out of range");
  if (const Arg whole = CatOf(machine, *column, *axis); !whole.is_none())
    return Contiguous(machine, whole);
  const Arg none =
      machine.Emit("aten::narrow", {ItemOf(machine, *column, 0), *axis, 0, 0});
  const Datum whole =
      FoldItems(machine, {NewRun(machine, *column)}, Contiguous(machine, none),
                [&](const Datum& front, const Datum& item) {
                  return Datum::Tensor(machine.Emit(
                      "aten::cat", {std::vector{front.arg, item.arg}, *axis}));
                });
  return Contiguous(machine, whole.arg);
}

// vstack and its like, which first give each item at least `rank` axes.
Datum CatAtLeast(Machine& machine, const Datum& list, int rank, int64_t axis) {
  const std::optional<Column> column = TensorsIn(machine, list);
  if (!column) return {};
  if (column->item.rank() >= rank) {
    return Cat(machine, list,
               Datum::Number(column->item.rank() == 1 ? 0 : axis));
  }
  const Datum raised =
      MapItems(machine, list.container->entries.items, [&](const Datum& item) {
        return CallOperator(
            machine, "aten::atleast_" + std::to_string(rank) + "d", {{item}});
      });
  return CatAtLeast(machine, raised, rank, axis);
}

Datum PadSequences(Machine& machine, const Arguments& args) {
  const std::optional<Column> column = TensorsIn(machine, args[0]);
  if (!column) return {};
  if (column->item.rank() == 0) return machine.Fail("a sequence needs an axis");
  const std::vector<Datum> items = {NewRun(machine, *column)};
  Arg longest = machine.Emit("aten::size", {ItemOf(machine, *column, 0), 0});
  if (!column->item.shape[0].valid()) {
    const Arg lengths = machine.Emit("aten::select", {column->sizes, 1, 0});
    longest =
        machine.Emit("aten::item", {machine.Emit("aten::max", {lengths})});
  }
  const Datum padded = MapItems(machine, items, [&](const Datum& item) {
    std::vector<Arg> counts(2 * column->item.shape.size(), 0);
    counts.end()[args[3].arg.text() == "left" ? -2 : -1] = machine.Emit(
        "python::sub", {longest, machine.Emit("aten::size", {item.arg, 0})});
    return Datum::Tensor(
        machine.Emit("aten::constant_pad_nd",
                     {item.arg, counts, args[2].is_none() ? 0 : args[2].arg}));
  });
  const bool batch_first = !args[1].is_none() && machine.Fixed(args[1]) != 0;
  return Stack(machine, padded, Datum::Number(batch_first ? 0 : 1));
}

// The type of the numbers in nested lists.
DType NumberTypeIn(const Form& form) {
  for (const Form& part : form.parts) {
    if (const DType dtype = NumberTypeIn(part); dtype != DType::kUnknown)
      return dtype;
  }
  return form.kind == Kind::kNumber ? form.type.dtype : form.item_type;
}

Datum Assembled(Machine& machine, const Datum& data, DType dtype) {
  if (!FormOf(machine, data).HasOpenStructure())
    return Datum::Tensor(TensorOfNumbers(machine, machine.ToArg(data), dtype));
  if (!data.is_sequence())
    return machine.Unsupported("a tensor of numbers whose type is open");
  const std::vector<Datum> items = data.container->entries.items;
  if (FormOfItems(machine, data.container->entries).kind == Kind::kNumber) {
    const Arg numbers = ColumnsOf(machine, AsRun(machine, items))[0].data;
    return Datum::Tensor(
        machine.Emit("aten::_to_copy", {numbers}, {{"dtype", dtype}}));
  }
  // An empty list has one axis, however deep its items would nest.
  return Either(
      machine, machine.Emit("python::eq", {CountItems(machine, items), 0}),
      [&] { return Assembled(machine, machine.New(Kind::kList, {}), dtype); },
      [&] {
        const Datum rows = MapItems(machine, items, [&](const Datum& row) {
          return Assembled(machine, row, dtype);
        });
        return CallBuiltin(machine, "torch.stack", {{rows}});
      });
}

}  // namespace

Datum TensorOfData(Machine& machine, const Datum& data, const Datum& code) {
  const Form form = FormOf(machine, data);
  for (const Form& leaf : LeavesOf(form))
    machine.Update(machine.builder().WhyUnknown(leaf.untyped));
  DType dtype = NumberTypeIn(form);
  if (IsFloat(dtype)) dtype = DType::kF32;
  if (!code.is_none())
    dtype = DTypeOfCode(machine.Fixed(code)).value_or(DType::kUnknown);
  if (dtype == DType::kUnknown)
    return machine.Fail("the tensor's type is unknown");
  return Assembled(machine, data, dtype);
}

std::optional<Datum> CallOnTensorLists(Machine& machine, std::string_view name,
                                       const Arguments& args) {
  const Datum& x = args[0];
  if (x.is_tensor()) {
    if (name == "tolist") return ToList(machine, x);
    if (name == "unbind" && !args.unpacked) return Unbind(machine, args);
    if (IsOneOf(name, {"split", "split_with_sizes", "chunk"}) &&
        (!args.unpacked || IsListWithRun(args[1]))) {
      return Parts(machine, name, args);
    }
    return std::nullopt;
  }
  if (name == "tensor" || name == "as_tensor")
    return TensorOfData(machine, x, args.Keyword("dtype"));
  const bool cat = IsOneOf(name, {"cat", "concat", "concatenate"});
  if ((cat || name == "stack") && x.is_sequence() &&
      x.container->entries.items.empty()) {
    return machine.Raise("there are no tensors to join");
  }
  if (!IsListWithRun(x)) return std::nullopt;
  if (cat) return Cat(machine, x, args[1]);
  if (name == "stack") return Stack(machine, x, args[1]);
  if (name == "hstack") return CatAtLeast(machine, x, 1, 1);
  if (IsOneOf(name, {"vstack", "row_stack"}))
    return CatAtLeast(machine, x, 2, 0);
  if (name == "dstack") return CatAtLeast(machine, x, 3, 2);
  if (name == "pad_sequence") return PadSequences(machine, args);
  return std::nullopt;
}

}  // namespace ferry::torchscript
