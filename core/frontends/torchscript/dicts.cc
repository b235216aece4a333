// Dicts, which keep their keys in the order of insertion.

#include <utility>
#include <vector>

#include "ferry/core/frontends/torchscript/builtins.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

const Entries& EntriesOf(const Datum& dict) { return dict.container->entries; }

Datum KeyOf(Machine& machine, const Datum& key) {
  if (key.is_tensor()) return machine.Unsupported("a tensor as a dict's key");
  return key.arg.value() ? Datum::Number(machine.Fixed(key)) : key;
}

int64_t Find(Machine& machine, const Arguments& args) {
  machine.Spend(std::ssize(EntriesOf(args[0]).keys) / 16);
  return EntriesOf(args[0]).Find(KeyOf(machine, args[1]));
}

Datum Lookup(Machine& machine, const Arguments& args) {
  const int64_t at = Find(machine, args);
  if (at >= 0) return EntriesOf(args[0]).items[at];
  return args.size() > 2
             ? args[2]
             : machine.Raise("KeyError: " + ToText(machine, args[1]));
}

Datum Get(Machine& machine, const Arguments& args) {
  return Lookup(machine, {{args[0], args[1], args[2]}});
}

Datum Store(Machine& machine, const Arguments& args) {
  machine.Spend(std::ssize(EntriesOf(args[0]).keys) / 16);
  machine.Edit(args[0]).Set(KeyOf(machine, args[1]), args[2]);
  return {};
}

Datum Remove(Machine& machine, const Arguments& args) {
  Datum value = Lookup(machine, args);
  if (const int64_t at = Find(machine, args); at >= 0) {
    Entries& entries = machine.Edit(args[0]);
    entries.keys.erase(entries.keys.begin() + at);
    entries.items.erase(entries.items.begin() + at);
  }
  return value;
}

Datum Update(Machine& machine, const Arguments& args) {
  if (args[1].kind != Kind::kDict) return machine.Fail("a dict is needed");
  const Entries added = EntriesOf(args[1]);
  for (size_t i = 0; i < added.keys.size() && machine.Spend(1); ++i) {
    Store(machine, {{args[0], added.keys[i], added.items[i]}});
  }
  return args[0];
}

Datum Pairs(Machine& machine, const Arguments& args) {
  const Entries& entries = EntriesOf(args[0]);
  std::vector<Datum> pairs;
  pairs.reserve(entries.keys.size());
  for (size_t i = 0; i < entries.keys.size(); ++i) {
    pairs.push_back(
        machine.New(Kind::kTuple, {entries.keys[i], entries.items[i]}));
  }
  return machine.New(Kind::kList, std::move(pairs));
}

// dict(), of nothing, of a dict or of a list of pairs.
Datum MakeDict(Machine& machine, const Arguments& args) {
  Datum dict = machine.New(Kind::kDict, {});
  if (args.size() == 0) return dict;
  if (args[0].kind == Kind::kDict) return Update(machine, {{dict, args[0]}});
  for (const Datum& item : machine.Items(args[0])) {
    const Arguments pair = {machine.Items(item)};
    if (machine.ok()) Store(machine, {{dict, pair[0], pair[1]}});
  }
  return dict;
}

constexpr Method kDictMethods[] = {
    {"__getitem__", Lookup},
    {"get", Get},
    {"len",
     [](Machine&, const Arguments& args) {
       return Datum::Number(EntriesOf(args[0]).keys.size());
     }},
    {"_set_item", Store},
    {"pop", Remove},
    {"del", Remove},
    {"update", Update},
    {"items", Pairs},
    {"copy", MakeDict},
    {"keys",
     [](Machine& m, const Arguments& args) {
       return m.New(Kind::kList, EntriesOf(args[0]).keys);
     }},
    {"values",
     [](Machine& m, const Arguments& args) {
       return m.New(Kind::kList, EntriesOf(args[0]).items);
     }},
    {"__contains__",
     [](Machine& m, const Arguments& args) {
       return Datum::Number(Find(m, args) >= 0);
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

std::optional<Datum> CallOnDicts(Machine& machine, std::string_view name,
                                 const Arguments& args) {
  if (name == "dict") return MakeDict(machine, args);
  if (args[0].kind != Kind::kDict) return std::nullopt;
  return CallByName(kDictMethods, machine, name, args);
}

}  // namespace ferry::torchscript
