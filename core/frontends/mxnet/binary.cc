// Arithmetic and comparisons on two arrays, or on an array and a number.

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

constexpr std::pair<std::string_view, std::string_view> kFunctions[] = {
    {"add", "add"},
    {"plus", "add"},
    {"sub", "sub"},
    {"minus", "sub"},
    {"mul", "mul"},
    {"div", "div"},
    {"mod", "remainder"},
    {"power", "pow"},
    {"maximum", "maximum"},
    {"minimum", "minimum"},
    {"hypot", "hypot"},
    {"equal", "eq"},
    {"notequal", "ne"},
    {"greater", "gt"},
    {"greaterequal", "ge"},
    {"lesser", "lt"},
    {"lesserequal", "le"},
    {"logicaland", "logical_and"},
    {"logicalor", "logical_or"},
    {"logicalxor", "logical_xor"}};

struct Form {
  std::string_view op;
  bool broadcasts = false;
  bool scalar = false;
  bool reversed = false;
};

// elemwise_add, _Plus, broadcast_add, _plus_scalar, _RMinusScalar and so on.
std::optional<Form> FormOf(std::string_view name) {
  const std::string plain =
      absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", ""}});
  std::string_view rest = plain;
  Form form = {.broadcasts = absl::ConsumePrefix(&rest, "broadcast")};
  if (!form.broadcasts && !absl::ConsumePrefix(&rest, "elemwise") &&
      !name.starts_with('_')) {
    return std::nullopt;
  }
  form.scalar = absl::ConsumeSuffix(&rest, "scalar");
  form.reversed = form.scalar && absl::ConsumePrefix(&rest, "r");
  for (const auto& [known, op] : kFunctions) {
    if (known == rest) form.op = op;
  }
  return form.op.empty() ? std::nullopt : std::optional(form);
}

void RequireToFit(const Call& c, bool broadcasts) {
  const Shape a = c[0].shape(), b = c[1].shape();
  const std::string problem =
      absl::StrCat(c.op(), ": the shapes ", ToString(a), " and ", ToString(b),
                   " do not match");
  if (!broadcasts && a.size() != b.size()) c.emitter().Fail(problem);
  for (int64_t back = 1; back <= std::min(std::ssize(a), std::ssize(b));
       ++back) {
    const Expr &left = a.end()[-back], &right = b.end()[-back];
    // A 1 may also stand for a size that MXNet infers, as of an initial state.
    if (left == 1 || right == 1) continue;
    // Against a fixed size, a dynamic one is that size unless its example is 1.
    const Condition equal = Eq(left, right);
    if (!broadcasts || ((left.is_constant() || right.is_constant()) &&
                        !c.emitter().builder().sizes().Example(equal))) {
      c.emitter().Require(equal, problem);
    }
  }
}

// The result has the type of the first array, even for a comparison.
Results Binary(const Call& c) {
  const Form form = *FormOf(c.op());
  const DType dtype = c[0].dtype();
  if (!form.scalar) RequireToFit(c, form.broadcasts);
  Array a = c[0];
  Array b = form.scalar ? c.emitter().Call("scalar_tensor", {c.real("scalar")},
                                           {{"dtype", dtype}})
                        : c[1];
  if (b.dtype() != dtype) {
    return c.Fail(absl::StrCat("its operands are ", dtype, " and ", b.dtype()));
  }
  if (form.reversed) std::swap(a, b);
  if (form.op == "div" && !IsFloat(dtype))
    return a.Call("div", {b}, {{"rounding_mode", "trunc"}});
  if (form.op == "remainder") {
    const Array zero = b.Call("eq", {0});
    return zero.Where(0, a.Call("remainder", {zero.Where(1, b)}));
  }
  return a.Call(form.op, {b}).To(dtype);
}

constexpr Operator kBinary = {"", Binary};

}  // namespace

const Operator* FindBinaryOperator(std::string_view name) {
  return FormOf(name) ? &kBinary : nullptr;
}

}  // namespace ferry::mxnet
