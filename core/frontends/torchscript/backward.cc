#include "ferry/core/frontends/torchscript/backward.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <ranges>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace ferry::torchscript {
namespace {

constexpr std::string_view kWayRound =
    "\n  Compute this part out of place or with other operators, or detach() "
    "it if it needs no gradient.";

// Whether a loop may have computed what it carries from one of `inputs`.
bool MayCarry(const Tape& tape, const TapeEntry& entry,
              std::span<const VariableId> inputs) {
  return entry.kind == TapeEntry::Kind::kCarried &&
         std::ranges::any_of(inputs, [&](VariableId input) {
           return input != kNoVariable && input != entry.results[0] &&
                  tape.variables()[input].computed_at <= entry.position;
         });
}

class Sweep {
 public:
  Sweep(Machine& machine, const Tape& tape, std::span<const VariableId> inputs)
      : machine_(machine),
        tape_(tape),
        inputs_(inputs),
        active_(Dependents(tape, inputs)),
        gradients_(tape.variables().size()) {}

  void Add(VariableId variable, const Gradient& term) {
    if (variable == kNoVariable || !active_[variable] || term.tensor.is_none())
      return;
    Gradient& total = gradients_[variable];
    total =
        total.tensor.is_none()
            ? term
            : Gradient{machine_.Emit("aten::add", {total.tensor, term.tensor}),
                       total.certain || term.certain};
  }

  void Run() {
    SourceBuilder& builder = machine_.builder();
    const LocationPtr location = builder.location();
    for (const TapeEntry& entry : std::views::reverse(tape_.entries())) {
      if (!machine_.ok()) break;
      // The nodes of a gradient cite the line that they differentiate.
      builder.set_location(entry.node ? entry.node->location : location);
      Reverse(entry);
    }
    builder.set_location(location);
    InsertCopies();
  }

  const Gradient& gradient(VariableId id) const { return gradients_[id]; }

 private:
  void Reverse(const TapeEntry& entry) {
    BackwardStep step = {entry};
    bool reached = false, certain = false;
    for (const VariableId result : entry.results) {
      const Gradient& gradient = gradients_[result];
      step.gradients.push_back(gradient.tensor);
      reached |= !gradient.tensor.is_none();
      certain |= !gradient.tensor.is_none() && gradient.certain;
    }
    for (const TapeEntry::Operand& operand : entry.operands) {
      step.wanted.push_back(operand.variable != kNoVariable &&
                            active_[operand.variable]);
    }
    const bool depends = std::ranges::count(step.wanted, true) > 0 ||
                         MayCarry(tape_, entry, inputs_);
    if (!reached || !depends) return;
    if (!entry.refusal.empty()) return Refuse(entry.refusal);
    for (size_t i = 0; i < entry.operands.size(); ++i)
      step.saved.push_back(Saved(entry, i));
    if (!machine_.ok()) return;
    const std::vector<Gradient> terms =
        entry.kind == TapeEntry::Kind::kControlFlow
            ? BackwardThroughControlFlow(machine_, step)
        : entry.kind == TapeEntry::Kind::kWriteThroughView ? ThroughWrite(step)
                                                           : ThroughCall(step);
    for (size_t i = 0; i < terms.size() && machine_.ok(); ++i)
      Add(entry.operands[i].variable,
          {terms[i].tensor, certain && terms[i].certain});
  }

  void Refuse(std::string_view obstacle) {
    machine_.Update(absl::UnimplementedError(
        absl::StrCat("a gradient through ", obstacle, " is not supported",
                     Cite(machine_.builder().location()), kWayRound)));
  }

  // A tensor that may be written later is copied before the entry's node.
  Arg Saved(const TapeEntry& entry, size_t index) {
    Value* value = entry.operands[index].value;
    if (tape_.WasReshapedAfter(value, entry.position))
      Refuse("a tensor whose shape is later changed in place");
    SourceBuilder& builder = machine_.builder();
    const bool by_value =
        entry.kind == TapeEntry::Kind::kCall ||
        (entry.kind == TapeEntry::Kind::kControlFlow &&
         (entry.node->Is(kIfOp) || index + 2 >= entry.node->args.size()));
    if (!by_value || !tape_.HasWriteFrom(entry.position) ||
        builder.TypeOf(value).number) {
      return value;
    }
    Value* copy =
        copies_[entry.block][entry.node]
            .Append("aten::clone", {value}, {Type()}, entry.node->location)
            ->output();
    builder.SetLike(copy, value);
    return copy;
  }

  void InsertCopies() {
    for (auto& [block, before] : copies_) {
      for (std::unique_ptr<Node>& node : std::exchange(block->nodes, {})) {
        if (const auto found = before.find(node.get()); found != before.end()) {
          std::ranges::move(found->second.nodes,
                            std::back_inserter(block->nodes));
        }
        block->nodes.push_back(std::move(node));
      }
    }
  }

  // `operands` replace the values among the node's arguments, as far as they
  // go.
  std::vector<Arg> Vjp(const Node& node, std::span<const Arg> operands,
                       const std::vector<Arg>& gradients, const Dims& wanted) {
    std::vector<Arg> arguments = node.args, keywords;
    for (const auto& [name, arg] : node.attrs) {
      keywords.emplace_back(name);
      arguments.push_back(arg);
    }
    size_t next = 0;
    const Arg replaced = Arg(arguments).MapLeaves([&](const Arg& leaf) {
      return leaf.value() && next < operands.size() ? operands[next++] : leaf;
    });
    const std::string_view op =
        IsWrite(node.op) ? absl::StripSuffix(node.op, "_") : node.op.text();
    const Arg results = machine_.Emit(
        "autograd::vjp", {op, replaced, keywords, gradients, wanted}, {},
        wanted.size());
    if (const absl::Status why = machine_.builder().WhyUnknown(results);
        !why.ok()) {
      std::string_view cause = why.message();
      const bool own = absl::ConsumePrefix(&cause, "autograd::vjp: ");
      machine_.Update(
          own ? absl::Status(why.code(), absl::StrCat("differentiating ", op,
                                                      ": ", cause, kWayRound))
              : why);
    }
    std::vector<Arg> items(results.items().begin(), results.items().end());
    items.resize(wanted.size());
    return items;
  }

  std::vector<Gradient> ThroughCall(const BackwardStep& step) {
    Dims leaves;
    for (size_t i = 0; i < step.wanted.size(); ++i) {
      if (step.wanted[i]) leaves.push_back(step.entry.operands[i].leaf);
    }
    const std::vector<Arg> results =
        Vjp(*step.entry.node, step.saved, step.gradients, leaves);
    std::vector<Gradient> terms(step.wanted.size());
    for (size_t i = 0, next = 0; i < terms.size(); ++i) {
      if (step.wanted[i]) terms[i].tensor = results[next++];
    }
    return terms;
  }

  // The view gets its part of the gradient, and the old contents the rest.
  std::vector<Gradient> ThroughWrite(const BackwardStep& step) {
    const Node& node = *step.entry.node;
    Value* view = step.entry.operands[1].value;
    const Arg whole = machine_.Emit("aten::contiguous", {step.gradients[0]});
    std::vector<Arg> args = node.args;
    args[0] = whole;
    const Arg parts = machine_.Emit(node.op, args, node.attrs);
    std::vector<Gradient> terms(2);
    std::vector<Arg> ones(node.outputs.size());
    for (size_t i = 0; i < ones.size(); ++i) {
      if (node.output(i) != view) continue;
      terms[1].tensor = i < parts.items().size() ? parts.items()[i] : parts;
      ones[i] = machine_.Emit("aten::ones_like", {view});
    }
    if (step.wanted[0]) {
      const Arg covered =
          machine_.Emit("aten::ne", {Vjp(node, {}, ones, {0})[0], 0});
      terms[0].tensor = machine_.Emit("aten::masked_fill", {whole, covered, 0});
    }
    return terms;
  }

  Machine& machine_;
  const Tape& tape_;
  std::span<const VariableId> inputs_;
  std::vector<bool> active_;
  std::vector<Gradient> gradients_;
  std::map<Block*, absl::flat_hash_map<const Node*, Block>> copies_;
};

}  // namespace

std::vector<bool> Dependents(const Tape& tape,
                             std::span<const VariableId> inputs) {
  std::vector<bool> active(tape.variables().size());
  for (const VariableId input : inputs) {
    if (input != kNoVariable) active[input] = true;
  }
  for (const TapeEntry& entry : tape.entries()) {
    const bool depends =
        MayCarry(tape, entry, inputs) ||
        std::ranges::any_of(entry.operands, [&](const TapeEntry::Operand& x) {
          return x.variable != kNoVariable && active[x.variable];
        });
    for (const VariableId result : entry.results)
      active[result] = active[result] || depends;
  }
  return active;
}

std::vector<Gradient> Backward(Machine& machine, const Tape& tape,
                               std::span<const Seed> seeds,
                               std::span<const VariableId> inputs) {
  Sweep sweep(machine, tape, inputs);
  for (const Seed& seed : seeds) sweep.Add(seed.output, {seed.gradient});
  sweep.Run();
  std::vector<Gradient> gradients;
  for (const VariableId input : inputs)
    gradients.push_back(input == kNoVariable ? Gradient()
                                             : sweep.gradient(input));
  return gradients;
}

}  // namespace ferry::torchscript
