// Dicts, which keep their keys in the order of insertion.

#include "ferry/core/frontends/torchscript/dicts.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/choices.h"
#include "ferry/core/frontends/torchscript/runs.h"
#include "ferry/core/frontends/torchscript/text.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

// With more keys that a lookup may or may not find, it searches a run of them.
constexpr size_t kMaxBranchesOfLookup = 8;

const Entries& DictEntries(const Datum& dict) {
  return dict.container->entries;
}

Datum KeyOf(Machine& machine, const Datum& key) {
  if (key.is_tensor() || key.container != nullptr)
    return machine.Unsupported(
        absl::StrCat(key.Describe(), " as a dict's key"));
  // 0.0 and -0.0 are one key.
  if (key.arg == Arg(-0.0)) return Datum::Number(0.0);
  if (!key.is_number() || key.arg.value() == nullptr || machine.Defers(key.arg))
    return key;
  const int64_t fixed = machine.Fixed(key);
  return Datum::Number(
      machine.TypeOf(key).dtype == DType::kBool ? Arg(fixed != 0) : Arg(fixed));
}

Datum CodeOfKey(Machine& machine, const Datum& key) {
  return key.is_text() ? Datum::Tensor(TextCode(machine, key)) : key;
}

Datum EntryOf(Machine& machine, const Datum& key, const Datum& value) {
  return machine.New(Kind::kTuple, {CodeOfKey(machine, key), key, value});
}

Datum PartOfEntry(const Datum& entry, size_t part) {
  return entry.container ? entry.container->entries.items[part] : Datum();
}

Arg KeysEqual(Machine& machine, const Datum& a, const Datum& b) {
  if (a == b) return true;
  if (a.is_text() && b.is_text()) return TextsEqual(machine, a, b);
  if (a.arg.value() == nullptr && b.arg.value() == nullptr) return false;
  return machine.Emit("python::eq", {a.arg, b.arg});
}

// Where a key is on one path. An entry of the dict's own has an `index`.
// Otherwise `run` is None, or stands for all entries from `first` on and has
// the key at `position`, unless that is its length.
struct Slot {
  std::optional<size_t> index;
  Datum run;
  size_t first = 0;
  Arg position;
};

Datum WithSlot(Machine& machine, const Datum& dict, const Datum& key,
               absl::FunctionRef<Datum(const Slot&)> use) {
  const std::vector<Datum>& keys = DictEntries(dict).keys;
  machine.CountSteps(std::ssize(keys) / 16);
  const bool has_run = !keys.empty() && IsRun(keys.back());
  Slot rest = {.first = keys.size() - (has_run ? 1 : 0)};
  std::vector<std::pair<size_t, Arg>> open;
  for (size_t i = 0; i < rest.first && machine.ok(); ++i) {
    const Arg equal = KeysEqual(machine, keys[i], key);
    if (machine.Defers(equal)) {
      open.emplace_back(i, equal);
    } else if (machine.Fixed(Datum::Number(equal)) != 0) {
      return use({i});
    }
    if (open.size() <= kMaxBranchesOfLookup) continue;
    rest.first = open[0].first;
    open.clear();
  }
  const auto from = [&](const auto& self, size_t i) -> Datum {
    if (i < open.size()) {
      return Either(
          machine, open[i].second, [&] { return use({open[i].first}); },
          [&] { return self(self, i + 1); });
    }
    if (rest.first < keys.size()) {
      rest.run =
          AsRun(machine, ItemsFrom(machine, DictEntries(dict), rest.first));
      rest.position = FindInColumn(machine, ColumnsOf(machine, rest.run)[0],
                                   CodeOfKey(machine, key).arg);
    }
    return machine.ok() ? use(rest) : Datum();
  };
  return from(from, 0);
}

Arg IsFound(Machine& machine, const Slot& slot) {
  if (slot.run.is_none()) return slot.index.has_value();
  return machine.Emit("python::lt",
                      {slot.position, LengthOfRun(machine, slot.run)});
}

Datum ValueIn(Machine& machine, const Arguments& args, const Slot& slot) {
  if (slot.index) return DictEntries(args[0]).items[*slot.index];
  return Either(
      machine, IsFound(machine, slot),
      [&] {
        return PartOfEntry(ItemOfRun(machine, slot.run, slot.position), 2);
      },
      [&] {
        return args.size() > 2
                   ? args[2]
                   : machine.Raise("KeyError: " + ForMessage(machine, args[1]));
      });
}

// Puts `entries` in the place of the key, or at the end of the run.
void ReplaceInRun(Machine& machine, const Datum& dict, const Slot& slot,
                  const std::vector<Datum>& entries) {
  const Arg end = machine.Emit("python::sym_min",
                               {machine.Emit("python::add", {slot.position, 1}),
                                LengthOfRun(machine, slot.run)});
  Datum run =
      AsRun(machine, Spliced(machine, slot.run, slot.position, end, entries));
  if (!machine.ok()) return;
  Entries& edited = machine.Edit(dict);
  while (edited.keys.size() > slot.first)
    edited.Erase(std::ssize(edited.keys) - 1);
  edited.Set({Kind::kRun}, std::move(run));
}

Datum Lookup(Machine& machine, const Arguments& args) {
  return WithSlot(
      machine, args[0], KeyOf(machine, args[1]),
      [&](const Slot& slot) { return ValueIn(machine, args, slot); });
}

Datum Get(Machine& machine, const Arguments& args) {
  return Lookup(machine, {{args[0], args[1], args[2]}});
}

Datum Store(Machine& machine, const Arguments& args) {
  const Datum key = KeyOf(machine, args[1]);
  return WithSlot(machine, args[0], key, [&](const Slot& slot) {
    if (!slot.run.is_none()) {
      ReplaceInRun(machine, args[0], slot, {EntryOf(machine, key, args[2])});
    } else if (Entries& entries = machine.Edit(args[0]); slot.index) {
      entries.items[*slot.index] = args[2];
    } else {
      entries.keys.push_back(key);
      entries.items.push_back(args[2]);
    }
    return Datum();
  });
}

Datum Remove(Machine& machine, const Arguments& args) {
  return WithSlot(machine, args[0], KeyOf(machine, args[1]),
                  [&](const Slot& slot) {
                    Datum value = ValueIn(machine, args, slot);
                    if (slot.index) machine.Edit(args[0]).Erase(*slot.index);
                    if (!slot.run.is_none())
                      ReplaceInRun(machine, args[0], slot, {});
                    return value;
                  });
}

// A list of `make(key, value)`.
Datum ListOfEntries(Machine& machine, const Datum& dict,
                    absl::FunctionRef<Datum(const Datum&, const Datum&)> make) {
  const Entries entries = DictEntries(dict);
  std::vector<Datum> items;
  for (size_t i = 0; i < entries.keys.size(); ++i) {
    if (!IsRun(entries.keys[i])) {
      items.push_back(make(entries.keys[i], entries.items[i]));
      continue;
    }
    const Datum rest =
        MapItems(machine, {entries.items[i]}, [&](const Datum& entry) {
          return make(PartOfEntry(entry, 1), PartOfEntry(entry, 2));
        });
    for (const Datum& item : rest.container->entries.items)
      items.push_back(item);
  }
  return machine.New(Kind::kList, std::move(items));
}

Datum Pairs(Machine& machine, const Arguments& args) {
  return ListOfEntries(machine, args[0],
                       [&](const Datum& key, const Datum& value) {
                         return machine.New(Kind::kTuple, {key, value});
                       });
}

// From a dict, or from a list of pairs.
Datum Update(Machine& machine, const Arguments& args) {
  const Datum pairs =
      args[1].kind == Kind::kDict ? Pairs(machine, {{args[1]}}) : args[1];
  if (!pairs.is_sequence()) return machine.Fail("a dict is needed");
  ForEachItem(machine, std::vector(pairs.container->entries.items),
              [&](const Datum& item) {
                const Arguments pair = {machine.Items(item)};
                Distribute(machine, pair[0], [&](const Datum& key) {
                  return Store(machine, {{args[0], key, pair[1]}});
                });
              });
  return args[0];
}

Datum MakeDict(Machine& machine, const Arguments& args) {
  Datum dict = machine.New(Kind::kDict, {});
  if (args[0].kind == Kind::kDict) {
    const Entries& entries = DictEntries(args[0]);
    machine.CountSteps(std::ssize(entries.keys));
    machine.Edit(dict) = {entries.keys, entries.items};
  } else if (args.size() > 0) {
    Update(machine, {{dict, args[0]}});
  }
  return dict;
}

constexpr Method kDictMethods[] = {
    {"__getitem__", Lookup},
    {"get", Get},
    {"len",
     [](Machine& m, const Arguments& args) {
       return Datum::Number(CountItems(m, DictEntries(args[0]).items));
     }},
    {"_set_item", Store},
    {"pop", Remove},
    {"del", Remove},
    {"Delete", Remove},
    {"update", Update},
    {"items", Pairs},
    {"copy", MakeDict},
    {"keys",
     [](Machine& m, const Arguments& args) {
       return ListOfEntries(m, args[0],
                            [](const Datum& key, const Datum&) { return key; });
     }},
    {"values",
     [](Machine& m, const Arguments& args) {
       return ListOfEntries(
           m, args[0], [](const Datum&, const Datum& value) { return value; });
     }},
    {"__contains__",
     [](Machine& m, const Arguments& args) {
       return WithSlot(m, args[0], KeyOf(m, args[1]), [&](const Slot& slot) {
         return Datum::Number(IsFound(m, slot));
       });
     }},
    {"setdefault",
     [](Machine& m, const Arguments& args) {
       Datum value = Get(m, args);
       Store(m, {{args[0], args[1], value}});
       return value;
     }},
    {"clear",
     [](Machine& m, const Arguments& args) {
       m.Edit(args[0]) = {};
       return Datum();
     }},
};

}  // namespace

std::vector<Datum> ItemsFrom(Machine& machine, const Entries& entries,
                             size_t first) {
  std::vector<Datum> items;
  for (size_t i = first; i < entries.items.size(); ++i) {
    items.push_back(entries.keys.empty() || IsRun(entries.items[i])
                        ? entries.items[i]
                        : EntryOf(machine, entries.keys[i], entries.items[i]));
  }
  return items;
}

std::optional<Datum> CallOnDicts(Machine& machine, std::string_view name,
                                 const Arguments& args) {
  if (name == "dict") return MakeDict(machine, args);
  if (args[0].kind != Kind::kDict) return std::nullopt;
  return CallByName(kDictMethods, machine, name, args);
}

}  // namespace ferry::torchscript
