#ifndef FERRY_RUNTIME_VERIFY_WORK_H_
#define FERRY_RUNTIME_VERIFY_WORK_H_

// Measures runs of the source in units of work. A unit is at most about a
// nanosecond of one trial on two cores, but it is counted from shapes, so that
// the same model gets the same trials on every machine.

#include <cstdint>
#include <span>

#include "ferry/core/eval/apply.h"
#include "ferry/runtime/options.h"
#include "ferry/runtime/verify/pairing.h"

namespace ferry::verify {

// What the primitive costs in the source and in the export together.
double WorkOf(const Node& primitive, const eval::Invocation& call);

// What a node in a loop of the export costs. Such a loop may do far more than
// the source's, which knows its sizes.
double WorkOf(const runtime::ExecutedNode& node);

// The work of a run, found without computing any large tensor. It is infinite
// from `limit` on, or if a tensor would have more than `max_elements`. Where
// the data decides the work, it may be too low.
double EstimateWork(const Pairing& pairing, std::span<const HostTensor> inputs,
                    double limit, int64_t max_elements, int64_t max_loop_trips);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_WORK_H_
