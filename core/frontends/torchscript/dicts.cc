// Dicts, which keep their keys in the order of insertion.

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/text.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

const Entries& DictEntries(const Datum& dict) {
  return dict.container->entries;
}

Datum KeyOf(Machine& machine, const Datum& key) {
  if (key.is_tensor() || key.container != nullptr)
    return machine.Unsupported(
        absl::StrCat(key.Describe(), " as a dict's key"));
  // 0.0 and -0.0 are one key.
  if (key.arg == Arg(-0.0)) return Datum::Number(0.0);
  if (!key.is_number() || key.arg.value() == nullptr) return key;
  const int64_t fixed = machine.Fixed(key);
  return Datum::Number(
      machine.TypeOf(key).dtype == DType::kBool ? Arg(fixed != 0) : Arg(fixed));
}

// Which text is which key may depend on sizes; the backend has to settle that.
int64_t IndexOfKey(Machine& machine, const Datum& dict, const Datum& key) {
  const std::vector<Datum>& keys = DictEntries(dict).keys;
  machine.CountSteps(std::ssize(keys) / 16);
  if (!key.is_text()) return DictEntries(dict).Find(key);
  for (int64_t i = 0; i < std::ssize(keys) && machine.ok(); ++i) {
    if (!keys[i].is_text()) continue;
    const Arg equal = TextsEqual(machine, keys[i], key);
    if (equal.value() != nullptr && !machine.ExampleOf(equal))
      machine.Unsupported("a dict's key that is only known at run time");
    if (machine.Fixed(Datum::Number(equal)) != 0) return i;
  }
  return -1;
}

int64_t Find(Machine& machine, const Arguments& args) {
  return IndexOfKey(machine, args[0], KeyOf(machine, args[1]));
}

Datum Lookup(Machine& machine, const Arguments& args) {
  const int64_t at = Find(machine, args);
  if (at >= 0) return DictEntries(args[0]).items[at];
  return args.size() > 2
             ? args[2]
             : machine.Raise("KeyError: " + ForMessage(machine, args[1]));
}

Datum Get(Machine& machine, const Arguments& args) {
  return Lookup(machine, {{args[0], args[1], args[2]}});
}

Datum Store(Machine& machine, const Arguments& args) {
  const Datum key = KeyOf(machine, args[1]);
  const int64_t at = IndexOfKey(machine, args[0], key);
  Entries& entries = machine.Edit(args[0]);
  if (at >= 0) {
    entries.items[at] = args[2];
  } else {
    entries.keys.push_back(key);
    entries.items.push_back(args[2]);
  }
  return {};
}

Datum Remove(Machine& machine, const Arguments& args) {
  Datum value = Lookup(machine, args);
  if (const int64_t at = Find(machine, args); at >= 0)
    machine.Edit(args[0]).Erase(at);
  return value;
}

Datum Update(Machine& machine, const Arguments& args) {
  if (args[1].kind != Kind::kDict) return machine.Fail("a dict is needed");
  const Entries added = DictEntries(args[1]);
  for (size_t i = 0; i < added.keys.size() && machine.CountSteps(1); ++i) {
    Store(machine, {{args[0], added.keys[i], added.items[i]}});
  }
  return args[0];
}

Datum Pairs(Machine& machine, const Arguments& args) {
  const Entries& entries = DictEntries(args[0]);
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
       return Datum::Number(DictEntries(args[0]).keys.size());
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
       return m.New(Kind::kList, DictEntries(args[0]).keys);
     }},
    {"values",
     [](Machine& m, const Arguments& args) {
       return m.New(Kind::kList, DictEntries(args[0]).items);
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
