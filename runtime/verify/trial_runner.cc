#include "ferry/runtime/verify/trial_runner.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/runtime/verify/summary.h"
#include "ferry/runtime/verify/work.h"

namespace ferry::verify {
namespace {

using enum TrialResult::Kind;

// Made-up inputs may keep a loop from ending. They get this many trips, times
// what the example needed.
constexpr int64_t kTripsFactor = 100, kMinTrips = 10'000;
// Of one tensor. The evaluator holds several doubles for each element.
constexpr int64_t kMaxElements = 1 << 26, kBytesPerElement = 128;
// The inputs together may be this much larger, as those of a cache are.
constexpr int64_t kInputsFactor = 2;
// Larger inputs are not made only to estimate the work.
constexpr int64_t kSmallInputs = 1 << 16;
// The work of making an input's element, and of comparing an output's.
constexpr double kInputElement = 10, kOutputElement = 10;
// Fresh values, then fresh ids and masks alone, then ever closer to the
// example.
constexpr int kFreshAttempts = 2, kAttempts = kFreshAttempts + kCautionLevels;

bool IsFinite(const eval::Evaluation& run) {
  return std::ranges::all_of(run.outputs, [](const HostTensor& x) {
    return !IsFloat(x.dtype()) || !IsArithmetic(x.dtype()) ||
           std::ranges::all_of(x.ToDoubles(), [](double value) {
             return std::isfinite(value);
           });
  });
}

std::string NoResult(const absl::Status& status) {
  return absl::StrCat("the source gives no result: ", status.message());
}

}  // namespace

TrialRunner::TrialRunner(const Pairing& pairing, const SizeSpace& space,
                         const VerifyOptions& options,
                         Verification& verification)
    : pairing_(pairing),
      space_(space),
      options_(options),
      verification_(verification),
      thresholds_(pairing),
      judge_(pairing, options, thresholds_, verification),
      max_elements_(options.thorough ? sysconf(_SC_PHYS_PAGES) * getpagesize() /
                                           kBytesPerElement
                                     : kMaxElements),
      max_trips_(kMinTrips),
      uses_f16_(pairing.half_precision || options.precision == DType::kF16) {
  Walk(pairing.source.graph, [&](const Node& node) {
    if (!node.Is(kIfOp)) return;
    ifs_.push_back(&node);
    verification.branches.push_back(
        {node.outputs.empty() ? "" : node.output()->name,
         node.location ? *node.location : Location()});
  });
}

SizeOfExpr TrialRunner::At(const Bindings& point) const {
  return [&](const Expr& size) { return space_.Of(size, point); };
}

int64_t TrialRunner::InputElements(const Bindings& point) const {
  constexpr int64_t kCountless = int64_t{1} << 56;
  int64_t count = 0;
  for (const auto& input : pairing_.source.graph.params) {
    count = std::min(
        count + CountElements(ShapeAt(*input, At(point))).value_or(kCountless),
        kCountless);
  }
  return count;
}

absl::StatusOr<bool> TrialRunner::TryExample() {
  // The export may declare sizes far beyond the example's.
  constexpr int64_t kMaxMadeUp = 1 << 28;
  FERRY_RETURN_IF_ERROR(judge_.OpenDevices());
  const Program& source = pairing_.source;
  const Bindings& base = space_.base();
  Inputs example = source.examples;
  const bool invented = example.size() != source.graph.params.size();
  bool as_given = !invented;
  for (size_t i = 0; as_given && i < example.size(); ++i)
    as_given = example[i].shape() == ShapeAt(*source.graph.params[i], At(base));
  if (!as_given && !options_.expected.empty()) {
    return absl::InvalidArgumentError(
        invented ? "expected outputs are given, but no example that they are "
                   "for; add --inputs"
                 : "expected outputs are given, but the export does not take "
                   "the sizes of the example that they are for");
  }
  if (!as_given && InputElements(base) > kMaxMadeUp) {
    judge_.Skip("made-up inputs",
                invented ? "the source has no example, and its inputs are too "
                           "large to make up"
                         : "the export takes only inputs that are too large to "
                           "make up");
    return false;
  }
  if (invented) {
    example = MakeUpInputs(source, At(base));
    judge_.Note(
        "The source has no example that Ferry can read, so the inputs are "
        "made up. --inputs gives real ones.");
  } else if (!as_given) {
    example = Resized(source, example, At(base), 0);
  }
  std::string label = space_.Label(base);
  if (as_given) label = label.empty() ? "the example" : label + " (example)";
  if (label.empty()) label = "derived inputs";

  judge_.Announce("the weights");
  weights_.emplace(pairing_);
  judge_.Announce(label);
  RoleFinder roles(source, example);
  const absl::Cleanup abandon = [this] { judge_.AbandonEarlyRun(); };
  if (as_given) judge_.StartEarly(example, INFINITY);
  const auto run = Evaluate(example, INFINITY, example_work_, &roles);
  fresh_.emplace(source, example, roles.Roles());
  if (run.ok()) {
    max_trips_ = std::max(max_trips_, run->loop_trips * kTripsFactor);
    example_is_finite_ = IsFinite(*run);
    for (const eval::Fidelity& fidelity : run->fidelities)
      uses_f16_ |= fidelity.coarsest == DType::kF16;
  }
  if (as_given && !run.ok()) {
    judge_.Skip(label, NoResult(run.status()));
    // The witness needs no source, as for an operator that the evaluator lacks.
    eval::Evaluation witness = {.outputs = options_.expected};
    for (const HostTensor& output : witness.outputs)
      witness.fidelities.push_back(
          eval::Fidelity().With({.coarsest = output.dtype()}));
    if (!witness.outputs.empty()) {
      judge_.Try(std::string(kExpectedTrial), example, witness,
                 Judge::Purpose::kUsual, INFINITY);
    }
  } else if (as_given || (run.ok() && !run->undefined)) {
    MarkBranches(example, *run);
    example_is_certain_ =
        !judge_.Try(label, example, *run, Judge::Purpose::kExample, INFINITY)
             .too_uncertain;
  } else {
    example_is_finite_ = true;
    const TrialResult result = Try({base, label, INFINITY});
    if (!result.compared()) judge_.Skip(label, result.why);
  }
  return true;
}

absl::StatusOr<eval::Evaluation> TrialRunner::Evaluate(const Inputs& inputs,
                                                       double max_work,
                                                       double& work,
                                                       RoleFinder* roles) {
  const double limit = work + max_work;
  thresholds_.set_counting(!IsNewlyEmpty(inputs));
  const auto hook = [&](const Node& primitive, eval::Invocation& call,
                        Arg (*kernel)(const eval::Invocation&)) -> Arg {
    work += WorkOf(primitive, call);
    call.out_of_memory = work > limit;
    if (call.out_of_memory) return {};
    weights_->See(primitive, call);
    judge_.SeePrimitive(primitive, call);
    if (roles != nullptr) roles->SeePrimitive(primitive, call);
    Arg result = kernel(call);
    thresholds_.SeePrimitive(primitive, call, result);
    return result;
  };
  const auto observer = [&](const Node& node, auto, auto results) {
    thresholds_.SeeNode(node);
    if (roles != nullptr) roles->SeeNode(node, results);
  };
  auto run = pairing_.Evaluate(
      inputs,
      {.observer = observer,
       .hook = hook,
       .max_loop_trips =
           roles != nullptr ? eval::Options().max_loop_trips : max_trips_});
  for (size_t i = 0; run.ok() && i < run->outputs.size(); ++i)
    work += kOutputElement * run->outputs[i].numel();
  return run;
}

double TrialRunner::Estimate(const TrialRequest& request) {
  const int64_t elements = InputElements(request.point);
  const double making = kInputElement * elements;
  const int64_t max_elements =
      std::max(max_elements_, 2 * InputElements(space_.base()));
  if (elements > kInputsFactor * max_elements || making > request.max_work)
    return INFINITY;
  const Program& source = pairing_.source;
  Inputs inputs;
  for (size_t i = 0; i < source.graph.params.size(); ++i) {
    const Value& input = *source.graph.params[i];
    const Dims shape = ShapeAt(input, At(request.point));
    inputs.push_back(
        *CountElements(shape) > kSmallInputs
            ? BroadcastZeros(input.dtype(), shape)
            : Resized(source, fresh_->example(), i, At(request.point), 0));
  }
  return making + EstimateWork(pairing_, inputs, request.max_work - making,
                               max_elements, max_trips_);
}

Inputs TrialRunner::Candidate(const TrialRequest& request, int attempt) {
  const SizeOfExpr size_of = At(request.point);
  if (request.from_example && request.point == space_.base())
    return fresh_->example();
  if (attempt < kFreshAttempts && !request.from_example)
    return fresh_->Draw(size_of, request.padding, attempt == 0);
  return Resized(pairing_.source, fresh_->example(), size_of,
                 std::max(attempt - kFreshAttempts, 0));
}

bool TrialRunner::IsAffordable(const TrialRequest& request) {
  if (request.point == space_.base()) return example_work_ <= request.max_work;
  WorkBounds& bounds = work_bounds_[request.point.values];
  if (request.max_work <= bounds.exceeds) return false;
  if (std::isinf(bounds.fits) || request.max_work < bounds.fits) {
    const double work = Estimate(request);
    if (std::isinf(work)) {
      bounds.exceeds = request.max_work;
      return false;
    }
    bounds.fits = work;
  }
  return true;
}

TrialResult TrialRunner::Try(const TrialRequest& request) {
  if (!IsAffordable(request)) return {kTooCostly};
  judge_.Announce(request.label);
  return TryFrom(request, 0);
}

TrialResult TrialRunner::TryFrom(const TrialRequest& request, int attempt) {
  // The estimate misses work that the data decides, so a run has a limit too.
  constexpr double kOverrun = 2;
  TrialResult result;
  // The best so far; a result that is infinite or undefined shows little.
  Inputs inputs, last;
  std::optional<eval::Evaluation> best;
  double run_work = 0;
  const absl::Cleanup abandon = [this] { judge_.AbandonEarlyRun(); };
  for (; attempt < (request.change ? 1 : kAttempts); ++attempt) {
    Inputs next = Candidate(request, attempt);
    if (request.change && !request.change(At(request.point), next))
      return {kInvalid};
    if (!last.empty() && next == last) continue;
    last = next;
    run_work = kInputElement * InputElements(request.point);
    // Fresh values mostly suit the source. A probe's often do not.
    if (attempt == 0 && !request.change) {
      judge_.StartEarly(next, kOverrun * request.max_work);
    } else {
      judge_.AbandonEarlyRun();
    }
    auto run = Evaluate(next, kOverrun * request.max_work, run_work);
    result.work += run_work;
    if (!run.ok()) {
      result.kind =
          absl::IsResourceExhausted(run.status()) ? kTooCostly : kInvalid;
      result.why = NoResult(run.status());
      // Other values may end a loop, but they make no operator cheaper.
      if (absl::IsUnimplemented(run.status()) ||
          run_work > kOverrun * request.max_work)
        break;
      continue;
    }
    const bool sound =
        !run->undefined && (!example_is_finite_ || IsFinite(*run));
    if (!sound && request.change) return {kInvalid, result.work};
    if (sound || !best || attempt == kFreshAttempts) {
      inputs = std::move(next);
      best = *std::move(run);
    }
    if (sound) break;
  }
  if (!best) return result;
  last.clear();
  const bool reached_branch = MarkBranches(inputs, *best);
  if (request.seeks_branch && !reached_branch) return {kInvalid, result.work};
  // Made-up values can be far worse conditioned than real ones. Then those
  // closer to the example take their place.
  const bool replaceable =
      request.change ? !reached_branch
                     : attempt < kFreshAttempts && example_is_certain_;
  using enum Judge::Purpose;
  Judge::Purpose purpose = replaceable ? kTentative : kUsual;
  if (!pairing_.declares_sizes && IsNewlyEmpty(inputs)) purpose = kUndeclared;
  const auto [reruns, too_uncertain, loop_work] = judge_.Try(
      request.label, inputs, *best, purpose, kOverrun * request.max_work);
  if (std::isinf(loop_work))
    return {kTooCostly, result.work + request.max_work};
  // A run of the source is about half of a trial.
  const double work = result.work + loop_work + reruns * run_work / 2;
  if (purpose != kTentative || !too_uncertain || request.change)
    return {kCompared, work};
  result = TryFrom(request, kFreshAttempts);
  result.work += work;
  return result;
}

bool TrialRunner::MarkBranches(const Inputs& inputs,
                               const eval::Evaluation& run) {
  const size_t before = ran_.size();
  const bool is_empty = IsNewlyEmpty(inputs);
  for (size_t i = 0; i < ifs_.size(); ++i) {
    const auto counts = run.branches.find(ifs_[i]);
    if (counts == run.branches.end()) continue;
    BranchCoverage& branch = verification_.branches[i];
    branch.reached_then |= counts->second[0] > 0;
    branch.reached_else |= counts->second[1] > 0;
    for (const int side : {0, 1}) {
      if (counts->second[side] > 0 && !is_empty) ran_.emplace(ifs_[i], side);
    }
  }
  return ran_.size() > before;
}

bool TrialRunner::IsNewlyEmpty(const Inputs& inputs) const {
  for (size_t i = 0; fresh_ && i < inputs.size(); ++i) {
    if (inputs[i].numel() == 0 && fresh_->example()[i].numel() > 0) return true;
  }
  return false;
}

bool TrialRunner::FoundFault() const {
  return std::ranges::count(verification_.trials, Outcome::kDiffers,
                            &Trial::outcome) > 0;
}

absl::Status TrialRunner::Finish() {
  FERRY_RETURN_IF_ERROR(judge_.damage());
  judge_.Finish();
  if (!weights_) return absl::OkStatus();
  if (FoundFault()) {
    // One block says more than the node that reads it.
    if (const auto block = weights_->quantized().Difference(true))
      verification_.divergence = block;
    return absl::OkStatus();
  }
  // With a tolerance of their own, users compare outputs and nothing else.
  if (options_.rtol || options_.atol) return absl::OkStatus();
  if (const std::optional<Divergence> difference = weights_->Difference()) {
    judge_.Reject("the stored weights", *difference);
  } else if (const auto tables = weights_->UnmatchedTables(); !tables.empty()) {
    verification_.gaps.push_back(
        absl::StrCat("the rows of ", Abridged(tables),
                     " that no input read, as the source has no such table"));
  }
  return absl::OkStatus();
}

}  // namespace ferry::verify
