#include "ferry/core/frontends/torchscript/signature.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/frontends/inputs.h"
#include "ferry/core/frontends/torchscript/choices.h"
#include "ferry/core/frontends/torchscript/saved_quantized.h"
#include "ferry/core/frontends/torchscript/text.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

constexpr size_t kMaxParts = 20'000;

std::string_view NameOf(const Expression& type) {
  return type.kind == Expression::Kind::kSubscript ? type.operands[0].name
                                                   : type.name;
}

std::span<const Expression> PartsOf(const Expression& type) {
  if (type.kind != Expression::Kind::kSubscript) return {};
  return std::span(type.operands).subspan(1);
}

const PickleValue* PartOf(const PickleValue* record, size_t index) {
  return record && index < record->items.size() ? record->items[index]
                                                : nullptr;
}

class Planner {
 public:
  Planner(Archive& archive, const Function& method,
          std::vector<std::string> given)
      : archive_(archive), method_(method), given_(std::move(given)) {}

  // `spare` is how many inputs are given, in order, beyond the required ones.
  absl::StatusOr<std::vector<Argument>> Run(size_t spare) {
    spare_ = spare;
    inputs_.clear();
    tree_ = {Tree::Kind::kDict};
    std::vector<Argument> arguments;
    for (size_t i = 1; i < method_.parameters.size(); ++i) {
      const Function::Parameter& parameter = method_.parameters[i];
      const PickleValue* record =
          PartOf(archive_.TracedInputs(method_.name), i - 1);
      Tree& tree = tree_.children.emplace_back(
          Tree{Tree::Kind::kAbsent, parameter.name});
      if (parameter.fallback && record == nullptr) {
        arguments.push_back(
            PlanIfGiven(parameter.type, parameter.name, tree, 0));
      } else {
        arguments.push_back(
            Plan(parameter.type, record, parameter.name, tree, 0));
      }
    }
    if (!status_.ok()) return status_;
    return arguments;
  }

  // Whether the given names are those of the method's arguments.
  bool MatchesByName() const {
    return std::ranges::any_of(
        method_.parameters,
        [&](const Function::Parameter& each) { return IsNamed(each.name); });
  }

  const std::vector<RecordedInput>& inputs() const { return inputs_; }
  const Tree& tree() const { return tree_; }

 private:
  bool IsNamed(const std::string& path) const {
    return std::ranges::any_of(given_, [&](std::string_view name) {
      return absl::ConsumePrefix(&name, path) &&
             (name.empty() || name[0] == '.');
    });
  }

  // An argument that is not given stays undefined.
  Argument PlanIfGiven(const Expression& type, const std::string& path,
                       Tree& tree, int depth) {
    tree.kind = Tree::Kind::kAbsent;
    if (!IsNamed(path) && spare_ == 0) return {};
    const size_t before = inputs_.size();
    const bool optional =
        NameOf(type) == "Optional" && PartsOf(type).size() == 1;
    Argument argument = Plan(optional ? PartsOf(type)[0] : type, nullptr, path,
                             tree, depth + 1);
    spare_ -= std::min(spare_, inputs_.size() - before);
    return argument;
  }

  Argument Plan(const Expression& type, const PickleValue* record,
                const std::string& path, Tree& tree, int depth) {
    if (depth > kMaxNesting || ++parts_ > kMaxParts) {
      status_.Update(absl::ResourceExhaustedError(
          "the method's arguments have too many parts"));
    }
    if (!status_.ok()) return {};
    const std::string_view name = NameOf(type);
    const std::span<const Expression> parts = PartsOf(type);
    if (name == "Tensor" || name == "int" || name == "float" ||
        name == "bool") {
      return PlanLeaf(name, record, path, tree);
    }
    tree.kind = Tree::Kind::kAbsent;
    if (name == "NoneType") return {Kind::kNone};
    if (name == "Optional" && parts.size() == 1) {
      if (record != nullptr && record->kind != PickleValue::Kind::kNone) {
        return Plan(parts[0], record, path, tree, depth + 1);
      }
      Argument argument = PlanIfGiven(parts[0], path, tree, depth);
      return argument.kind == Kind::kUndefined ? Argument{Kind::kNone}
                                               : argument;
    }
    Argument argument = {Kind::kTuple};
    tree.kind = Tree::Kind::kSequence;
    const auto add = [&](const Expression& part, const PickleValue* recorded,
                         const std::string& key) {
      Tree& child = tree.children.emplace_back(
          Tree{.key = tree.kind == Tree::Kind::kDict ? key : ""});
      argument.parts.push_back(
          Plan(part, recorded, absl::StrCat(path, ".", key), child, depth + 1));
    };
    const Class* named = archive_.Find(name).value_or(Definition()).type;
    if (name == "Tuple") {
      for (size_t i = 0; i < parts.size(); ++i)
        add(parts[i], PartOf(record, i), absl::StrCat(i));
    } else if (named != nullptr && named->base == "NamedTuple") {
      argument.type = name;
      tree.kind = Tree::Kind::kDict;
      for (size_t i = 0; i < named->fields.size(); ++i) {
        add(named->fields[i].type, PartOf(record, i), named->fields[i].name);
      }
    } else if (name == "List" && parts.size() == 1) {
      argument.kind = Kind::kList;
      const size_t count = record ? record->items.size() : CountItems(path);
      for (size_t i = 0; i < count; ++i)
        add(parts[0], PartOf(record, i), absl::StrCat(i));
    } else if (name == "Dict" && parts.size() == 2) {
      argument.kind = Kind::kDict;
      tree.kind = Tree::Kind::kDict;
      for (const std::string& key :
           KeysOf(record, path, parts[1].IsGlobal("Tensor"))) {
        int64_t number = 0;
        argument.keys.push_back(parts[0].IsGlobal("int") &&
                                        absl::SimpleAtoi(key, &number)
                                    ? Datum::Number(number)
                                    : Datum::String(key));
        add(parts[1], PartOf(record, 2 * argument.keys.size() - 1), key);
      }
    } else {
      status_.Update(absl::UnimplementedError(
          absl::StrCat("the argument ", path, " is of type ", name,
                       ", which cannot be an input of an ONNX model",
                       "\n  Give it a default value, or wrap the module in one "
                       "that passes it.")));
    }
    return argument;
  }

  Argument PlanLeaf(std::string_view type, const PickleValue* record,
                    const std::string& path, Tree& tree) {
    tree.kind = Tree::Kind::kLeaf;
    if (type != "Tensor") {
      inputs_.push_back({path, Type::Number(type == "int"     ? DType::kI64
                                            : type == "float" ? DType::kF64
                                                              : DType::kBool)});
      return {Kind::kNumber};
    }
    if (record != nullptr && IsSavedQuantizedTensor(*record)) {
      status_.Update(absl::UnimplementedError(absl::StrCat(
          "the argument ", path,
          " is a quantized tensor, which cannot be an input of an ONNX model",
          "\n  Quantize it inside the model, with a QuantStub.")));
    }
    const bool recorded =
        record != nullptr && record->kind == PickleValue::Kind::kTensor;
    inputs_.push_back({path, recorded ? Type::Of(record->tensor) : Type()});
    return {.kind = Kind::kTensor, .traced = recorded ? record : nullptr};
  }

  size_t CountItems(const std::string& path) {
    size_t count = 0;
    while (IsNamed(absl::StrCat(path, ".", count))) ++count;
    if (count == 0) count = std::exchange(spare_, 0);
    if (count == 0 && given_.empty()) AskForParts(path, "0");
    return count;
  }

  std::vector<std::string> KeysOf(const PickleValue* record,
                                  const std::string& path, bool of_leaves) {
    std::vector<std::string> keys;
    if (record != nullptr) {
      for (size_t i = 0; i < record->items.size(); i += 2) {
        const PickleValue& key = *record->items[i];
        keys.push_back(key.kind == PickleValue::Kind::kInt
                           ? absl::StrCat(key.integer)
                           : key.text);
      }
      return keys;
    }
    for (std::string_view name : given_) {
      if (!absl::ConsumePrefix(&name, path + ".")) continue;
      const std::string key(of_leaves ? name : name.substr(0, name.find('.')));
      if (std::ranges::count(keys, key) == 0) keys.push_back(key);
    }
    if (keys.empty() && !MatchesByName()) AskForParts(path, "KEY");
    return keys;
  }

  void AskForParts(const std::string& path, std::string_view part) {
    status_.Update(absl::InvalidArgumentError(absl::StrCat(
        "the file does not record what ", path,
        " holds; for each of its tensors, add --input '", path, ".", part,
        "=f32[SIZES]'\n  --inputs FILE, with tensors of such names, does "
        "too.")));
  }

  Archive& archive_;
  const Function& method_;
  std::vector<std::string> given_;
  size_t spare_ = 0;
  size_t parts_ = 0;
  std::vector<RecordedInput> inputs_;
  Tree tree_;
  absl::Status status_;
};

Datum Make(Machine& machine, const Argument& argument, size_t& next_input) {
  if (argument.kind == Kind::kTensor || argument.kind == Kind::kNumber) {
    Value* input = machine.builder().program().graph.params[next_input++].get();
    if (const PickleValue* traced = argument.traced;
        traced != nullptr && traced->tensor.rank() == input->rank()) {
      machine.builder().SetLayout(
          input,
          {traced->tensor.shape(), traced->tensor.strides(), traced->offset});
    }
    return {argument.kind, input};
  }
  if (argument.kind == Kind::kNone || argument.kind == Kind::kUndefined)
    return {argument.kind};
  Entries entries = {.keys = argument.keys};
  for (const Argument& part : argument.parts) {
    entries.items.push_back(Make(machine, part, next_input));
  }
  return machine.heap().New(argument.kind, std::move(entries), argument.type);
}

Tree Flatten(Archive& archive, Machine& machine, const Datum& result,
             int depth) {
  if (result.is_none() || !machine.CountSteps(100))
    return {Tree::Kind::kAbsent};
  if (result.is_tensor() || result.is_number()) {
    Block& graph = machine.builder().program().graph;
    graph.results.push_back(machine.AsValue(result.arg, graph));
    return {Tree::Kind::kLeaf};
  }
  machine.CheckCurrent(result);
  if (result.kind == Kind::kChoice) {
    const Datum settled = Settled(machine, result);
    if (settled != result) return Flatten(archive, machine, settled, depth);
    RefuseChoice(machine, "returning", result);
    return {Tree::Kind::kAbsent};
  }
  if (result.is_quantized()) {
    machine.Unsupported(
        "returning a quantized tensor, without dequantize() or int_repr(),");
    return {Tree::Kind::kAbsent};
  }
  if (result.container == nullptr || result.kind == Kind::kObject ||
      depth > kMaxNesting) {
    machine.Unsupported(absl::StrCat("returning ", result.Describe()));
    return {Tree::Kind::kAbsent};
  }
  const Entries& entries = result.container->entries;
  for (const Datum& key : entries.keys) {
    if (key.kind == Kind::kText || key.kind == Kind::kRun || key.arg.value()) {
      machine.Unsupported(
          "returning a dict whose keys are only known at run time");
    }
  }
  const Class* named =
      archive.Find(result.container->type).value_or(Definition()).type;
  const std::vector<Datum> items =
      result.is_sequence() ? machine.Items(result) : entries.items;
  const bool has_fields =
      named != nullptr && named->fields.size() == items.size();
  Tree tree = {result.kind == Kind::kDict || has_fields
                   ? Tree::Kind::kDict
                   : Tree::Kind::kSequence};
  for (size_t i = 0; i < items.size(); ++i) {
    Tree& child = tree.children.emplace_back(
        Flatten(archive, machine, items[i], depth + 1));
    if (has_fields) child.key = named->fields[i].name;
    if (result.kind != Kind::kDict) continue;
    child.key = ForMessage(machine, entries.keys[i]);
  }
  return tree;
}

}  // namespace

absl::StatusOr<std::vector<Argument>> DeclareArguments(
    Archive& archive, const Function& method, const LoadOptions& options,
    Program& program) {
  const std::vector<std::string> given = GivenNames(options);
  Planner planner(archive, method, given);
  FERRY_ASSIGN_OR_RETURN(std::vector<Argument> arguments, planner.Run(0));
  if (!planner.MatchesByName() && given.size() > planner.inputs().size()) {
    FERRY_ASSIGN_OR_RETURN(arguments,
                           planner.Run(given.size() - planner.inputs().size()));
  }
  program.inputs = planner.tree();
  FERRY_RETURN_IF_ERROR(AddInputs(planner.inputs(), options, program));
  return arguments;
}

std::vector<Datum> MakeArguments(Machine& machine,
                                 const std::vector<Argument>& arguments) {
  std::vector<Datum> values;
  values.reserve(arguments.size());
  size_t next_input = 0;
  for (const Argument& argument : arguments)
    values.push_back(Make(machine, argument, next_input));
  return values;
}

void DeclareResult(Archive& archive, Machine& machine, const Datum& result) {
  machine.builder().program().outputs = Flatten(archive, machine, result, 0);
}

}  // namespace ferry::torchscript
