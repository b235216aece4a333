#include "ferry/core/frontends/torchscript/choices.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/branches.h"
#include "ferry/core/frontends/torchscript/forms.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

// The positions of the variants that are not known to be absent.
std::vector<size_t> OpenVariants(Machine& machine, const Datum& choice) {
  const std::vector<Datum>& items = choice.container->entries.items;
  std::vector<size_t> open;
  for (size_t i = 0; i < items.size() / 2; ++i) {
    const std::optional<bool> known = machine.Known(items[2 * i].arg);
    if (known == true) return {i};
    if (!known) open.push_back(i);
  }
  // No run of the model gets here, so any variant will do.
  if (open.empty()) open.push_back(0);
  return open;
}

Datum VariantAt(const Datum& choice, size_t position) {
  return choice.container->entries.items[2 * position + 1];
}

// None if `number` is not certain to be one literal.
Arg LiteralOf(Machine& machine, const Arg& number, int depth) {
  constexpr int kMaxDepth = 6;
  const Value* value = number.value();
  if (value == nullptr) return number;
  const Node* node = value->producer;
  if (node == nullptr || depth > kMaxDepth) return {};
  if (node->Is(kIfOp)) {
    const std::optional<bool> first = machine.Known(node->arg(0));
    if (!first) return {};
    const auto output =
        std::ranges::find(node->outputs, value, &std::unique_ptr<Value>::get);
    return LiteralOf(
        machine,
        node->regions[*first ? 0 : 1].results[output - node->outputs.begin()],
        depth + 1);
  }
  if (!node->op.starts_with("python::")) return {};
  std::vector<Arg> operands;
  for (const Arg& operand : node->args) {
    if (operands.emplace_back(LiteralOf(machine, operand, depth + 1)).is_none())
      return {};
  }
  return machine.Emit(node->op.text(), std::move(operands));
}

}  // namespace

Datum Either(Machine& machine, const Arg& flag, absl::FunctionRef<Datum()> then,
             absl::FunctionRef<Datum()> otherwise) {
  Container* cell =
      machine.New(Kind::kTuple, {{Kind::kUninitialized}}).container;
  RunIf(machine, flag, [&](bool first) {
    Datum result = first ? then() : otherwise();
    machine.heap().Edit(cell).items[0] = std::move(result);
  });
  return machine.ok() ? cell->entries.items[0] : Datum();
}

Datum Switch(Machine& machine, const Arg& index, int64_t count,
             absl::FunctionRef<Datum(int64_t)> use) {
  // Halving the range keeps the Ifs shallow.
  const auto among = [&](const auto& self, int64_t low, int64_t high) -> Datum {
    if (high - low == 1) return use(low);
    const int64_t middle = low + (high - low) / 2;
    return Either(
        machine, machine.Emit("python::lt", {index, middle}),
        [&] { return self(self, low, middle); },
        [&] { return self(self, middle, high); });
  };
  return among(among, 0, count);
}

Datum Distribute(Machine& machine, const Datum& datum,
                 absl::FunctionRef<Datum(const Datum&)> use) {
  if (datum.kind != Kind::kChoice) return use(datum);
  const std::vector<size_t> open = OpenVariants(machine, datum);
  const auto from = [&](const auto& self, size_t i) -> Datum {
    const auto take = [&] {
      const Datum variant = VariantAt(datum, open[i]);
      machine.CheckCurrent(variant);
      return use(variant);
    };
    if (i + 1 == open.size()) return take();
    return Either(machine, datum.container->entries.items[2 * open[i]].arg,
                  take, [&] { return self(self, i + 1); });
  };
  const size_t old_containers = machine.heap().size();
  Datum result = from(from, 0);
  if (result.kind == Kind::kChoice &&
      result.container->serial >= old_containers) {
    result.container->origin = datum.container->origin;
  }
  return result;
}

Datum Settled(Machine& machine, const Datum& datum) {
  if (datum.is_number() && machine.known_flags().size() > 0) {
    const Arg literal = LiteralOf(machine, datum.arg, 0);
    if (!literal.is_none()) return Datum::Number(literal);
  }
  if (datum.kind != Kind::kChoice) return datum;
  const std::vector<size_t> open = OpenVariants(machine, datum);
  return open.size() == 1 ? VariantAt(datum, open[0]) : datum;
}

Datum Narrowed(Machine& machine, const Datum& datum,
               absl::FunctionRef<bool(const Datum&)> is_possible) {
  if (datum.kind != Kind::kChoice) return datum;
  std::vector<Datum> items;
  for (const size_t i : OpenVariants(machine, datum)) {
    if (!is_possible(VariantAt(datum, i))) continue;
    items.push_back(datum.container->entries.items[2 * i]);
    items.push_back(VariantAt(datum, i));
  }
  if (items.empty()) return machine.Raise("a value has another type");
  if (items.size() == 2) return items[1];
  Datum choice = machine.New(Kind::kChoice, std::move(items));
  choice.container->origin = datum.container->origin;
  return choice;
}

Datum RefuseChoice(Machine& machine, std::string_view use,
                   const Datum& choice) {
  return machine.Unsupported(
      absl::StrCat(
          use, " what is ", FormOf(machine, VariantAt(choice, 0)).Describe(),
          " on one path and ", FormOf(machine, VariantAt(choice, 1)).Describe(),
          " on another"),
      absl::StrCat("Give it one type and rank on all paths, which part here",
                   Cite(choice.container->origin)));
}

}  // namespace ferry::torchscript
