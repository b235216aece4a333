#include "ferry/core/frontends/torchscript/builtins.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

// What the code learns about the process that runs it: plain eager inference on
// a CPU. Gradients count as enabled, as they are by default, which also keeps
// stock layers off their fused paths.
constexpr std::pair<std::string_view, bool> kFlags[] = {
    {"is_grad_enabled", true},
    {"is_scripting", true},
    {"is_cpu", true},
    {"is_autocast_enabled", false},
    {"is_autocast_cpu_enabled", false},
    {"has_torch_function", false},
    {"is_cuda", false},
    {"is_mps", false},
    {"is_xpu", false},
    {"is_meta", false},
    {"is_nested", false},
    {"is_sparse", false},
    {"is_sparse_csr", false},
    {"is_mkldnn", false},
    {"is_quantized", false},
    {"_get_tracing_state", false}};

constexpr std::string_view kWithoutEffect[] = {"print", "warn",
                                               "set_grad_enabled"};
// These give their first argument.
constexpr std::string_view kIdentities[] = {"fork", "wait", "data", "Size",
                                            "unchecked_unwrap_optional"};

const Datum& None() {
  static const absl::NoDestructor<Datum> none;
  return *none;
}

Datum Format(Machine& machine, const Arguments& args) {
  std::string text;
  size_t next = 0;
  for (const std::string_view part : absl::StrSplit(args[0].arg.text(), "{}")) {
    if (next++ > 0) text += ToText(machine, args[next - 1]);
    text += part;
    machine.Spend(std::ssize(part) + 1);
  }
  return Datum::String(text);
}

std::optional<Datum> CallOnString(Machine& machine, std::string_view name,
                                  const Arguments& args) {
  const std::string_view text = args[0].arg.text(), other = args[1].arg.text();
  machine.Spend((std::ssize(text) + std::ssize(other)) / 8);
  if (name == "format") return Format(machine, args);
  if (name == "add") return Datum::String(absl::StrCat(text, other));
  if (name == "len") return Datum::Number(text.size());
  if (name == "lower") return Datum::String(absl::AsciiStrToLower(text));
  if (name == "upper") return Datum::String(absl::AsciiStrToUpper(text));
  if (name == "type") return args[0];  // Of a device.
  if (args.size() != 2) return std::nullopt;
  if (name == "startswith") return Datum::Number(text.starts_with(other));
  if (name == "endswith") return Datum::Number(text.ends_with(other));
  if (name == "find")
    return Datum::Number(static_cast<int64_t>(text.find(other)));
  return std::nullopt;
}

std::optional<Datum> CallOnAnything(Machine& machine, std::string_view name,
                                    const Arguments& args) {
  for (const auto& [flag, value] : kFlags) {
    if (name == flag) return Datum::Number(value);
  }
  if (std::ranges::count(kWithoutEffect, name) > 0) return Datum();
  if (std::ranges::count(kIdentities, name) > 0) return args[0];
  if (name == "device") return Datum::String("cpu");
  if (name == "uninitialized") return Datum{Kind::kUninitialized};
  if (name == "RaiseException") return machine.Raise(args[0].arg.text());
  if (name == "str") return Datum::String(ToText(machine, args[0]));
  if (name == "bool" || name == "Bool") return machine.Truth(args[0]);
  if (name == "_unwrap_optional") {
    return args[0].is_none() ? machine.Raise("unwrapping None") : args[0];
  }
  if (name == "__is__" || name == "__isnot__") {
    if (args[0].is_number() && args[1].is_number()) {
      return CallOnNumbers(machine, name == "__is__" ? "eq" : "ne", args);
    }
    return Datum::Number((args[0] == args[1]) == (name == "__is__"));
  }
  if (args[0].kind == Kind::kString) return CallOnString(machine, name, args);
  return std::nullopt;
}

std::string NumberToText(const Arg& number) {
  if (number.value() != nullptr) return "?";
  if (number.kind() == Arg::Kind::kBool)
    return number == Arg(true) ? "True" : "False";
  return number.AsInt() ? absl::StrCat(*number.AsInt())
                        : absl::StrCat(number.AsDouble().value_or(0));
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

std::string ToText(Machine& machine, const Datum& datum, int depth) {
  if (!machine.Spend(1 + std::ssize(datum.arg.text()))) return "";
  if (datum.kind == Kind::kString) return std::string(datum.arg.text());
  if (datum.is_none()) return "None";
  if (datum.is_number()) return NumberToText(datum.arg);
  if (!datum.is_sequence() || depth > kMaxNesting) return "?";
  std::string text;
  for (const Datum& item : datum.container->entries.items) {
    absl::StrAppend(&text, text.empty() ? "" : ", ",
                    ToText(machine, item, depth + 1));
  }
  return datum.kind == Kind::kList ? "[" + text + "]" : "(" + text + ")";
}

Datum CallBuiltin(Machine& machine, std::string_view name,
                  const Arguments& args) {
  std::string_view space = "prim::";
  if (absl::ConsumePrefix(&name, "torch.") ||
      absl::ConsumePrefix(&name, "ops.aten.")) {
    space = "aten::";
  } else if (!absl::ConsumePrefix(&name, "ops.prim.") &&
             absl::ConsumePrefix(&name, "ops.")) {
    return CallOperator(machine, absl::StrReplaceAll(name, {{".", "::"}}),
                        args);
  }
  for (const auto group : {CallOnAnything, CallOnDicts, CallOnLists,
                           CallOnNumbers, CallOnTensors}) {
    if (std::optional<Datum> result = group(machine, name, args))
      return *std::move(result);
  }
  return CallOperator(machine, absl::StrCat(space, name), args);
}

}  // namespace ferry::torchscript
