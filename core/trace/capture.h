#ifndef FERRY_CORE_TRACE_CAPTURE_H_
#define FERRY_CORE_TRACE_CAPTURE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ferry/core/ir/program.h"
#include "ferry/core/ir/unique_names.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/core/trace/context.h"

namespace ferry::trace {

// Runs operations on the example, and records them as ATen nodes.
class Capture : public Context {
 public:
  // `program` has its inputs and examples, and must outlive this.
  Capture(Program& program, SizeOblivious policy);
  ~Capture() override;

  const TracedValues& inputs() const { return inputs_; }
  absl::Status Finish(const TracedValues& results);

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
    LocationPtr written;  // Where the model first writes to it, if it does.
  };

  TracedPtr Traced(Arg example, Value* value,
                   const LocationPtr& location) const;
  // The result of an unrecorded operation, marked so that it is not lifted.
  TracedPtr Temporary(const TracedPtr& traced) const;
  // The same traced value, with a stand-in for each tensor from outside.
  TracedPtr AsGraphValue(const TracedPtr& traced);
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
};

}  // namespace ferry::trace

#endif  // FERRY_CORE_TRACE_CAPTURE_H_
