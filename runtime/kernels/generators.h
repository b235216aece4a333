// Kernels without an input.
#ifndef FERRY_RUNTIME_KERNELS_GENERATORS_H_
#define FERRY_RUNTIME_KERNELS_GENERATORS_H_

#include <cmath>
#include <cstdint>
#include <numbers>

#include "ferry/runtime/kernels/view.h"

namespace ferry::runtime::kernels {

struct Iota {
  FERRY_HD void operator()(int64_t i) const { out.Store(i, i); }

  int64_t count;
  View out;
};

// Each element hashes its own index, so all devices draw the same numbers.
struct Random {
  // SplitMix64.
  FERRY_HD static uint64_t Draw(uint64_t seed, uint64_t position) {
    uint64_t bits = seed + (position + 1) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }
  // In [0, 1), also once it is rounded to `precision` bits.
  FERRY_HD double Uniform(int64_t position, int precision) const {
    return std::ldexp(
        static_cast<double>(Draw(seed, position) >> (64 - precision)),
        -precision);
  }

  FERRY_HD void operator()(int64_t i) const {
    const int precision = out.dtype == DType::kF64   ? 53
                          : out.dtype == DType::kF32 ? 24
                          : out.dtype == DType::kF16 ? 11
                                                     : 8;
    const double draw =
        normal ? std::sqrt(-2 * std::log(1 - Uniform(2 * i, 53))) *
                     std::cos(2 * std::numbers::pi * Uniform(2 * i + 1, 53))
               : Uniform(i, precision);
    out.Store(i, shift + scale * draw);
  }

  int64_t count;
  View out;
  uint64_t seed;
  bool normal;
  double shift, scale;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_GENERATORS_H_
