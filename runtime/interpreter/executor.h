#ifndef FERRY_RUNTIME_INTERPRETER_EXECUTOR_H_
#define FERRY_RUNTIME_INTERPRETER_EXECUTOR_H_

#include <cstdint>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/runtime/interpreter/plan.h"
#include "ferry/runtime/interpreter/planner.h"
#include "ferry/runtime/interpreter/stopwatch.h"
#include "ferry/runtime/options.h"

namespace ferry::runtime {

// The error that `c` holds, if any.
absl::Status StatusOf(const Compute& c);

// One run of a model. If the observer stops it, the result is an error and the
// report says `stopped`.
class Executor {
 public:
  struct Environment {
    Planner& planner;
    Device& device;
    Device& host;  // The same as `device` on the CPU.
    int64_t max_loop_trips;
    uint64_t& draws;
    const RunOptions& options;
    RunReport& report;
    Stopwatch* stopwatch;  // Optional.
  };

  explicit Executor(const Environment& setting) : setting_(setting) {}

  absl::StatusOr<Values> RunRoutine(Routine& routine, Values inputs);

 private:
  using Frame = std::vector<Value>;
  using Inputs = std::span<const Value* const>;

  absl::StatusOr<Values> RunGraph(Graph& graph, Values inputs, Frame& frame);
  // Runs the first of `steps`, and gives how many of them that has computed.
  absl::StatusOr<size_t> RunStep(std::span<Step> steps, Frame& frame);
  absl::Status Observe(const Step& step, Inputs inputs, const Values& outputs);
  // What the step's product may compute along with its result.
  Epilogue EpilogueFor(const Step& step, const Frame& frame) const;
  // An input that the step's result may overwrite, or null.
  const Tensor* Reusable(const Step& step, const Frame& frame) const;
  absl::StatusOr<Values> Evaluate(Step& step, Inputs inputs, Frame& frame,
                                  Epilogue& epilogue);
  absl::StatusOr<Values> RunOperator(const Step& step, Inputs inputs,
                                     const Frame& frame, Epilogue& epilogue);
  absl::StatusOr<Values> RunOnHost(const Step& step, Inputs inputs);
  absl::StatusOr<Values> RunFunction(Step& step, Inputs inputs);
  absl::Status CountTrip();

  // In control_flow.cc.
  absl::StatusOr<Values> RunIf(Step& step, Call& c, Frame& frame);
  absl::StatusOr<Values> RunLoop(Step& step, Call& c, Frame& frame);
  absl::StatusOr<Values> RunScan(Step& step, Call& c, Frame& frame);

  Environment setting_;
  int depth_ = -1;
  // The outermost standard function that is running. Its nodes are not the
  // model's, so nobody is told of them.
  const Step* standard_function_ = nullptr;
  int64_t trips_ = 0;
  std::unordered_map<const Step*, size_t> branch_entries_;
  std::set<std::string> reported_on_host_;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_INTERPRETER_EXECUTOR_H_
