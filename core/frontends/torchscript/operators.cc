// Turns a call as TorchScript writes it into one that the operator table takes.

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/core/frontends/torchscript/assumptions.h"
#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/frontends/torchscript/codes.h"
#include "ferry/core/ops/table.h"

namespace ferry::torchscript {
namespace {

struct Call {
  // The name without its namespace, and without the `_` of an in-place form.
  std::string_view stem() const {
    std::string_view name = absl::StripPrefix(op, "aten::");
    return name.ends_with("__") ? name : absl::StripSuffix(name, "_");
  }
  const Arg* Keyword(std::string_view name) const {
    const auto found = std::ranges::find(keywords, name, &NamedArg::name);
    return found == keywords.end() || found->arg.is_none() ? nullptr
                                                           : &found->arg;
  }
  void Set(const std::string& name, Arg arg) {
    std::erase_if(keywords,
                  [&](const NamedArg& each) { return each.name == name; });
    keywords.push_back({name, std::move(arg)});
  }

  std::string op;
  std::vector<Arg> args;
  std::vector<NamedArg> keywords;
};

// In `x * 0.5`, a trace records the number as a 0-d constant. These are the
// operators that promote their first two operands together.
void RestoreNumbers(Machine& machine, Call& call) {
  constexpr std::string_view kPromoting[] = {
      "add", "sub",     "subtract",    "rsub",         "mul",       "multiply",
      "div", "divide",  "true_divide", "floor_divide", "remainder", "fmod",
      "pow", "eq",      "ne",          "lt",           "le",        "gt",
      "ge",  "maximum", "minimum",     "atan2",        "where"};
  const size_t first = call.stem() == "where" ? 1 : 0;
  if (call.args.size() < first + 2 ||
      std::ranges::count(kPromoting, call.stem()) == 0) {
    return;
  }
  for (const size_t i : {first + 1, first}) {
    const bool last_tensor = first == 0 && call.args[1 - i].value() == nullptr;
    const bool written = i == 0 && call.op.ends_with('_');
    if (machine.WasNumber(call.args[i]) && !last_tensor && !written) {
      // A constant that the code has changed is no longer a literal.
      const Arg number = machine.Emit("aten::item", {call.args[i]});
      if (number.is_number()) call.args[i] = number;
    }
  }
}

// `to` has seven overloads, which differ in what comes before the flags.
void NormalizeTo(Machine& machine, Call& call, const Arguments& given) {
  int flags = 0;
  for (size_t i = 1; i < call.args.size(); ++i) {
    const Arg& arg = call.args[i];
    if (given[i].is_tensor()) {
      const Type type = machine.builder().TypeOf(arg);
      if (!type.known()) return;
      call.Set("dtype", type.dtype);
    } else if (arg.kind() == Arg::Kind::kBool) {
      if (++flags == 2) call.Set("copy", arg);
    } else if (given[i].is_number()) {
      call.Set(flags == 0 ? "dtype" : "memory_format", arg);
    }
  }
  call.args.resize(1);
}

// The scale of each axis is positional here, and a keyword in the table.
void NameScales(Call& call) {
  const std::string_view name = call.stem();
  const size_t first = (absl::StrContains(name, "nearest") ? 2 : 3) +
                       (name.ends_with("_backward") ? 1 : 0);
  const size_t axes = absl::StrContains(name, "1d")   ? 1
                      : absl::StrContains(name, "2d") ? 2
                                                      : 3;
  if (call.args.size() <= first || call.args.size() > first + axes ||
      !call.args[1].is_list() || call.args[first].is_list()) {
    return;
  }
  constexpr const char* kNames[] = {"scales_d", "scales_h", "scales_w"};
  for (size_t i = first; i < call.args.size(); ++i) {
    call.Set(axes == 1 ? "scales" : kNames[3 - axes + i - first], call.args[i]);
  }
  call.args.resize(first);
}

// Operators that only a trace or an older PyTorch writes.
void RenameLegacyOperator(Machine& machine, Call& call,
                          const Arguments& given) {
  constexpr std::pair<std::string_view, DType> kCasts[] = {
      {"_cast_Byte", DType::kU8},   {"_cast_Char", DType::kI8},
      {"_cast_Short", DType::kI16}, {"_cast_Int", DType::kI32},
      {"_cast_Long", DType::kI64},  {"_cast_Half", DType::kF16},
      {"_cast_Float", DType::kF32}, {"_cast_Double", DType::kF64}};
  if (call.args.empty()) return;
  for (const auto& [name, dtype] : kCasts) {
    if (call.stem() == name)
      call = {"aten::to", {call.args[0]}, {{"dtype", dtype}}};
  }
  if (call.stem() == "_convolution_mode") {
    call.op =
        absl::StrCat("aten::conv", machine.TypeOf(given[1]).rank() - 2, "d");
  }
  if (call.stem() == "tensor_split" && given[1].is_tensor()) {
    call.args[1] =
        machine.ToArg(CallBuiltin(machine, "torch.tolist", {{given[1]}}));
  }
}

void UpgradeFloorDivide(Machine& machine, Call& call) {
  using enum OperatorVersion::FloorDivide;
  if (machine.version().floor_divide == kTruncates) {
    call.op = call.op.ends_with('_') ? "aten::div_" : "aten::div";
    call.Set("rounding_mode", "trunc");
  } else if (machine.version().floor_divide == kUnknown &&
             !std::ranges::all_of(call.args, [&](const Arg& operand) {
               return machine.IsNatural(machine.recorder().IntegerIn(operand));
             })) {
    machine.NoteAssumption(
        "`//` rounds down, as from PyTorch 1.13 on. The archive may also be "
        "from "
        "1.12, which rounded towards 0");
  }
}

// PyTorch stamps a file with the lowest version that its operators need, so
// these meanings also hold for new files that are marked as old.
void Upgrade(Machine& machine, Call& call, const Arguments& given) {
  const std::string_view name = call.stem();
  const int64_t version = machine.version().number;
  if (name == "div" && version <= 3 && given.size() == 2 &&
      call.keywords.empty() && !IsFloat(machine.TypeOf(given[0]).dtype) &&
      !IsFloat(machine.TypeOf(given[1]).dtype)) {
    call.Set("rounding_mode", "trunc");
  }
  if (name == "floor_divide") return UpgradeFloorDivide(machine, call);
  if (name == "full" && version <= 4 && call.Keyword("dtype") == nullptr) {
    call.Set("dtype", DType::kF32);
  }
  if (((name == "linspace" && version <= 7) ||
       (name == "logspace" && version <= 8)) &&
      call.args.size() >= 2 && given[2].is_none()) {
    call.args.resize(std::max<size_t>(call.args.size(), 3));
    call.args[2] = 100;
  }
}

void Decode(const ops::Parameter& parameter, Arg& arg) {
  if (arg.kind() != Arg::Kind::kInt) return;
  if (parameter.kind == ops::Parameter::Kind::kDType) {
    if (const auto dtype = DTypeOfCode(arg.expr().offset())) arg = *dtype;
  } else if (parameter.name == "memory_format") {
    arg = MemoryFormatOfCode(arg.expr().offset());
  }
}

// Decodes the integers that stand for types, as the first row that fits needs.
void Resolve(Machine& machine, Call& call) {
  for (const ops::Operator* row : ops::FindOperator(call.op).rows) {
    const std::vector<ops::Parameter>& parameters = row->schema.parameters();
    Call decoded = call;
    for (size_t i = 0; i < decoded.args.size() && i < parameters.size(); ++i) {
      Decode(parameters[i], decoded.args[i]);
    }
    for (NamedArg& keyword : decoded.keywords) {
      const int index = row->schema.IndexOf(keyword.name);
      if (index >= 0) Decode(parameters[index], keyword.arg);
    }
    Call typed = decoded;
    const auto infer = [&](Arg& arg) {
      arg = machine.builder().Inferred(arg).value_or(arg);
    };
    std::ranges::for_each(typed.args, infer);
    std::ranges::for_each(typed.keywords, infer, &NamedArg::arg);
    std::vector<Arg> bound;
    if (row->schema.Bind(typed.args, typed.keywords, bound).empty()) {
      call = std::move(decoded);
      return;
    }
  }
}

}  // namespace

Datum CallOperator(Machine& machine, std::string op, const Arguments& args) {
  // These mean something in a graph, and need regions or operands to match.
  constexpr std::string_view kReserved[] = {kConstantOp, kIfOp, kLoopOp,
                                            kAssumeOp, kCheckOp};
  if (std::ranges::count(kReserved, op) > 0) {
    return machine.Fail(absl::StrCat(op, " cannot be called"));
  }
  if (std::ranges::any_of(args.positional, &Datum::is_quantized))
    return machine.Unsupported(absl::StrCat(op, " of a quantized tensor"));
  Call call = {std::move(op)};
  for (const Datum& arg : args.positional)
    call.args.push_back(machine.ToArg(arg));
  for (const auto& [name, arg] : args.keywords) {
    if (name != "requires_grad")
      call.keywords.push_back({name, machine.ToArg(arg)});
  }
  if (const Arg* layout = call.Keyword("layout"); layout && *layout != Arg(0)) {
    return machine.Unsupported("a tensor that is not strided");
  }
  if (call.op == "aten::to") NormalizeTo(machine, call, args);
  if (absl::StrContains(call.op, "upsample_")) NameScales(call);
  RenameLegacyOperator(machine, call, args);
  Upgrade(machine, call, args);
  RestoreNumbers(machine, call);
  Resolve(machine, call);
  AssumeFormOfResult(machine, call.op, args);
  const Arg result = machine.Emit(call.op, std::move(call.args),
                                  std::move(call.keywords), args.unpacked);
  const auto datum = [&](const Arg& arg) {
    if (arg.is_none()) return Datum();
    return machine.builder().TypeOf(arg).number ? Datum::Number(arg)
                                                : Datum::Tensor(arg);
  };
  if (!result.is_list()) return datum(result);
  std::vector<Datum> items;
  for (const Arg& item : result.items()) items.push_back(datum(item));
  // The one operator that gives a tensor and a list, which the table flattens.
  if (call.stem() == "histogramdd" && !items.empty()) {
    items = {items[0],
             machine.New(Datum::Kind::kList, {items.begin() + 1, items.end()})};
  }
  return machine.New(Datum::Kind::kList, std::move(items));
}

}  // namespace ferry::torchscript
