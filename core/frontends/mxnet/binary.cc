// Arithmetic and comparisons on two arrays, or on an array and a number.

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "ferry/core/frontends/mxnet/operators.h"
#include "ferry/core/ops/promotion.h"

namespace ferry::mxnet {
namespace {

constexpr std::pair<std::string_view, std::string_view> kFunctions[] = {
    {"add", "add"},
    {"plus", "add"},
    {"sub", "sub"},
    {"subtract", "sub"},
    {"minus", "sub"},
    {"mul", "mul"},
    {"multiply", "mul"},
    {"div", "div"},
    {"truedivide", "true_divide"},
    {"floordivide", "floor_divide"},
    {"fmod", "fmod"},
    {"mod", "remainder"},
    {"power", "pow"},
    {"maximum", "maximum"},
    {"minimum", "minimum"},
    {"fmax", "fmax"},
    {"fmin", "fmin"},
    {"hypot", "hypot"},
    {"arctan2", "atan2"},
    {"copysign", "copysign"},
    {"ldexp", "ldexp"},
    {"logaddexp", "logaddexp"},
    {"gcd", "gcd"},
    {"lcm", "lcm"},
    {"bitwiseand", "bitwise_and"},
    {"bitwiseor", "bitwise_or"},
    {"bitwisexor", "bitwise_xor"},
    {"equal", "eq"},
    {"notequal", "ne"},
    {"greater", "gt"},
    {"greaterequal", "ge"},
    {"lesser", "lt"},
    {"lesserequal", "le"},
    {"less", "lt"},
    {"lessequal", "le"},
    {"logicaland", "logical_and"},
    {"logicalor", "logical_or"},
    {"logicalxor", "logical_xor"}};

struct Form {
  std::string_view op;
  bool broadcasts = false;
  bool scalar = false;
  bool reversed = false;
};

// elemwise_add, _Plus, broadcast_add, _plus_scalar, _RMinusScalar, _npi_add
// and so on.
std::optional<Form> FormOf(std::string_view name) {
  const std::string plain =
      absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", ""}});
  std::string_view rest = plain;
  Form form = {.broadcasts = absl::ConsumePrefix(&rest, "broadcast") ||
                             absl::ConsumePrefix(&rest, "npi")};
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

// The type in which the operator computes.
DType CommonType(const Call& c, const Form& form) {
  const DType first = c[0].dtype();
  if (form.scalar) {
    if (IsFloat(first)) return first;
    if (form.op == "true_divide") return DType::kF32;
    if (!c.flag("is_int", true)) return DType::kF64;
    const bool counts =
        first == DType::kBool && !form.op.starts_with("bitwise");
    return counts ? DType::kI64 : first;
  }
  const DType second = c[1].dtype(), common = ops::PromoteTypes(first, second);
  if (first != second && !c.is_numpy()) c.FailOnTypes(first, second);
  // For u8 with i8, the versions of MXNet choose different types.
  if (common != first && common != second)
    c.Unsupported(absl::StrCat("mixing ", first, " and ", second));
  return form.op == "true_divide" && !IsFloat(common) ? DType::kF32 : common;
}

Array Compute(std::string_view op, const Array& a, const Array& b) {
  const bool whole = !IsFloat(a.dtype());
  if (op == "div" && whole)
    return a.Call("div", {b}, {{"rounding_mode", "trunc"}});
  if (op == "remainder" || op == "fmod" || (op == "floor_divide" && whole)) {
    const Array zero = b.Call("eq", {0});
    return zero.Where(0, a.Call(op, {zero.Where(1, b)}));
  }
  if (op == "floor_divide") return (a / b).Call("floor");
  if (op == "ldexp") return a * b.Call("exp2");
  return a.Call(op, {b});
}

// Only in the NumPy interface does a comparison give bool.
Results Binary(const Call& c) {
  const Form form = *FormOf(c.op());
  if (!form.scalar) RequireToFit(c, form.broadcasts);
  const DType dtype = CommonType(c, form);
  Array a = c[0].To(dtype);
  Array b = form.scalar
                ? c.emitter().Call("scalar_tensor", {c.real("scalar", 1)},
                                   {{"dtype", dtype}})
                : c[1].To(dtype);
  if (form.reversed) std::swap(a, b);
  const Array result = Compute(form.op, a, b);
  return c.is_numpy() && result.dtype() == DType::kBool ? result
                                                        : result.To(dtype);
}

constexpr Operator kBinary = {"", Binary};

}  // namespace

const Operator* FindBinaryOperator(std::string_view name) {
  return FormOf(name) ? &kBinary : nullptr;
}

}  // namespace ferry::mxnet
