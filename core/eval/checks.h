#ifndef FERRY_CORE_EVAL_CHECKS_H_
#define FERRY_CORE_EVAL_CHECKS_H_

// Whether the values of a run meet the conditions of its program.

#include <span>

#include "absl/status/statusor.h"
#include "ferry/core/eval/evaluate.h"

namespace ferry::eval {

// The condition of `node`, which must have one element.
absl::StatusOr<bool> Truthy(const Traced& condition, const Node& node);

// For an Assume node, and for a check of an elaborated program.
absl::Status CheckAssumption(const Node& node, std::span<const Arg> args);
absl::Status CheckCondition(const Node& node, const Arg& condition);

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_CHECKS_H_
