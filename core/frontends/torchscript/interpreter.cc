// Calls and statements. Expressions are in expressions.cc.

#include "ferry/core/frontends/torchscript/interpreter.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/branches.h"
#include "ferry/core/frontends/torchscript/choices.h"
#include "ferry/core/frontends/torchscript/loops.h"
#include "ferry/core/frontends/torchscript/runs.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

}  // namespace

Datum Interpreter::LoadModule() {
  Datum module = saved_.Load(archive_.module(), "");
  for (const PickleValue* saved : archive_.constants().items) {
    const Datum& constant = constants_.emplace_back(
        saved_.Load(*saved, absl::StrCat("constant_", constants_.size())));
    const HostTensor& tensor = saved->tensor;
    if (constant.is_tensor() && tensor.rank() == 0 &&
        (tensor.dtype() == DType::kF64 || tensor.dtype() == DType::kI64 ||
         tensor.dtype() == DType::kBool)) {
      machine_.MarkAsNumber(constant.arg.value());
    }
  }
  for (const auto& [object, state] : saved_.TakeStates()) {
    CallMethod(object, "__setstate__", {{state}});
  }
  loaded_containers_ = machine_.heap().size();
  return module;
}

Datum Interpreter::Run(const Datum& module, const std::string& method,
                       std::vector<Datum> args) {
  Heap& heap = machine_.heap();
  heap.Begin();
  Datum result = CallWithHooks(module, method, std::move(args));
  const Heap::Changes changes = heap.Undo();
  for (const auto& [serial, change] : changes) {
    // SetAttribute has noted the objects, with the line.
    const Container& saved = *change.container;
    if (saved.type.empty() && !saved.path.empty() &&
        saved.entries != change.entries) {
      NoteChangedState(saved.path, "changes");
    }
  }
  heap.Redo(changes);
  // An error about the result cites the last line that ran.
  machine_.builder().set_location(returned_at_);
  return result;
}

Datum Interpreter::CallWithHooks(const Datum& module, const std::string& method,
                                 std::vector<Datum> args) {
  if (method != "forward") return CallMethod(module, method, {std::move(args)});
  const std::vector<std::string> before =
                                     HooksOf(module, "__forward_pre_hooks__"),
                                 after = HooksOf(module, "__forward_hooks__");
  if (!before.empty() || !after.empty()) {
    args.insert(args.begin(), module);
    args = WithDefaults(Find(module.container->type).type->methods.at(method),
                        std::move(args));
    args.erase(args.begin());
  }
  for (const std::string& hook : before) {
    const Datum changed =
        CallMethod(module, hook, {{machine_.New(Kind::kTuple, args)}});
    if (changed.is_none()) continue;
    args = changed.kind == Kind::kTuple ? machine_.Items(changed)
                                        : std::vector{changed};
  }
  Datum result = CallMethod(module, method, {args});
  for (const std::string& hook : after) {
    const Datum changed =
        CallMethod(module, hook, {{machine_.New(Kind::kTuple, args), result}});
    if (!changed.is_none()) result = changed;
  }
  return result;
}

std::vector<std::string> Interpreter::HooksOf(const Datum& module,
                                              std::string_view kind) {
  std::vector<std::string> names;
  const Class* type =
      module.container ? Find(module.container->type).type : nullptr;
  if (type == nullptr || !type->constants.contains(kind)) return names;
  for (const Expression& name : type->constants.find(kind)->second.operands) {
    names.emplace_back(name.literal.text());
  }
  return names;
}

Definition Interpreter::Find(std::string_view name) {
  const absl::StatusOr<Definition> definition = archive_.Find(name);
  machine_.Update(definition.status());
  return definition.value_or(Definition());
}

Datum Interpreter::CallMethod(const Datum& object, std::string_view name,
                              Arguments args) {
  if (!machine_.ok()) return {};
  if (object.kind == Kind::kChoice) {
    return Distribute(machine_, object, [&](const Datum& variant) {
      return CallMethod(variant, name, args);
    });
  }
  args.positional.insert(args.positional.begin(), object);
  if (object.kind != Kind::kObject) {
    return CallBuiltin(machine_, absl::StrCat("torch.", name), args);
  }
  const Definition definition = Find(object.container->type);
  if (definition.type == nullptr) {
    return machine_.Unsupported(
        absl::StrCat("the class ", object.container->type,
                     ", whose code is not in the file,"));
  }
  const auto method = definition.type->methods.find(name);
  if (method == definition.type->methods.end()) {
    return machine_.Fail(
        absl::StrCat(object.container->type, " has no method ", name));
  }
  return CallFunction(method->second, *definition.source, args,
                      definition.type->base == "Module" ? object.container->path
                                                        : frame_.module);
}

Datum Interpreter::CallGlobal(const std::string& name, const Arguments& args) {
  if (!name.starts_with("__torch__.")) return CallBuiltin(machine_, name, args);
  if (name.ends_with(".__new__")) {
    machine_.CountSteps(std::ssize(name) / 64);  // Each object has a copy.
    return machine_.heap().New(Kind::kObject, {},
                               name.substr(0, name.rfind('.')));
  }
  const Definition definition = Find(name);
  if (definition.function != nullptr) {
    return CallFunction(*definition.function, *definition.source, args,
                        frame_.module);
  }
  if (definition.type != nullptr && definition.type->base == "NamedTuple") {
    return machine_.heap().New(Kind::kTuple, {.items = args.positional}, name);
  }
  return machine_.Fail(
      absl::StrCat("the file does not define the function ", name));
}

std::vector<Datum> Interpreter::WithDefaults(const Function& function,
                                             std::vector<Datum> args) {
  const std::vector<Function::Parameter>& parameters = function.parameters;
  if (args.size() > parameters.size()) {
    machine_.Fail(absl::StrCat(function.name, " is given too many arguments"));
  }
  args.resize(std::max(args.size(), parameters.size()), {Kind::kUndefined});
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (args[i].kind != Kind::kUndefined) continue;
    args[i] = parameters[i].fallback
                  ? Evaluate(*parameters[i].fallback)
                  : machine_.Fail(absl::StrCat(function.name,
                                               " is not given its argument ",
                                               parameters[i].name));
  }
  return args;
}

Datum Interpreter::CallFunction(const Function& function,
                                const SourceMap& source, const Arguments& args,
                                std::string module) {
  machine_.Update(function.status);
  if (!args.keywords.empty())
    machine_.Unsupported("a keyword in a call of the file's own code");
  if (!machine_.ok()) return {};
  const LocationPtr call_site = machine_.builder().location();
  std::vector<Datum> variables = WithDefaults(function, args.positional);
  variables.resize(function.last_uses.size(), {Kind::kUndefined});
  const Frame outer = std::exchange(
      frame_, {&function, &source,
               machine_.New(Kind::kList, std::move(variables)).container,
               std::move(module), call_site});
  Execute(function.body);
  Datum result = Evaluate(function.result);
  frame_.variables->entries = {};
  frame_ = outer;
  returned_at_ = machine_.builder().location();
  machine_.builder().set_location(call_site);
  return result;
}

void Interpreter::Locate(size_t offset) {
  if (frame_.source == nullptr) return;
  SourceMap::Place place = frame_.source->At(offset);
  machine_.set_in_stock_layer(place.in_stock_layer);
  machine_.fast_paths().decides_nesting |= place.decides_nesting;
  if (place.in_library && frame_.caller != nullptr)
    place.location = *frame_.caller;
  place.location.module = frame_.module;
  SourceBuilder& builder = machine_.builder();
  if (builder.location() == nullptr || *builder.location() != place.location) {
    builder.set_location(
        std::make_shared<const Location>(std::move(place.location)));
  }
}

void Interpreter::Execute(const std::vector<Statement>& block) {
  const Nested nested(*this);
  for (const Statement& statement : block) {
    if (machine_.CountSteps(1)) Execute(statement);
  }
}

void Interpreter::Execute(const Statement& statement) {
  switch (statement.kind) {
    case Statement::Kind::kEvaluate:
      Evaluate(statement.value, 0);
      break;
    case Statement::Kind::kAssign: {
      const Expression& target = *statement.target;
      const bool unpacks = target.kind == Expression::Kind::kTuple;
      Assign(target, Evaluate(statement.value,
                              unpacks ? std::optional(target.operands.size())
                                      : std::nullopt));
      break;
    }
    case Statement::Kind::kIf:
      RunIf(machine_, EvaluateCondition(statement.value), [&](bool first) {
        Execute(first ? statement.body : statement.otherwise);
        EndScope(statement);
      });
      break;
    case Statement::Kind::kWhile:
    case Statement::Kind::kFor:
      ExecuteLoop(statement);
      break;
    case Statement::Kind::kWith: {
      const Datum manager = Evaluate(statement.value);
      CheckNoAutocast(manager);
      const Datum entered = CallMethod(manager, "__enter__", {});
      if (statement.target) Assign(*statement.target, entered);
      Execute(statement.body);
      CallMethod(manager, "__exit__", {std::vector<Datum>(3)});
    }
  }
}

// The class's own code does nothing: a pass of PyTorch's adds the casts.
void Interpreter::CheckNoAutocast(const Datum& manager) {
  if (manager.kind != Kind::kObject ||
      !manager.container->type.starts_with("__torch__.torch.") ||
      !manager.container->type.ends_with(".autocast")) {
    return;
  }
  if (Attribute(manager, Datum::String("_enabled")) != Datum::Number(false) &&
      Attribute(manager, Datum::String("device")) != Datum::String("cuda")) {
    machine_.Unsupported("autocast in scripted code");
  }
}

void Interpreter::ExecuteLoop(const Statement& loop) {
  const bool counted = loop.kind == Statement::Kind::kFor;
  const auto goes_on = [&] {
    return counted ? Arg(true) : EvaluateCondition(loop.value);
  };
  Datum trips;
  if (counted) {
    trips = Evaluate(loop.value);
    Locate(loop.value.offset);
    if (!trips.is_number() || trips.arg.kind() == Arg::Kind::kFloat) {
      machine_.Fail("range() needs an integer");
    }
  }
  RunLoop(machine_, trips.arg, goes_on(), [&](const Arg& counter) {
    if (counted) Assign(*loop.target, Datum::Number(counter));
    Execute(loop.body);
    Arg again = goes_on();
    Locate(loop.value.offset);
    std::vector<Datum>& variables =
        machine_.heap().Edit(frame_.variables).items;
    std::fill(variables.begin() + loop.first_slot,
              variables.begin() + loop.end_slot, Datum{Kind::kUndefined});
    machine_.CountSteps((loop.end_slot - loop.first_slot) / 16);
    return again;
  });
}

void Interpreter::EndScope(const Statement& statement) {
  std::vector<Datum>& variables = machine_.heap().Edit(frame_.variables).items;
  machine_.CountSteps((statement.end_slot - statement.first_slot) / 16);
  for (size_t slot = statement.first_slot; slot < statement.end_slot; ++slot) {
    if (frame_.function->last_uses[slot] < statement.end_offset) {
      variables[slot] = {Kind::kUndefined};
    }
  }
}

void Interpreter::Assign(const Expression& target, const Datum& value) {
  if (!machine_.ok()) return;
  if (target.kind == Expression::Kind::kLocal) {
    machine_.heap().Edit(frame_.variables).items[target.slot] = value;
    // The names that the printer made up start with an underscore.
    Value* named = value.arg.value();
    if (named != nullptr && named->name.empty() &&
        !target.name.starts_with('_')) {
      named->name = target.name;
    }
  } else if (target.kind == Expression::Kind::kAttribute) {
    Locate(target.offset);
    SetAttribute(Evaluate(target.operands[0]), Datum::String(target.name),
                 value);
  } else {
    const std::vector<Datum> items = Unpack(value, target.operands.size());
    if (items.size() != target.operands.size()) {
      Locate(target.offset);
      machine_.Fail(absl::StrCat("expected ", target.operands.size(),
                                 " values to unpack, but found ",
                                 items.size()));
    }
    for (size_t i = 0; i < items.size() && machine_.ok(); ++i) {
      Assign(target.operands[i], items[i]);
    }
  }
}

std::vector<Datum> Interpreter::Unpack(const Datum& value, size_t count) {
  return machine_.Items(Distribute(machine_, value, [&](const Datum& variant) {
    if (variant.kind != Kind::kList || !HasRun(variant.container->entries))
      return variant;
    // The model raises for any other length.
    std::vector<Datum> items(count);
    for (size_t i = 0; i < count; ++i)
      items[i] = CallMethod(variant, "__getitem__", {{Datum::Number(i)}});
    return machine_.New(Kind::kTuple, std::move(items));
  }));
}

void Interpreter::SetAttribute(const Datum& object, const Datum& name,
                               const Datum& value) {
  if (object.kind == Kind::kChoice) {
    Distribute(machine_, object, [&](const Datum& variant) {
      SetAttribute(variant, name, value);
      return Datum();
    });
    return;
  }
  if (object.kind != Kind::kObject) {
    machine_.Fail(absl::StrCat(object.Describe(), " has no attributes to set"));
    return;
  }
  Entries& entries = machine_.Edit(object);
  if (object.container->serial < loaded_containers_) {
    const int64_t at = entries.Find(name);
    if (at >= 0 && entries.items[at] != value) {
      const std::string& owner = object.container->path;
      NoteChangedState(
          absl::StrCat(owner, owner.empty() ? "" : ".", name.arg.text()),
          "assigns");
    }
  }
  entries.Set(name, value);
}

void Interpreter::NoteChangedState(std::string_view path,
                                   std::string_view verb) {
  machine_.NoteAssumption(absl::StrCat("self.", path, ", which a call ", verb,
                                       ", has its saved value"));
}

}  // namespace ferry::torchscript
