// Chooses the inputs to try. judge.cc compares the results.

#include "ferry/runtime/verify/verify.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/runtime/verify/judge.h"
#include "ferry/runtime/verify/size_space.h"

namespace ferry {
namespace verify {
namespace {

// Derived inputs may keep a loop from ending. They get this many trips, times
// what the example needed.
constexpr int64_t kTripsFactor = 100;
constexpr int64_t kMinTrips = 10'000;

class Campaign {
 public:
  Campaign(const Pairing& pairing, Judge& judge, Verification& verification)
      : pairing_(pairing),
        source_(pairing.source),
        judge_(judge),
        verification_(verification),
        space_(pairing, source_.examples),
        example_(source_.examples) {
    Walk(source_.graph, [&](const Node& node) {
      if (!node.Is(kIfOp)) return;
      ifs_.push_back(&node);
      verification.branches.push_back(
          {node.outputs.empty() ? "" : node.output()->name,
           node.location ? *node.location : Location()});
    });
  }

  void Run() {
    if (!CanMakeInputs()) {
      judge_.Skip(
          "made-up inputs",
          HasExample()
              ? "the export takes only inputs that are too large to make up"
              : "the source has no example, and its inputs are too large to "
                "make up");
      return;
    }
    TryExample();
    const std::vector<Bindings> usual = space_.Usual();
    for (const Bindings& point : usual) {
      if (!Differs()) TryDerived(point, point.ToString());
    }
    if (usual.empty() && IsBland(example_) && !Differs())
      TryDerived(space_.base(), "the example, with noise");
    for (const Variation& variation : Variations()) {
      if (Differs() || AllReached()) break;
      const Inputs inputs = Varied(source_, example_, variation);
      if (inputs != example_)
        TryIfNew(absl::StrCat("the example, ", variation.name), inputs);
    }
    if (!Differs() && !AllReached()) {
      for (const Bindings& point : space_.Larger()) {
        if (Differs() || AllReached()) break;
        TryIfNew(point.ToString(), Resized(source_, example_, At(point), 0));
      }
    }
    if (!Differs()) {
      std::ranges::copy(space_.Gaps(), std::back_inserter(verification_.gaps));
    }
  }

 private:
  SizeOfExpr At(const Bindings& point) const {
    return [&](const Expr& size) { return space_.Of(size, point); };
  }

  bool HasExample() const {
    return source_.examples.size() == source_.graph.params.size();
  }

  // The export may declare sizes far beyond the example's.
  bool CanMakeInputs() const {
    constexpr int64_t kMaxElements = 1 << 28;
    for (size_t i = 0; i < source_.graph.params.size(); ++i) {
      Dims shape;
      for (const Expr& size : source_.graph.params[i]->shape())
        shape.push_back(space_.Of(size, space_.base()));
      const int64_t given = HasExample() ? source_.examples[i].numel() : 0;
      if (CountElements(shape).value_or(INT64_MAX) >
          std::max(kMaxElements, given))
        return false;
    }
    return true;
  }

  void TryExample() {
    const Bindings& base = space_.base();
    std::string label = base.ToString();
    const bool invented = !HasExample();
    if (invented) {
      example_ = InventInputs(source_, At(base));
      verification_.notes.emplace_back(
          "The source has no example, so the inputs are made up.");
    }
    const Inputs resized = Resized(source_, example_, At(base), 0);
    if (invented ||
        !std::ranges::equal(resized, example_, {}, &HostTensor::shape,
                            &HostTensor::shape)) {
      if (!invented) example_ = resized;
      TryDerived(base, label.empty() ? "derived inputs" : label);
      return;
    }
    label = label.empty() ? "the example" : label + " (example)";
    judge_.Announce(label);
    const auto expected = pairing_.Evaluate(example_);
    if (expected.ok())
      trips_ = std::max(trips_, expected->loop_trips * kTripsFactor);
    Record(label, example_, expected);
  }

  void TryDerived(const Bindings& point, const std::string& label) {
    judge_.Announce(label);
    Inputs inputs;
    absl::StatusOr<eval::Evaluation> expected;
    for (int caution = 0; caution < kCautionLevels; ++caution) {
      Inputs next = Resized(source_, example_, At(point), caution);
      if (caution > 0 && next == inputs) continue;
      inputs = std::move(next);
      expected = pairing_.Evaluate(inputs, {.max_loop_trips = trips_});
      if (!absl::IsInvalidArgument(expected.status())) break;
    }
    Record(label, inputs, expected);
  }

  void TryIfNew(const std::string& label, const Inputs& inputs) {
    const auto expected = pairing_.Evaluate(inputs, {.max_loop_trips = trips_});
    if (expected.ok() && MarkBranches(*expected))
      judge_.Try(label, inputs, *expected);
  }

  void Record(const std::string& label, const Inputs& inputs,
              const absl::StatusOr<eval::Evaluation>& expected) {
    if (!expected.ok()) {
      judge_.Skip(label, absl::StrCat("the source gives no result: ",
                                      expected.status().message()));
      return;
    }
    MarkBranches(*expected);
    judge_.Try(label, inputs, *expected);
  }

  // Returns whether the run reached a branch for the first time.
  bool MarkBranches(const eval::Evaluation& run) {
    bool fresh = false;
    for (size_t i = 0; i < ifs_.size(); ++i) {
      const auto counts = run.branches.find(ifs_[i]);
      if (counts == run.branches.end()) continue;
      BranchCoverage& branch = verification_.branches[i];
      if (counts->second[0] > 0)
        fresh |= !std::exchange(branch.reached_then, true);
      if (counts->second[1] > 0)
        fresh |= !std::exchange(branch.reached_else, true);
    }
    return fresh;
  }

  bool AllReached() const {
    return std::ranges::all_of(verification_.branches, [](const auto& branch) {
      return branch.reached_then && branch.reached_else;
    });
  }
  bool Differs() const {
    return std::ranges::count(verification_.trials, Outcome::kDiffers,
                              &Trial::outcome) > 0;
  }

  const Pairing& pairing_;
  const Program& source_;
  Judge& judge_;
  Verification& verification_;
  SizeSpace space_;
  Inputs example_;
  std::vector<const Node*> ifs_;
  int64_t trips_ = kMinTrips;
};

}  // namespace
}  // namespace verify

absl::StatusOr<Verification> VerifyExport(const Program& source,
                                          const std::string& path,
                                          const VerifyOptions& options,
                                          const eval::CustomRunner& custom) {
  if (options.devices.empty())
    return absl::InvalidArgumentError("verification needs a device");
  if (!source.examples.empty())
    FERRY_RETURN_IF_ERROR(eval::CheckInputs(source, source.examples));
  FERRY_ASSIGN_OR_RETURN(ModelFile file, ModelFile::Open(path));
  FERRY_ASSIGN_OR_RETURN(verify::Pairing pairing,
                         verify::Pairing::Of(source, file));
  pairing.custom = custom;
  Verification verification;
  const std::vector<std::string> outputs = OutputNames(source);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (std::ranges::count(pairing.outputs, i) == 0)
      verification.gaps.push_back(outputs[i] + ", which the export lacks");
  }
  verify::Judge judge(pairing, options, verification);
  FERRY_RETURN_IF_ERROR(judge.OpenDevices());
  verify::Campaign(pairing, judge, verification).Run();
  return verification;
}

}  // namespace ferry
