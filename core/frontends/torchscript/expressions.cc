// The interpreter's expressions.

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/frontends/torchscript/choices.h"
#include "ferry/core/frontends/torchscript/interpreter.h"
#include "ferry/core/frontends/torchscript/leaves.h"
#include "ferry/core/frontends/torchscript/runs.h"

namespace ferry::torchscript {

using Kind = Datum::Kind;
using Syntax = Expression::Kind;

Datum Interpreter::Evaluate(const Expression& expression,
                            std::optional<size_t> unpacked) {
  const Nested nested(*this);
  if (!machine_.CountSteps(1)) return {};
  const std::vector<Expression>& operands = expression.operands;
  switch (expression.kind) {
    case Syntax::kLiteral:
      return Datum::Literal(expression.literal);
    case Syntax::kLocal: {
      const Datum& value = frame_.variables->entries.items[expression.slot];
      if (value.kind != Kind::kUndefined) return Settled(machine_, value);
      Locate(expression.offset);
      return machine_.Fail(
          absl::StrCat("the variable ", expression.name, " has no value"));
    }
    case Syntax::kGlobal:
      return EvaluateGlobal(expression.name);
    case Syntax::kAttribute:
      return Attribute(Evaluate(operands[0]), Datum::String(expression.name));
    case Syntax::kSubscript: {
      const Datum container = Evaluate(operands[0]);
      const Datum index = Evaluate(operands.back());
      Locate(expression.offset);
      if (operands.size() != 2) return machine_.Unsupported("this subscript");
      if (container.kind == Kind::kObject) return Submodule(container, index);
      return CallMethod(container, "__getitem__", {{index}});
    }
    case Syntax::kCall:
      return EvaluateCall(expression, unpacked);
    default:
      return EvaluateContainer(expression);
  }
}

Datum Interpreter::Submodule(const Datum& modules, const Datum& index) {
  if (!index.is_number()) {
    return Distribute(machine_, index, [&](const Datum& name) {
      return Attribute(modules, name);
    });
  }
  const auto name = [](int64_t at) { return Datum::String(absl::StrCat(at)); };
  int64_t count = 0;
  while (modules.container->entries.Find(name(count)) >= 0) ++count;
  if (!machine_.CountSteps(count) || count == 0 ||
      !machine_.Defers(index.arg)) {
    const int64_t at = machine_.Fixed(index);
    return Attribute(modules, name(at < 0 ? at + count : at));
  }
  return Switch(machine_, machine_.Emit("python::mod", {index.arg, count}),
                count,
                [&](int64_t at) { return Attribute(modules, name(at)); });
}

Arg Interpreter::EvaluateCondition(const Expression& expression) {
  const Datum value = Evaluate(expression);
  if (value.arg.kind() == Arg::Kind::kBool) return value.arg;
  Locate(expression.offset);
  return machine_.Truth(value).arg;
}

Datum Interpreter::EvaluateContainer(const Expression& expression) {
  std::vector<Datum> items;
  items.reserve(expression.operands.size());
  for (const Expression& item : expression.operands)
    items.push_back(Evaluate(item));
  if (expression.kind != Syntax::kDict) {
    return machine_.New(
        expression.kind == Syntax::kList ? Kind::kList : Kind::kTuple,
        std::move(items));
  }
  Datum dict = machine_.New(Kind::kDict, {});
  for (size_t i = 0; i + 1 < items.size(); i += 2) {
    CallMethod(dict, "_set_item", {{items[i], items[i + 1]}});
  }
  return dict;
}

Datum Interpreter::EvaluateGlobal(const std::string& name) {
  if (std::string_view rest = name; absl::ConsumePrefix(&rest, "CONSTANTS.c")) {
    size_t index = 0;
    if (absl::SimpleAtoi(rest, &index) && index < constants_.size())
      return constants_[index];
    return machine_.Fail(absl::StrCat("the file does not hold ", name));
  }
  const size_t dot = name.rfind('.');
  if (name.starts_with("__torch__.")) {
    const std::string owner = name.substr(0, dot);
    if (const Class* type = Find(owner).type;
        type != nullptr && type->base == "Enum") {
      return saved_.EnumMember(owner, *type, name.substr(dot + 1));
    }
  }
  return {Kind::kGlobal, name};
}

Datum Interpreter::Attribute(const Datum& object, const Datum& name) {
  if (object.kind == Kind::kChoice) {
    return Distribute(machine_, object, [&](const Datum& variant) {
      return Attribute(variant, name);
    });
  }
  machine_.CheckCurrent(object);
  if (name.kind == Kind::kText)
    return machine_.Unsupported("a name that is only known at run time");
  if (object.kind == Kind::kObject) {
    const Entries& entries = object.container->entries;
    if (const int64_t at = entries.Find(name); at >= 0)
      return entries.items[at];
  }
  if (const Class* type =
          object.container ? Find(object.container->type).type : nullptr) {
    const auto constant = type->constants.find(name.arg.text());
    if (constant != type->constants.end()) return Evaluate(constant->second);
    const auto field = std::ranges::find(type->fields, name.arg.text(),
                                         &Function::Parameter::name);
    if (object.kind == Kind::kTuple && field != type->fields.end()) {
      return CallMethod(object, "__getitem__",
                        {{Datum::Number(field - type->fields.begin())}});
    }
  }
  return machine_.Fail(absl::StrCat(
      object.kind == Kind::kObject ? object.container->type : object.Describe(),
      " has no attribute ", name.arg.text()));
}

Datum Interpreter::EvaluateCall(const Expression& call,
                                std::optional<size_t> unpacked) {
  if (std::optional<Datum> cast = EvaluateCast(call)) return *std::move(cast);
  const Expression& callee = call.operands[0];
  const bool is_method = callee.kind == Syntax::kAttribute;
  const Datum target = Evaluate(is_method ? callee.operands[0] : callee);
  Arguments args = {.unpacked = unpacked};
  for (const Expression& operand : std::span(call.operands).subspan(1)) {
    if (operand.keyword.empty()) {
      args.positional.push_back(Evaluate(operand));
    } else {
      args.keywords.emplace_back(operand.keyword, Evaluate(operand));
    }
  }
  if (!machine_.ok()) return {};
  Locate(call.offset);
  if (is_method) return CallMethod(target, callee.name, std::move(args));
  if (target.kind != Kind::kGlobal) {
    return machine_.Fail(absl::StrCat(target.Describe(), " cannot be called"));
  }
  if (callee.IsGlobal("getattr")) return Attribute(args[0], args[1]);
  if (callee.IsGlobal("setattr")) {
    SetAttribute(args[0], args[1], args[2]);
    return {};
  }
  return CallGlobal(std::string(target.arg.text()), args);
}

std::optional<Datum> Interpreter::EvaluateCast(const Expression& call) {
  const std::vector<Expression>& operands = call.operands;
  const Expression& callee = operands[0];
  if (callee.IsGlobal("uninitialized")) return Datum{Kind::kUninitialized};
  if (callee.IsGlobal("del") && operands.size() == 2 &&
      operands[1].operands.size() == 2) {
    const Datum container = Evaluate(operands[1].operands[0]);
    return CallMethod(container, "del", {{Evaluate(operands[1].operands[1])}});
  }
  if (operands.size() != 3) return std::nullopt;
  if (callee.IsGlobal("isinstance")) {
    const Datum value = Evaluate(operands[1]);
    Locate(call.offset);
    return Distribute(machine_, value, [&](const Datum& variant) {
      return Datum::Number(IsInstance(variant, operands[2]));
    });
  }
  if (!callee.IsGlobal("annotate") && !callee.IsGlobal("unchecked_cast"))
    return std::nullopt;
  Datum value = Evaluate(operands[2]);
  if (callee.IsGlobal("unchecked_cast")) {
    value = Narrowed(machine_, value, [&](const Datum& variant) {
      return MayBeOfType(variant, operands[1]);
    });
  }
  if (value.kind == Kind::kList && callee.IsGlobal("annotate"))
    value.container->item_type = DeclaredItemType(operands[1]);
  // This is also how a tensor is converted to a number implicitly.
  for (const std::string_view number : {"int", "float", "number"}) {
    if (!operands[1].IsGlobal(number)) continue;
    return Distribute(machine_, value, [&](const Datum& variant) {
      if (!variant.is_tensor()) return variant;
      Locate(call.offset);
      return CallBuiltin(machine_, number, {{variant}});
    });
  }
  return value;
}

bool Interpreter::MayBeOfType(const Datum& datum, const Expression& type) {
  const bool generic = type.kind == Syntax::kSubscript;
  const std::string& name = generic ? type.operands[0].name : type.name;
  if (datum.container == nullptr) return IsInstance(datum, type);
  // A container may be empty, or be known by an interface.
  return !IsOneOf(name, {"NoneType", "int", "float", "bool", "str"}) &&
         (name != "Tensor" || IsInstance(datum, type));
}

bool Interpreter::IsInstance(const Datum& datum, const Expression& type) {
  const Nested nested(*this);
  machine_.CheckCurrent(datum);
  if (datum.kind == Kind::kChoice)
    RefuseChoice(machine_, "isinstance on", datum);
  if (!machine_.CountSteps(1)) return false;
  const bool generic = type.kind == Syntax::kSubscript;
  const std::string& name = generic ? type.operands[0].name : type.name;
  const auto parts = std::span(type.operands).subspan(generic ? 1 : 0);
  const auto is = [&](const Expression& part) {
    return IsInstance(datum, part);
  };
  if (type.kind == Syntax::kTuple || name == "Union")
    return std::ranges::any_of(parts, is);
  if (name == "Optional")
    return datum.is_none() || std::ranges::any_of(parts, is);
  if (name == "Any") return true;
  if (name == "NoneType" || type.kind == Syntax::kLiteral)
    return datum.is_none();
  if (name == "Tensor")
    return datum.is_tensor() || datum.is_quantized() || datum.is_nested();
  if (name == "str" || name == "Device") return datum.is_text();
  if (datum.is_number()) {
    const DType dtype = machine_.TypeOf(datum).dtype;
    return name == "number" || name == (dtype == DType::kBool ? "bool"
                                        : IsFloat(dtype)      ? "float"
                                                              : "int");
  }
  if (datum.container == nullptr) return false;
  if (name.starts_with("__torch__.")) return datum.container->type == name;
  const std::vector<Datum>& items = datum.container->entries.items;
  if (datum.kind == Kind::kTuple && (name == "Tuple" || name == "tuple")) {
    return !generic ||
           std::ranges::equal(items, parts,
                              [&](const Datum& item, const Expression& part) {
                                return IsInstance(item, part);
                              });
  }
  const bool same_kind =
      datum.kind == Kind::kList
          ? name == "List" || name == "list"
          : datum.kind == Kind::kDict && (name == "Dict" || name == "dict");
  if (!same_kind || parts.empty()) return same_kind;
  // PyTorch compares the declared type of the items, which they may not show.
  if (const DType own = machine_.ItemType(datum);
      own != DType::kUnknown && items.empty()) {
    return own == DeclaredItemType(type);
  }
  if (items.empty())
    machine_.Unsupported("isinstance on an empty container of unknown type");
  const auto all_are = [&](const std::vector<Datum>& all,
                           const Expression& part) {
    return std::ranges::all_of(all, [&](const Datum& item) {
      if (!IsRun(item)) return IsInstance(item, part);
      const Form form = item.container ? ItemFormOf(machine_, item) : Form();
      if (form.kind == Kind::kNumber)
        return IsInstance(Datum::Number(Placeholder(machine_, form)), part);
      if (form.kind != Kind::kTensor)
        machine_.Unsupported("isinstance on this container of run-time length");
      return IsInstance(Datum::Tensor({}), part);
    });
  };
  return all_are(datum.container->entries.keys, parts.front()) &&
         all_are(items, parts.back());
}

}  // namespace ferry::torchscript
