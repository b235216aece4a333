// torch.autograd.grad, `backward`, and the flags that they go by.

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/backward.h"
#include "ferry/core/frontends/torchscript/builtins.h"

namespace ferry::torchscript {
namespace {

// A tensor, or a list of them, in which None is null.
std::vector<Value*> TensorsOf(Machine& machine, const Datum& given) {
  std::vector<Value*> tensors;
  machine.ToArg(given).ForEachLeaf(
      [&](const Arg& leaf) { tensors.push_back(leaf.value()); });
  return tensors;
}

// A flag that may be given by position or by name.
bool FlagOf(Machine& machine, const Arguments& args, size_t index,
            std::string_view name) {
  const Datum& flag = index < args.size() ? args[index] : args.Keyword(name);
  return !flag.is_none() && machine.Fixed(flag) != 0;
}

std::vector<Seed> SeedsOf(Machine& machine, Tape& tape, const Datum& outputs,
                          const Datum& given) {
  const std::vector<Value*> tensors = TensorsOf(machine, outputs);
  std::vector<Value*> gradients = TensorsOf(machine, given);
  if (given.is_none() || gradients.empty())
    gradients.assign(tensors.size(), {});
  std::vector<Seed> seeds;
  if (gradients.size() != tensors.size())
    machine.Raise("each output needs one entry in grad_outputs");
  for (size_t i = 0; i < tensors.size() && machine.ok(); ++i) {
    const Type type = machine.TypeOf(Datum::Tensor(tensors[i]));
    const Type own = gradients[i] == nullptr
                         ? Type{type.dtype}
                         : machine.TypeOf(Datum::Tensor(gradients[i]));
    if (gradients[i] == nullptr &&
        Product(type.shape).AsInt().value_or(1) != 1) {
      machine.Raise("an output with several elements needs grad_outputs");
    }
    Arg seed =
        gradients[i] != nullptr
            ? machine.Emit("aten::to", {gradients[i]}, {{"dtype", type.dtype}})
            : machine.Emit("aten::ones_like", {tensors[i]});
    // The engine sums a gradient that the output broadcasts to.
    if (gradients[i] != nullptr && own.shape != type.shape) {
      std::vector<Arg> sizes(type.rank());
      for (size_t axis = 0; axis < sizes.size(); ++axis)
        sizes[axis] = machine.Emit("aten::size", {tensors[i], axis});
      seed = machine.Emit("aten::sum_to_size", {seed, sizes});
    }
    seeds.push_back({tape.Read(tensors[i]), seed});
  }
  return seeds;
}

// Goes through what the outputs depend on, for what the tape cannot show.
void CheckAncestors(Machine& machine, const Tape& tape,
                    const std::vector<Seed>& seeds,
                    const std::vector<Value*>& inputs,
                    const std::vector<VariableId>& variables) {
  const std::vector<bool> active = Dependents(tape, variables);
  std::vector<bool> needed(active.size());
  for (const Seed& seed : seeds) {
    if (seed.output != kNoVariable) needed[seed.output] = true;
  }
  const bool in_region = machine.recorder().in_region();
  const ValueSet local =
      in_region ? DefinedIn(machine.builder().block()) : ValueSet();
  const auto pin = [&](Value* value) {
    if (in_region && !local.contains(RootOf(value)))
      machine.gradients().differentiated.insert(RootOf(value));
  };
  for (const TapeEntry& entry : std::views::reverse(tape.entries())) {
    if (std::ranges::none_of(entry.results,
                             [&](VariableId id) { return needed[id]; })) {
      continue;
    }
    if (entry.node != nullptr) {
      for (const auto& output : entry.node->outputs) pin(output.get());
    }
    for (const TapeEntry::Operand& operand : entry.operands) {
      if (operand.variable == kNoVariable) continue;
      needed[operand.variable] = true;
      if (active[operand.variable]) pin(operand.value);
      if (active[operand.variable] || operand.value->constant()) continue;
      for (size_t i = 0; i < inputs.size() && machine.CountSteps(1); ++i) {
        if (variables[i] != kNoVariable && inputs[i] != operand.value &&
            entry.position > tape.variables()[variables[i]].since &&
            machine.recorder().identities().MayBeSame(inputs[i],
                                                      operand.value)) {
          machine.Unsupported(
              "a gradient with respect to a tensor that may be the same object "
              "as another (clone() it before requires_grad_())");
        }
      }
    }
  }
}

std::vector<Gradient> GradientsOf(Machine& machine, const Datum& outputs,
                                  const Datum& given,
                                  const std::vector<Value*>& inputs,
                                  bool create_graph) {
  const auto set_mode = [&](const Datum& enabled) {
    return std::exchange(machine.heap().Edit(machine.grad_mode()).items[0],
                         enabled);
  };
  const Datum mode = set_mode(Datum::Number(true));
  Tape tape = Tape::OfCodeSoFar(machine);
  const std::vector<Seed> seeds = SeedsOf(machine, tape, outputs, given);
  std::vector<VariableId> variables;
  variables.reserve(inputs.size());
  for (Value* input : inputs) variables.push_back(tape.Read(input));
  CheckAncestors(machine, tape, seeds, inputs, variables);
  std::vector<Gradient> gradients = Backward(machine, tape, seeds, variables);
  for (Gradient& gradient : gradients) {
    if (gradient.tensor.is_none()) continue;
    // Two inputs may have got the same tensor.
    gradient.tensor = machine.Emit("aten::clone", {gradient.tensor});
    if (!create_graph)
      gradient.tensor = machine.Emit("aten::detach", {gradient.tensor});
  }
  set_mode(mode);
  return gradients;
}

void RefuseUncertain(Machine& machine) {
  machine.Unsupported(
      "a gradient that a branch or a loop may leave None (call "
      "torch.autograd.grad without allow_unused)");
}

Datum Grad(Machine& machine, const Arguments& args) {
  const bool allow_unused = FlagOf(machine, args, 5, "allow_unused");
  std::vector<Datum> results;
  for (const Gradient& gradient :
       GradientsOf(machine, args[0], args[2], TensorsOf(machine, args[1]),
                   FlagOf(machine, args, 4, "create_graph"))) {
    if (gradient.tensor.is_none() && !allow_unused)
      machine.Raise("no output of torch.autograd.grad depends on an input");
    if (!gradient.certain && allow_unused) RefuseUncertain(machine);
    results.push_back(
        gradient.tensor.is_none() ? Datum() : Datum::Tensor(gradient.tensor));
  }
  return machine.New(Datum::Kind::kList, std::move(results));
}

Datum AddToLeaves(Machine& machine, const Arguments& args) {
  if (machine.recorder().in_region()) {
    return machine.Unsupported(
        "backward() in a branch or a loop (call torch.autograd.grad)");
  }
  AutogradState& state = machine.gradients();
  const std::vector<Value*> leaves = state.leaves;
  const bool create_graph = FlagOf(machine, args, 3, "create_graph");
  const std::vector<Gradient> gradients =
      GradientsOf(machine, args[0], args[1], leaves, create_graph);
  for (size_t i = 0; i < leaves.size(); ++i) {
    const Arg& term = gradients[i].tensor;
    if (term.is_none()) continue;
    Arg& total = state.accumulated[leaves[i]];
    if (total.is_none() && !gradients[i].certain) RefuseUncertain(machine);
    total = total.is_none()
                ? term
                : machine.Emit(create_graph ? "aten::add" : "aten::add_",
                               {total, term});
  }
  return {};
}

Datum AccumulatedGradient(Machine& machine, Value* tensor) {
  const AutogradState& state = machine.gradients();
  if (tensor->constant() != nullptr) {
    return machine.Unsupported(
        "the grad of a weight, which adds up over calls (call "
        "torch.autograd.grad)");
  }
  const auto found = state.accumulated.find(tensor);
  return found == state.accumulated.end() ? Datum()
                                          : Datum::Tensor(found->second);
}

void KeepGradient(Machine& machine, Value* tensor) {
  std::vector<Value*>& leaves = machine.gradients().leaves;
  machine.CountSteps(std::ssize(leaves));
  if (tensor->constant() == nullptr && std::ranges::count(leaves, tensor) == 0)
    leaves.push_back(tensor);
}

Datum Mark(Machine& machine, const Datum& tensor, bool requires_grad) {
  using enum AutogradState::Note;
  const Value* mark = machine.Emit("aten::alias", {tensor.arg}).value();
  if (mark == nullptr) return tensor;
  machine.gradients().changed = true;
  machine.gradients().notes[mark->producer] =
      requires_grad ? kRequires : kRequiresNone;
  if (requires_grad) KeepGradient(machine, tensor.arg.value());
  return tensor;
}

Datum RequiresGradNow(Machine& machine, Value* tensor) {
  Tape tape = Tape::OfCodeSoFar(machine);
  const VariableId variable = tape.Read(tensor);
  const RequiresGrad answer = variable == kNoVariable
                                  ? RequiresGrad::kNo
                                  : tape.variables()[variable].requires_grad;
  if (answer != RequiresGrad::kMaybe)
    return Datum::Number(answer == RequiresGrad::kYes);
  return machine.Unsupported(
      "asking whether the result of a branch or a loop requires gradients");
}

}  // namespace

absl::Status AutogradState::Called(const Node& node, const Arg& enabled) {
  if (enabled != Arg(true))
    notes[&node] =
        enabled == Arg(false) ? Note::kDisabled : Note::kMaybeDisabled;
  if (differentiated.empty() || enabled == Arg(false)) return absl::OkStatus();
  if (enclosing.empty()) differentiated.clear();
  // The next trip of a loop would differentiate another graph.
  if (!IsWrite(node.op) || node.input() == nullptr ||
      !differentiated.contains(RootOf(node.input()))) {
    return absl::OkStatus();
  }
  return absl::UnimplementedError(absl::StrCat(
      "writing to a tensor from outside a branch or a loop that has taken a "
      "gradient through it is not supported",
      Cite(node.location),
      "\n  Write under torch.no_grad(), or to a clone()."));
}

std::optional<Datum> CallOnAutograd(Machine& machine, std::string_view name,
                                    const Arguments& args) {
  if (name == "autograd.grad") return Grad(machine, args);
  if (name == "autograd.backward" || name == "backward")
    return AddToLeaves(machine, args);
  if (const Datum& flag = args.Keyword("requires_grad");
      name == "tensor" && flag.is_number()) {
    Arguments plain = args;
    std::erase_if(plain.keywords, [](const auto& keyword) {
      return keyword.first == "requires_grad";
    });
    const Datum tensor = CallBuiltin(machine, "torch.tensor", plain);
    return machine.Fixed(flag) != 0 ? Mark(machine, tensor, true) : tensor;
  }
  Value* tensor = args[0].is_tensor() ? args[0].arg.value() : nullptr;
  if (tensor == nullptr) return std::nullopt;
  if (name == "requires_grad_") {
    return Mark(machine, args[0],
                args.size() < 2 || machine.Fixed(args[1]) != 0);
  }
  if (name == "grad") return AccumulatedGradient(machine, tensor);
  if (name == "retain_grad") {
    KeepGradient(machine, tensor);
    return Datum();
  }
  if (name == "requires_grad" && machine.gradients().changed &&
      (!machine.in_stock_layer() || machine.fast_paths().decides_nesting)) {
    return RequiresGradNow(machine, tensor);
  }
  return std::nullopt;
}

}  // namespace ferry::torchscript
