#ifndef FERRY_RUNTIME_VERIFY_TRIAL_RUNNER_H_
#define FERRY_RUNTIME_VERIFY_TRIAL_RUNNER_H_

#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ferry/runtime/verify/fresh_inputs.h"
#include "ferry/runtime/verify/judge.h"
#include "ferry/runtime/verify/size_space.h"
#include "ferry/runtime/verify/thresholds.h"
#include "ferry/runtime/verify/weights.h"

namespace ferry::verify {

// One trial, as the plan asks for it.
struct TrialRequest {
  Bindings point;
  std::string label;
  // It is left out if it would take more than this; work.h has the unit.
  double max_work = 0;
  Padding padding = Padding::kAny;
  // For a probe, changes the values, and returns false if it has none to make.
  std::function<bool(const SizeOfExpr&, Inputs&)> change;
  // Whether `change` starts from the example's values, and not from fresh ones.
  bool from_example = false;
  // Whether the export runs only if the source reaches a branch anew.
  bool seeks_branch = false;
};

struct TrialResult {
  enum class Kind : uint8_t {
    kCompared,
    kTooCostly,
    kInvalid,  // The source gives no result, or none that was sought.
  };

  bool compared() const { return kind == Kind::kCompared; }

  Kind kind = Kind::kCompared;
  double work = 0;
  std::string why;  // For kInvalid.
};

// Makes valid inputs for each trial, runs the source on them, and hands both to
// the judge.
class TrialRunner {
 public:
  // The arguments must outlive the runner.
  TrialRunner(const Pairing& pairing, const SizeSpace& space,
              const VerifyOptions& options, Verification& verification);

  // Comes first. Nothing more can be tried if it gives false or an error.
  absl::StatusOr<bool> TryExample();
  TrialResult Try(const TrialRequest& request);
  // Comes last, as trials show what the source computes from its weights.
  absl::Status Finish();

  bool FoundFault() const;
  // On inputs that are not empty, as only those show what a branch computes.
  bool RanAllBranches() const { return ran_.size() == 2 * ifs_.size(); }
  double example_work() const { return example_work_; }
  const FreshInputs& fresh() const { return *fresh_; }
  const Thresholds& thresholds() const { return thresholds_; }
  Judge& judge() { return judge_; }
  // Whether the source or the export computes in f16, which soon overflows.
  bool uses_f16() const { return uses_f16_; }

 private:
  SizeOfExpr At(const Bindings& point) const;
  int64_t InputElements(const Bindings& point) const;
  Inputs Candidate(const TrialRequest& request, int attempt);
  // Goes through ever more cautious values, from this attempt on.
  TrialResult TryFrom(const TrialRequest& request, int attempt);
  double Estimate(const TrialRequest& request);
  bool IsAffordable(const TrialRequest& request);
  // Adds its work to `work`, and gives up at `max_work`.
  absl::StatusOr<eval::Evaluation> Evaluate(const Inputs& inputs,
                                            double max_work, double& work,
                                            RoleFinder* roles = nullptr);
  // Whether an input is empty that is not in the example.
  bool IsNewlyEmpty(const Inputs& inputs) const;
  // Returns whether the run reached a branch for the first time.
  bool MarkBranches(const Inputs& inputs, const eval::Evaluation& run);

  const Pairing& pairing_;
  const SizeSpace& space_;
  const VerifyOptions& options_;
  Verification& verification_;
  Thresholds thresholds_;
  Judge judge_;
  std::optional<WeightAudit> weights_;
  std::optional<FreshInputs> fresh_;
  std::vector<const Node*> ifs_;
  std::set<std::pair<const Node*, int>> ran_;
  // What estimates have shown of each point: its work is above `exceeds`, and
  // at most `fits`. Many trials share a point.
  struct WorkBounds {
    double exceeds = 0, fits = INFINITY;
  };
  std::map<std::map<std::string, int64_t>, WorkBounds> work_bounds_;
  int64_t max_elements_;
  int64_t max_trips_;
  double example_work_ = 0;
  bool example_is_finite_ = true;
  bool example_is_certain_ = true;
  bool uses_f16_ = false;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_TRIAL_RUNNER_H_
