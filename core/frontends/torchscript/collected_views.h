#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_COLLECTED_VIEWS_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_COLLECTED_VIEWS_H_

// What a Loop collects is a copy, but in PyTorch a list of views goes on
// sharing memory with their base. These make writes pass between the two, where
// they can. SharedMemory refuses the other cases.

#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

// If each trip of `body` gives the next slice of one outer tensor, as `x[:, i]`
// does, this gives all `trips` of them as one view. Otherwise None. `counter`
// is the body's number for its trip, which counts from `first_trip`.
Arg AsOneView(Machine& machine, const Block& body, const Value& collected,
              const Arg& counter, int64_t first_trip, const Arg& trips);

// Moves each Loop that only collects views past the writes that come before
// the first use of its results.
void CollectViewsAfterWrites(Block& block);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_COLLECTED_VIEWS_H_
