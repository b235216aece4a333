#ifndef FERRY_CORE_OPS_ATEN_ITERATION_H_
#define FERRY_CORE_OPS_ATEN_ITERATION_H_

#include <functional>
#include <vector>

#include "ferry/core/ops/builder.h"

namespace ferry::ops {

// What an algorithm carries from step to step. Types and shapes stay the same.
using State = std::vector<Val>;

// Makes `count` steps in a loop of the graph, or fewer if `goes_on` is given
// and turns false after one. A step gets its number as an i64[].
State Iterate(const Arg& count, const State& initial,
              const std::function<State(const Val& step, const State&)>& next,
              const std::function<Val(const State&)>& goes_on = nullptr);

// The running totals along an axis under an associative operation, in
// logarithmically many steps. The tensors of the state have one shape.
State RunningTotals(
    const State& items, int64_t axis,
    const std::function<State(const State& earlier, const State& later)>& join);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_ATEN_ITERATION_H_
