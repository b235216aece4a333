#ifndef FERRY_CORE_OPS_SIZE_POLICY_H_
#define FERRY_CORE_OPS_SIZE_POLICY_H_

#include <optional>
#include <string>

#include "ferry/core/ir/program.h"
#include "ferry/core/ops/failure.h"

namespace ferry::ops {

// Settles the conditions on sizes that a program's facts leave open. Whatever
// it accepts becomes one of those facts, and so is declared with the export.
class SizePolicy {
 public:
  explicit SizePolicy(Program& program) : program_(program) {}

  // For a condition without which PyTorch raises an error. It can be assumed,
  // since the export need not be right where the model has no result, unless it
  // leaves a dynamic size only one value.
  std::optional<Failure> Require(const Condition& cond);

  // For a condition on which the operator's meaning depends. The guards of the
  // capture can settle it, and the example if the program's rules allow that.
  std::optional<Failure> Choose(const Condition& cond,
                                const LocationPtr& location, bool& answer);

  // Assumes `cond` if the guards prove it, and returns whether they do.
  bool AssumeIfGuarded(const Condition& cond);

 private:
  // "x:0", for the first input axis that has `symbol` in its size.
  std::string AxisOf(const std::string& symbol) const;
  std::optional<Failure> Fixes(const Condition& cond) const;

  Program& program_;
};

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_SIZE_POLICY_H_
