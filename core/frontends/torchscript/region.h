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
// what it learned about sizes, and takes its error out of the machine.
Outcome RunInRegion(Machine& machine, Block& block,
                    absl::FunctionRef<void()> code);

// Tells the inference of types that a condition on sizes has this answer.
void Learn(Machine& machine, const Arg& condition, bool answer);
// Records that the graph is the model only where it has.
void Assume(Machine& machine, const Arg& condition, bool answer);

// A value with the type of `like`, for a path on which it is never read.
Arg Placeholder(Machine& machine, const Arg& like);

// Fails if a dict that is copied out of a region has keys made at run time.
void CheckKeysCanLeave(Machine& machine, const Entries& entries);

// Whether a value can have either type. One that is unknown can be anything.
bool AreCompatible(const Type& a, const Type& b);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_REGION_H_
