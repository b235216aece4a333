#include "ferry/core/passes/dynamic_axes.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/passes/elaborate.h"
#include "ferry/shapes/parse.h"

namespace ferry {
namespace {

// Finds the line that needs the size by trying the graph without it.
absl::Status RefuseStaticAxis(Program& program, Value& input, int64_t axis,
                              const Expr& symbol) {
  const Expr size = std::exchange(input.type.shape[axis], symbol);
  const absl::Status trial = Elaborate(program).status();
  input.type.shape[axis] = size;
  if (absl::IsFailedPrecondition(trial)) return trial;
  return absl::FailedPreconditionError(absl::StrCat(
      input.name, ":", axis, " was captured with the fixed size ", size,
      ", which the graph may depend on anywhere\n  Leave it out of --dynamic, "
      "or capture the model "
      "again with dynamic_shapes={\"",
      input.name, "\": {", axis, ": torch.export.Dim.DYNAMIC}}."));
}

absl::Status Declare(const DynamicAxis& wanted, Program& program) {
  const auto& inputs = program.graph.params;
  const auto found = std::ranges::find(inputs, wanted.input, &Value::name);
  if (found == inputs.end()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "there is no input named '", wanted.input, "'; the inputs are: ",
        absl::StrJoin(program.inputs.LeafPaths(), ", ")));
  }
  Value& input = **found;
  const int64_t axis =
      wanted.axis < 0 ? wanted.axis + input.rank() : wanted.axis;
  if (axis < 0 || axis >= input.rank()) {
    return absl::InvalidArgumentError(
        absl::StrCat(input.name, " is ", input.type.ToString(),
                     ", which has no axis ", wanted.axis));
  }
  ShapeEnv& sizes = program.sizes;
  const Expr size = sizes.Simplify(input.shape()[axis]);
  const Expr symbol = sizes.Find(wanted.name) != nullptr
                          ? Expr::Symbol(wanted.name)
                          : sizes.AddSymbol({.name = wanted.name,
                                             .example = sizes.Example(size),
                                             .user_named = true});
  if (sizes.Example(Eq(size, symbol)) == false) {
    return absl::InvalidArgumentError(absl::StrCat(
        input.name, ":", axis, " cannot be ", wanted.name,
        ": in the example it is ", sizes.Example(size).value_or(0), ", and ",
        wanted.name, " is ", sizes.Example(symbol).value_or(0)));
  }
  if (size.is_constant() && program.static_sizes_are_literals) {
    return RefuseStaticAxis(program, input, axis, symbol);
  }
  if (const std::string* name = size.AsSymbol();
      name != nullptr && size != sizes.Simplify(symbol) &&
      sizes.Find(*name)->user_named) {
    return absl::FailedPreconditionError(
        absl::StrCat(input.name, ":", axis, " is declared as ", wanted.name,
                     ", but the model ties it to ", *name,
                     "\n  Give them one name: --dynamic ", input.name, ":",
                     axis, "=", *name));
  }
  if (!size.is_constant()) sizes.Assume(Eq(size, symbol));
  input.type.shape[axis] = symbol;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DynamicAxis> DynamicAxis::Parse(std::string_view text) {
  // An input's name may itself hold a colon or an equals sign.
  const size_t equals = text.rfind('='), colon = text.rfind(':', equals);
  DynamicAxis parsed;
  if (equals != std::string_view::npos && colon != std::string_view::npos &&
      absl::SimpleAtoi(text.substr(colon + 1, equals - colon - 1),
                       &parsed.axis)) {
    parsed.input = absl::StripAsciiWhitespace(text.substr(0, colon));
    parsed.name = absl::StripAsciiWhitespace(text.substr(equals + 1));
  }
  if (parsed.input.empty() ||
      ParseExpr(parsed.name) != Expr::Symbol(parsed.name)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text,
                     "' is not INPUT:AXIS=NAME, with a name of letters, digits "
                     "and underscores"));
  }
  return parsed;
}

absl::Status DeclareDynamic(std::span<const DynamicAxis> axes,
                            Program& program) {
  for (const DynamicAxis& axis : axes)
    FERRY_RETURN_IF_ERROR(Declare(axis, program));
  return absl::OkStatus();
}

}  // namespace ferry
