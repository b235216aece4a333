// Python's arithmetic, on literals and on sizes.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/builtins.h"

namespace ferry::torchscript {
namespace {

struct NumberOperator {
  std::string_view name;
  size_t operands;
  std::string_view op;
};

constexpr NumberOperator kSpellings[] = {{"add", 2, "add"},
                                         {"sub", 2, "sub"},
                                         {"mul", 2, "mul"},
                                         {"div", 2, "truediv"},
                                         {"floordiv", 2, "floordiv"},
                                         {"remainder", 2, "mod"},
                                         {"eq", 2, "eq"},
                                         {"ne", 2, "ne"},
                                         {"lt", 2, "lt"},
                                         {"le", 2, "le"},
                                         {"gt", 2, "gt"},
                                         {"ge", 2, "ge"},
                                         {"min", 2, "sym_min"},
                                         {"max", 2, "sym_max"},
                                         {"__and__", 2, "and_"},
                                         {"__or__", 2, "or_"},
                                         {"__lshift__", 2, "lshift"},
                                         {"__rshift__", 2, "rshift"},
                                         {"__not__", 1, "not_"},
                                         {"neg", 1, "neg"},
                                         {"floor", 1, "floor"},
                                         {"ceil", 1, "ceil"},
                                         {"sqrt", 1, "sqrt"},
                                         {"int", 1, "trunc"},
                                         {"Int", 1, "trunc"},
                                         {"float", 1, "sym_float"},
                                         {"Float", 1, "sym_float"}};

// Computed by the operator of the same name, on a 0-d f64 tensor. In
// TorchScript these give a float even for integers.
constexpr std::string_view kOnReals[] = {
    "pow",   "round", "log",      "log10", "log1p", "exp",     "expm1",
    "erf",   "erfc",  "sin",      "cos",   "tan",   "asin",    "acos",
    "atan",  "atan2", "sinh",     "cosh",  "tanh",  "asinh",   "acosh",
    "atanh", "fmod",  "copysign", "isnan", "isinf", "isfinite"};

Arg OnReals(Machine& machine, std::string_view name,
            std::vector<Arg> operands) {
  operands[0] = machine.Emit("aten::scalar_tensor", {operands[0]},
                             {{"dtype", DType::kF64}});
  return machine.Emit("aten::item", {machine.Emit(absl::StrCat("aten::", name),
                                                  std::move(operands))});
}

// The number of items in range(start, stop, step).
Arg RangeLength(Machine& machine, const std::vector<Arg>& x) {
  const Arg gap = machine.Emit("python::sub", {x[0], x[1]});
  const Arg steps = machine.Emit("python::floordiv", {gap, x[2]});
  return machine.Emit("python::sym_max",
                      {machine.Emit("python::neg", {steps}), 0});
}

std::optional<Arg> Compute(Machine& machine, std::string_view name,
                           const std::vector<Arg>& x) {
  const bool reals =
      x.size() == 2 && std::ranges::any_of(x, [&](const Arg& operand) {
        return IsFloat(machine.builder().TypeOf(operand).dtype);
      });
  // Unlike Python, TorchScript rounds the quotient first: 1.0 // 0.1 is 10.
  if (reals && name == "floordiv")
    return OnReals(machine, "floor", {machine.Emit("python::truediv", x)});
  // Beside a NaN, these give their second operand.
  if (reals && (name == "min" || name == "max")) {
    const Arg first =
        machine.Emit(name == "min" ? "python::lt" : "python::gt", x);
    return machine.Emit(
        "python::sym_ite",
        {first, machine.Emit("python::sym_float", {x[0]}), x[1]});
  }
  for (const NumberOperator& spelling : kSpellings) {
    if (spelling.name == name && spelling.operands == x.size()) {
      return machine.Emit(absl::StrCat("python::", spelling.op), x);
    }
  }
  if (name == "log" && x.size() == 2) {
    const Arg base = OnReals(machine, name, {x[1]});
    return machine.Emit("python::truediv",
                        {OnReals(machine, name, {x[0]}), base});
  }
  if (std::ranges::count(kOnReals, name) > 0) return OnReals(machine, name, x);
  if (name == "abs" || name == "fabs") {
    const Arg size = machine.Emit("python::sym_max",
                                  {x[0], machine.Emit("python::neg", {x[0]})});
    return name == "abs" ? size : machine.Emit("python::sym_float", {size});
  }
  if (name == "__xor__") {
    const Arg first =
        machine.Emit("aten::scalar_tensor", {x[0]},
                     {{"dtype", machine.TypeOf(Datum::Number(x[0])).dtype}});
    return machine.Emit("aten::item",
                        {machine.Emit("aten::__xor__", {first, x.back()})});
  }
  if (name == "__range_length" && x.size() == 3) return RangeLength(machine, x);
  if (name == "__derive_index" && x.size() == 3) {
    return machine.Emit("python::add",
                        {x[1], machine.Emit("python::mul", {x[0], x[2]})});
  }
  return std::nullopt;
}

}  // namespace

std::optional<Datum> CallOnNumbers(Machine& machine, std::string_view name,
                                   const Arguments& args) {
  if (args.size() == 0 || !args.keywords.empty() ||
      !std::ranges::all_of(args.positional, &Datum::is_number)) {
    return std::nullopt;
  }
  std::vector<Arg> operands;
  operands.reserve(args.size());
  for (const Datum& number : args.positional) operands.push_back(number.arg);
  std::optional<Arg> result = Compute(machine, name, operands);
  if (!result) return std::nullopt;
  return Datum::Number(*std::move(result));
}

}  // namespace ferry::torchscript
