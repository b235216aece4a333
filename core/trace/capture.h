#ifndef FERRY_CORE_TRACE_CAPTURE_H_
#define FERRY_CORE_TRACE_CAPTURE_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ferry/core/ir/program.h"
#include "ferry/core/ir/unique_names.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/core/trace/backlog.h"
#include "ferry/core/trace/context.h"
#include "ferry/core/trace/trace.h"

namespace ferry::trace {

// Records operations as ATen nodes. It finds only the types of their results,
// until the model needs a value. From then on it runs them on the example.
class Capture : public Context {
 public:
  // `program` has its inputs and examples, and must outlive this.
  Capture(Program& program, SizeOblivious policy,
          SizesFromData sizes_from_data);
  ~Capture() override;

  const TracedValues& inputs() const { return inputs_; }
  absl::Status Finish(const TracedValues& results);
  // For when the model has returned: the tensors that it has kept get elements.
  absl::Status ComputeLiveExamples();

  absl::Status ComputeExamples() override;
  absl::StatusOr<TracedPtr> Call(const Invocation& call) override;
  absl::StatusOr<bool> Branch(const TracedPtr& condition,
                              std::optional<bool> fallback) override;
  absl::StatusOr<Arg> ReadExample(const TracedPtr& traced,
                                  const LocationPtr& location) override;
  absl::StatusOr<TracedValues> If(const TracedPtr& condition, const Body& then,
                                  const Body& otherwise,
                                  const LocationPtr& location) override;
  absl::StatusOr<TracedValues> Loop(const TracedValues& args, const Body& body,
                                    const LocationPtr& location) override;

 private:
  // A tensor from outside the trace, and the constant that stands for it.
  struct CapturedTensor {
    TracedPtr original, stand_in;
    HostTensor elements;  // The original's.
    bool widens = false;  // Whether each use converts the stand-in to f32.
    LocationPtr written;  // Where the model first writes to it, if it does.
  };

  TracedPtr Traced(Arg example, Value* value,
                   const LocationPtr& location) const;
  // The result of an unrecorded operation, marked so that it is not lifted.
  TracedPtr Temporary(const TracedPtr& traced) const;
  // The same traced value, with a stand-in for each tensor from outside.
  TracedPtr AsGraphValue(const TracedPtr& traced);
  CapturedTensor Lift(const TracedPtr& original);
  TracedPtr Widened(const TracedPtr& stand_in);
  // On shapes alone, if that is enough.
  absl::StatusOr<TracedPtr> RunOrSkip(const Invocation& call,
                                      eval::Effects& effects);
  TracedPtr RecordCall(const Invocation& call, const TracedPtr& result,
                       uint64_t seed);
  // Before the model reads this value.
  absl::Status ComputeExampleOf(const TracedValue& traced);
  absl::Status CheckWrites() const;
  // Gives `node` an output for each of `results`, and the traced values that
  // hold them.
  TracedValues AddOutputs(Node& node, const TracedValues& results);
  absl::Status Return(const TracedValues& results, const LocationPtr& location);
  absl::StatusOr<TracedValues> Record(Block& region, const Body& body,
                                      const std::vector<Arg>& params,
                                      const LocationPtr& location);
  bool Proves(const TracedPtr& condition, bool answer);

  Program& program_;
  SizeOblivious policy_;
  Block* block_;
  std::vector<std::shared_ptr<Scope>> scopes_;  // All that there have been.
  std::shared_ptr<Scope> scope_;
  TracedValues inputs_;
  std::map<const TracedValue*, CapturedTensor> captured_;
  UniqueNames names_;
  // While positive, operations run without being recorded.
  int unrecorded_ = 0;
  // Empty once the examples are real.
  std::optional<Backlog> backlog_ = Backlog();
  SizesFromData sizes_from_data_;
  bool has_guessed_sizes_ = false;
};

}  // namespace ferry::trace

#endif  // FERRY_CORE_TRACE_CAPTURE_H_
