#include "ferry/core/frontends/torchscript/runs.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "ferry/core/frontends/torchscript/leaves.h"
#include "ferry/core/frontends/torchscript/loops.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

Datum RunOfColumns(Machine& machine, const Form& item,
                   const std::vector<Column>& columns) {
  std::vector<Arg> tensors;
  for (const Column& column : columns) {
    tensors.push_back(column.data);
    if (column.is_ragged()) tensors.push_back(column.sizes);
  }
  return NewRun(machine, item, tensors);
}

// Whether each column of `from` is one of `to`, or becomes one by AsRagged.
bool HaveSameColumns(const Form& from, const Form& to, bool nested = false) {
  if (!AreAlike(from, to) || from.keys != to.keys) return false;
  const Dims axes = VaryingAxes(from.type);
  return ((axes.empty() && !nested) || axes == VaryingAxes(to.type)) &&
         std::ranges::equal(
             from.parts, to.parts, [&](const Form& a, const Form& b) {
               return HaveSameColumns(a, b, nested || from.kind == Kind::kRun);
             });
}

// Copies `count` items, one on each trip of a loop, into a run of `item`s.
Datum Rebuilt(Machine& machine, const Arg& count, const Form& item,
              absl::FunctionRef<Datum(const Arg&)> item_at) {
  const Datum list = machine.New(Kind::kList, {MakeRun(machine, {}, item)});
  RunLoop(machine, count, true, [&](const Arg& trip) -> Arg {
    const Datum next = item_at(trip);
    Datum run =
        MakeRun(machine, {list.container->entries.items[0], next}, item);
    machine.heap().Edit(list.container).items = {std::move(run)};
    return true;
  });
  return list.container->entries.items[0];
}

std::vector<Column> ColumnsAs(Machine& machine, const Datum& run,
                              const Form& item) {
  if (!HaveSameColumns(ItemFormOf(machine, run), item)) {
    return ColumnsOf(machine, Rebuilt(machine, LengthOfRun(machine, run), item,
                                      [&](const Arg& index) {
                                        return ItemOfRun(machine, run, index);
                                      }));
  }
  std::vector<Column> columns = ColumnsOf(machine, run);
  const std::vector<Form> leaves = ColumnItems(item);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i].is_ragged() && !VaryingAxes(leaves[i].type).empty())
      columns[i] = AsRagged(machine, columns[i], leaves[i].type);
  }
  return columns;
}

std::vector<Column> ColumnsOfItems(Machine& machine,
                                   std::span<const Datum> items,
                                   const Form& item) {
  const std::vector<Form> leaves = ColumnItems(item);
  std::vector<std::vector<Arg>> values(leaves.size());
  for (const Datum& each : items) {
    Leaves own = ToAllLeaves(machine, each, item);
    own.values.resize(leaves.size(), false);
    for (size_t i = 0; i < leaves.size(); ++i)
      values[i].push_back(own.values[i]);
    for (Container* copied : own.containers) machine.heap().Freeze(copied);
  }
  std::vector<Column> columns;
  for (size_t i = 0; i < leaves.size() && machine.ok(); ++i) {
    machine.Update(machine.builder().WhyUnknown(leaves[i].untyped));
    columns.push_back(ColumnOf(machine, leaves[i].type, values[i]));
  }
  return columns;
}

}  // namespace

bool HasRun(const Entries& entries) {
  return std::ranges::any_of(entries.items, IsRun);
}

std::vector<Form> ColumnItems(const Form& item) {
  std::vector<Form> leaves = LeavesOf(item);
  if (leaves.empty())
    leaves.push_back({Kind::kNumber, Type::Number(DType::kBool)});
  return leaves;
}

Datum NewRun(Machine& machine, const Form& item, std::span<const Arg> tensors) {
  std::vector<Datum> items;
  for (const Arg& tensor : tensors) items.push_back(Datum::Tensor(tensor));
  Datum run = machine.New(Kind::kRun, std::move(items));
  run.container->form = std::make_shared<const Form>(item);
  return run;
}

Datum NewRun(Machine& machine, const Column& column) {
  const Form item = {column.item.number ? Kind::kNumber : Kind::kTensor,
                     column.item, column.item.known() ? Arg() : column.data};
  Datum run = RunOfColumns(machine, item, {column});
  run.arg = column.step;
  return run;
}

Datum NewPendingRun(Machine& machine) { return machine.New(Kind::kRun, {}); }

Form ItemFormOf(Machine& machine, const Datum& run) {
  if (!IsRun(run)) return {};  // After an error.
  if (run.container->form != nullptr) return *run.container->form;
  run.container->was_read = true;
  machine.Unsupported("reading a list in the loop that appends to it");
  return {};
}

std::vector<Column> ColumnsOf(Machine& machine, const Datum& run) {
  const Form item = ItemFormOf(machine, run);
  if (!machine.ok()) return {Column()};
  std::vector<Column> columns;
  auto next = run.container->entries.items.begin();
  for (const Form& leaf : ColumnItems(item)) {
    Column& column = columns.emplace_back(Column{leaf.type, next++->arg});
    if (!VaryingAxes(leaf.type).empty()) column.sizes = next++->arg;
    column.step = run.arg;
  }
  return columns;
}

Datum MakeRun(Machine& machine, const std::vector<Datum>& items,
              const Form& item) {
  std::vector<std::vector<Column>> stretches;
  for (auto from = items.begin();
       (from != items.end() || stretches.empty()) && machine.ok();) {
    const auto run = std::find_if(from, items.end(), IsRun);
    if (run == from && run != items.end()) {
      stretches.push_back(ColumnsAs(machine, *from++, item));
    } else {
      stretches.push_back(ColumnsOfItems(machine, {from, run}, item));
      from = run;
    }
  }
  if (!machine.ok()) return {};
  std::vector<Column> columns;
  for (size_t i = 0; i < stretches[0].size(); ++i) {
    std::vector<Column> parts;
    parts.reserve(stretches.size());
    for (const std::vector<Column>& stretch : stretches)
      parts.push_back(stretch[i]);
    columns.push_back(JoinColumns(machine, parts));
  }
  return RunOfColumns(machine, item, columns);
}

Datum AsRun(Machine& machine, const std::vector<Datum>& items) {
  if (items.size() == 1 && IsRun(items[0])) return items[0];
  const Form item = FormOfItems(machine, {.items = items});
  const bool stacks = item.is_leaf() && VaryingAxes(item.type).empty();
  return MakeRun(machine, items, stacks ? item : Portable(machine, item));
}

Arg LengthOfRun(Machine& machine, const Datum& run) {
  return CountOf(machine, ColumnsOf(machine, run)[0]);
}

Arg CountItems(Machine& machine, const std::vector<Datum>& items) {
  machine.CountSteps(std::ssize(items) / 16);
  Arg count = std::ssize(items) - std::ranges::count_if(items, IsRun);
  for (const Datum& item : items) {
    if (IsRun(item))
      count = machine.Emit("python::add", {count, LengthOfRun(machine, item)});
  }
  return count;
}

Datum ItemOfRun(Machine& machine, const Datum& run, const Arg& index) {
  std::vector<Arg> values;
  for (const Column& column : ColumnsOf(machine, run))
    values.push_back(ItemOf(machine, column, index));
  if (!machine.ok()) return {};
  std::vector<Container*> copies;
  Datum item = FromLeaves(machine, *run.container->form, values, copies);
  for (Container* copy : copies) machine.heap().Freeze(copy);
  return item;
}

Datum RangeOfRun(Machine& machine, const Datum& run, const Arg& first,
                 const Arg& count) {
  std::vector<Column> columns = ColumnsOf(machine, run);
  for (Column& column : columns)
    column = RangeOf(machine, column, first, count);
  return RunOfColumns(machine, ItemFormOf(machine, run), columns);
}

std::vector<Datum> Spliced(Machine& machine, const Datum& run, const Arg& first,
                           const Arg& end, std::vector<Datum> replacement) {
  const Arg rest =
      machine.Emit("python::sub", {LengthOfRun(machine, run), end});
  if (rest != Arg(0))
    replacement.push_back(RangeOfRun(machine, run, end, rest));
  if (first != Arg(0))
    replacement.insert(replacement.begin(), RangeOfRun(machine, run, 0, first));
  return replacement;
}

Datum TakeFromRun(Machine& machine, const Datum& run, const Arg& positions) {
  std::vector<Column> columns = ColumnsOf(machine, run);
  const Form item = ItemFormOf(machine, run);
  if (std::ranges::any_of(columns, &Column::is_ragged)) {
    const Column order = {Type::Number(DType::kI64), positions};
    return Rebuilt(machine, CountOf(machine, order), Portable(machine, item),
                   [&](const Arg& trip) {
                     return ItemOfRun(machine, run,
                                      ItemOf(machine, order, trip));
                   });
  }
  for (Column& column : columns)
    column = TakeFromColumn(machine, column, positions);
  return RunOfColumns(machine, item, columns);
}

Arg FindInColumn(Machine& machine, const Column& column, const Arg& row) {
  Arg equal = machine.Emit("aten::eq", {column.data, row});
  if (!column.item.number) equal = machine.Emit("aten::all", {equal, 1});
  const Arg before =
      machine.Emit("aten::eq", {machine.Emit("aten::cumsum", {equal, 0}), 0});
  Arg position =
      machine.Emit("aten::item", {machine.Emit("aten::sum", {before})});
  machine.Emit("aten::sym_constrain_range_for_size", {position}, {}, 0);
  return position;
}

void ForEachItem(Machine& machine, const std::vector<Datum>& items,
                 absl::FunctionRef<void(const Datum&)> visit) {
  for (const Datum& item : items) {
    if (!machine.CountSteps(1)) return;
    if (!IsRun(item)) {
      visit(item);
      continue;
    }
    RunLoop(machine, LengthOfRun(machine, item), true,
            [&](const Arg& index) -> Arg {
              visit(ItemOfRun(machine, item, index));
              return true;
            });
  }
}

Datum FoldItems(Machine& machine, const std::vector<Datum>& items,
                const Datum& first,
                absl::FunctionRef<Datum(const Datum&, const Datum&)> step) {
  Container* cell = machine.New(Kind::kTuple, {first}).container;
  ForEachItem(machine, items, [&](const Datum& item) {
    Datum next = step(Datum(cell->entries.items[0]), item);
    machine.heap().Edit(cell).items[0] = std::move(next);
  });
  return cell->entries.items[0];
}

Datum MapItems(Machine& machine, const std::vector<Datum>& items,
               absl::FunctionRef<Datum(const Datum&)> change) {
  Datum list = machine.New(Kind::kList, {});
  ForEachItem(machine, items, [&](const Datum& item) {
    Datum changed = change(item);
    machine.heap().Edit(list.container).items.push_back(std::move(changed));
  });
  return list;
}

void SplitRun(Machine& machine, const Datum& run, std::vector<Datum>& items) {
  const Column column = ColumnsOf(machine, run)[0];
  const Arg length = CountOf(machine, column);
  if (!machine.ok()) return;
  const bool can_fix = length.AsInt() || machine.ExampleOf(length);
  // These operators declare the number of their results, without a guess. A
  // region would forget that they have.
  const bool by_operator = run.container->form->kind == Kind::kTensor &&
                           (!column.is_ragged() || !column.step.is_none());
  Arg parts;
  if (can_fix && by_operator) {
    if (machine.recorder().in_region()) machine.Fixed(Datum::Number(length));
    const Dims axes = VaryingAxes(column.item);
    parts = axes.empty()
                ? machine.Emit("aten::unbind", {column.data})
                : machine.Emit("aten::split", {CatOf(machine, column, axes[0]),
                                               column.step, axes[0]});
  }
  if (!can_fix || !machine.builder().WhyUnknown(parts).ok()) {
    machine.Unsupported(
        "this use of a list whose length is only known at run time",
        "Loop over the list, or make one tensor of it with torch.stack, "
        "torch.cat or torch.tensor.");
    return;
  }
  for (const Arg& part : parts.items()) {
    machine.recorder().identities().MayBe(part.value(), column.data.value());
    items.push_back(Datum::Tensor(part));
  }
  const int64_t count = by_operator ? 0 : machine.Fixed(Datum::Number(length));
  for (int64_t i = 0; i < count && machine.CountSteps(1); ++i)
    items.push_back(ItemOfRun(machine, run, i));
}

}  // namespace ferry::torchscript
