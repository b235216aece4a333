// Resizes along one axis.
#ifndef FERRY_RUNTIME_KERNELS_RESAMPLE_H_
#define FERRY_RUNTIME_KERNELS_RESAMPLE_H_

#include <cmath>
#include <cstdint>

#include "ferry/runtime/kernels/layout.h"
#include "ferry/runtime/kernels/view.h"

namespace ferry::runtime::kernels {

enum class Interpolation : uint8_t { kNearest, kLinear, kCubic };

// The weight of a sample at some distance; `a` shapes the cubic.
FERRY_HD inline double FilterWeight(Interpolation mode, double distance,
                                    double a) {
  const double x = std::fabs(distance);
  if (mode == Interpolation::kLinear) return std::fmax(1 - x, 0.0);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

FERRY_HD inline int64_t ClampIndex(double index, int64_t size) {
  return static_cast<int64_t>(std::fmin(std::fmax(index, 0.0), size - 1.0));
}

struct Resample {
  enum class Nearest : uint8_t { kHalfDown, kHalfUp, kFloor, kCeil };

  FERRY_HD double Round(double x) const {
    switch (nearest) {
      case Nearest::kHalfDown:
        return std::ceil(x - 0.5);
      case Nearest::kHalfUp:
        return std::floor(x + 0.5);
      case Nearest::kFloor:
        return std::floor(x);
      default:
        return std::ceil(x);
    }
  }

  FERRY_HD void operator()(int64_t i) const {
    const int64_t line = i / rows.inner;
    const int64_t start =
        line / out_length * rows.length * rows.inner + i % rows.inner;
    const double x =
        (line % out_length + before) * numerator / denominator + after;
    if (crops && !(x >= 0 && x <= rows.length - 1.0))
      return out.Store(i, outside);
    if (mode == Interpolation::kNearest) {
      // Scales are floats, and runtimes round the coordinate to one as well.
      const int64_t at = ClampIndex(Round(static_cast<float>(x)), rows.length);
      return out.Copy(i, in, start + at * rows.inner);
    }
    const double reach = (mode == Interpolation::kLinear ? 1 : 2) / squeeze;
    const double first = std::floor(x - reach) + 1;
    double sum = 0, total = 0;
    for (int64_t tap = 0; tap < 2 * reach; ++tap) {
      const double at = first + tap;
      const double weight = FilterWeight(mode, (at - x) * squeeze, cubic_a);
      if (weight == 0 || (exclude_outside && (at < 0 || at >= rows.length)))
        continue;
      sum += weight *
             in.Load<double>(start + ClampIndex(at, rows.length) * rows.inner);
      total += weight;
    }
    out.Store(i, sum / total);
  }

  int64_t count;
  Rows rows;  // Of `in`; not empty.
  int64_t out_length;
  View in, out;
  // Output i lies at (i + before) * numerator / denominator + after.
  double before = 0, numerator = 1, denominator = 1, after = 0;
  double squeeze = 1;  // Below 1, it widens the filter against aliasing.
  Interpolation mode;
  Nearest nearest;
  double cubic_a;
  bool exclude_outside, crops;
  double outside;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_RESAMPLE_H_
