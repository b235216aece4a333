#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_BRANCHES_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_BRANCHES_H_

#include "absl/functional/function_ref.h"
#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

// Runs an `if`. `branch(true)` runs its first block, and `branch(false)` its
// second. A condition that is only known at run time becomes
//   - a requirement, if one branch raises;
//   - an If, if the states after the two can be joined, if need be with runs
//     and choices;
//   - else an assumption, if the example's sizes answer it.
void RunIf(Machine& machine, const Arg& condition,
           absl::FunctionRef<void(bool)> branch);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_BRANCHES_H_
