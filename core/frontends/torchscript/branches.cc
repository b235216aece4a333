#include "ferry/core/frontends/torchscript/branches.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/aliases.h"
#include "ferry/core/frontends/torchscript/region.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;
using Pair = std::array<Datum, 2>;

// Whether the node can also run where its branch is not taken.
bool IsHarmless(const Node& node) {
  constexpr std::string_view kOps[] = {
      "aten::size", "aten::numel",  "python::add", "python::sub", "python::mul",
      "python::eq", "python::ne",   "python::lt",  "python::le",  "python::gt",
      "python::ge", "python::and_", "python::or_", "python::not_"};
  const bool divides = node.Is("python::mod") || node.Is("python::floordiv");
  return divides ? node.arg(1).AsInt() > 0
                 : std::ranges::count(kOps, node.op) > 0;
}

bool Assumes(const Block& region) {
  bool found = false;
  Walk(region, [&](const Node& node) { found |= node.Is(kAssumeOp); });
  return found;
}

class Branches {
 public:
  Branches(Machine& machine, Arg condition)
      : machine_(machine), condition_(std::move(condition)) {
    node_ =
        holder_.Append(kIfOp, {condition_}, {}, machine.builder().location());
    node_->regions.resize(2);
  }
  Branches(const Branches&) = delete;
  Branches& operator=(const Branches&) = delete;
  ~Branches() { machine_.recorder().Discard(std::move(holder_)); }

  void Run(absl::FunctionRef<void(bool)> branch) {
    for (const int side : {0, 1}) {
      outcomes_[side] = RunInRegion(machine_, node_->regions[side], [&] {
        Learn(machine_, condition_, side == 0);
        branch(side == 0);
      });
    }
    for (const int side : {0, 1}) {
      absl::Status& status = outcomes_[side].status;
      if (!Machine::IsRaised(status)) continue;
      if (!Assumes(node_->regions[side])) return Require(1 - side);
      // At other sizes than the example's, the branch may not raise.
      status = absl::UnimplementedError(status.message());
    }
    absl::Status problem = outcomes_[0].status;
    problem.Update(outcomes_[1].status);
    if (problem.ok()) problem = Join();
    if (problem.ok()) return;
    const std::optional<int64_t> example = machine_.ExampleOf(condition_);
    if (!example) return machine_.Update(problem);
    Assume(machine_, condition_, *example != 0);
    Take(*example != 0 ? 0 : 1);
  }

 private:
  // The export need not be right where the model raises.
  void Require(int side) {
    const std::string_view raised = outcomes_[1 - side].status.message();
    const Arg holds =
        side == 0 ? condition_ : machine_.Emit("python::not_", {condition_});
    machine_.Emit("aten::_assert_scalar",
                  {holds, raised.substr(0, raised.find('\n'))}, {}, 0);
    Take(side);
  }

  void Take(int side) {
    MoveOut(node_->regions[side]);
    machine_.heap().Redo(outcomes_[side].changes);
    machine_.Update(outcomes_[side].status);
  }

  void MoveOut(Block& from) {
    std::ranges::move(std::exchange(from.nodes, {}),
                      std::back_inserter(machine_.builder().block().nodes));
  }

  absl::Status Join() {
    // Python's `and` and `or` are printed as branches. Written as formulas
    // again, conditions on sizes stay symbolic.
    hoisted_ = std::ranges::all_of(node_->regions, [](const Block& region) {
      return std::ranges::all_of(
          region.nodes, [](const auto& node) { return IsHarmless(*node); });
    });
    if (hoisted_) {
      for (Block& region : node_->regions) MoveOut(region);
    }
    Heap::Changes joined = outcomes_[0].changes;
    joined.insert(outcomes_[1].changes.begin(), outcomes_[1].changes.end());
    for (auto& [serial, change] : joined) {
      change.entries = JoinEntries(EntriesOn(0, change.container),
                                   EntriesOn(1, change.container), 0);
    }
    if (!machine_.ok()) return machine_.Catch();
    machine_.heap().Redo(joined);
    if (!hoisted_ || !node_->outputs.empty()) MoveOut(holder_);
    return absl::OkStatus();
  }

  const Entries& EntriesOn(int side, const Container* container) const {
    const auto changed = outcomes_[side].changes.find(container->serial);
    return changed == outcomes_[side].changes.end() ? container->entries
                                                    : changed->second.entries;
  }

  Entries JoinEntries(const Entries& a, const Entries& b, int depth) {
    if (a.items.size() != b.items.size() || a.keys != b.keys) {
      machine_.Unsupported(
          "a branch at run time on which a list's length or a dict's keys "
          "depend");
    }
    if (depth > kMaxNesting) machine_.Unsupported("nesting this deep");
    Entries joined = {.keys = a.keys};
    for (size_t i = 0; i < a.items.size() && machine_.CountSteps(1); ++i) {
      joined.items.push_back(JoinData({a.items[i], b.items[i]}, depth));
    }
    return joined;
  }

  Datum JoinData(Pair data, int depth) {
    if (data[0] == data[1]) return data[0];
    for (const int side : {0, 1}) {
      if (data[side].kind == Kind::kUndefined) return data[side];
    }
    // Its pieces may exist on one path only.
    if (std::ranges::count(data, Kind::kText, &Datum::kind) > 0 &&
        std::ranges::all_of(data, [](const Datum& each) {
          return each.is_text() || each.kind == Kind::kUninitialized;
        })) {
      return Datum::UnknownText();
    }
    for (const int side : {0, 1}) {
      if (data[side].kind != Kind::kUninitialized) continue;
      const Datum& other = data[1 - side];
      const bool inner =
          other.container != nullptr
              ? other.container->serial >= first_new_
              : other.arg.value() != nullptr &&
                    Defines(node_->regions[1 - side], *other.arg.value());
      if (!inner) return other;
      data[side] = StandIn(side, other);
    }
    if (data[0].kind == data[1].kind && data[0].container != nullptr &&
        data[0].container->type == data[1].container->type) {
      return JoinContainers(data, depth);
    }
    if (data[0].kind == data[1].kind &&
        (data[0].is_number() || data[0].is_tensor() ||
         data[0].kind == Kind::kRun)) {
      return {data[0].kind, JoinLeaves(data[0].arg, data[1].arg)};
    }
    return Mismatch(data[0].Describe(), data[1].Describe());
  }

  Datum Mismatch(std::string_view a, std::string_view b) {
    return machine_.Unsupported(absl::StrCat("a branch at run time that gives ",
                                             a, " on one path and ", b,
                                             " on the other"));
  }

  Datum StandIn(int side, const Datum& like) {
    if (like.container != nullptr) {
      Entries entries = like.container->entries;
      CheckKeysCanLeave(machine_, entries);
      std::ranges::fill(entries.items, Datum{Kind::kUninitialized});
      return machine_.heap().New(like.kind, std::move(entries),
                                 like.container->type);
    }
    Block* outer = machine_.builder().SwitchTo(&node_->regions[side]);
    Datum datum = {like.kind, Placeholder(machine_, like.arg)};
    machine_.builder().SwitchTo(outer);
    return datum;
  }

  Datum JoinContainers(const Pair& data, int depth) {
    const auto key =
        std::pair(data[0].container->serial, data[1].container->serial);
    if (const auto known = containers_.find(key); known != containers_.end()) {
      return known->second;
    }
    Entries entries = JoinEntries(EntriesOn(0, data[0].container),
                                  EntriesOn(1, data[1].container), depth + 1);
    Datum joined = machine_.heap().New(data[0].kind, std::move(entries),
                                       data[0].container->type);
    joined.container->item_type = data[0].container->item_type;
    for (const Datum& each : data) {
      // Two results may also be one container that a branch has made.
      const auto [earlier, first] =
          joined_into_.emplace(each.container->serial, joined.container);
      if (!first) earlier->second->ambiguous = true;
      if (!first || each.container->serial < first_new_ ||
          each.container->ambiguous) {
        joined.container->ambiguous = each.container->ambiguous = true;
      }
    }
    return containers_[key] = joined;
  }

  Arg JoinLeaves(const Arg& a, const Arg& b) {
    SourceBuilder& builder = machine_.builder();
    const Type first = builder.TypeOf(a), second = builder.TypeOf(b);
    if (!AreCompatible(first, second) || a.is_none() || b.is_none()) {
      return Mismatch(first.ToString(), second.ToString()).arg;
    }
    if (hoisted_ && first == Type::Number(DType::kBool) && first == second) {
      return Choice(a, b);
    }
    std::vector<Block>& regions = node_->regions;
    for (size_t i = 0; i < node_->outputs.size(); ++i) {
      if (regions[0].results[i] == a.value() &&
          regions[1].results[i] == b.value()) {
        return node_->output(i);
      }
    }
    regions[0].results.push_back(machine_.AsValue(a, regions[0]));
    regions[1].results.push_back(machine_.AsValue(b, regions[1]));
    Value* output = node_->AddOutput({});
    for (const Block& region : regions)
      machine_.recorder().identities().MayBe(output, region.results.back());
    if (first.known() && second.known()) {
      builder.SetType(output, Common(first, second));
    } else {
      builder.SetLike(output, first.known() ? b : a);
    }
    return output;
  }

  Arg Choice(const Arg& a, const Arg& b) {
    if (a == Arg(true)) {
      return b == Arg(false) ? condition_
                             : machine_.Emit("python::or_", {condition_, b});
    }
    Arg first =
        a == Arg(false) ? a : machine_.Emit("python::and_", {condition_, a});
    if (b == Arg(false)) return first;
    const Arg otherwise = machine_.Emit("python::not_", {condition_});
    const Arg second = machine_.Emit("python::and_", {otherwise, b});
    return machine_.Emit("python::or_", {first, second});
  }

  Type Common(Type type, const Type& other) {
    ShapeEnv& sizes = machine_.builder().sizes();
    const std::optional<int64_t> taken = machine_.ExampleOf(condition_);
    for (int axis = 0; axis < type.rank(); ++axis) {
      Expr& size = type.shape[axis];
      if (size == other.shape[axis]) continue;
      size = sizes.AddSymbol(
          {.name = "varying",
           .example =
               taken ? sizes.Example(*taken != 0 ? size : other.shape[axis])
                     : std::nullopt,
           .data_dependent = true});
    }
    return type;
  }

  Machine& machine_;
  Arg condition_;
  size_t first_new_ = machine_.heap().size();
  Block holder_;  // Owns the If until it is known to be needed.
  Node* node_;
  std::array<Outcome, 2> outcomes_;
  bool hoisted_ = false;
  std::map<std::pair<size_t, size_t>, Datum> containers_;
  std::map<size_t, Container*> joined_into_;
};

}  // namespace

void RunIf(Machine& machine, const Arg& condition,
           absl::FunctionRef<void(bool)> branch) {
  if (!machine.ok()) return;
  if (const std::optional<int64_t> known = condition.AsInt()) {
    return branch(*known != 0);
  }
  std::make_unique<Branches>(machine, condition)->Run(branch);
}

}  // namespace ferry::torchscript
