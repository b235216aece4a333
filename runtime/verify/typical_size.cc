#include "ferry/runtime/verify/typical_size.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace ferry::verify {
namespace {

// This many unused powers of two separate two groups of magnitudes.
constexpr int kGap = 8;
// A shorter row may be small by chance.
constexpr int64_t kLeastSlice = 8;
// Less than one in this many elements are strays.
constexpr int64_t kFew = 4;
// What lies this many powers of two below the peak is zero in exact arithmetic,
// as the imaginary part of a real signal's mean is. A mask is no peak.
constexpr int kNoiseDigits = 40, kMaskExponent = 1023 + 60;

// 0 for zero, and the highest for infinity and NaN.
int ExponentOf(double value) {
  return static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 0x7FF);
}

double PowerOfTwo(int exponent) { return std::ldexp(1.0, exponent - 1023); }

}  // namespace

TypicalSizes::TypicalSizes(std::span<const double> values, const Dims& shape)
    : values_(values) {
  GroupByExponent();
  const Dims strides = DenseStrides(shape);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] < 2 || std::ssize(values) / shape[i] < kLeastSlice) continue;
    Axis& axis =
        axes_.emplace_back(Axis{strides[i], std::vector<double>(shape[i])});
    for (auto next = values.begin(); next != values.end();) {
      for (double& peak : axis.peaks) {
        for (int64_t j = 0; j < axis.stride; ++j)
          peak = std::max(peak, std::fabs(*next++));
      }
    }
  }
}

void TypicalSizes::GroupByExponent() {
  std::array<int64_t, kExponents> counts = {};
  for (const double value : values_) ++counts[ExponentOf(value)];
  int peak = kMaskExponent;
  while (peak > 0 && counts[peak] == 0) --peak;
  const int least = std::max(peak - kNoiseDigits, 1);
  const int64_t nonzero = std::reduce(&counts[least], &counts.back());
  bool lowest = true;
  for (int first = least; first < kExponents - 1; ++first) {
    if (counts[first] == 0) continue;
    int last = first;
    int64_t total = 0;
    for (int i = first; i <= last + kGap && i < kExponents - 1; ++i) {
      if (counts[i] > 0) last = i;
      total += counts[i];
    }
    const auto quartile = [&](int64_t quarters) {
      int exponent = first;
      for (int64_t below = counts[first]; below <= total * quarters / 4;)
        below += counts[++exponent];
      return exponent;
    };
    // For normally distributed values, this is about their deviation.
    const double typical = PowerOfTwo(std::min(quartile(1) + 2, last));
    std::fill(&by_exponent_[first], &by_exponent_[last + 1], typical);
    if (std::exchange(lowest, false) && last > first) by_exponent_[0] = typical;
    if (overall_ == 0 && total * kFew >= nonzero)
      overall_ = std::max(typical, PowerOfTwo(quartile(3)));
    first = last;
  }
  std::fill(&by_exponent_[1], &by_exponent_[least], by_exponent_[0]);
  zero_below_ = PowerOfTwo(least);
  zero_size_ = peak > 0 ? std::min(PowerOfTwo(peak), 1.0) / 100 : 0;
}

double TypicalSizes::At(int64_t flat) const {
  double typical = by_exponent_[ExponentOf(values_[flat])];
  for (const Axis& axis : axes_) {
    typical =
        std::min(typical, axis.peaks[flat / axis.stride % axis.peaks.size()]);
  }
  // A whole row may be zero.
  return std::fabs(values_[flat]) < zero_below_ ? std::max(typical, zero_size_)
                                                : typical;
}

}  // namespace ferry::verify
