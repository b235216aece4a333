#ifndef FERRY_CORE_EVAL_STEPPER_H_
#define FERRY_CORE_EVAL_STEPPER_H_

#include <cstddef>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/ir/bindings.h"

namespace ferry::eval {

// A run that has stopped between two nodes.
struct PausedRun {
  size_t next = 0;
  Bindings sizes;
  // Those that a later node reads. The graph's results are not kept.
  absl::flat_hash_map<const Value*, Traced> values;
};

// Runs a program without writes a few nodes at a time, so that many runs can go
// through it side by side.
class Stepper {
 public:
  // `program` must outlive the stepper.
  explicit Stepper(const Program& program);

  PausedRun Start(std::span<const HostTensor> inputs) const;
  // Runs the graph's nodes before the one at `end`.
  absl::Status RunUntil(size_t end, PausedRun& run) const;

 private:
  const Program& program_;
  absl::flat_hash_map<const Node*, std::vector<const Value*>> releases_;
};

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_STEPPER_H_
