#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_LOOPS_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_LOOPS_H_

#include "absl/functional/function_ref.h"
#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

// Runs one trip, and gives whether the loop goes on.
using LoopBody = absl::FunctionRef<Arg(const Arg& counter)>;

// Runs `body` at most `trips` times, which may be None, while the condition
// holds. The trips that are known to happen are unrolled, up to a limit on the
// nodes that they add; the rest becomes a Loop. That carries each variable and
// item that the body changes, and collects the tensors that it appends to
// lists.
void RunLoop(Machine& machine, const Arg& trips, Arg condition, LoopBody body);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_LOOPS_H_
