// Lists and tuples, and equality of all but numbers and tensors.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/text.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

bool IsRun(const Datum& item) { return item.kind == Kind::kRun; }

const Entries& EntriesOf(const Datum& datum) {
  return datum.container->entries;
}

Arg RunOf(Machine& machine, const Datum& run) {
  if (run.arg.is_none()) {
    machine.Unsupported("reading a list in the loop that appends to it");
  }
  return run.arg;
}

// Joins flags with `and` or `or`, which literals decide where they can.
Arg AllOrAnyOfTwo(Machine& machine, bool all, const Arg& a, const Arg& b) {
  if (a.AsInt()) return (a.AsInt() != 0) == all ? b : a;
  if (b.AsInt()) return (b.AsInt() != 0) == all ? a : b;
  return machine.Emit(all ? "python::and_" : "python::or_", {a, b});
}

Arg Equal(Machine& machine, const Datum& a, const Datum& b, int depth = 0) {
  if (a.is_number() && b.is_number())
    return machine.Emit("python::eq", {a.arg, b.arg});
  if (a.is_text() && b.is_text()) return TextsEqual(machine, a, b);
  if (a.is_tensor() || b.is_tensor() || a.is_quantized() || b.is_quantized() ||
      a.kind == Kind::kDict ||
      (a.kind == Kind::kObject && MayBeSameContainer(a, b)) ||
      depth > kMaxNesting) {
    return machine
        .Unsupported(absl::StrCat("comparing ", a.Describe(), " here"))
        .arg;
  }
  if (!a.is_sequence() || !b.is_sequence()) return a == b;
  const std::vector<Datum> left = machine.Items(a), right = machine.Items(b);
  Arg equal = left.size() == right.size();
  for (size_t i = 0; i < left.size() && equal != Arg(false) && machine.ok();
       ++i) {
    equal = AllOrAnyOfTwo(machine, true, equal,
                          Equal(machine, left[i], right[i], depth + 1));
  }
  return equal;
}

// The list with its runs split, for an edit by position.
std::vector<Datum>& EditItems(Machine& machine, const Datum& list) {
  std::vector<Datum> items = machine.Items(list);
  return machine.Edit(list).items = std::move(items);
}

std::optional<size_t> Position(Machine& machine, const Datum& index,
                               size_t count) {
  const int64_t at = machine.Fixed(index), size = static_cast<int64_t>(count);
  if (at < -size || at >= size) machine.Fail("a list index is out of range");
  if (!machine.ok()) return std::nullopt;
  return at < 0 ? at + size : at;
}

// The type of a tensor in a list, or of each one of a run.
Type TypeOfEach(Machine& machine, const Datum& item) {
  Type type = machine.builder().TypeOf(item.arg);
  if (IsRun(item) && type.rank() > 0) type.shape = WithoutAxis(type.shape, 0);
  return type;
}

// One tensor for a whole list would promote its items, even by an empty run.
void CheckAlike(Machine& machine, const Datum& list, bool in_shape) {
  const std::vector<Datum>& items = EntriesOf(list).items;
  const Type first = TypeOfEach(machine, items[0]);
  for (const Datum& item : items) {
    const Type type = TypeOfEach(machine, item);
    if (!first.known() || !type.known() ||
        (in_shape ? type == first : type.dtype == first.dtype)) {
      continue;
    }
    machine.Unsupported(absl::StrCat(
        "this use of a list that holds both ", first.ToString(), " and ",
        type.ToString(), ", and whose length is only known at run time,"));
  }
}

// All the tensors of a list, along a new first axis.
Arg Stacked(Machine& machine, const Datum& list) {
  std::vector<Arg> parts;
  for (const Datum& item : EntriesOf(list).items) {
    parts.push_back(IsRun(item)
                        ? RunOf(machine, item)
                        : machine.Emit("aten::unsqueeze", {item.arg, 0}));
  }
  return parts.size() == 1 ? parts[0] : machine.Emit("aten::cat", {parts, 0});
}

Datum ItemAt(Machine& machine, const Arguments& args) {
  const std::vector<Datum>& items = EntriesOf(args[0]).items;
  const auto run = std::ranges::find_if(items, IsRun);
  const std::optional<int64_t> index = args[1].arg.AsInt();
  machine.CountSteps(std::ssize(items) / 16);
  if (index >= 0 && index < run - items.begin()) return items[*index];
  if (run != items.end()) {
    CheckAlike(machine, args[0], /*in_shape=*/true);
    const Arg all = Stacked(machine, args[0]);
    if (items.size() > 1) {
      for (const Datum& item : items)
        machine.recorder().StandsFor(all.value(), item.arg);
    }
    const Arg item = machine.Emit("aten::select", {all, 0, args[1].arg});
    machine.recorder().identities().MayBe(item.value(), all.value());
    return Datum::Tensor(item);
  }
  const std::optional<size_t> at = Position(machine, args[1], items.size());
  return at ? items[*at] : Datum();
}

Datum Length(Machine& machine, const Arguments& args) {
  const std::vector<Datum>& items = EntriesOf(args[0]).items;
  machine.CountSteps(std::ssize(items) / 16);
  Arg length = std::ssize(items) - std::ranges::count_if(items, IsRun);
  for (const Datum& item : items) {
    if (!IsRun(item)) continue;
    length = machine.Emit(
        "python::add",
        {length, machine.Emit("aten::size", {RunOf(machine, item), 0})});
  }
  return Datum::Number(length);
}

Datum Slice(Machine& machine, const Arguments& args) {
  const std::vector<Datum> items = machine.Items(args[0]);
  const int64_t size = std::ssize(items);
  const int64_t step = std::clamp<int64_t>(
      args[3].is_none() ? 1 : machine.Fixed(args[3]), -size - 1, size + 1);
  if (step == 0) return machine.Raise("slice step cannot be zero");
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
  Datum result = machine.New(args[0].kind, std::move(part));
  result.container->item_type = machine.ItemType(args[0]);
  return result;
}

Datum Extend(Machine& machine, const Datum& list, const Datum& more) {
  if (!more.is_sequence())
    return machine.Fail("a list can only be extended by a list");
  const std::vector<Datum> added = EntriesOf(more).items;
  for (const Datum& item : added) {
    if (IsRun(item)) RunOf(machine, item);
  }
  if (!machine.CountSteps(std::ssize(added))) return {};
  std::vector<Datum>& items = machine.Edit(list).items;
  items.insert(items.end(), added.begin(), added.end());
  if (items.empty() && list.container->item_type == DType::kUnknown)
    list.container->item_type = machine.ItemType(more);
  return list;
}

Datum Copy(Machine& machine, const Arguments& args) {
  return Extend(machine, machine.New(Kind::kList, {}), args[0]);
}

Datum Repeat(Machine& machine, const Arguments& args) {
  Datum list = machine.New(Kind::kList, {});
  for (int64_t i = machine.Fixed(args[1]); i > 0 && machine.CountSteps(1);
       --i) {
    Extend(machine, list, args[0]);
  }
  return list;
}

Datum Pop(Machine& machine, const Arguments& args) {
  std::vector<Datum>& items = EditItems(machine, args[0]);
  const std::optional<size_t> at = Position(
      machine, args.size() > 1 ? args[1] : Datum::Number(-1), items.size());
  if (!at) return {};
  Datum item = items[*at];
  items.erase(items.begin() + *at);
  return item;
}

Datum Insert(Machine& machine, const Arguments& args) {
  std::vector<Datum>& items = EditItems(machine, args[0]);
  const int64_t at = machine.Fixed(args[1]), size = std::ssize(items);
  items.insert(
      items.begin() + std::clamp<int64_t>(at < 0 ? at + size : at, 0, size),
      args[2]);
  return {};
}

Datum SetItem(Machine& machine, const Arguments& args) {
  std::vector<Datum>& items = EditItems(machine, args[0]);
  if (const auto at = Position(machine, args[1], items.size()))
    items[*at] = args[2];
  return args[0];
}

Datum Contains(Machine& machine, const Arguments& args) {
  Arg found = false;
  for (const Datum& item : machine.Items(args[0])) {
    found = AllOrAnyOfTwo(machine, false, found, Equal(machine, item, args[1]));
  }
  return Datum::Number(found);
}

Datum IndexOf(Machine& machine, const Arguments& args) {
  int64_t index = 0;
  for (const Datum& item : machine.Items(args[0])) {
    if (machine.Fixed(Datum::Number(Equal(machine, item, args[1]))) != 0) {
      return Datum::Number(index);
    }
    ++index;
  }
  return machine.Raise("the value is not in the list");
}

template <bool kAll>
Datum AllOrAny(Machine& machine, const Arguments& args) {
  Arg result = kAll;
  for (const Datum& item : machine.Items(args[0])) {
    result = AllOrAnyOfTwo(machine, kAll, result, machine.Truth(item).arg);
  }
  return Datum::Number(result);
}

Datum Fold(Machine& machine, const Arguments& args, std::string_view op,
           Arg result) {
  if (args.size() > 1) {
    return machine.Unsupported(
        "min, max or sum of a list and another argument");
  }
  for (const Datum& item : machine.Items(args[0])) {
    if (!item.is_number()) {
      // The result of an unsupported operator is taken for a tensor.
      machine.Update(machine.builder().WhyUnknown(item.arg));
      return machine.Fail(
          absl::StrCat("a number is needed, not ", item.Describe()));
    }
    // PyTorch bounds each `zip` and `enumerate` with this number.
    if (op == "min" && result == Arg(INT64_MAX)) result = {};
    result = result.is_none()
                 ? item.arg
                 : CallOnNumbers(machine, op, {{item, Datum::Number(result)}})
                       .value_or(Datum())
                       .arg;
  }
  return result.is_none() ? machine.Raise("the list is empty")
                          : Datum::Number(result);
}

Datum Sum(Machine& machine, const Arguments& args) {
  const DType type = machine.ItemType(args[0]);
  if (EntriesOf(args[0]).items.empty() && type == DType::kUnknown)
    return machine.Unsupported("the sum of an empty list of unknown type");
  return Fold(machine, args, "add", IsFloat(type) ? Arg(0.0) : Arg(0));
}

// The graph has no lists, so no operator there could make this change.
Datum RefuseEdit(Machine& machine, const Arguments&) {
  return machine.Unsupported("sort, remove or *= on a list");
}

// torch.stack and torch.cat, for a list whose length may be dynamic.
std::optional<Datum> JoinRuns(Machine& machine, std::string_view name,
                              const Arguments& args) {
  const std::vector<Datum>& items = EntriesOf(args[0]).items;
  if (std::ranges::none_of(items, IsRun)) return std::nullopt;
  int64_t axis = args.size() > 1 ? machine.Fixed(args[1]) : 0;
  CheckAlike(machine, args[0], /*in_shape=*/false);
  if (name == "stack") {
    const Arg view =
        machine.Emit("aten::movedim", {Stacked(machine, args[0]), 0, axis});
    return Datum::Tensor(
        machine.Emit("aten::clone", {view}, {{"memory_format", "contiguous"}}));
  }
  std::vector<Arg> parts;
  for (const Datum& item : items) {
    parts.push_back(item.arg);
    if (!IsRun(item)) continue;
    if (axis < 0) {
      const int rank =
          machine.TypeOf(Datum::Tensor(RunOf(machine, item))).rank() - 1;
      if (axis < -rank) return machine.Fail("cat's axis is out of range");
      axis += rank;
    }
    const Arg moved =
        machine.Emit("aten::movedim", {RunOf(machine, item), 0, axis});
    parts.back() = machine.Emit("aten::flatten", {moved, axis, Expr(axis) + 1});
  }
  return Datum::Tensor(machine.Emit("aten::cat", {parts, axis}));
}

constexpr Method kListMethods[] = {
    {"__getitem__", ItemAt},
    {"len", Length},
    {"slice", Slice},
    {"list", Copy},
    {"copy", Copy},
    {"mul", Repeat},
    {"pop", Pop},
    {"del", Pop},
    {"Delete", Pop},
    {"insert", Insert},
    {"_set_item", SetItem},
    {"__contains__", Contains},
    {"index", IndexOf},
    {"all", AllOrAny<true>},
    {"any", AllOrAny<false>},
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
    {"clear",
     [](Machine& m, const Arguments& args) {
       EditItems(m, args[0]).clear();
       return Datum();
     }},
    {"reverse",
     [](Machine& m, const Arguments& args) {
       std::ranges::reverse(EditItems(m, args[0]));
       return Datum();
     }},
    {"sort", RefuseEdit},
    {"remove", RefuseEdit},
    {"mul_", RefuseEdit},
    {"sum", Sum},
    {"min", [](Machine& m,
               const Arguments& args) { return Fold(m, args, "min", {}); }},
    {"max", [](Machine& m,
               const Arguments& args) { return Fold(m, args, "max", {}); }},
};

}  // namespace

std::optional<Datum> CallOnLists(Machine& machine, std::string_view name,
                                 const Arguments& args) {
  const Datum& self = args[0];
  if ((name == "eq" || name == "ne") && !self.is_tensor() &&
      !args[1].is_tensor() && !(self.is_number() && args[1].is_number())) {
    const Arg equal = Equal(machine, self, args[1]);
    return Datum::Number(name == "eq" ? equal
                                      : machine.Emit("python::not_", {equal}));
  }
  if (name == "mul" && self.is_number() && args[1].kind == Kind::kList) {
    return Repeat(machine, {{args[1], self}});
  }
  if (!self.is_sequence()) return std::nullopt;
  if (name == "stack" || name == "cat") return JoinRuns(machine, name, args);
  return CallByName(kListMethods, machine, name, args);
}

}  // namespace ferry::torchscript
