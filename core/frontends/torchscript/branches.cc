#include "ferry/core/frontends/torchscript/branches.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/dicts.h"
#include "ferry/core/frontends/torchscript/leaves.h"
#include "ferry/core/frontends/torchscript/region.h"
#include "ferry/core/frontends/torchscript/runs.h"
#include "ferry/core/frontends/writes/aliases.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;
using Pair = std::array<Datum, 2>;

// Whether the node can also run where its branch is not taken.
bool IsHarmless(const Node& node) {
  constexpr std::string_view kOps[] = {"aten::_assert_tensor_metadata",
                                       "aten::size",
                                       "aten::numel",
                                       "python::add",
                                       "python::sub",
                                       "python::mul",
                                       "python::eq",
                                       "python::ne",
                                       "python::lt",
                                       "python::le",
                                       "python::gt",
                                       "python::ge",
                                       "python::and_",
                                       "python::or_",
                                       "python::not_"};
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
    machine_.known_flags().Learn(condition_, side == 0);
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
    for (auto& [serial, change] : joined)
      change.entries = JoinEntries({change.container, change.container}, 0);
    if (!machine_.ok()) return machine_.Catch();
    machine_.heap().Redo(joined);
    LinkCopies();
    if (!hoisted_ || !node_->outputs.empty()) MoveOut(holder_);
    return absl::OkStatus();
  }

  // A copy is frozen only by the path on which it is the frozen container. So
  // `groups.append(group); group = []` leaves `group` free to change.
  void LinkCopies() {
    for (const int side : {0, 1}) {
      for (Container* container : frozen_[side])
        machine_.heap().Restrict(container, Entries::State::kFrozen);
      for (const auto& [copy, original] : copies_[side]) {
        Heap::MayBe(copy, original);
        if (std::ranges::count(frozen_[side], original) > 0)
          machine_.heap().Restrict(copy, Entries::State::kFrozen);
      }
    }
  }

  // Runs more code at the end of one branch.
  void OnSide(int side, absl::FunctionRef<void()> code) {
    if (!machine_.ok()) return;
    const Outcome outcome = RunInRegion(machine_, node_->regions[side], [&] {
      Learn(machine_, condition_, side == 0);
      machine_.heap().Redo(outcomes_[side].changes);
      code();
    });
    machine_.Update(outcome.status);
    for (const auto& [serial, change] : outcome.changes) {
      if (change.entries.state == Entries::State::kFrozen)
        frozen_[side].push_back(change.container);
    }
  }

  const Entries& EntriesOn(int side, const Container* container) const {
    const auto changed = outcomes_[side].changes.find(container->serial);
    return changed == outcomes_[side].changes.end() ? container->entries
                                                    : changed->second.entries;
  }

  Entries JoinEntries(const std::array<Container*, 2>& both, int depth) {
    const Entries &a = EntriesOn(0, both[0]), &b = EntriesOn(1, both[1]);
    Entries joined = {.state = std::max(a.state, b.state)};
    if (joined.state == Entries::State::kStale) return joined;
    if (depth > kMaxNesting) machine_.Unsupported("nesting this deep");
    size_t i = 0;
    for (; i < a.items.size() && i < b.items.size() && machine_.CountSteps(1);
         ++i) {
      if (a.keys.size() > i && a.keys[i] != b.keys[i]) break;
      if ((IsRun(a.items[i]) || IsRun(b.items[i])) && a.items[i] != b.items[i])
        break;
      if (a.keys.size() > i) joined.keys.push_back(a.keys[i]);
      joined.items.push_back(JoinData({a.items[i], b.items[i]}, depth));
    }
    if (i == a.items.size() && i == b.items.size()) return joined;
    const Kind kind = both[0]->kind;
    if ((kind != Kind::kList && kind != Kind::kDict) ||
        !machine_.Defers(condition_)) {
      machine_.Unsupported(
          "a branch at run time on which the structure of a container depends");
    }
    if (kind == Kind::kDict) joined.keys.push_back({Kind::kRun});
    joined.items.push_back(JoinTails({&a, &b}, i));
    return joined;
  }

  // One run for the entries from `first` on.
  Datum JoinTails(const std::array<const Entries*, 2>& both, size_t first) {
    std::array<Form, 2> items;
    for (const int side : {0, 1}) {
      OnSide(side,
             [&] { items[side] = FormOfItems(machine_, *both[side], first); });
    }
    const Form form = RunForm(machine_, Merge(machine_, items[0], items[1]));
    return JoinAs(form, [&](int side) {
      return MakeRun(machine_, ItemsFrom(machine_, *both[side], first),
                     form.parts[0]);
    });
  }

  Datum JoinData(const Pair& data, int depth) {
    if (data[0] == data[1]) return data[0];
    for (const int side : {0, 1}) {
      if (data[side].kind == Kind::kUndefined) return data[side];
      if (data[side].kind == Kind::kUninitialized && IsOuter(data[1 - side]))
        return data[1 - side];
    }
    if (!KeepListsOfSizesApart(data) && AreAlike(data)) {
      return data[0].container != nullptr
                 ? JoinContainers(data, depth)
                 : Datum{data[0].kind, JoinLeaves(data[0].arg, data[1].arg)};
    }
    std::array<Form, 2> forms;
    for (const int side : {0, 1})
      OnSide(side, [&] { forms[side] = FormOf(machine_, data[side]); });
    Form form = Portable(machine_, Merge(machine_, forms[0], forms[1]));
    if (form.kind == Kind::kChoice && !machine_.Defers(condition_)) {
      // Text that differs is mostly a message, which needs no assumption.
      if (std::ranges::count(data, Kind::kText, &Datum::kind) > 0 &&
          std::ranges::all_of(data, &Datum::is_text)) {
        return Datum::UnknownText();
      }
      machine_.Unsupported(absl::StrCat(
          "a branch at run time that gives ", forms[0].Describe(),
          " on one path and ", forms[1].Describe(), " on the other"));
    }
    return JoinAs(form, [&](int side) { return data[side]; });
  }

  // `x.shape`, of a tensor whose rank is open, must stay tied to that rank.
  bool KeepListsOfSizesApart(const Pair& data) {
    constexpr int64_t kMaxRank = 8;
    std::array<int64_t, 2> ranks = {-1, -1};
    for (const int side : {0, 1}) {
      if (data[side].kind == Kind::kChoice) continue;
      if (data[side].kind != Kind::kList || IsOuter(data[side])) return false;
      const std::vector<Datum>& items = data[side].container->entries.items;
      ranks[side] = std::ssize(items);
      if (ranks[side] > kMaxRank ||
          !std::ranges::all_of(items, &Datum::is_number))
        return false;
    }
    for (const int side : {0, 1}) {
      if (ranks[side] >= 0 && ranks[0] != ranks[1])
        data[side].container->rank = ranks[side];
    }
    return ranks[0] != ranks[1];
  }

  // Whether the two can be joined part by part.
  bool AreAlike(const Pair& data) const {
    const auto& [a, b] = data;
    if (a.kind != b.kind) return false;
    if (a.is_number() || a.is_tensor()) {
      return AreCompatible(machine_.builder().TypeOf(a.arg),
                           machine_.builder().TypeOf(b.arg));
    }
    return Datum::HasEntries(a.kind) && !a.container->is_singleton &&
           !b.container->is_singleton &&
           a.container->type == b.container->type &&
           (a.kind != Kind::kTuple || a.container->entries.items.size() ==
                                          b.container->entries.items.size());
  }

  bool IsOuter(const Arg& arg) const {
    bool outer = true;
    arg.ForEachLeaf([&](const Arg& leaf) {
      for (const Block& region : node_->regions)
        outer &= leaf.value() == nullptr || !Defines(region, *leaf.value());
    });
    return outer;
  }
  bool IsOuter(const Datum& datum) const {
    return datum.container != nullptr ? datum.container->serial < first_new_
                                      : IsOuter(datum.arg);
  }

  Datum JoinAs(const Form& form, absl::FunctionRef<Datum(int)> datum_on) {
    std::array<Leaves, 2> leaves;
    for (const int side : {0, 1}) {
      OnSide(side,
             [&] { leaves[side] = ToLeaves(machine_, datum_on(side), form); });
    }
    const std::vector<Form> forms = LeavesOf(form);
    std::vector<Arg> joined;
    for (size_t i = 0; i < forms.size() && machine_.ok(); ++i) {
      std::array<Arg, 2> both = {leaves[0].values[i], leaves[1].values[i]};
      for (const int side : {0, 1}) {
        if (!both[side].is_none()) continue;
        both[side] = both[1 - side];
        if (!both[side].is_none() && IsOuter(both[side])) continue;
        OnSide(side, [&] { both[side] = Placeholder(machine_, forms[i]); });
      }
      joined.push_back(both[0] == both[1] ? both[0]
                                          : JoinLeaves(both[0], both[1]));
    }
    if (!machine_.ok()) return {};
    std::vector<Container*> made;
    Datum datum = FromLeaves(machine_, form, joined, made);
    for (const int side : {0, 1}) {
      for (size_t i = 0; i < made.size(); ++i)
        copies_[side].emplace_back(made[i], leaves[side].containers[i]);
    }
    return datum;
  }

  Datum JoinContainers(const Pair& data, int depth) {
    const auto key =
        std::pair(data[0].container->serial, data[1].container->serial);
    if (const auto known = containers_.find(key); known != containers_.end()) {
      return known->second;
    }
    Datum joined = machine_.heap().New(
        data[0].kind,
        JoinEntries({data[0].container, data[1].container}, depth + 1),
        data[0].container->type);
    joined.container->item_type = data[0].container->item_type;
    for (const int side : {0, 1})
      copies_[side].emplace_back(joined.container, data[side].container);
    return containers_[key] = joined;
  }

  Arg JoinLeaves(const Arg& a, const Arg& b) {
    SourceBuilder& builder = machine_.builder();
    const Type first = builder.TypeOf(a), second = builder.TypeOf(b);
    if (!machine_.ok()) return {};
    if (first == Type::Number(DType::kBool) && first == second && IsOuter(a) &&
        IsOuter(b)) {
      return Formula(a, b);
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

  Arg Formula(const Arg& a, const Arg& b) {
    if (a == Arg(true)) return machine_.Or(condition_, b);
    Arg first = machine_.And(condition_, a);
    if (b == Arg(false)) return first;
    const Arg otherwise = machine_.Emit("python::not_", {condition_});
    return machine_.Or(first, machine_.And(otherwise, b));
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
  // For each side: the joined containers with their originals there, and the
  // containers that joining has copied into runs.
  std::array<std::vector<std::pair<Container*, Container*>>, 2> copies_;
  std::array<std::vector<Container*>, 2> frozen_;
};

}  // namespace

void RunIf(Machine& machine, const Arg& condition,
           absl::FunctionRef<void(bool)> branch) {
  if (!machine.ok()) return;
  if (const std::optional<bool> known = machine.Known(condition))
    return branch(*known);
  std::make_unique<Branches>(machine, condition)->Run(branch);
}

}  // namespace ferry::torchscript
