// Gradients through branches and loops. A region hides its values, so the
// backward region computes them again.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/frontends/torchscript/backward.h"
#include "ferry/core/frontends/torchscript/region.h"

namespace ferry::torchscript {
namespace {

// The type of `value`, without the sizes that only the data decides.
Type TypeOutside(Machine& machine, const Arg& value) {
  Type type = machine.TypeOf(Datum::Tensor(value));
  for (Expr& size : type.shape) {
    if (!machine.DependsOnInputSizesOnly(size)) size = Expr::Invalid();
  }
  return type;
}

Value* Typed(Machine& machine, Value* value, const Arg& like) {
  machine.builder().SetType(value, TypeOutside(machine, like));
  return value;
}

// Fills the regions of a new node, and then appends it.
Node& AppendControlFlow(Machine& machine, const OpName& op,
                        std::vector<Arg> args, size_t regions,
                        absl::FunctionRef<void(size_t, Block&)> fill) {
  Block holder;
  Node& node =
      *holder.Append(op, std::move(args), {}, machine.builder().location());
  node.regions.resize(regions);
  for (size_t i = 0; i < regions; ++i) {
    Block& region = node.regions[i];
    if (!machine.ok()) break;
    machine.Update(RunInRegion(machine, region, [&] {
                     if (op == kIfOp) Learn(machine, node.arg(0), i == 0);
                     fill(i, region);
                   }).status);
  }
  machine.builder().block().nodes.push_back(std::move(holder.nodes[0]));
  return node;
}

// Appends the nodes of a region again, with other operands.
class Replay {
 public:
  explicit Replay(Machine& machine) : machine_(machine) {}

  void Set(const Value* value, Arg meaning) {
    meanings_[value] = std::move(meaning);
  }
  Arg Get(const Arg& arg) const {
    return arg.MapLeaves([&](const Arg& leaf) {
      const auto found = meanings_.find(leaf.value());
      return found == meanings_.end() ? leaf : found->second;
    });
  }

  void Run(const Block& block) {
    SourceBuilder& builder = machine_.builder();
    const LocationPtr location = builder.location();
    for (const auto& node : block.nodes) {
      if (!machine_.ok()) break;
      builder.set_location(node->location);
      std::vector<Arg> args = node->args;
      for (Arg& arg : args) arg = Get(arg);
      if (node->Is(kAssumeOp)) {
        Assume(machine_, args[0], args[1] == Arg(true));
      } else if (node->regions.empty()) {
        RunCall(*node, std::move(args));
      } else {
        RunControlFlow(*node, std::move(args));
      }
    }
    builder.set_location(location);
  }

 private:
  void RunCall(const Node& node, std::vector<Arg> args) {
    std::vector<NamedArg> keywords = node.attrs;
    for (NamedArg& keyword : keywords) keyword.arg = Get(keyword.arg);
    const auto& nodes = machine_.builder().block().nodes;
    const size_t before = nodes.size();
    const Arg result = machine_.Emit(node.op, std::move(args),
                                     std::move(keywords), node.outputs.size());
    auto& notes = machine_.gradients().notes;
    if (const auto note = notes.find(&node);
        note != notes.end() && nodes.size() > before) {
      const AutogradState::Note copy = note->second;
      notes[nodes.back().get()] = copy;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i)
      Set(node.output(i),
          i < result.items().size() ? result.items()[i] : result);
  }

  void RunControlFlow(const Node& node, std::vector<Arg> args) {
    Node& again = AppendControlFlow(
        machine_, node.op, std::move(args), node.regions.size(),
        [&](size_t i, Block& region) {
          for (const auto& param : node.regions[i].params)
            Set(param.get(), Typed(machine_, region.AddParam({}), param.get()));
          Run(node.regions[i]);
          for (Value* result : node.regions[i].results)
            region.results.push_back(machine_.AsValue(Get(result), region));
        });
    for (const auto& output : node.outputs)
      Set(output.get(), Typed(machine_, again.AddOutput({}), output.get()));
  }

  Machine& machine_;
  absl::flat_hash_map<const Value*, Arg> meanings_;
};

// A result of a region, or a tensor that it writes to, with its gradient.
using Seeds = std::vector<std::pair<Value*, Arg>>;

// Runs `region` again, and gives the gradients of `inputs` as they were then.
std::vector<Gradient> Differentiate(Machine& machine, Replay& replay,
                                    const Block& region, const Seeds& outputs,
                                    const std::vector<Value*>& inputs) {
  Tape tape(machine);
  std::vector<VariableId> watched;
  watched.reserve(inputs.size());
  for (Value* input : inputs)
    watched.push_back(tape.Watch(replay.Get(input).value()));
  Block& block = machine.builder().block();
  const size_t first = block.nodes.size();
  replay.Run(region);
  tape.Record(block, first);
  std::vector<Seed> seeds;
  for (const auto& [output, gradient] : outputs)
    seeds.push_back({tape.Read(replay.Get(output).value()), gradient});
  return Backward(machine, tape, seeds, watched);
}

Arg OrZeros(Machine& machine, const Arg& gradient, const Arg& like) {
  return gradient.is_none() ? machine.Emit("aten::zeros_like", {like})
                            : gradient;
}

// The graph forgets some sizes where paths join, but a gradient has those of
// its operand.
Arg ResultLike(Machine& machine, Node& node, Value* operand) {
  return machine.Emit("aten::reshape_as",
                      {Typed(machine, node.AddOutput({}), operand), operand});
}

std::vector<Gradient> ThroughIf(Machine& machine, const BackwardStep& step) {
  const TapeEntry& entry = step.entry;
  const Node& node = *entry.node;
  std::vector<size_t> places;
  std::vector<Value*> inputs;
  for (size_t i = 0; i < step.wanted.size(); ++i) {
    if (!step.wanted[i]) continue;
    places.push_back(i);
    inputs.push_back(entry.operands[i].value);
  }
  std::vector<Gradient> sides[2];
  Node& back = AppendControlFlow(
      machine, kIfOp, node.args, 2, [&](size_t side, Block& region) {
        Replay replay(machine);
        for (size_t i = 0; i < step.saved.size(); ++i)
          replay.Set(entry.operands[i].value, step.saved[i]);
        Seeds seeds;
        for (size_t i = 0; i < step.gradients.size(); ++i) {
          const size_t count = step.gradients.size() - entry.written.size();
          Value* output = i < count ? node.regions[side].results[i]
                                    : entry.written[i - count];
          if (i >= count)
            replay.Set(output,
                       machine.Emit("aten::clone", {replay.Get(output)}));
          seeds.emplace_back(output, step.gradients[i]);
        }
        sides[side] =
            Differentiate(machine, replay, node.regions[side], seeds, inputs);
        for (size_t i = 0; i < inputs.size(); ++i) {
          region.results.push_back(machine.AsValue(
              OrZeros(machine, sides[side][i].tensor, inputs[i]), region));
        }
      });
  std::vector<Gradient> terms(step.wanted.size());
  for (size_t i = 0; i < inputs.size() && machine.ok(); ++i) {
    const Gradient &a = sides[0][i], &b = sides[1][i];
    const Arg result = ResultLike(machine, back, inputs[i]);
    if (a.tensor.is_none() && b.tensor.is_none()) continue;
    terms[places[i]] = {result, !a.tensor.is_none() && !b.tensor.is_none() &&
                                    a.certain && b.certain};
  }
  return terms;
}

class LoopReversal {
 public:
  LoopReversal(Machine& machine, const BackwardStep& step)
      : machine_(machine),
        step_(step),
        loop_(*step.entry.node),
        body_(loop_.regions[0]),
        carried_(loop_.args.size() - 2),
        outputs_(step.gradients.size() - step.entry.written.size()) {}

  std::vector<Gradient> Run() {
    FindSlots();
    const Arg trips =
        machine_.Emit("aten::size", {Collect(body_.params[0].get()), 0});
    std::vector<Arg> args = {trips, {}};
    for (Slot& slot : slots_) {
      if (slot.next != nullptr) slot.history = Collect(slot.value);
      if (slot.has_gradient)
        args.push_back(OrZeros(machine_, slot.last_gradient, slot.like));
    }
    Node& back =
        AppendControlFlow(machine_, kLoopOp, std::move(args), 1,
                          [&](size_t, Block& region) { Fill(trips, region); });
    std::vector<Gradient> terms(step_.wanted.size());
    for (const Slot& slot : slots_) {
      if (!slot.has_gradient || !machine_.ok()) continue;
      const Arg result = ResultLike(machine_, back, slot.like);
      if (slot.connected) terms[slot.operand] = {result, /*certain=*/false};
    }
    return terms;
  }

 private:
  // What the body reads: something that changes from trip to trip, or a tensor
  // from outside whose gradient is a sum over the trips.
  struct Slot {
    size_t operand = 0;
    Value* value = nullptr;
    Value* next = nullptr;  // What a trip leaves in its place, if it changes.
    Value* like = nullptr;  // A value outside the loop with its shape.
    bool has_gradient = false, connected = false;
    Arg last_gradient, history;
  };

  void FindSlots() {
    const TapeEntry& entry = step_.entry;
    for (size_t i = 0; i < entry.operands.size(); ++i) {
      Value* operand = entry.operands[i].value;
      const bool is_float = entry.operands[i].variable != kNoVariable;
      const auto written = std::ranges::find(entry.written, operand);
      if (i < carried_) {
        Value* param = body_.params[i + 1].get();
        if (operand != nullptr &&
            machine_.TypeOf(Datum::Tensor(param)).shape !=
                machine_.builder().TypeOf(operand).shape) {
          machine_.Unsupported(
              "a gradient through a loop that changes the shape of a tensor");
        }
        slots_.push_back({i, param, body_.results[i + 1], loop_.output(i),
                          is_float, true, step_.gradients[i]});
      } else if (written != entry.written.end()) {
        slots_.push_back(
            {i, operand, operand, operand, is_float, true,
             step_.gradients[outputs_ + (written - entry.written.begin())]});
      } else if (step_.wanted[i]) {
        slots_.push_back({i, operand, nullptr, operand, true});
      }
    }
  }

  // Makes the loop give what `value` was at the start of each trip.
  Arg Collect(Value* value) {
    SourceBuilder& builder = machine_.builder();
    const Type type = TypeOutside(machine_, value);
    Block head;
    Node* copy =
        head.Append(type.number ? "aten::scalar_tensor" : "aten::clone",
                    {value}, {Type()}, loop_.location);
    if (type.number) copy->attrs = {{"dtype", type.dtype}};
    builder.SetType(copy->output(), {type.dtype, type.shape});
    body_.nodes.insert(body_.nodes.begin(), std::move(head.nodes[0]));
    body_.results.push_back(copy->output());
    Value* history = loop_.AddOutput({});
    builder.SetType(history,
                    {type.dtype, WithAxis(type.shape, 0, Expr::Invalid())});
    return history;
  }

  void Fill(const Arg& trips, Block& region) {
    Value* counter = region.AddParam({});
    machine_.builder().SetType(counter, Type::Number(DType::kI64));
    const Arg trip = machine_.Emit(
        "python::sub", {machine_.Emit("python::sub", {trips, 1}), counter});
    const auto at_trip = [&](const Arg& stacked) {
      return machine_.Emit("aten::select", {stacked, 0, trip});
    };
    Replay replay(machine_);
    for (size_t i = carried_; i < step_.saved.size(); ++i)
      replay.Set(step_.entry.operands[i].value, step_.saved[i]);
    replay.Set(body_.params[0].get(), trip);
    Seeds seeds;
    std::vector<Value*> inputs;
    std::vector<Arg> incoming;
    for (const Slot& slot : slots_) {
      if (slot.next != nullptr) {
        const bool number = machine_.builder().TypeOf(slot.value).number;
        replay.Set(slot.value,
                   machine_.Emit(number ? "aten::item" : "aten::clone",
                                 {at_trip(slot.history)}));
      }
      if (!slot.has_gradient) continue;
      inputs.push_back(slot.value);
      incoming.emplace_back(Typed(machine_, region.AddParam({}), slot.like));
      if (slot.next != nullptr) seeds.emplace_back(slot.next, incoming.back());
    }
    for (size_t i = carried_; i < outputs_; ++i) {
      if (!step_.gradients[i].is_none())
        seeds.emplace_back(body_.results[i + 1], at_trip(step_.gradients[i]));
    }
    const std::vector<Gradient> gradients =
        Differentiate(machine_, replay, body_, seeds, inputs);
    region.results.push_back(machine_.AsValue(true, region));
    size_t next = 0;
    for (Slot& slot : slots_) {
      if (!slot.has_gradient) continue;
      const Arg& old = incoming[next];
      const Arg& term = gradients[next++].tensor;
      slot.connected |= !term.is_none();
      const Arg result = slot.next != nullptr ? OrZeros(machine_, term, old)
                         : term.is_none()
                             ? old
                             : machine_.Emit("aten::add", {old, term});
      region.results.push_back(machine_.AsValue(result, region));
    }
  }

  Machine& machine_;
  const BackwardStep& step_;
  Node& loop_;
  Block& body_;
  size_t carried_, outputs_;
  std::vector<Slot> slots_;
};

}  // namespace

std::vector<Gradient> BackwardThroughControlFlow(Machine& machine,
                                                 const BackwardStep& step) {
  return step.entry.node->Is(kIfOp) ? ThroughIf(machine, step)
                                    : LoopReversal(machine, step).Run();
}

}  // namespace ferry::torchscript
