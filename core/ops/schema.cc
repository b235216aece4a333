#include "ferry/core/ops/schema.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ferry/core/ir/graph.h"

namespace ferry::ops {
namespace {

using Kind = Parameter::Kind;

constexpr std::string_view kPlacement =
    "Any layout=None, Any device=None, Any pin_memory=None, "
    "Any memory_format=None, Any generator=None, Any non_blocking=None";

std::optional<Kind> KindNamed(std::string_view name) {
  constexpr std::pair<std::string_view, Kind> kKinds[] = {
      {"Tensor", Kind::kTensor},    {"Scalar", Kind::kScalar},
      {"int", Kind::kInt},          {"float", Kind::kFloat},
      {"bool", Kind::kBool},        {"str", Kind::kString},
      {"ScalarType", Kind::kDType}, {"Any", Kind::kAny}};
  for (const auto& [known, kind] : kKinds) {
    if (known == name) return kind;
  }
  return std::nullopt;
}

std::optional<Arg> ParseDefault(std::string_view text) {
  if (text == "None") return Arg();
  if (text == "True" || text == "False") return Arg(text == "True");
  if (text == "[]") return Arg(std::vector<Arg>());
  if (text.starts_with('\'')) return Arg(text.substr(1, text.size() - 2));
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer))
    return Arg(integer);
  if (double real = 0; absl::SimpleAtod(text, &real)) return Arg(real);
  return std::nullopt;
}

std::optional<Parameter> ParseParameter(std::string_view text) {
  using Pair = std::pair<std::string_view, std::string_view>;
  auto [type, rest] = Pair(absl::StrSplit(text, ' '));
  const auto [name, fallback] = Pair(absl::StrSplit(rest, '='));
  Parameter parameter{.name = std::string(name)};
  parameter.optional = absl::ConsumeSuffix(&type, "?");
  if (const size_t open = type.find('['); open != std::string_view::npos) {
    parameter.list = true;
    parameter.takes_one_for_all = !type.ends_with("[]");
    type = type.substr(0, open);
    parameter.optional_items = absl::ConsumeSuffix(&type, "?");
  }
  const std::optional<Kind> kind = KindNamed(type);
  parameter.fallback = ParseDefault(fallback);
  if (!kind || name.empty() || (!fallback.empty() && !parameter.fallback)) {
    return std::nullopt;
  }
  parameter.kind = *kind;
  return parameter;
}

bool FitsKind(Kind kind, const Arg& arg) {
  const Value* value = arg.value();
  const DType number =
      value != nullptr && value->type.number ? value->dtype() : DType::kUnknown;
  switch (kind) {
    case Kind::kTensor:
      return value != nullptr || arg.is_number();
    case Kind::kScalar:
      return arg.is_number() || (value != nullptr && value->rank() == 0);
    case Kind::kInt:
      return arg.kind() == Arg::Kind::kInt || IsInteger(number);
    case Kind::kFloat:
      return (arg.is_number() && arg.kind() != Arg::Kind::kBool) ||
             number != DType::kUnknown;
    case Kind::kBool:
      return arg.kind() == Arg::Kind::kBool;
    case Kind::kString:
      return arg.kind() == Arg::Kind::kString;
    case Kind::kDType:
      return arg.kind() == Arg::Kind::kDType;
    case Kind::kAny:
      break;
  }
  return true;
}

bool Fits(const Parameter& parameter, const Arg& arg) {
  if (arg.is_none() && parameter.optional) return true;
  if (!parameter.list) return FitsKind(parameter.kind, arg);
  return arg.is_list() &&
         std::ranges::all_of(arg.items(), [&](const Arg& item) {
           return FitsKind(parameter.kind, item) ||
                  (item.is_none() && parameter.optional_items);
         });
}

}  // namespace

std::optional<Schema> Schema::Parse(std::string_view text) {
  const size_t open = text.find('(');
  if (open == std::string_view::npos || !text.ends_with(')'))
    return std::nullopt;
  Schema schema;
  std::string_view names = text.substr(0, open), space = "aten::";
  if (const size_t colons = names.find("::");
      colons != std::string_view::npos) {
    space = names.substr(0, colons + 2);
    names.remove_prefix(space.size());
  }
  for (const std::string_view name : absl::StrSplit(names, '|')) {
    schema.names_.push_back(absl::StrCat(space, name));
  }
  const std::string list = absl::StrReplaceAll(
      text.substr(open + 1, text.size() - open - 2), {{"...", kPlacement}});
  bool keyword_only = false;
  for (const auto item : absl::StrSplit(list, ", ", absl::SkipEmpty())) {
    keyword_only |= item == "*";
    if (item == "*") continue;
    std::optional<Parameter> parameter = ParseParameter(item);
    if (!parameter) return std::nullopt;
    parameter->keyword_only = keyword_only;
    schema.parameters_.push_back(*std::move(parameter));
  }
  return schema;
}

int Schema::IndexOf(std::string_view name) const {
  const auto found = std::ranges::find(parameters_, name, &Parameter::name);
  return found == parameters_.end() ? -1 : found - parameters_.begin();
}

std::string Schema::Bind(std::span<const Arg> args,
                         std::span<const NamedArg> keywords,
                         std::vector<Arg>& bound) const {
  if (args.size() > parameters_.size() ||
      (!args.empty() && parameters_[args.size() - 1].keyword_only)) {
    return "too many arguments";
  }
  for (const NamedArg& keyword : keywords) {
    if (IndexOf(keyword.name) < std::ssize(args)) {
      return absl::StrCat("unexpected argument '", keyword.name, "'");
    }
  }
  bound.clear();
  bound.reserve(parameters_.size());
  for (const Parameter& parameter : parameters_) {
    const auto named =
        std::ranges::find(keywords, parameter.name, &NamedArg::name);
    if (bound.size() < args.size()) {
      bound.push_back(args[bound.size()]);
    } else if (named != keywords.end()) {
      bound.push_back(named->arg);
    } else if (parameter.fallback) {
      bound.push_back(*parameter.fallback);
    } else {
      return absl::StrCat("argument '", parameter.name, "' is missing");
    }
    Arg& arg = bound.back();
    if (parameter.takes_one_for_all && FitsKind(parameter.kind, arg)) {
      arg = std::vector<Arg>(1, arg);
    }
    if (!Fits(parameter, arg)) {
      return absl::StrCat("argument '", parameter.name, "' has the wrong type");
    }
  }
  return "";
}

}  // namespace ferry::ops
