#ifndef FERRY_RUNTIME_KERNELS_FOURIER_H_
#define FERRY_RUNTIME_KERNELS_FOURIER_H_

#include <cmath>
#include <cstdint>
#include <numbers>

#include "ferry/runtime/kernels/view.h"

namespace ferry::runtime::kernels {

// The discrete Fourier transform of dense rows [length, parts], by its
// definition: the work is quadratic in the length.
struct Fourier {
  FERRY_HD void operator()(int64_t i) const {
    const int64_t start = i / out_length * in_length;
    const double angle =
        (inverse ? 2 : -2) * std::numbers::pi * (i % out_length) / period;
    const double step_real = std::cos(angle), step_imaginary = std::sin(angle);
    double turn_real = 1, turn_imaginary = 0, real = 0, imaginary = 0;
    const int64_t terms = to_real ? period / 2 + 1 : period;
    for (int64_t j = 0; j < terms && j < in_length; ++j) {
      // Half a spectrum stands for its mirror image too.
      const double weight = to_real && j != 0 && 2 * j != period ? 2 : 1;
      const double a = weight * in.Load<double>((start + j) * parts);
      const double b =
          parts == 2 ? weight * in.Load<double>((start + j) * 2 + 1) : 0;
      real += a * turn_real - b * turn_imaginary;
      imaginary += a * turn_imaginary + b * turn_real;
      const double turned =
          turn_real * step_real - turn_imaginary * step_imaginary;
      turn_imaginary = turn_real * step_imaginary + turn_imaginary * step_real;
      turn_real = turned;
    }
    const double divisor = inverse ? period : 1;
    out.Store(to_real ? i : 2 * i, real / divisor);
    if (!to_real) out.Store(2 * i + 1, imaginary / divisor);
  }

  int64_t count, in_length, out_length, period, parts;
  bool inverse, to_real;
  View in, out;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_FOURIER_H_
