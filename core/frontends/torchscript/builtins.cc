#include "ferry/core/frontends/torchscript/builtins.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/frontends/torchscript/choices.h"
#include "ferry/core/frontends/torchscript/quantized_calls.h"
#include "ferry/core/frontends/torchscript/same_tensor.h"
#include "ferry/core/frontends/torchscript/sparse.h"
#include "ferry/core/frontends/torchscript/text.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

constexpr std::string_view kWithoutEffect[] = {"print", "warn"};
// These give their first argument.
constexpr std::string_view kIdentities[] = {"fork", "wait", "Size",
                                            "unchecked_unwrap_optional"};

const Datum& None() {
  static const absl::NoDestructor<Datum> none;
  return *none;
}

Datum Is(Machine& machine, const Datum& a, const Datum& b) {
  if (a.is_quantized() && b.is_quantized())
    return Is(machine, a.codes(), b.codes());
  if (a.is_number() && b.is_number()) {
    if (machine.TypeOf(a).dtype != machine.TypeOf(b).dtype)
      return Datum::Number(false);
    return Datum::Number(machine.Emit("python::eq", {a.arg, b.arg}));
  }
  if (a.is_text() && b.is_text()) {
    if (a.kind == Kind::kString && b.kind == Kind::kString && a != b)
      return Datum::Number(false);
    return machine.Unsupported("`is` on strings that may be equal");
  }
  if (a == b || a.kind != b.kind) return Datum::Number(a == b);
  // Stock attention asks only to choose between ways to the same result.
  const bool open = a.is_tensor()
                        ? !machine.in_stock_layer() &&
                              machine.recorder().identities().MayBeSame(
                                  a.arg.value(), b.arg.value())
                        : machine.heap().MayBeSame(a, b);
  if (!open) return Datum::Number(false);
  if (a.is_tensor()) {
    Arg same = machine.recorder().identities().AskIfSame(
        machine.builder(), a.arg.value(), b.arg.value());
    if (same.is_none())
      same = IsSameTensor(machine, a.arg.value(), b.arg.value());
    if (!same.is_none()) return Datum::Number(same);
  }
  return machine.Unsupported(
      absl::StrCat("`is` on ", a.Describe(),
                   " whose identity is only known at run time"),
      "Keep the answer in a bool.");
}

std::optional<Datum> CallOnAnything(Machine& machine, std::string_view name,
                                    const Arguments& args) {
  if (std::ranges::count(kWithoutEffect, name) > 0) return Datum();
  if (std::ranges::count(kIdentities, name) > 0) return args[0];
  if (name == "uninitialized") return Datum{Kind::kUninitialized};
  if (name == "RaiseException")
    return machine.Raise(ForMessage(machine, args[0]));
  if (name == "bool" || name == "Bool") return machine.Truth(args[0]);
  if (name == "_unwrap_optional") {
    return args[0].is_none() ? machine.Raise("unwrapping None") : args[0];
  }
  if (name == "__is__") return Is(machine, args[0], args[1]);
  if (name == "__isnot__") {
    return Datum::Number(
        machine.Emit("python::not_", {Is(machine, args[0], args[1]).arg}));
  }
  return std::nullopt;
}

Arguments WithSettledNumbers(Machine& machine, Arguments args) {
  for (Datum& arg : args.positional) {
    if (arg.is_number()) arg = Settled(machine, arg);
  }
  return args;
}

// A choice among the items of a list that an operator is given.
std::optional<Datum> OpenChoiceIn(Machine& machine, const Datum& list) {
  if (!list.is_sequence()) return std::nullopt;
  machine.CountSteps(std::ssize(list.container->entries.items) / 16);
  for (const Datum& item : list.container->entries.items) {
    if (Settled(machine, item).kind == Kind::kChoice) return item;
  }
  return std::nullopt;
}

// Makes the call for each variant of the first choice that it looks at.
std::optional<Datum> CallOnChoices(Machine& machine, std::string_view name,
                                   const Arguments& args) {
  const bool stores =
      args[0].container != nullptr &&
      IsOneOf(name, {"torch.append", "torch.insert", "torch._set_item"});
  Arguments each = args;
  std::vector<Datum*> operands;
  for (size_t i = 0; i + (stores ? 1 : 0) < args.size(); ++i)
    operands.push_back(&each.positional[i]);
  for (auto& [keyword, operand] : each.keywords) operands.push_back(&operand);
  for (Datum* operand : operands) {
    machine.CheckCurrent(*operand);
    if (operand->kind != Kind::kChoice) continue;
    return Distribute(machine, Datum(*operand), [&](const Datum& variant) {
      *operand = variant;
      return CallBuiltin(machine, name, WithSettledNumbers(machine, each));
    });
  }
  return std::nullopt;
}

Datum CallOperatorOnVariants(Machine& machine, const std::string& op,
                             const Arguments& args) {
  for (const Datum& operand : args.positional) {
    if (const std::optional<Datum> choice = OpenChoiceIn(machine, operand)) {
      return Distribute(machine, *choice, [&](const Datum&) {
        return CallOperatorOnVariants(machine, op,
                                      WithSettledNumbers(machine, args));
      });
    }
  }
  return CallOperator(machine, op, args);
}

}  // namespace

const Datum& Arguments::operator[](size_t index) const {
  return index < positional.size() ? positional[index] : None();
}

const Datum& Arguments::Keyword(std::string_view name) const {
  for (const auto& [keyword, datum] : keywords) {
    if (keyword == name) return datum;
  }
  return None();
}

std::optional<Datum> CallByName(std::span<const Method> methods,
                                Machine& machine, std::string_view name,
                                const Arguments& args) {
  const auto method = std::ranges::find(methods, name, &Method::name);
  if (method == methods.end()) return std::nullopt;
  return method->call(machine, args);
}

Datum CallBuiltin(Machine& machine, std::string_view name,
                  const Arguments& args) {
  if (!args.Keyword("out").is_none())
    return machine.Unsupported("writing a result to `out`");
  if (std::optional<Datum> result = CallOnChoices(machine, name, args))
    return *std::move(result);
  if (!machine.ok()) return {};
  std::string_view space = "prim::";
  if (absl::ConsumePrefix(&name, "torch.") ||
      absl::ConsumePrefix(&name, "ops.aten.")) {
    space = "aten::";
  } else if (!absl::ConsumePrefix(&name, "ops.prim.") &&
             absl::ConsumePrefix(&name, "ops.")) {
    const std::string op = absl::StrReplaceAll(name, {{".", "::"}});
    const std::optional<Datum> result = CallOnQuantized(machine, op, args);
    return result ? *result : CallOperatorOnVariants(machine, op, args);
  }
  const std::string op = absl::StrCat(space, name);
  if (std::optional<Datum> result = CallOnSparseTensors(machine, op, args))
    return *std::move(result);
  if (std::optional<Datum> result = CallOnQuantized(machine, op, args))
    return *std::move(result);
  for (const auto group :
       {CallOnNested, CallOnAutograd, CallOnEnvironment, CallOnAnything,
        CallOnPickedItem, CallOnText, CallOnDicts, CallOnLists, CallOnItems,
        CallOnTensorLists, CallOnNumbers, CallOnTensors, CallOptimized}) {
    if (std::optional<Datum> result = group(machine, name, args))
      return *std::move(result);
  }
  return CallOperatorOnVariants(machine, op, args);
}

}  // namespace ferry::torchscript
