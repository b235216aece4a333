#include "ferry/core/passes/dynamic_axes.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/cause.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/bindings.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/passes/elaborate.h"
#include "ferry/core/passes/recorded_types.h"
#include "ferry/shapes/atoms.h"
#include "ferry/shapes/parse.h"

namespace ferry {
namespace {

// Finds the line that needs the size by trying the graph without it.
absl::Status RefuseStaticAxis(Program& program, Value& input, int64_t axis,
                              const Expr& symbol) {
  const Expr size = std::exchange(input.type.shape[axis], symbol);
  absl::Status trial = Elaborate(program).status();
  input.type.shape[axis] = size;
  if (HasCause(trial, Cause::kContradictsDeclaredSizes)) return trial;
  const std::string remedy =
      RecordsTypes(program.graph)
          ? absl::StrCat("capture the model again with dynamic_shapes={\"",
                         input.name, "\": {", axis,
                         ": torch.export.Dim.DYNAMIC}}")
          : "declare it when the model is read, as LoadOptions::inputs does";
  return absl::FailedPreconditionError(absl::StrCat(
      input.name, ":", axis, " was captured with the fixed size ", size,
      ", which the graph may depend on anywhere\n  Leave it out of --dynamic, "
      "or ",
      remedy, "."));
}

// Declares the symbols of `size` that are new, so that it is `example`.
absl::Status AddSymbols(const Expr& size, std::optional<int64_t> example,
                        ShapeEnv& sizes) {
  const Expr rest = Substitute(size, [&](const std::string& name) {
    const SymbolInfo* known = sizes.Find(name);
    return known ? std::optional<Expr>(known->example) : std::nullopt;
  });
  const std::pair<Expr, int64_t> equation = {rest, example.value_or(0)};
  const Bindings solved = Bindings::Solve({&equation, 1});
  std::vector<std::string> names;
  CollectSymbols(size, names);
  for (const std::string& name : names) {
    if (sizes.Find(name) != nullptr) continue;
    const std::optional<int64_t> value = solved.Of(Expr::Symbol(name));
    if (example && value.value_or(-1) < 0)
      return Invalid("no ", name, " makes ", size, " the example's size, ",
                     *example);
    sizes.AddSymbol({.name = name,
                     .example = example ? value : std::nullopt,
                     .user_named = true});
  }
  return absl::OkStatus();
}

absl::Status Declare(const DynamicAxis& wanted, Program& program) {
  const auto& inputs = program.graph.params;
  const auto found = std::ranges::find(inputs, wanted.input, &Value::name);
  if (found == inputs.end()) {
    return Invalid(
        "there is no input named '", wanted.input,
        "'; the inputs are: ", absl::StrJoin(program.inputs.LeafPaths(), ", "));
  }
  Value& input = **found;
  const int64_t axis =
      wanted.axis < 0 ? wanted.axis + input.rank() : wanted.axis;
  if (axis < 0 || axis >= input.rank()) {
    return Invalid(input.name, " is ", input.type.ToString(),
                   ", which has no axis ", wanted.axis);
  }
  const std::string place = absl::StrCat(input.name, ":", axis);
  ShapeEnv& sizes = program.sizes;
  const Expr size = sizes.Simplify(input.shape()[axis]);
  const bool frozen = size.is_constant() && program.static_sizes_are_literals;
  Expr declared = wanted.size;
  if (declared.valid()) {
    FERRY_RETURN_IF_ERROR(AddSymbols(declared, sizes.Example(size), sizes));
  } else if (!size.is_constant() || (frozen && wanted.automatic)) {
    return absl::OkStatus();
  } else {
    declared = sizes.AddSymbol({.name = NameForAxis(input.name, axis),
                                .example = size.offset(),
                                .automatic = wanted.automatic});
  }
  if (sizes.Example(Eq(size, declared)) == false) {
    return Invalid(place, " cannot be ", declared, ": in the example it is ",
                   sizes.Example(size).value_or(0),
                   declared.is_constant()
                       ? ""
                       : absl::StrCat(", and ", declared, " is ",
                                      sizes.Example(declared).value_or(0)));
  }
  if (frozen && !declared.is_constant())
    return RefuseStaticAxis(program, input, axis, declared);
  if (const std::string* name = size.AsSymbol();
      name != nullptr && declared.AsSymbol() != nullptr &&
      size != sizes.Simplify(declared) && sizes.Find(*name)->user_named) {
    return absl::FailedPreconditionError(absl::StrCat(
        place, " is declared as ", declared, ", but the model ties it to ",
        *name, "\n  Give them one name: --dynamic ", place, "=", *name));
  }
  if (!size.is_constant()) sizes.Assume(Eq(size, declared));
  input.type.shape[axis] = declared;
  return absl::OkStatus();
}

absl::Status Restrict(const std::string& name, const Range& range,
                      ShapeEnv& sizes) {
  if (sizes.Find(name) == nullptr)
    return Invalid("a range is given for ", name,
                   ", but no axis has that size");
  const Expr size = Expr::Symbol(name);
  const Condition within =
      Ge(size, std::max<int64_t>(range.min, 0)) &&
      (range.max == Range::kInfinity ? Condition() : Le(size, range.max));
  if (range.min > range.max || sizes.Decide(within) == Truth::kFalse)
    return Invalid("the range of ", name, " leaves it no value");
  if (sizes.Example(within) == false) {
    return Invalid(name, " is ", sizes.Example(size).value_or(0),
                   " in the example, which is outside its range");
  }
  sizes.Assume(within);
  return absl::OkStatus();
}

}  // namespace

std::string AsSizeName(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return !IsNameCharacter(c); }, '_');
  return text.empty() || absl::ascii_isdigit(text[0]) ? "_" + text : text;
}

std::string NameForAxis(std::string_view input, int64_t axis) {
  return AsSizeName(absl::StrCat(input, "_dim", axis));
}

absl::StatusOr<DynamicAxis> DynamicAxis::Parse(std::string_view text) {
  // An input's name may itself hold a colon or an equals sign.
  const size_t equals = text.rfind('='), colon = text.rfind(':', equals);
  DynamicAxis parsed;
  std::optional<Expr> size;
  if (equals != std::string_view::npos && colon != std::string_view::npos &&
      absl::SimpleAtoi(text.substr(colon + 1, equals - colon - 1),
                       &parsed.axis)) {
    parsed.input = absl::StripAsciiWhitespace(text.substr(0, colon));
    size = ParseExpr(absl::StripAsciiWhitespace(text.substr(equals + 1)));
  }
  if (parsed.input.empty() || !size || !size->valid()) {
    return Invalid(
        "'", text,
        "' is not INPUT:AXIS=NAME, with a name of letters, digits and "
        "underscores, a formula such as 2*n+1, or auto");
  }
  parsed.automatic = *size == Expr::Symbol("auto");
  if (!parsed.automatic) parsed.size = *size;
  return parsed;
}

absl::Status DeclaredShapes::ParseRange(std::string_view text) {
  const size_t equals = text.find('='), colon = text.find(':', equals);
  Range range = Range::AtLeast(0);
  const auto bound = [](std::string_view part, int64_t& value) {
    return absl::StripAsciiWhitespace(part).empty() ||
           absl::SimpleAtoi(part, &value);
  };
  if (colon == std::string_view::npos ||
      !bound(text.substr(equals + 1, colon - equals - 1), range.min) ||
      !bound(text.substr(colon + 1), range.max)) {
    return Invalid("'", text, "' is not NAME=MIN:MAX");
  }
  const std::string name(absl::StripAsciiWhitespace(text.substr(0, equals)));
  if (ranges.try_emplace(name, range).first->second == range)
    return absl::OkStatus();
  return Invalid(name, " is given two different ranges");
}

absl::Status DeclareDynamic(const DeclaredShapes& shapes, Program& program) {
  // Plain names come first, so that formulas can use them.
  for (const bool plain : {true, false}) {
    for (const DynamicAxis& axis : shapes.axes) {
      if ((axis.size.AsSymbol() != nullptr) == plain)
        FERRY_RETURN_IF_ERROR(Declare(axis, program));
    }
  }
  for (const auto& [name, range] : shapes.ranges) {
    FERRY_RETURN_IF_ERROR(Restrict(name, range, program.sizes));
    if (range.min <= 1) AdmitSizeOne(Expr::Symbol(name), program);
  }
  return absl::OkStatus();
}

absl::Status CheckSizeOblivious(const Program& program, SizeOblivious policy) {
  const std::vector<std::string> axes = AxesOfSizeZeroOrOne(program);
  if (policy != SizeOblivious::kOff || axes.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(absl::StrJoin(axes, ", "),
                   " is declared dynamic, but with size-oblivious off, an "
                   "example size of 0 or 1 "
                   "is taken as fixed\n  Use an example size of 2 or more, or "
                   "--size-oblivious on."));
}

}  // namespace ferry
