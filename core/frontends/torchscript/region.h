#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_REGION_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_REGION_H_

// What branches and loops have in common.

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

// What running some code into a block of its own came to.
struct Outcome {
  Heap::Changes changes;
  absl::Status status;
};

// Runs `code` with its nodes going to `block`, then undoes its edits, forgets
// what it learned about sizes and flags, and takes its error out of the
// machine.
Outcome RunInRegion(Machine& machine, Block& block,
                    absl::FunctionRef<void()> code);

// Notes that a condition has this answer, also for the inference of types.
void Learn(Machine& machine, const Arg& condition, bool answer);
// Records that the graph is the model only where it has.
void Assume(Machine& machine, const Arg& condition, bool answer);

// Whether a value can have either type. One that is unknown can be anything.
bool AreCompatible(const Type& a, const Type& b);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_REGION_H_
