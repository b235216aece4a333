// What looks at the values of a list's items, and equality of all but numbers
// and tensors.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/choices.h"
#include "ferry/core/frontends/torchscript/runs.h"
#include "ferry/core/frontends/torchscript/text.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

// A copy, since running code may edit the list.
std::vector<Datum> Contents(const Datum& list) {
  return list.container->entries.items;
}

Datum OnNumbers(Machine& machine, std::string_view op, const Datum& a,
                const Datum& b) {
  for (const Datum& operand : {a, b}) {
    if (operand.is_number() || operand.kind == Kind::kChoice) continue;
    // The result of an unsupported operator is taken for a tensor.
    machine.Update(machine.builder().WhyUnknown(operand.arg));
    return machine.Fail(
        absl::StrCat("a number is needed, not ", operand.Describe()));
  }
  return CallBuiltin(machine, absl::StrCat("torch.", op), {{a, b}});
}

Datum ItemAt(Machine& machine, const Datum& list, const Datum& index) {
  return CallBuiltin(machine, "torch.__getitem__", {{list, index}});
}

Arg Equal(Machine& machine, const Datum& a, const Datum& b, int depth = 0);

Arg SequencesEqual(Machine& machine, const Datum& a, const Datum& b,
                   int depth) {
  const std::vector<Datum> left = Contents(a), right = Contents(b);
  Arg equal = machine.Emit(
      "python::eq", {CountItems(machine, left), CountItems(machine, right)});
  if (!HasRun(a.container->entries) && !HasRun(b.container->entries)) {
    for (size_t i = 0; i < left.size() && equal != Arg(false) && machine.ok();
         ++i) {
      equal = machine.And(equal, Equal(machine, left[i], right[i], depth + 1));
    }
    return equal;
  }
  if (left.empty() || right.empty()) return equal;
  // The state is how many items at the front are equal.
  const auto step = [&](const Datum& count, const Datum& item) {
    const Arg same = Equal(machine, item, ItemAt(machine, b, count), depth + 1);
    return Either(
        machine, same,
        [&] { return OnNumbers(machine, "add", count, Datum::Number(1)); },
        [&] { return count; });
  };
  return Either(
             machine, equal,
             [&] {
               return OnNumbers(
                   machine, "eq",
                   FoldItems(machine, left, Datum::Number(0), step),
                   Datum::Number(CountItems(machine, left)));
             },
             [] { return Datum::Number(false); })
      .arg;
}

Arg Equal(Machine& machine, const Datum& a, const Datum& b, int depth) {
  if (a.kind == Kind::kChoice || b.kind == Kind::kChoice) {
    const bool first = a.kind == Kind::kChoice;
    return Distribute(machine, first ? a : b,
                      [&](const Datum& variant) {
                        return Datum::Number(
                            Equal(machine, variant, first ? b : a, depth));
                      })
        .arg;
  }
  machine.CheckCurrent(a);
  machine.CheckCurrent(b);
  if (a.is_number() && b.is_number())
    return machine.Emit("python::eq", {a.arg, b.arg});
  if (a.is_text() && b.is_text()) return TextsEqual(machine, a, b);
  if (a.is_tensor() || b.is_tensor() || a.is_quantized() || b.is_quantized() ||
      a.kind == Kind::kDict ||
      (a.kind == Kind::kObject && machine.heap().MayBeSame(a, b)) ||
      depth > kMaxNesting) {
    return machine
        .Unsupported(absl::StrCat("comparing ", a.Describe(), " here"))
        .arg;
  }
  if (!a.is_sequence() || !b.is_sequence()) return a == b;
  return SequencesEqual(machine, a, b, depth);
}

// The first position of `wanted`, or else the length.
Arg Search(Machine& machine, const Datum& list, const Datum& wanted) {
  const std::vector<Datum> items = Contents(list);
  if (HasRun(list.container->entries) && wanted.is_number() &&
      machine.ItemType(list) == machine.TypeOf(wanted).dtype) {
    const Datum run = AsRun(machine, items);
    if (ItemFormOf(machine, run).kind == Kind::kNumber)
      return FindInColumn(machine, ColumnsOf(machine, run)[0], wanted.arg);
  }
  // The state is whether the search goes on, and how far it has come.
  const auto pair = [&](const Arg& goes_on, const Arg& position) {
    return machine.New(Kind::kTuple,
                       {Datum::Number(goes_on), Datum::Number(position)});
  };
  const Arguments end = {machine.Items(FoldItems(
      machine, items, pair(true, 0),
      [&](const Datum& state, const Datum& item) {
        const Arguments now = {machine.Items(state)};
        const Arg goes_on = machine.And(
            now[0].arg,
            machine.Emit("python::not_", {Equal(machine, item, wanted)}));
        const Datum step = Either(
            machine, goes_on, [] { return Datum::Number(1); },
            [] { return Datum::Number(0); });
        return pair(goes_on, OnNumbers(machine, "add", now[1], step).arg);
      }))};
  return end[1].arg;
}

Datum Contains(Machine& machine, const Arguments& args) {
  const std::vector<Datum> items = Contents(args[0]);
  if (HasRun(args[0].container->entries)) {
    return Datum::Number(machine.Emit(
        "python::lt",
        {Search(machine, args[0], args[1]), CountItems(machine, items)}));
  }
  return FoldItems(machine, items, Datum::Number(false),
                   [&](const Datum& found, const Datum& item) {
                     return Datum::Number(
                         machine.Or(found.arg, Equal(machine, item, args[1])));
                   });
}

Datum IndexOf(Machine& machine, const Arguments& args) {
  const Arg position = Search(machine, args[0], args[1]);
  const Arg count = CountItems(machine, Contents(args[0]));
  return Either(
      machine, machine.Emit("python::lt", {position, count}),
      [&] { return Datum::Number(position); },
      [&] { return machine.Raise("the value is not in the list"); });
}

Datum Count(Machine& machine, const Arguments& args) {
  return FoldItems(
      machine, Contents(args[0]), Datum::Number(0),
      [&](const Datum& count, const Datum& item) {
        return Either(
            machine, Equal(machine, item, args[1]),
            [&] { return OnNumbers(machine, "add", count, Datum::Number(1)); },
            [&] { return count; });
      });
}

template <bool kAll>
Datum AllOrAny(Machine& machine, const Arguments& args) {
  return FoldItems(machine, Contents(args[0]), Datum::Number(kAll),
                   [&](const Datum& result, const Datum& item) {
                     const Arg flag = machine.Truth(item).arg;
                     return Datum::Number(kAll ? machine.And(result.arg, flag)
                                               : machine.Or(result.arg, flag));
                   });
}

Datum Accumulate(Machine& machine, const Arguments& args, std::string_view op,
                 const std::vector<Datum>& items, const Datum& first) {
  if (args.size() > 1) {
    return machine.Unsupported(
        "min, max or sum of a list and another argument");
  }
  return FoldItems(machine, items, first,
                   [&](const Datum& result, const Datum& item) {
                     return OnNumbers(machine, op, item, result);
                   });
}

Datum Extreme(Machine& machine, const Arguments& args, std::string_view op) {
  std::vector<Datum> items = Contents(args[0]);
  // PyTorch bounds each `zip` and `enumerate` with this number.
  if (op == "min" && items.size() > 1 && items[0].arg == Arg(INT64_MAX) &&
      !IsRun(items[1])) {
    items.erase(items.begin());
  }
  if (items.empty()) return machine.Raise("the list is empty");
  if (IsRun(items[0])) {
    return Accumulate(machine, args, op, items,
                      ItemAt(machine, args[0], Datum::Number(0)));
  }
  if (!items[0].is_number()) return OnNumbers(machine, op, items[0], items[0]);
  return Accumulate(machine, args, op, {items.begin() + 1, items.end()},
                    items[0]);
}

Datum Sum(Machine& machine, const Arguments& args) {
  const DType type = machine.ItemType(args[0]);
  const std::vector<Datum> items = Contents(args[0]);
  if (items.empty() && type == DType::kUnknown)
    return machine.Unsupported("the sum of an empty list of unknown type");
  return Accumulate(machine, args, "add", items,
                    Datum::Number(IsFloat(type) ? Arg(0.0) : Arg(0)));
}

std::vector<Datum> Sorted(Machine& machine, const Arguments& args) {
  const std::vector<Datum> items = Contents(args[0]);
  if (items.empty()) return {};
  const Datum run = AsRun(machine, items);
  if (ItemFormOf(machine, run).kind != Kind::kNumber) {
    machine.Unsupported("sorting anything but numbers",
                        "Sort a tensor of keys with torch.argsort.");
    return {};
  }
  Column column = ColumnsOf(machine, run)[0];
  const Datum& reverse = args.size() > 1 ? args[1] : args.Keyword("reverse");
  const bool descending = !reverse.is_none() && machine.Fixed(reverse) != 0;
  const Arg results = machine.Emit("aten::sort", {column.data, 0, descending});
  if (!results.is_list()) return {};
  column.data = results.items()[0];
  const Datum list = machine.New(Kind::kList, {NewRun(machine, column)});
  return HasRun(args[0].container->entries) ? Contents(list)
                                            : machine.Items(list);
}

constexpr Method kQueries[] = {
    {"__contains__", Contains},
    {"index", IndexOf},
    {"count", Count},
    {"all", AllOrAny<true>},
    {"any", AllOrAny<false>},
    {"sum", Sum},
    {"min",
     [](Machine& m, const Arguments& args) { return Extreme(m, args, "min"); }},
    {"max",
     [](Machine& m, const Arguments& args) { return Extreme(m, args, "max"); }},
    {"sorted",
     [](Machine& m, const Arguments& args) {
       Datum list = m.New(Kind::kList, Sorted(m, args));
       list.container->item_type = m.ItemType(args[0]);
       return list;
     }},
    {"sort",
     [](Machine& m, const Arguments& args) {
       std::vector<Datum> items = Sorted(m, args);
       m.Edit(args[0]).items = std::move(items);
       return Datum();
     }},
    {"remove",
     [](Machine& m, const Arguments& args) {
       CallBuiltin(m, "torch.pop", {{args[0], IndexOf(m, args)}});
       return Datum();
     }},
};

}  // namespace

std::optional<Datum> CallOnItems(Machine& machine, std::string_view name,
                                 const Arguments& args) {
  const Datum& self = args[0];
  if ((name == "eq" || name == "ne") && !self.is_tensor() &&
      !args[1].is_tensor() && !(self.is_number() && args[1].is_number())) {
    const Arg equal = Equal(machine, self, args[1]);
    return Datum::Number(name == "eq" ? equal
                                      : machine.Emit("python::not_", {equal}));
  }
  if (!self.is_sequence()) return std::nullopt;
  return CallByName(kQueries, machine, name, args);
}

}  // namespace ferry::torchscript
