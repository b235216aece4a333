#include "ferry/core/frontends/torchscript/leaves.h"

#include <algorithm>
#include <utility>

#include "ferry/core/frontends/torchscript/dicts.h"
#include "ferry/core/frontends/torchscript/runs.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

bool IsContainerForm(const Form& form) {
  return !form.is_leaf() && form.constant.container == nullptr &&
         Datum::HasEntries(form.kind);
}

class Disassembler {
 public:
  explicit Disassembler(Machine& machine) : machine_(machine) {}

  void Add(const Datum& datum, const Form& form) {
    if (!machine_.CountSteps(1) || datum.kind == Kind::kUninitialized)
      return Skip(form);
    if (form.is_leaf()) return leaves_.values.push_back(datum.arg);
    if (form.kind == Kind::kChoice) return AddChoice(datum, form);
    if (form.kind == Kind::kRun) return AddRun({datum}, form);
    if (form.kind == Kind::kText && !form.parts.empty()) {
      for (const Arg& piece : datum.arg.items()) {
        if (piece.kind() != Arg::Kind::kString) leaves_.values.push_back(piece);
      }
    }
    if (!IsContainerForm(form)) return;
    leaves_.containers.push_back(datum.container);
    const Entries entries = datum.container->entries;
    const size_t fixed = form.parts.size() - (form.ends_in_run() ? 1 : 0);
    for (size_t i = 0; i < fixed; ++i) Add(entries.items[i], form.parts[i]);
    if (form.ends_in_run())
      AddRun(ItemsFrom(machine_, entries, fixed), form.parts.back());
  }

  Leaves Finish() && { return std::move(leaves_); }

 private:
  void Skip(const Form& form) {
    if (form.is_leaf() || form.kind == Kind::kRun) {
      leaves_.values.resize(leaves_.values.size() + LeavesOf(form).size());
      return;
    }
    if (IsContainerForm(form)) leaves_.containers.push_back(nullptr);
    for (const Form& part : form.parts) {
      if (form.kind == Kind::kChoice) leaves_.values.emplace_back();
      Skip(part);
    }
  }

  void AddRun(const std::vector<Datum>& items, const Form& form) {
    const Datum run = MakeRun(machine_, items, form.parts[0]);
    if (!machine_.ok()) return Skip(form);
    for (const Datum& tensor : run.container->entries.items)
      leaves_.values.push_back(tensor.arg);
  }

  void AddChoice(const Datum& datum, const Form& form) {
    const bool open = datum.kind == Kind::kChoice;
    const std::vector<Datum> given =
        open ? datum.container->entries.items
             : std::vector{Datum::Number(true), datum};
    std::vector<Form> forms;
    for (size_t i = 1; i < given.size(); i += 2)
      forms.push_back(FormOf(machine_, given[i]));
    for (const Form& variant : form.parts) {
      Arg flag = false;
      Datum chosen = {Kind::kUninitialized};
      for (size_t i = 0; i < forms.size(); ++i) {
        const bool blurred = variant.constant == Datum::UnknownText() &&
                             given[2 * i + 1].is_text();
        if (!blurred && !AreAlike(variant, forms[i])) continue;
        if (!blurred && flag != Arg(false)) break;
        flag = machine_.Or(flag, given[2 * i].arg);
        chosen = given[2 * i + 1];
        forms[i] = {};
      }
      leaves_.values.push_back(flag);
      Add(chosen, variant);
    }
    if (std::ranges::count(forms, Form()) < std::ssize(forms))
      machine_.Unsupported("this mixture of values on different paths");
  }

  Machine& machine_;
  Leaves leaves_;
};

class Assembler {
 public:
  Assembler(Machine& machine, std::span<const Arg> values,
            std::vector<Container*>& made)
      : machine_(machine), values_(values), made_(made) {}

  Datum Make(const Form& form) {
    if (form.is_leaf()) return {form.kind, Next()};
    if (form.kind == Kind::kText) return MakeText(form);
    if (form.kind == Kind::kRun) {
      std::vector<Arg> tensors(LeavesOf(form).size());
      for (Arg& tensor : tensors) tensor = Next();
      return NewRun(machine_, form.parts[0], tensors);
    }
    if (form.kind == Kind::kChoice) return MakeChoice(form);
    if (form.constant.container != nullptr) return form.constant;
    if (!IsContainerForm(form)) return {form.kind, form.constant.arg};
    Datum datum =
        machine_.heap().New(form.kind, {.keys = form.keys}, form.class_name);
    Container& container = *made_.emplace_back(datum.container);
    container.item_type = form.item_type;
    container.rank = form.rank;
    if (form.frozen) container.entries.state = Entries::State::kFrozen;
    for (const Form& part : form.parts)
      container.entries.items.push_back(Make(part));
    return datum;
  }

 private:
  Arg Next() { return next_ < values_.size() ? values_[next_++] : Arg(); }

  // An integer that is known to have no sign, as comparisons of text need.
  Arg AsNatural(const Arg& integer) {
    SourceBuilder& builder = machine_.builder();
    if (machine_.IsNatural(integer)) return integer;
    if (builder.Inferred(integer).value_or(Arg()).value() == nullptr)
      return machine_.Emit("python::sym_max", {integer, 0});
    // The result of an If, which no node can read before that is in the graph.
    builder.SetInferred(
        integer.value(),
        builder.sizes().AddSymbol({.name = "varying", .data_dependent = true}));
    return integer;
  }

  Datum MakeText(const Form& form) {
    return {Kind::kText, form.constant.arg.MapLeaves([&](const Arg& piece) {
              if (piece.kind() != Arg::Kind::kBool) return piece;
              return piece == Arg(true) ? AsNatural(Next()) : Next();
            })};
  }

  Datum MakeChoice(const Form& form) {
    std::vector<Datum> items;
    for (const Form& variant : form.parts) {
      items.push_back(Datum::Number(Next()));
      items.push_back(Make(variant));
    }
    Datum choice = machine_.New(Kind::kChoice, std::move(items));
    choice.container->origin = form.origin;
    return choice;
  }

  Machine& machine_;
  std::span<const Arg> values_;
  std::vector<Container*>& made_;
  size_t next_ = 0;
};

}  // namespace

Leaves ToLeaves(Machine& machine, const Datum& datum, const Form& form) {
  Disassembler disassembler(machine);
  disassembler.Add(datum, form);
  return std::move(disassembler).Finish();
}

Leaves ToAllLeaves(Machine& machine, const Datum& datum, const Form& form) {
  Leaves leaves = ToLeaves(machine, datum, form);
  const std::vector<Form> forms = LeavesOf(form);
  leaves.values.resize(forms.size());
  for (size_t i = 0; i < forms.size(); ++i) {
    if (leaves.values[i].is_none())
      leaves.values[i] = Placeholder(machine, forms[i]);
  }
  return leaves;
}

Datum FromLeaves(Machine& machine, const Form& form,
                 std::span<const Arg> values, std::vector<Container*>& made) {
  return Assembler(machine, values, made).Make(form);
}

Arg Placeholder(Machine& machine, const Form& leaf) {
  const Type& type = leaf.type;
  if (!type.known()) {
    machine.Update(machine.builder().WhyUnknown(leaf.untyped));
    return {};
  }
  if (type.number) {
    return IsFloat(type.dtype)          ? Arg(0.0)
           : type.dtype == DType::kBool ? Arg(false)
                                        : Arg(0);
  }
  // Its sizes agree where they can, so that they stay known after paths join.
  const ShapeEnv& known = machine.builder().sizes();
  Shape sizes;
  for (const Expr& size : type.shape) {
    sizes.push_back(machine.DependsOnInputSizesOnly(size)
                        ? known.Simplify(Max(size, 0))
                        : 0);
  }
  return machine.Emit("aten::zeros", {sizes}, {{"dtype", type.dtype}});
}

}  // namespace ferry::torchscript
