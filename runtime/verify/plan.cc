#include "ferry/runtime/verify/plan.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/runtime/verify/summary.h"
#include "ferry/runtime/verify/trial_runner.h"

namespace ferry::verify {
namespace {

using enum TrialResult::Kind;

// What a kind of trial may still spend, in the units of work.h.
struct Budget {
  double work;
  int trials;
};

// Each kind has its own, so that none can crowd out another.
constexpr Budget kUsualBudget = {2e9, 32}, kLargeBudget = {3e9, 8},
                 kRangeEndBudget = {20e9, 16}, kProbeBudget = {1.5e9, 48},
                 kBranchBudget = {10e9, 32}, kThoroughBudget = {INFINITY, 4096};
// A trial that always runs may take this many times the work of the example.
constexpr double kEssentialFactor = 8;
// Just above common block sizes. Unless verification is thorough, the later
// ones are only for models on which they take at most this share of the budget,
// and this many times the work of the example.
constexpr int64_t kLargeSizes[] = {67, 259, 1031}, kThoroughSize = 4099;
constexpr double kCheap = 1.0 / 16, kCheapFactor = 64;
// Of more sizes than this, only the first few are always tried empty.
constexpr size_t kFewSizes = 4;

class Plan {
 public:
  Plan(const Pairing& pairing, const VerifyOptions& options,
       Verification& verification)
      : pairing_(pairing),
        thorough_(options.thorough),
        verification_(verification),
        space_(pairing, pairing.source.examples),
        runner_(pairing, space_, options, verification) {
    if (thorough_)
      usual_ = large_ = range_ends_ = probes_ = branches_ = kThoroughBudget;
  }

  absl::Status Run() {
    FERRY_ASSIGN_OR_RETURN(const bool goes_on, runner_.TryExample());
    if (!goes_on) return absl::OkStatus();
    tried_ = {small_};
    TryOtherSizes();
    TrySmallest();
    TryValues();
    TryAlternatives();
    TryRangeEnds();
    TryLarge(kLargeSizes[0], large_, 1);
    TryBranches();
    TryThresholds();
    TryEachAtOne();
    for (const int64_t size : std::span(kLargeSizes).subspan(1))
      TryLarge(size, usual_, kCheap);
    if (thorough_) TryLarge(kThoroughSize, large_, 1);
    if (!runner_.FoundFault()) ListGaps();
    return runner_.Finish();
  }

 private:
  // A trial that is left out counts as compared if nothing is left to find.
  TrialResult Try(TrialRequest request, Budget& budget, double share = 1) {
    if (runner_.FoundFault()) return {};
    double allowed = budget.work * share;
    if (share <= 2 * kCheap && !thorough_)
      allowed = std::min(allowed, kCheapFactor * runner_.example_work());
    request.max_work = std::max(request.max_work, allowed);
    if (budget.trials <= 0 || request.max_work <= 0) return {kTooCostly};
    TrialResult result = runner_.Try(request);
    budget.work -= result.work;
    budget.trials -= result.work > 0 ? 1 : 0;
    return result;
  }

  // `min_work` is what it may take even if the budget is spent.
  TrialResult TrySizes(const Bindings& point, const std::string& symbol,
                       Budget& budget, double share = 1, double min_work = 0) {
    if (std::ranges::count(tried_, point) > 0) return {};
    TrialResult result =
        Try({point, space_.Label(point, symbol), min_work}, budget, share);
    if (result.compared()) tried_.push_back(point);
    return result;
  }

  double EssentialWork() const {
    return kEssentialFactor * runner_.example_work() + kUsualBudget.work;
  }

  // For sizes at which the source should run.
  void Expect(const TrialResult& result, const Bindings& point) {
    if (result.kind == kTooCostly) left_out_.push_back(space_.Label(point));
    if (result.kind != kInvalid) return;
    runner_.judge().Skip(space_.Label(point), result.why);
    tried_.push_back(point);
  }

  // Also learns which sizes must stay equal, and a cheap point with no size at
  // 1 or equal to another, from which later trials change one size.
  void TryOtherSizes() {
    using enum SizeSpace::EqualSizes;
    TrialResult result;
    Bindings point;
    for (const SizeSpace::EqualSizes ties : {kNone, kSameAxis, kAll}) {
      space_.Tie(ties);
      if (std::exchange(point, space_.Distinct(3)) == point) continue;
      result = TrySizes(point, "", usual_, 1, EssentialWork());
      if (result.compared()) {
        small_ = point;
        break;
      }
    }
    // The source may need larger sizes than it declares.
    for (const SizeSpace::EqualSizes ties : {kNone, kSameAxis, kAll}) {
      if (result.compared()) break;
      space_.Tie(ties);
      point = space_.Distinct(std::nullopt);
      result = TrySizes(point, "", usual_, 1, EssentialWork());
    }
    Expect(result, point);
    smallest_ = space_.Smallest(1);
  }

  // Where the source fails at 0 or 1, there is nothing for the export to match.
  void TrySmallest() {
    TrySizes(smallest_, "", usual_, 1, EssentialWork());
    size_t emptied = 0;
    for (const std::string& symbol : space_.leaders()) {
      if (const auto point = space_.Moved(small_, symbol, 0, 0)) {
        TrySizes(*point, symbol, range_ends_, 1,
                 emptied++ < kFewSizes ? EssentialWork() : 0);
      }
      if (emptied == 2 * kFewSizes && !thorough_) break;
    }
    if (emptied > 1 && runner_.example_work() < usual_.work)
      TrySizes(space_.Smallest(0), "", usual_);
    const Bindings larger = space_.Distinct(std::nullopt);
    if (TrySizes(larger, "", usual_, 0.5).kind == kTooCostly)
      left_out_.push_back(space_.Label(larger));
  }

  std::string WithSizes(std::string_view values) const {
    const std::string sizes = space_.Label(small_);
    return absl::StrCat(sizes, sizes.empty() ? "" : ", ", values);
  }

  void TryValues() {
    if (pairing_.source.graph.params.empty()) return;
    if (small_ == space_.base())
      Try({small_, WithSizes("fresh values"), EssentialWork()}, usual_);
    if (!runner_.fresh().HasMask()) return;
    Try({small_, WithSizes("padded on the left"), EssentialWork(),
         Padding::kLeft},
        usual_);
    Try({small_, WithSizes("padded on the right"),
         small_ == space_.base() ? EssentialWork() : 0, Padding::kRight},
        usual_);
  }

  // A runtime may take another path for each, as for a prompt and a next token.
  void TryAlternatives() {
    const bool pads = runner_.fresh().HasMask();
    for (const Bindings& point : space_.Alternatives(small_)) {
      const std::string label =
          space_.Label(point) + (pads ? ", padded on the left" : "");
      if (Try({point, label, EssentialWork(),
               pads ? Padding::kLeft : Padding::kAny},
              usual_)
              .compared())
        tried_.push_back(point);
    }
  }

  void TryRangeEnds() {
    Bindings all = smallest_;
    std::vector<std::pair<std::string, Bindings>> ends;
    for (const std::string& symbol : space_.leaders()) {
      const std::optional<Bindings> top = space_.Highest(smallest_, symbol);
      if (!top) continue;
      ends.emplace_back(symbol, *top);
      all = space_.Highest(all, symbol).value_or(all);
    }
    if (ends.size() > 1) TrySizes(all, "", range_ends_, kCheap);
    for (const auto& [symbol, top] : ends) {
      const int64_t value = top.values.at(symbol);
      // Sizes of 1 hide faults, so the others are larger if that is cheap.
      if (const auto roomy = space_.Moved(small_, symbol, value, value);
          roomy && !WasTried(symbol, value))
        TrySizes(*roomy, symbol, usual_, kCheap);
      if (!WasTried(symbol, value) &&
          TrySizes(top, symbol, range_ends_).kind == kTooCostly)
        untried_ends_.push_back(absl::StrCat(symbol, "=", value));
    }
  }

  bool WasTried(const std::string& symbol, int64_t from,
                std::optional<int64_t> to = std::nullopt) const {
    return std::ranges::any_of(tried_, [&](const Bindings& point) {
      return Range{from, to.value_or(from)}.Contains(point.values.at(symbol));
    });
  }

  // With the other sizes small if that is affordable, and else at their least.
  TrialResult TryAlone(const std::string& symbol, int64_t from, int64_t to,
                       Budget& budget, double share) {
    if (budget.trials <= 0) return {kTooCostly};
    TrialResult result = {kInvalid};
    for (const Bindings& rest : {small_, smallest_}) {
      if (const auto point = space_.Moved(rest, symbol, from, to)) {
        result = TrySizes(*point, symbol, budget,
                          rest == small_ && space_.leaders().size() > 1
                              ? std::min(share, 2 * kCheap)
                              : share);
      }
      if (result.compared()) break;
    }
    return result;
  }

  void TryLarge(int64_t size, Budget& budget, double share) {
    if (space_.leaders().size() > 1 && size == kLargeSizes[0])
      TrySizes(space_.Distinct(size), "", budget, 2 * kCheap);
    for (const std::string& symbol : space_.leaders()) {
      if (WasTried(symbol, size, 3 * size)) continue;
      if (TryAlone(symbol, size, 2 * size, budget, share).kind == kTooCostly &&
          share == 1)
        left_out_.push_back(absl::StrCat(symbol, "=", size));
    }
  }

  void TryEachAtOne() {
    for (const std::string& symbol : space_.leaders()) {
      if (usual_.trials <= 0) break;
      if (const auto point = space_.Moved(small_, symbol, 1, 1))
        TrySizes(*point, symbol, usual_, 0.25);
    }
  }

  void TryVariation(const Variation& variation, bool seeks_branch) {
    if (variation.enlarges && runner_.uses_f16()) return;
    const auto vary = [&](const SizeOfExpr&, Inputs& inputs) {
      const Inputs plain = inputs;
      inputs = Varied(pairing_.source, plain, variation);
      return inputs != plain;
    };
    Try({.point = space_.base(),
         .label = absl::StrCat("the example, ", variation.name),
         .change = vary,
         .from_example = true,
         .seeks_branch = seeks_branch},
        seeks_branch ? branches_ : probes_);
  }

  void TryBranches() {
    for (const Variation& variation : Variations()) {
      if (!runner_.RanAllBranches()) TryVariation(variation, true);
    }
    // Ever larger sizes, for a branch that depends on one.
    for (int64_t factor = 2; factor <= 1024; factor *= factor < 16 ? 2 : 8) {
      for (const std::string& symbol : space_.leaders()) {
        if (runner_.RanAllBranches() || branches_.trials <= 0) return;
        const int64_t example = space_.base().values.at(symbol);
        const auto point =
            space_.Moved(space_.base(), symbol, example * factor, example);
        if (point) TrySizes(*point, symbol, branches_, 0.25);
      }
    }
  }

  // Puts the numbers that a comparison reads into the sizes and the inputs that
  // it reads, as a fuzzer does with a dictionary.
  void TryThresholds() {
    const Thresholds& thresholds = runner_.thresholds();
    bool has_deep = false;
    // The nearest number of each comparison comes before the next of any.
    std::vector<std::pair<size_t, ComparisonSources>> leads;
    for (size_t i = 0; i < thresholds.size(); ++i) {
      if (!thresholds.HasBothSides(i))
        leads.emplace_back(i, thresholds.SourcesOf(i));
    }
    for (size_t rank = 0; !leads.empty(); ++rank) {
      for (const auto& [index, sources] : leads) {
        has_deep |= sources.is_deep || !sources.inputs.empty();
        if (rank >= sources.constants.size()) continue;
        if (sources.reads_sizes) ProbeSizes(index, sources.constants[rank]);
        for (const size_t input : sources.inputs)
          ProbeValues(index, input, sources.constants[rank]);
      }
      std::erase_if(leads, [&](const auto& entry) {
        return thresholds.HasBothSides(entry.first) ||
               rank >= entry.second.constants.size();
      });
    }
    for (const Variation& variation : Variations()) {
      if (has_deep && variation.on_float != nullptr)
        TryVariation(variation, false);
    }
  }

  void ProbeSizes(size_t threshold, double constant) {
    constexpr double kMaxSize = 1 << 24;
    if (std::fabs(constant) < 2 || std::fabs(constant) > kMaxSize) return;
    for (const int64_t step : {0, 1}) {
      const int64_t size = std::llround(std::fabs(constant)) + step;
      for (const std::string& symbol : space_.leaders()) {
        if (!runner_.thresholds().HasBothSides(threshold) &&
            !WasTried(symbol, size) && probed_.emplace(symbol, size).second)
          TryAlone(symbol, size, size, probes_, 1);
      }
    }
  }

  void ProbeValues(size_t threshold, size_t input, double constant) {
    if (std::fabs(constant) > (runner_.uses_f16() ? 1e3 : 1e7)) return;
    const std::string& name = pairing_.source.graph.params[input]->name;
    const std::vector<double> probes[] = {
        {constant, constant + 1, constant - 1, -constant, 2 * constant},
        {constant},
        {constant + 1},
        {constant - 1}};
    for (const std::vector<double>& values : probes) {
      const std::string label =
          absl::StrCat(name, values.size() > 1 ? " with " : " all ", values[0]);
      if (runner_.thresholds().HasBothSides(threshold) ||
          !probed_.emplace(label, 0).second)
        continue;
      const auto insert = [&](const SizeOfExpr& size_of, Inputs& inputs) {
        return runner_.fresh().Insert(values, input, size_of, inputs);
      };
      Try({.point = small_, .label = WithSizes(label), .change = insert},
          probes_);
    }
  }

  void ListGaps() {
    std::ranges::copy(space_.Gaps(tried_),
                      std::back_inserter(verification_.gaps));
    if (!untried_ends_.empty()) {
      verification_.gaps.push_back(absl::StrCat(
          Abridged(untried_ends_), ": this end of the declared range ",
          thorough_ ? "does not fit in memory"
                    : "is beyond the work budget, which --thorough lifts"));
    }
    if (!left_out_.empty() && !thorough_) {
      runner_.judge().Note(
          absl::StrCat("The work budget left out trials such as ",
                       left_out_.back(), "; --thorough runs them."));
    }
  }

  const Pairing& pairing_;
  bool thorough_;
  Verification& verification_;
  SizeSpace space_;
  TrialRunner runner_;
  Budget usual_ = kUsualBudget, large_ = kLargeBudget,
         range_ends_ = kRangeEndBudget, probes_ = kProbeBudget,
         branches_ = kBranchBudget;
  Bindings small_ = space_.base();
  Bindings smallest_;  // With no size at 0.
  std::vector<Bindings> tried_;
  std::set<std::pair<std::string, int64_t>> probed_;
  std::vector<std::string> left_out_, untried_ends_;
};

}  // namespace

absl::Status RunTrials(const Pairing& pairing, const VerifyOptions& options,
                       Verification& verification) {
  return Plan(pairing, options, verification).Run();
}

}  // namespace ferry::verify
