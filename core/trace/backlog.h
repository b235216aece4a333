#ifndef FERRY_CORE_TRACE_BACKLOG_H_
#define FERRY_CORE_TRACE_BACKLOG_H_

// Lets a trace run on shapes alone until the model asks for a value. Private.

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/trace/context.h"

namespace ferry::trace {

// As an `eval::KernelHook`: gives results of the right types, without doing any
// real work or any write. Their elements mean nothing. Views are real, and so
// are small results, which lets a wrong index in the example fail at its line.
Arg SkipKernel(const Node& primitive, eval::Invocation& call,
               Arg (*kernel)(const eval::Invocation&));

// The recorded operations whose kernels have been skipped, in order.
class Backlog {
 public:
  // For an input or a constant, whose example is real.
  void AddOperand(const TracedValue& traced);
  // `node` must outlive this.
  void AddCall(const Node& node, uint64_t seed, const TracedValues& results);

  // Whether anything still holds one of the results.
  bool HasLiveResults() const;
  // Runs the operations, and gives the live results their real examples.
  absl::Status Run() &&;

 private:
  struct SkippedCall {
    const Node* node;
    uint64_t seed;
    std::vector<std::weak_ptr<TracedValue>> results;
  };

  std::vector<SkippedCall> calls_;
  absl::flat_hash_map<const Value*, Arg> examples_;
};

}  // namespace ferry::trace

#endif  // FERRY_CORE_TRACE_BACKLOG_H_
