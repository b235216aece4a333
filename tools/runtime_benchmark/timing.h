#ifndef FERRY_TOOLS_RUNTIME_BENCHMARK_TIMING_H_
#define FERRY_TOOLS_RUNTIME_BENCHMARK_TIMING_H_

#include <functional>
#include <span>
#include <vector>

#include "ferry/core/tensor/tensor.h"

namespace ferry::benchmark {

struct Timing {
  double least_ms, median_ms;
};

// Runs each contestant twice untimed, and then all in turn for some rounds, so
// that a change in the machine's load touches them alike.
std::vector<Timing> TimeInTurn(
    std::span<const std::function<void()>> contestants, int rounds);

// Floats uniform in [-bound, bound]; other types all ones, which are valid as
// token numbers and as masks.
HostTensor SampleTensor(DType dtype, const Dims& shape, double bound = 1);

// The largest difference, as a share of the largest magnitude in `reference`.
double RelativeDifference(const HostTensor& x, const HostTensor& reference);

}  // namespace ferry::benchmark

#endif  // FERRY_TOOLS_RUNTIME_BENCHMARK_TIMING_H_
