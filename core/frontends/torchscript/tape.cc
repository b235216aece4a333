#include "ferry/core/frontends/torchscript/tape.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/strip.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/ops/table.h"

namespace ferry::torchscript {
namespace {

std::string_view StemOf(const Node& node) {
  return absl::StripPrefix(node.op, "aten::");
}

// Whether the operator reads only the shape and the type of this operand.
bool StopsGradient(const Node& node, int64_t leaf) {
  const std::string_view name = StemOf(node);
  return name.starts_with("detach") || name.starts_with("new_") ||
         name.ends_with("_like") || (leaf > 0 && name.ends_with("_as"));
}

// Whether strides or types decide if the result shares memory with an operand,
// or the node has no single base.
bool IsViewOrCopy(const Node& node) {
  return node.arg(0).is_list() ||
         IsOneOf(StemOf(node), {"reshape", "reshape_as", "flatten", "ravel",
                                "contiguous", "to", "type_as", "cpu", "cuda"});
}

bool DrawsNumbers(const Node& node) {
  const auto rows = ops::FindOperator(node.op).rows;
  const bool idle = node.op.find("dropout") != std::string_view::npos &&
                    node.arg(2) == Arg(false);
  return !rows.empty() && rows[0]->family == "Random numbers" && !idle;
}

ValueSet DefinedInRegions(const Node& node) {
  ValueSet inside;
  for (const Block& region : node.regions) inside.merge(DefinedIn(region));
  return inside;
}

}  // namespace

std::vector<Value*> FreeValues(const Node& node) {
  ValueSet seen = DefinedInRegions(node);
  std::vector<Value*> free;
  const auto add = [&](Value* value) {
    if (seen.insert(value).second) free.push_back(value);
  };
  for (const Block& region : node.regions) {
    for (const auto& inner : region.nodes) ForEachRead(*inner, add);
    std::ranges::for_each(region.results, add);
  }
  return free;
}

Tape Tape::OfCodeSoFar(Machine& machine) {
  Tape tape(machine);
  std::vector<Block*> blocks = machine.gradients().enclosing;
  blocks.push_back(&machine.builder().block());
  for (Block* block : blocks) {
    // The rest of a loop's body runs before this line runs again.
    if (block != blocks[0]) tape.last_write_ = tape.position_;
    for (const auto& param : block->params) {
      if (block == blocks[0] || !tape.HasGradient(param.get())) continue;
      TapeEntry entry = tape.Entry(TapeEntry::Kind::kCarried, nullptr);
      entry.refusal = "the earlier trips of the loop that takes it";
      const VariableId carried = tape.Add(std::move(entry), 1)[0];
      tape.variables_[carried].requires_grad = RequiresGrad::kMaybe;
      tape.SetRoot(param.get(), carried);
    }
    tape.Record(*block);
  }
  return tape;
}

void Tape::Record(Block& block, size_t first) {
  block_ = &block;
  for (const auto& node : std::span(block.nodes).subspan(first)) {
    if (!machine_.CountSteps(4)) return;
    ++position_;
    RecordNode(*node);
  }
}

bool Tape::HasGradient(Value* value) const {
  if (value == nullptr) return false;
  // If the type is unknown, the cause comes out when a gradient gets there.
  const Type type = machine_.builder().TypeOf(value);
  return !type.number &&
         (!type.known() || IsFloat(type.dtype) || IsComplex(type.dtype));
}

Tape::Tracked& Tape::Track(Value* value) {
  if (!tracked_.contains(value)) {
    const bool required = machine_.gradients().required.contains(value);
    SetRoot(value, std::ssize(variables_));
    variables_.push_back({required ? RequiresGrad::kYes : RequiresGrad::kNo});
  }
  return tracked_[value];
}

VariableId Tape::NewVariable(RequiresGrad requires_grad) {
  variables_.push_back({requires_grad, position_, position_});
  return std::ssize(variables_) - 1;
}

void Tape::SetRoot(Value* value, VariableId variable) {
  Tracked& tracked = tracked_[value];
  tracked.variable = variable;
  tracked.base = nullptr;
  tracked.root = value;
}

void Tape::Link(Value* a, Value* b) {
  if (!HasGradient(a) || !HasGradient(b)) return;
  Value *first = Track(a).root, *second = Track(b).root;
  tracked_[first].aliases.push_back(second);
  tracked_[second].aliases.push_back(first);
}

TapeEntry Tape::Entry(TapeEntry::Kind kind, Node* node) const {
  return {.kind = kind, .node = node, .block = block_, .position = position_};
}

const std::vector<VariableId>& Tape::Add(TapeEntry entry, size_t count) {
  RequiresGrad most = RequiresGrad::kNo;
  for (const TapeEntry::Operand& operand : entry.operands) {
    if (operand.variable == kNoVariable) continue;
    variables_[operand.variable].was_read = true;
    most = std::max(most, variables_[operand.variable].requires_grad);
  }
  if (entry.kind == TapeEntry::Kind::kOpaque ||
      entry.kind == TapeEntry::Kind::kControlFlow) {
    most = std::min(most, RequiresGrad::kMaybe);
  }
  for (size_t i = 0; i < count; ++i) entry.results.push_back(NewVariable(most));
  return entries_.emplace_back(std::move(entry)).results;
}

VariableId Tape::Read(Value* value) {
  if (!HasGradient(value)) return kNoVariable;
  // After a write, a view derives from the new contents of its base.
  const int64_t version = tracked_[Track(value).root].version;
  std::vector<Value*> stale;
  for (Value* view = value;
       tracked_[view].base != nullptr && tracked_[view].version != version;
       view = tracked_[view].base) {
    stale.push_back(view);
  }
  for (Value* view : std::views::reverse(stale)) {
    Tracked& tracked = tracked_[view];
    TapeEntry entry = Entry(TapeEntry::Kind::kView, view->producer);
    entry.operands = {{tracked.base, tracked_[tracked.base].variable}};
    const auto& outputs = view->producer->outputs;
    const auto& results = Add(std::move(entry), outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].get() == view) tracked.variable = results[i];
    }
    tracked.version = version;
  }
  return tracked_[value].variable;
}

VariableId Tape::Watch(Value* value) {
  const VariableId variable = Read(value);
  if (variable != kNoVariable)
    variables_[variable].requires_grad = RequiresGrad::kYes;
  return variable;
}

bool Tape::WasReshapedAfter(const Value* value, int64_t position) const {
  const auto found = reshaped_at_.find(value);
  return found != reshaped_at_.end() && found->second > position;
}

void Tape::RecordNode(Node& node) {
  using enum AutogradState::Note;
  if (node.Is(kConstantOp)) return;
  if (!node.regions.empty()) return RecordControlFlow(node);
  if (IsWrite(node.op)) last_write_ = position_;
  if (IsReshapeInPlace(node.op)) reshaped_at_[node.input()] = position_;
  if (node.Is("aten::detach_")) return RecordMark(node.input(), false);
  const auto& notes = machine_.gradients().notes;
  const auto note = notes.find(&node);
  if (note == notes.end()) return RecordCall(node, "");
  if (note->second == kMaybeDisabled)
    return RecordCall(node, "a call for which gradients may be disabled");
  if (note->second != kDisabled)
    return RecordMark(node.input(), note->second == kRequires);
  for (const auto& output : node.outputs)
    SetRoot(output.get(), NewVariable(RequiresGrad::kNo));
}

void Tape::RecordMark(Value* value, bool requires_grad) {
  const VariableId old = Read(value);
  if (old == kNoVariable) return;
  const TapeVariable before = variables_[old];
  if (requires_grad && before.requires_grad != RequiresGrad::kNo) {
    if (before.requires_grad == RequiresGrad::kMaybe && before.was_read) {
      machine_.Unsupported(
          "requires_grad_() on a tensor that has been used, and that may or "
          "may not have required gradients then,");
    }
    variables_[old].requires_grad = RequiresGrad::kYes;
    return;
  }
  // What has read the tensor so far does not count towards its gradient.
  SetRoot(value,
          NewVariable(requires_grad ? RequiresGrad::kYes : RequiresGrad::kNo));
  variables_.back().computed_at = before.computed_at;
}

void Tape::RecordCall(Node& node, std::string_view refusal) {
  const bool reshapes = IsReshapeInPlace(node.op), writes = IsWrite(node.op);
  if (!writes && !reshapes &&
      std::ranges::none_of(node.outputs, [&](const auto& output) {
        return HasGradient(output.get());
      })) {
    return;
  }
  const bool views = !reshapes && !writes && !node.outputs.empty() &&
                     BaseOf(*node.output()) != nullptr;
  if (reshapes) refusal = "an in-place change of shape";
  TapeEntry entry = Entry(!refusal.empty() ? TapeEntry::Kind::kOpaque
                          : views          ? TapeEntry::Kind::kView
                                           : TapeEntry::Kind::kCall,
                          &node);
  entry.refusal = refusal;
  int64_t leaf = 0;
  node.ForEachLeaf([&](const Arg& arg) {
    if (Value* value = arg.value()) {
      entry.operands.push_back(
          {value, StopsGradient(node, leaf) ? kNoVariable : Read(value), leaf});
    }
    ++leaf;
  });
  if (writes || reshapes) {
    if (!HasGradient(node.input())) return;
    const VariableId contents = Add(std::move(entry), 1)[0];
    if (writes) return Write(node, node.input(), contents);
    // The views of it keep their own shapes, and it stays in their memory.
    Value* root = Track(node.input()).root;
    SetRoot(node.input(), contents);
    return Link(node.input(), root);
  }
  const std::vector<VariableId> results =
      Add(std::move(entry), node.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    Value* output = node.output(i);
    SetRoot(output, results[i]);
    Value* base = views && !StopsGradient(node, 0) ? BaseOf(*output) : nullptr;
    if (!HasGradient(base) || !HasGradient(output)) continue;
    if (IsViewOrCopy(node) || !refusal.empty()) {
      if (machine_.builder().TypeOf(base).dtype ==
          machine_.builder().TypeOf(output).dtype) {
        Link(output, base);
      }
      continue;
    }
    Value* root = Track(base).root;
    tracked_[output] = {results[i], base, root, tracked_[root].version};
  }
}

void Tape::RecordControlFlow(Node& node) {
  TapeEntry entry = Entry(TapeEntry::Kind::kControlFlow, &node);
  const ValueSet inside = DefinedInRegions(node);
  machine_.CountSteps(4 * std::ssize(inside));
  // The outer values that a gradient may reach.
  ValueSet reached;
  bool marks = false;
  for (const Block& region : node.regions) {
    reached.insert(region.results.begin(), region.results.end());
    Walk(region, [&](const Node& inner) {
      const auto& notes = machine_.gradients().notes;
      const auto note = notes.find(&inner);
      if (note == notes.end() ||
          note->second != AutogradState::Note::kDisabled) {
        marks |= note != notes.end();
        inner.ForEachOperand([&](Value* value) { reached.insert(value); });
      }
      for (const Block& nested : inner.regions)
        reached.insert(nested.results.begin(), nested.results.end());
      if (DrawsNumbers(inner))
        entry.refusal = "a branch or a loop that draws random numbers";
      if (!IsWrite(inner.op) || inner.input() == nullptr) return;
      last_write_ = position_;
      Value* written = inner.input();
      while (inside.contains(written) && BaseOf(*written) != nullptr)
        written = BaseOf(*written);
      if (!inside.contains(written) &&
          std::ranges::count(entry.written, written) == 0) {
        entry.written.push_back(written);
        reached.insert(written);
      }
    });
  }
  for (size_t i = 2; node.Is(kLoopOp) && i < node.args.size(); ++i)
    entry.operands.push_back({node.input(i), Read(node.input(i))});
  for (Value* free : FreeValues(node))
    entry.operands.push_back(
        {free, reached.contains(free) ? Read(free) : kNoVariable});
  const std::vector<Value*> written = entry.written;
  const std::vector<VariableId> results =
      Add(std::move(entry), node.outputs.size() + written.size());
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Value* output = node.output(i);
    SetRoot(output, results[i]);
    if (marks) variables_[results[i]].requires_grad = RequiresGrad::kMaybe;
    const bool loops = node.Is(kLoopOp);
    if (loops && i + 2 >= node.args.size()) continue;
    if (loops) Link(output, node.input(i + 2));
    for (const Block& region : node.regions) {
      Value* result = region.results[loops ? i + 1 : i];
      while (inside.contains(result) && BaseOf(*result) != nullptr)
        result = BaseOf(*result);
      if (!inside.contains(result)) Link(output, result);
    }
  }
  for (size_t i = 0; i < written.size(); ++i) {
    if (HasGradient(written[i]))
      Write(node, written[i], results[node.outputs.size() + i]);
  }
}

void Tape::Write(Node& node, Value* target, VariableId contents) {
  Read(target);
  Value* root = Track(target).root;
  const int64_t version = ++tracked_[root].version;
  for (Value* view = target;; view = tracked_[view].base) {
    Tracked& tracked = tracked_[view];
    tracked.variable = contents;
    tracked.version = version;
    if (tracked.base == nullptr) break;
    TapeEntry entry = Entry(TapeEntry::Kind::kWriteThroughView, view->producer);
    entry.operands = {{tracked.base, tracked_[tracked.base].variable},
                      {view, contents}};
    contents = Add(std::move(entry), 1)[0];
  }
  ValueSet seen = {root};
  for (std::vector<Value*> pending = {root};
       !pending.empty() && machine_.CountSteps(1);) {
    const std::vector<Value*> aliases = tracked_[pending.back()].aliases;
    pending.pop_back();
    for (Value* alias : aliases) {
      if (!seen.insert(alias).second) continue;
      pending.push_back(alias);
      TapeEntry entry = Entry(TapeEntry::Kind::kOpaque, &node);
      entry.operands = {{alias, tracked_[alias].variable}, {root, contents}};
      entry.refusal = "a tensor that this write may or may not have changed";
      tracked_[alias].variable = Add(std::move(entry), 1)[0];
      ++tracked_[alias].version;
    }
  }
}

}  // namespace ferry::torchscript
