#include "ferry/tools/runtime_benchmark/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>

namespace ferry::benchmark {

std::vector<Timing> TimeInTurn(
    std::span<const std::function<void()>> contestants, int rounds) {
  using Clock = std::chrono::steady_clock;
  std::vector<std::vector<double>> samples(contestants.size());
  for (int round = 0; round < 2; ++round) {
    for (const auto& run : contestants) run();
  }
  for (int round = 0; round < std::max(rounds, 1); ++round) {
    for (size_t i = 0; i < contestants.size(); ++i) {
      const Clock::time_point start = Clock::now();
      contestants[i]();
      samples[i].push_back(
          std::chrono::duration<double, std::milli>(Clock::now() - start)
              .count());
    }
  }
  std::vector<Timing> timings;
  for (std::vector<double>& times : samples) {
    std::ranges::sort(times);
    timings.push_back({times.front(), times[times.size() / 2]});
  }
  return timings;
}

HostTensor SampleTensor(DType dtype, const Dims& shape, double bound) {
  static std::minstd_rand random;
  std::uniform_real_distribution<double> uniform(-bound, bound);
  std::vector<double> values(CountElements(shape).value_or(0), 1);
  if (IsFloat(dtype))
    std::ranges::generate(values, [&] { return uniform(random); });
  return HostTensor::FromDoubles(dtype, shape, values);
}

double RelativeDifference(const HostTensor& x, const HostTensor& reference) {
  if (x.shape() != reference.shape()) return INFINITY;
  const std::vector<double> a = x.ToDoubles(), b = reference.ToDoubles();
  double difference = 0, magnitude = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::isnan(a[i]) != std::isnan(b[i])) return INFINITY;
    difference = std::fmax(difference, std::fabs(a[i] - b[i]));
    magnitude = std::fmax(magnitude, std::fabs(b[i]));
  }
  return difference == 0 ? 0 : difference / magnitude;
}

}  // namespace ferry::benchmark
