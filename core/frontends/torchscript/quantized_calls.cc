#include "ferry/core/frontends/torchscript/quantized_calls.h"

#include <algorithm>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace ferry::torchscript {
namespace {

using RulesByName = absl::flat_hash_map<std::string_view, const QuantizedRule*>;

RulesByName Indexed(
    std::initializer_list<std::span<const QuantizedRule>> tables) {
  RulesByName rules;
  for (const std::span<const QuantizedRule> table : tables) {
    for (const QuantizedRule& rule : table) {
      for (const std::string_view name : absl::StrSplit(rule.names, ' '))
        rules[name] = &rule;
    }
  }
  return rules;
}

std::optional<Datum> CallRule(const RulesByName& rules, Machine& machine,
                              std::string_view name, const Arguments& args) {
  const auto rule = rules.find(name);
  if (rule == rules.end()) return std::nullopt;
  absl::ConsumePrefix(&name, "aten::");
  return rule->second->call({machine, name, args});
}

// Whether it is a quantized tensor, or a list that starts with one.
bool StartsQuantized(const Datum& datum) {
  return datum.is_quantized() ||
         (datum.is_sequence() && !datum.container->entries.items.empty() &&
          datum.container->entries.items[0].is_quantized());
}

}  // namespace

std::optional<Datum> CallOnQuantized(Machine& machine, std::string_view op,
                                     const Arguments& args) {
  static const absl::NoDestructor<RulesByName> methods(
      Indexed({QuantizedMethods()}));
  static const absl::NoDestructor<RulesByName> functions(Indexed(
      {QuantizedFunctions(), QuantizedLayers(), QuantizedRecurrence()}));
  std::string_view name = op;
  if (absl::ConsumePrefix(&name, "quantized::")) {
    if (auto result = CallRule(*functions, machine, name, args)) return result;
    // Rounding keeps the order of values, so a fused ReLU may follow it.
    if (const auto result =
            CallRule(*functions, machine,
                     absl::StrReplaceAll(name, {{"_relu", ""}}), args)) {
      return CallBuiltin(machine, "torch.relu", {{*result}});
    }
    return machine.Unsupported(op);
  }
  if (auto result = CallRule(*functions, machine, op, args)) return result;
  if (!absl::ConsumePrefix(&name, "aten::") &&
      !absl::ConsumePrefix(&name, "prim::")) {
    return std::nullopt;
  }
  const bool joins = name == "cat" || name == "concat" || name == "stack";
  if (joins ? !StartsQuantized(args[0]) : !args[0].is_quantized())
    return std::nullopt;
  return CallRule(*methods, machine, name, args);
}

}  // namespace ferry::torchscript
