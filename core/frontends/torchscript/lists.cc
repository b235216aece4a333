// Reads and edits lists and tuples by position. A position or a length that
// only a run can tell makes a run of the items.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/choices.h"
#include "ferry/core/frontends/torchscript/runs.h"
#include "ferry/core/frontends/writes/aliases.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

// Up to this many items, each gets a branch, and so stays the tensor it is.
constexpr size_t kMaxBranchesOfIndex = 16;

const std::vector<Datum>& ItemsOf(const Datum& list) {
  return list.container->entries.items;
}

Datum NewListLike(Machine& machine, const Datum& like,
                  std::vector<Datum> items) {
  Datum list = machine.New(like.kind, std::move(items));
  list.container->item_type = machine.ItemType(like);
  return list;
}

// Where the item is kept, unless only a run can tell. Literals also reach the
// items before the first run, and those after the last.
std::optional<size_t> Position(Machine& machine, const Datum& list,
                               const Datum& index) {
  const std::vector<Datum>& items = ItemsOf(list);
  const int64_t size = std::ssize(items);
  const int64_t front = std::ranges::find_if(items, IsRun) - items.begin();
  const int64_t back =
      std::find_if(items.rbegin(), items.rend(), IsRun) - items.rbegin();
  machine.CountSteps(size / 16);
  if (size > 0 &&
      (front < size ? !index.arg.AsInt() : machine.Defers(index.arg))) {
    return std::nullopt;
  }
  const int64_t at = size > 0 ? machine.Fixed(index) : 0;
  if (at >= -back && at < front) return at < 0 ? at + size : at;
  if (front == size) machine.Raise("list index out of range");
  return std::nullopt;
}

// PyTorch raises for an index that is out of range.
Arg FromFront(Machine& machine, const Arg& index, const Arg& length) {
  if (machine.IsNatural(index)) return index;
  return machine.Emit(index.AsInt() ? "python::add" : "python::mod",
                      {index, length});
}

// As a bound of a slice: from the front, and between `low` and `high`.
Arg Clamped(Machine& machine, Arg index, const Arg& length, const Arg& low,
            const Arg& high) {
  if (!machine.IsNatural(index)) {
    const Arg negative =
        machine.Emit("python::sym_min",
                     {machine.Emit("python::sym_max",
                                   {machine.Emit("python::neg", {index}), 0}),
                      1});
    index =
        machine.Emit("python::add",
                     {index, machine.Emit("python::mul", {negative, length})});
  }
  return machine.Emit("python::sym_min",
                      {machine.Emit("python::sym_max", {index, low}), high});
}

bool TakesBranches(const Datum& list) {
  const std::vector<Datum>& items = ItemsOf(list);
  return !HasRun(list.container->entries) &&
         !std::ranges::all_of(items, &Datum::is_number) &&
         items.size() <= kMaxBranchesOfIndex;
}

// Reads an item. If `replacement` is given, that takes its place.
Datum Access(Machine& machine, const Datum& list, const Datum& index,
             const std::vector<Datum>* replacement) {
  const auto at_position = [&](size_t at) {
    Datum item = ItemsOf(list)[at];
    if (replacement == nullptr) return item;
    std::vector<Datum>& items = machine.Edit(list).items;
    if (replacement->empty()) {
      items.erase(items.begin() + at);
      return item;
    }
    items[at] = replacement->front();
    return Datum();
  };
  if (const auto at = Position(machine, list, index)) return at_position(*at);
  if (!machine.ok()) return {};
  if (TakesBranches(list)) {
    const int64_t size = std::ssize(ItemsOf(list));
    return Switch(machine, FromFront(machine, index.arg, size), size,
                  at_position);
  }
  const Datum run = AsRun(machine, ItemsOf(list));
  const Arg at = FromFront(machine, index.arg, LengthOfRun(machine, run));
  if (replacement != nullptr) {
    const Arg end = index.arg == Arg(-1) ? LengthOfRun(machine, run)
                                         : machine.Emit("python::add", {at, 1});
    std::vector<Datum> items = Spliced(machine, run, at, end, *replacement);
    machine.Edit(list).items = std::move(items);
    if (!replacement->empty()) return {};
  }
  return ItemOfRun(machine, run, at);
}

Datum GetItem(Machine& machine, const Arguments& args) {
  Datum item = Access(machine, args[0], args[1], nullptr);
  const std::vector<Datum>& items = ItemsOf(args[0]);
  const Value* tensor = item.is_tensor() ? item.arg.value() : nullptr;
  if (tensor != nullptr && !machine.picks().contains(tensor) &&
      (args[1].arg.value() != nullptr ||
       (items.size() == 1 && IsRun(items[0]))) &&
      machine.CountSteps(std::ssize(items)) &&
      std::ranges::count(items, item) == 0) {
    machine.picks()[tensor] = {items, args[1].arg};
  }
  return item;
}

Datum Pop(Machine& machine, const Arguments& args) {
  const std::vector<Datum> nothing;
  return Access(machine, args[0], args.size() > 1 ? args[1] : Datum::Number(-1),
                &nothing);
}

Datum SetItem(Machine& machine, const Arguments& args) {
  // `items[i] += x` ends by putting the item back where it is.
  if (const auto pick = machine.picks().find(args[2].arg.value());
      pick != machine.picks().end() &&
      pick->second == Machine::Pick{ItemsOf(args[0]), args[1].arg}) {
    return args[0];
  }
  const std::vector<Datum> item = {args[2]};
  Access(machine, args[0], args[1], &item);
  return args[0];
}

Datum Insert(Machine& machine, const Arguments& args) {
  std::vector<Datum> items = ItemsOf(args[0]);
  const int64_t size = std::ssize(items);
  machine.CountSteps(size / 16);
  if (size == 0 || args[1].arg == Arg(0)) {
    items.insert(items.begin(), args[2]);
  } else if (HasRun(args[0].container->entries) ||
             machine.Defers(args[1].arg)) {
    const Datum run = AsRun(machine, items);
    const Arg length = LengthOfRun(machine, run);
    const Arg at = Clamped(machine, args[1].arg, length, 0, length);
    items = Spliced(machine, run, at, at, {args[2]});
  } else {
    const int64_t at = machine.Fixed(args[1]);
    items.insert(
        items.begin() + std::clamp<int64_t>(at < 0 ? at + size : at, 0, size),
        args[2]);
  }
  machine.Edit(args[0]).items = std::move(items);
  return {};
}

Datum SliceOfRun(Machine& machine, const Datum& run, const Datum& start,
                 const Datum& stop, int64_t step) {
  const Arg length = LengthOfRun(machine, run);
  const Arg low = step > 0 ? 0 : -1;
  const Arg high = machine.Emit("python::add", {length, low});
  const auto bound = [&](const Datum& given, const Arg& fallback) {
    if (given.is_none()) return fallback;
    if (given.arg == Arg(INT64_MAX)) return step > 0 ? high : fallback;
    return Clamped(machine, given.arg, length, low, high);
  };
  const Arg first = bound(start, step > 0 ? low : high);
  const Arg end = bound(stop, step > 0 ? high : low);
  const Arg count =
      CallBuiltin(
          machine, "torch.__range_length",
          {{Datum::Number(first), Datum::Number(end), Datum::Number(step)}})
          .arg;
  if (step == 1) return RangeOfRun(machine, run, first, count);
  const Arg steps =
      machine.Emit("aten::mul", {machine.Emit("aten::arange", {count}), step});
  return TakeFromRun(machine, run, machine.Emit("aten::add", {steps, first}));
}

Datum Slice(Machine& machine, const Arguments& args) {
  const std::vector<Datum> items = ItemsOf(args[0]);
  const int64_t size = std::ssize(items);
  constexpr int64_t kLongStep = int64_t{1} << 40;
  const int64_t step = std::clamp(
      args[3].is_none() ? 1 : machine.Fixed(args[3]), -kLongStep, kLongStep);
  if (step == 0) return machine.Raise("slice step cannot be zero");
  if (!machine.CountSteps(size) || size == 0)
    return NewListLike(machine, args[0], {});
  if (HasRun(args[0].container->entries) || machine.Defers(args[1].arg) ||
      machine.Defers(args[2].arg)) {
    return NewListLike(
        machine, args[0],
        {SliceOfRun(machine, AsRun(machine, items), args[1], args[2], step)});
  }
  const int64_t low = step > 0 ? 0 : -1, high = size + low;
  const auto bound = [&](const Datum& given, int64_t fallback) {
    // Older files write an open end as the largest integer.
    const int64_t at = given.is_none() ? INT64_MAX : machine.Fixed(given);
    if (given.is_none() || (at == INT64_MAX && step < 0)) return fallback;
    return std::clamp(at < 0 ? at + size : at, low, high);
  };
  const int64_t end = bound(args[2], step > 0 ? high : low);
  std::vector<Datum> part;
  for (int64_t i = bound(args[1], step > 0 ? low : high);
       step > 0 ? i < end : i > end; i += step) {
    part.push_back(items[i]);
  }
  return NewListLike(machine, args[0], std::move(part));
}

Datum Reverse(Machine& machine, const Arguments& args) {
  std::vector<Datum> items = ItemsOf(args[0]);
  machine.CountSteps(std::ssize(items));
  std::ranges::reverse(items);
  for (Datum& item : items) {
    if (IsRun(item)) item = SliceOfRun(machine, item, {}, {}, -1);
  }
  machine.Edit(args[0]).items = std::move(items);
  return {};
}

Datum Extend(Machine& machine, const Datum& list, const Datum& more) {
  if (!more.is_sequence())
    return machine.Fail("a list can only be extended by a list");
  const std::vector<Datum> added = ItemsOf(more);
  for (const Datum& item : added) {
    if (IsRun(item)) ItemFormOf(machine, item);  // It must not be pending.
  }
  if (!machine.CountSteps(std::ssize(added))) return {};
  std::vector<Datum>& items = machine.Edit(list).items;
  items.insert(items.end(), added.begin(), added.end());
  if (list.container->item_type == DType::kUnknown)
    list.container->item_type = machine.ItemType(more);
  return list;
}

Datum Copy(Machine& machine, const Arguments& args) {
  return Extend(machine, machine.New(Kind::kList, {}), args[0]);
}

Datum Repeat(Machine& machine, const Arguments& args) {
  Datum list = NewListLike(machine, args[0], {});
  if (!ItemsOf(args[0]).empty() && machine.Defers(args[1].arg)) {
    const Datum run = AsRun(machine, ItemsOf(args[0]));
    const Arg once = machine.Emit("aten::arange", {LengthOfRun(machine, run)});
    const std::vector<Arg> times = {
        machine.Emit("python::sym_max", {args[1].arg, 0})};
    machine.Edit(list).items = {
        TakeFromRun(machine, run, machine.Emit("aten::repeat", {once, times}))};
    return list;
  }
  for (int64_t i = ItemsOf(args[0]).empty() ? 0 : machine.Fixed(args[1]);
       i > 0 && machine.CountSteps(1); --i) {
    Extend(machine, list, args[0]);
  }
  return list;
}

constexpr Method kListMethods[] = {
    {"__getitem__", GetItem},
    {"len",
     [](Machine& m, const Arguments& args) {
       return Datum::Number(CountItems(m, ItemsOf(args[0])));
     }},
    {"slice", Slice},
    {"list", Copy},
    {"copy", Copy},
    {"mul", Repeat},
    {"pop", Pop},
    {"del", Pop},
    {"Delete", Pop},
    {"insert", Insert},
    {"_set_item", SetItem},
    {"reverse", Reverse},
    {"append",
     [](Machine& m, const Arguments& args) {
       m.Edit(args[0]).items.push_back(args[1]);
       return args[0];
     }},
    {"extend",
     [](Machine& m, const Arguments& args) {
       return Extend(m, args[0], args[1]);
     }},
    {"add_", [](Machine& m,
                const Arguments& args) { return Extend(m, args[0], args[1]); }},
    {"add",
     [](Machine& m, const Arguments& args) {
       return Extend(m, Copy(m, args), args[1]);
     }},
    {"mul_",
     [](Machine& m, const Arguments& args) {
       const Datum repeated = Repeat(m, args);
       m.Edit(args[0]).items = ItemsOf(repeated);
       return args[0];
     }},
    {"clear",
     [](Machine& m, const Arguments& args) {
       m.Edit(args[0]).items.clear();
       return Datum();
     }},
};

}  // namespace

// A write to the result of an If would not reach the item, so each branch
// writes to its own.
std::optional<Datum> CallOnPickedItem(Machine& machine, std::string_view name,
                                      const Arguments& args) {
  const auto pick = machine.picks().find(args[0].arg.value());
  if (pick == machine.picks().end() || !pick->first->DefinedBy(kIfOp) ||
      !IsWrite(absl::StrCat("aten::", name))) {
    return std::nullopt;
  }
  const Datum list = machine.New(Kind::kList, pick->second.items);
  const Datum index = Datum::Number(pick->second.index);
  if (!TakesBranches(list)) return std::nullopt;
  const int64_t size = std::ssize(ItemsOf(list));
  Switch(machine, FromFront(machine, index.arg, size), size, [&](int64_t at) {
    Arguments each = args;
    std::ranges::replace(each.positional, args[0], ItemsOf(list)[at]);
    CallBuiltin(machine, absl::StrCat("torch.", name), each);
    return Datum();
  });
  return GetItem(machine, {{list, index}});
}

std::optional<Datum> CallOnLists(Machine& machine, std::string_view name,
                                 const Arguments& args) {
  if (name == "mul" && args[0].is_number() && args[1].kind == Kind::kList)
    return Repeat(machine, {{args[1], args[0]}});
  if (!args[0].is_sequence()) return std::nullopt;
  return CallByName(kListMethods, machine, name, args);
}

}  // namespace ferry::torchscript
