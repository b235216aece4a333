#include "ferry/core/frontends/torchscript/loops.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/aliases.h"
#include "ferry/core/frontends/torchscript/region.h"

namespace ferry::torchscript {
namespace {

using Kind = Datum::Kind;

constexpr int64_t kMaxUnrolledNodes = 2000;

bool IsLeaf(const Datum& datum) {
  return datum.is_number() || datum.is_tensor();
}

// Finds out what the body changes by running it, again and again, with more of
// the state turned into parameters, until a run shows nothing new.
class LoopBuilder {
 public:
  LoopBuilder(Machine& machine, Arg trips, int64_t first_trip, LoopBody body)
      : machine_(machine),
        trips_(std::move(trips)),
        first_trip_(first_trip),
        body_(body) {}

  absl::Status Run(const Arg& condition) {
    const int64_t start = machine_.recorder().node_count();
    while (true) {
      Block region;
      const int64_t followed = machine_.recorder().FollowedUpTo(start);
      const Outcome outcome =
          RunInRegion(machine_, region, [&] { RunBody(region); });
      // A loop that makes no trip does not raise.
      machine_.Update(Machine::IsRaised(outcome.status)
                          ? absl::UnimplementedError(outcome.status.message())
                          : outcome.status);
      bool again = machine_.ok() && Discover(outcome.changes);
      again |= machine_.ok() && WidenCarriedTypes(region);
      again |= machine_.ok() && FindOuterResults(region);
      // The body has written to a tensor whose contents it took for known.
      again |= machine_.recorder().FollowedUpTo(start) < followed;
      if (machine_.ok() && !again) CheckCollected(region);
      if (machine_.ok() && !again) {
        Finish(condition, std::move(region));
        return absl::OkStatus();  // An error now is too late to recover from.
      }
      machine_.recorder().Discard(std::move(region));
      if (!machine_.ok()) return machine_.Catch();
    }
  }

 private:
  struct Place {
    Container* container = nullptr;
    size_t index = 0;
    Datum initial;
  };
  struct Carried {
    Arg initial;
    Type type;
    Arg untyped;  // The value to blame, if `type` is unknown.
  };

  // A copy of `datum` in which each number and tensor is `change(leaf)`.
  Datum MapLeaves(const Datum& datum, absl::FunctionRef<Arg(const Arg&)> change,
                  int depth = 0) {
    if (IsLeaf(datum)) return {datum.kind, change(datum.arg)};
    if (datum.kind == Kind::kText) return Datum::UnknownText();
    if (depth > kMaxNesting) machine_.Unsupported("nesting this deep");
    if (datum.container == nullptr ||
        !machine_.CountSteps(1 + std::ssize(datum.container->entries.items))) {
      return datum;
    }
    Entries entries = datum.container->entries;
    CheckKeysCanLeave(machine_, entries);
    for (Datum& item : entries.items) item = MapLeaves(item, change, depth + 1);
    Datum copy = machine_.heap().New(datum.kind, std::move(entries),
                                     datum.container->type);
    copy.container->item_type = datum.container->item_type;
    copy.container->ambiguous = datum.container->ambiguous = true;
    return copy;
  }

  // Returns the leaves of `datum`, which must have the structure of `like`.
  void Return(const Datum& datum, const Datum& like, Block& region,
              int depth = 0) {
    const bool unset = datum.kind == Kind::kUninitialized;
    if (depth > kMaxNesting) machine_.Unsupported("nesting this deep");
    if (!machine_.CountSteps(1)) return;
    if (IsLeaf(like) && (unset || datum.kind == like.kind)) {
      const Arg value = unset ? Placeholder(machine_, like.arg) : datum.arg;
      region.results.push_back(machine_.AsValue(value, region));
    } else if (like.container != nullptr && unset) {
      for (const Datum& item : like.container->entries.items) {
        Return(datum, item, region, depth + 1);
      }
    } else if (like.container != nullptr && datum.kind == like.kind) {
      const Entries &now = datum.container->entries,
                    &before = like.container->entries;
      if (now.items.size() != before.items.size() || now.keys != before.keys) {
        return FailOnResize();
      }
      datum.container->ambiguous = true;
      for (size_t i = 0; i < now.items.size(); ++i) {
        Return(now.items[i], before.items[i], region, depth + 1);
      }
    } else if (datum != like && !unset &&
               !(like.kind == Kind::kText && datum.is_text())) {
      FailOnChange(like.Describe(), datum.Describe());
    }
  }

  void FailOnResize() {
    machine_.Unsupported(
        "a loop at run time that resizes a list or a dict, other than by "
        "appending one tensor on each trip,");
  }

  void FailOnChange(std::string_view from, std::string_view to) {
    machine_.Unsupported(
        absl::StrCat("a loop at run time that turns ", from, " into ", to));
  }

  Arg Counter(Block& region) {
    Value* param = region.AddParam({});
    machine_.builder().SetType(param, Type::Number(DType::kI64));
    if (trips_.is_none()) return param;
    // As one size with known bounds, it gives slices a known length.
    const Arg trip = machine_.Emit("python::trunc", {param});
    for (const Arg& holds : {machine_.Emit("python::ge", {trip, 0}),
                             machine_.Emit("python::lt", {trip, trips_})}) {
      machine_.Emit("aten::_assert_scalar", {holds, "the loop has ended"}, {},
                    0);
    }
    return first_trip_ == 0 ? trip
                            : machine_.Emit("python::add", {trip, first_trip_});
  }

  // Sets each place to the values that `next` gives, one for each leaf.
  void Fill(absl::FunctionRef<Value*()> next) {
    size_t leaf = 0;
    for (const Place& place : places_) {
      Datum datum = MapLeaves(place.initial, [&](const Arg&) -> Arg {
        Value* value = next();
        const Carried& carried = carried_[leaf++];
        if (carried.type.known()) {
          machine_.builder().SetType(value, carried.type);
        } else {
          machine_.builder().SetLike(value, carried.untyped);
        }
        return value;
      });
      machine_.heap().Edit(place.container).items[place.index] =
          std::move(datum);
    }
  }

  void RunBody(Block& region) {
    outer_symbols_ = machine_.builder().sizes().symbols().size();
    const Arg counter = Counter(region);
    // Any two parameters may be one tensor. The counter, which no tensor is,
    // links them to each other and to what earlier trips may have returned.
    Identities& identities = machine_.recorder().identities();
    const Value* link = region.params[0].get();
    for (const Value* outer : outer_results_) identities.MayBe(link, outer);
    Fill([&] {
      Value* param = region.AddParam({});
      const Carried& carried = carried_[region.params.size() - 2];
      identities.MayBe(param, link);
      identities.MayBe(param, carried.initial.value());
      return param;
    });
    for (Container* list : lists_) {
      machine_.heap().Edit(list).items.push_back({Kind::kRun});
    }
    const Arg goes_on = body_(counter);
    if (!machine_.ok()) return;
    region.results.push_back(machine_.AsValue(goes_on, region));
    for (const Place& place : places_) {
      const std::vector<Datum>& items = place.container->entries.items;
      if (place.index >= items.size()) return FailOnResize();
      Return(items[place.index], place.initial, region);
    }
    for (Container* list : lists_) {
      std::vector<Datum>& items = machine_.heap().Edit(list).items;
      if (items.size() < 2 || !items.back().is_tensor() ||
          items.end()[-2] != Datum{Kind::kRun}) {
        return FailOnResize();
      }
      region.results.push_back(machine_.AsValue(items.back().arg, region));
      items.resize(items.size() - 2);
    }
    // What the body requires of a size is known only here.
    returned_.clear();
    for (Value* result : region.results) {
      returned_.push_back(machine_.builder().TypeOf(result));
    }
    given_.clear();
    for (const auto& param : region.params) {
      given_.push_back(machine_.builder().TypeOf(param.get()));
    }
  }

  // Returns whether the body changed something that is not yet carried.
  bool Discover(const Heap::Changes& changes) {
    const size_t known = places_.size() + lists_.size();
    for (const auto& [serial, change] : changes) {
      const Entries &before = change.container->entries,
                    &after = change.entries;
      if (change.container->ambiguous) {
        machine_.Unsupported(
            "a loop at run time that both changes a container and assigns it");
      }
      if (after.keys != before.keys ||
          after.items.size() < before.items.size() ||
          (after.items.size() > before.items.size() &&
           std::ranges::count(lists_, change.container) > 0)) {
        FailOnResize();
        break;
      }
      if (after.items.size() > before.items.size())
        lists_.push_back(change.container);
      for (size_t i = 0; i < before.items.size() && machine_.CountSteps(1);
           ++i) {
        if (before.items[i] != after.items[i])
          Carry(change.container, i, after.items[i]);
      }
    }
    return places_.size() + lists_.size() > known;
  }

  void Carry(Container* container, size_t index, const Datum& changed) {
    machine_.CountSteps(std::ssize(places_));
    if (std::ranges::any_of(places_, [&](const Place& place) {
          return place.container == container && place.index == index;
        })) {
      return;
    }
    Datum initial = container->entries.items[index];
    if (initial.kind == Kind::kUninitialized) {
      initial = MapLeaves(changed, [&](const Arg& like) {
        return Placeholder(machine_, like);
      });
    }
    places_.push_back(
        {container, index, MapLeaves(initial, [&](const Arg& leaf) {
           carried_.push_back({leaf, machine_.builder().TypeOf(leaf), leaf});
           return leaf;
         })});
  }

  // Notes the tensors from outside that the body may pass to its next trip.
  // Returns whether there are new ones.
  bool FindOuterResults(const Block& region) {
    const ValueSet inside = DefinedIn(region);
    machine_.CountSteps(std::ssize(inside));
    const size_t known = outer_results_.size();
    for (size_t i = 1; i < given_.size(); ++i) {
      if (given_[i].number) continue;
      const Identities& identities = machine_.recorder().identities();
      const ValueSet own = identities.Candidates(region.params[i].get());
      for (const Value* value : identities.Candidates(region.results[i])) {
        if (!inside.contains(value) && !own.contains(value))
          outer_results_.insert(value);
      }
    }
    return outer_results_.size() > known;
  }

  // Frees the sizes that the body changes. Returns whether there were any.
  bool WidenCarriedTypes(const Block& region) {
    bool changed = false;
    for (size_t i = 1; i < given_.size(); ++i) {
      Carried& carried = carried_[i - 1];
      const Type& next = returned_[i];
      if (!carried.type.known()) continue;
      if (!AreCompatible(carried.type, next)) {
        FailOnChange(carried.type.ToString(), next.ToString());
        break;
      }
      if (!next.known()) {
        carried = {carried.initial, next, region.results[i]};
        changed = true;
      }
      for (int axis = 0; axis < next.rank(); ++axis) {
        Expr& size = carried.type.shape[axis];
        if (!size.valid() || next.shape[axis] == given_[i].shape[axis])
          continue;
        size = Expr::Invalid();
        changed = true;
      }
    }
    return changed;
  }

  void CheckCollected(const Block& region) {
    const ShapeEnv& sizes = machine_.builder().sizes();
    for (size_t i = given_.size(); i < returned_.size(); ++i) {
      std::vector<std::string> names;
      for (const Expr& size : returned_[i].shape) CollectSymbols(size, names);
      for (const std::string& name : names) {
        if (sizes.Find(name) >= sizes.symbols().data() + outer_symbols_) {
          machine_.Unsupported(
              "a loop at run time that appends tensors whose shape may change");
        }
      }
      // A collected tensor is a copy, which later trips could not change.
      Value* root = RootOf(region.results[i]);
      const bool survives =
          !Defines(region, *root) || MayBeAnother(*root) ||
          std::ranges::any_of(
              std::span(region.results).first(given_.size()),
              [&](Value* carried) { return RootOf(carried) == root; });
      Walk(region, [&](const Node& node) {
        if (!survives || !IsWrite(node.op) || node.input() == nullptr) return;
        const Value* written = RootOf(node.input());
        if (MayBeAnother(*written) ||
            (!Defines(region, *written) &&
             (written == root || MayBeAnother(*root)))) {
          machine_.Unsupported(
              "a loop at run time that may write to a tensor it has appended");
        }
      });
    }
  }

  void Finish(const Arg& condition, Block region) {
    SourceBuilder& builder = machine_.builder();
    const bool counted = !trips_.is_none();
    std::vector<Arg> args = {trips_, counted ? Arg() : condition};
    for (const Carried& carried : carried_) {
      machine_.CheckShapeKnown(carried.initial);
      args.push_back(carried.initial);
    }
    Node* loop = builder.block().Append(kLoopOp, std::move(args), {},
                                        builder.location());
    const Block& body = loop->regions.emplace_back(std::move(region));
    Fill([&] { return loop->AddOutput({}); });
    const Arg trips = builder.Inferred(trips_).value_or(Arg());
    const Expr count = trips.kind() == Arg::Kind::kInt ? Max(trips.expr(), 0)
                                                       : Expr::Invalid();
    for (Container* list : lists_) {
      const size_t result = loop->outputs.size() + 1;
      Value* run = loop->AddOutput({});
      if (const Type& type = returned_[result]; type.known()) {
        builder.SetType(run, {type.dtype, WithAxis(type.shape, 0, count)});
      } else {
        builder.SetLike(run, body.results[result]);
      }
      machine_.heap().Edit(list).items.push_back({Kind::kRun, run});
    }
    Identities& identities = machine_.recorder().identities();
    for (size_t i = 0; i < loop->outputs.size(); ++i) {
      identities.MayBe(loop->output(i), loop->input(i + 2));
      identities.MayBe(loop->output(i), body.results[i + 1]);
    }
  }

  Machine& machine_;
  Arg trips_;
  int64_t first_trip_;
  LoopBody body_;
  std::vector<Place> places_;
  std::vector<Carried> carried_;  // The leaves of the places, in order.
  std::vector<Container*> lists_;
  ValueSet outer_results_;
  // Of the last run: the types of the region's parameters and results.
  std::vector<Type> given_, returned_;
  size_t outer_symbols_ = 0;
};

}  // namespace

void RunLoop(Machine& machine, const Arg& trips, Arg condition, LoopBody body) {
  const int64_t node_limit =
      machine.recorder().node_count() + kMaxUnrolledNodes;
  // Where the declared sizes are not known yet, one that the loop depends on
  // may well be static.
  const bool may_assume =
      !machine.builder().program().static_sizes_are_literals;
  Arg limit = trips;
  bool refused = false;
  for (int64_t trip = 0; machine.CountSteps(1); ++trip) {
    if (condition.AsInt() == 0 || trip >= limit.AsInt().value_or(INT64_MAX))
      return;
    if (limit.value() && machine.Emit("python::le", {limit, trip}) == Arg(true))
      return;
    const bool known = condition.AsInt() && limit.value() == nullptr;
    if (!known || (!refused && machine.recorder().node_count() > node_limit)) {
      const Arg rest = trip == 0 || limit.is_none()
                           ? limit
                           : machine.Emit("python::sub", {limit, trip});
      const absl::Status problem =
          LoopBuilder(machine, rest, trip, body).Run(condition);
      if (problem.ok()) return;
      refused = true;
      if (!known) {
        const Arg open = limit.value() ? limit : condition;
        const std::optional<int64_t> example = machine.ExampleOf(open);
        if (!example || !may_assume) return machine.Update(problem);
        if (limit.value()) {
          limit = machine.Fixed(Datum::Number(limit));
        } else {
          Assume(machine, condition, *example != 0);
        }
        if (*example <= 0) return;
      }
    }
    condition = body(trip);
  }
}

}  // namespace ferry::torchscript
