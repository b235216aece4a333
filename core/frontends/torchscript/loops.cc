#include "ferry/core/frontends/torchscript/loops.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/torchscript/collected_views.h"
#include "ferry/core/frontends/torchscript/loop_state.h"
#include "ferry/core/frontends/torchscript/region.h"
#include "ferry/core/frontends/writes/aliases.h"

namespace ferry::torchscript {
namespace {

constexpr int64_t kMaxUnrolledNodes = 2000;
// Up to this many trips, a known loop is unrolled before it is given runs.
constexpr int64_t kMaxTripsWithoutRuns = 500;

// Finds out what the body changes by running it, again and again, with more of
// the state turned into parameters, until a run shows nothing new.
class LoopBuilder {
 public:
  LoopBuilder(Machine& machine, Arg trips, int64_t first_trip, LoopBody body,
              bool general)
      : machine_(machine),
        trips_(std::move(trips)),
        first_trip_(first_trip),
        body_(body),
        state_(machine, general) {}

  absl::Status Run(const Arg& condition) {
    const int64_t start = machine_.recorder().node_count();
    while (true) {
      Block region;
      initial_ = state_.Initial();
      const int64_t followed = machine_.recorder().FollowedUpTo(start);
      bool again = false;
      const Outcome outcome =
          RunInRegion(machine_, region, [&] { again = !RunBody(region); });
      if (state_.CarryListsThatWereRead()) {
        again = true;
      } else {
        // A loop that makes no trip does not raise.
        machine_.Update(Machine::IsRaised(outcome.status)
                            ? absl::UnimplementedError(outcome.status.message())
                            : outcome.status);
        again |= machine_.ok() && state_.Discover(outcome.changes);
      }
      if (machine_.ok() && !again) again = FindOuterResults(region);
      // The body has written to a tensor whose contents it took for known.
      again |= machine_.recorder().FollowedUpTo(start) < followed;
      std::vector<Arg> views;
      if (machine_.ok() && !again) views = CheckCollected(region);
      if (machine_.ok() && !again) {
        Finish(condition, std::move(region), views);
        return absl::OkStatus();  // An error now is too late to recover from.
      }
      machine_.recorder().Discard(std::move(region));
      if (!machine_.ok()) return machine_.Catch();
    }
  }

 private:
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

  void Describe(Value* value, const Form& leaf) {
    if (leaf.type.known()) {
      machine_.builder().SetType(value, leaf.type);
    } else {
      machine_.builder().SetLike(value, leaf.untyped);
    }
  }

  // Returns whether the state, as far as it is known, has kept its form.
  bool RunBody(Block& region) {
    if (!machine_.ok()) return false;
    const size_t outer_symbols = machine_.builder().sizes().symbols().size();
    counter_ = Counter(region);
    // Any two parameters may be one tensor. The counter, which no tensor is,
    // links them to each other and to what earlier trips may have returned.
    Identities& identities = machine_.recorder().identities();
    const Value* link = region.params[0].get();
    for (const Value* outer : outer_results_) identities.MayBe(link, outer);
    std::vector<Arg> params;
    for (const Form& leaf : state_.CarriedLeaves()) {
      Value* param = region.AddParam({});
      Describe(param, leaf);
      identities.MayBe(param, link);
      identities.MayBe(param, initial_[params.size()].value());
      params.emplace_back(param);
    }
    state_.Enter(params);
    const Arg goes_on = body_(counter_);
    if (!machine_.ok()) return false;
    const std::optional<std::vector<Arg>> results = state_.Leave(outer_symbols);
    if (!results) return false;
    region.results.push_back(machine_.AsValue(goes_on, region));
    for (const Arg& result : *results)
      region.results.push_back(machine_.AsValue(result, region));
    return true;
  }

  // Notes the tensors from outside that the body may pass to its next trip.
  // Returns whether there are new ones.
  bool FindOuterResults(const Block& region) {
    const ValueSet inside = DefinedIn(region);
    machine_.CountSteps(std::ssize(inside));
    const size_t known = outer_results_.size();
    for (size_t i = 1; i < region.params.size(); ++i) {
      if (machine_.builder().TypeOf(region.params[i].get()).number) continue;
      const Identities& identities = machine_.recorder().identities();
      const ValueSet own = identities.Candidates(region.params[i].get());
      for (const Value* value : identities.Candidates(region.results[i])) {
        if (!inside.contains(value) && !own.contains(value))
          outer_results_.insert(value);
      }
    }
    return outer_results_.size() > known;
  }

  // Gives, for each collected value, the view that can stand for all, or None.
  std::vector<Arg> CheckCollected(const Block& region) {
    std::vector<Arg> views;
    for (size_t i = region.params.size(); i < region.results.size(); ++i) {
      views.push_back(AsOneView(machine_, region, *region.results[i], counter_,
                                first_trip_, trips_));
      if (!views.back().is_none() ||
          machine_.builder().TypeOf(region.results[i]).number) {
        continue;
      }
      // A collected tensor is a copy, which later trips could not change.
      Value* root = RootOf(region.results[i]);
      const bool survives =
          !Defines(region, *root) || MayBeAnother(*root) ||
          std::ranges::any_of(
              std::span(region.results).first(region.params.size()),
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
    return views;
  }

  void Finish(const Arg& condition, Block region,
              const std::vector<Arg>& views) {
    SourceBuilder& builder = machine_.builder();
    const bool counted = !trips_.is_none();
    std::vector<Arg> args = {trips_, counted ? Arg() : condition};
    for (const Arg& first : initial_) {
      machine_.CheckShapeKnown(first);
      args.push_back(first);
    }
    Node* loop = builder.block().Append(kLoopOp, std::move(args), {},
                                        builder.location());
    const Block& body = loop->regions.emplace_back(std::move(region));
    if (const Dims lists = state_.CarriedColumns(); !lists.empty())
      loop->attrs.push_back({"lists", lists});
    std::vector<Arg> carried, collected;
    for (const Form& leaf : state_.CarriedLeaves())
      Describe(carried.emplace_back(loop->AddOutput({})).value(), leaf);
    const Arg trips = builder.Inferred(trips_).value_or(Arg());
    Expr count = Expr::Invalid();
    if (trips.kind() == Arg::Kind::kInt) count = Max(trips.expr(), 0);
    for (Form leaf : state_.CollectedLeaves()) {
      leaf.type = {leaf.type.dtype, WithAxis(leaf.type.shape, 0, count)};
      Value* stacked = loop->AddOutput({});
      Describe(stacked, leaf);
      const Arg& view = views[collected.size()];
      collected.push_back(view.is_none() ? stacked : view);
    }
    state_.Finish(carried, collected);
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
  LoopState state_;
  Arg counter_;  // Of the last run.
  std::vector<Arg> initial_;
  ValueSet outer_results_;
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
      const Arg open = limit.value() ? limit : condition;
      const bool general = known ? rest.AsInt() > kMaxTripsWithoutRuns
                                 : !may_assume || !machine.ExampleOf(open);
      const absl::Status problem =
          LoopBuilder(machine, rest, trip, body, general).Run(condition);
      if (problem.ok()) return;
      refused = true;
      if (!known) {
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
