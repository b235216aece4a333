#include "ferry/core/eval/float8.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

namespace ferry::eval {
namespace {

class Float8Format {
 public:
  explicit Float8Format(DType dtype)
      : dtype_(dtype),
        has_signed_zero_(dtype == DType::kF8E4M3 || dtype == DType::kF8E5M2),
        last_(dtype == DType::kF8E4M3   ? 0x7E
              : dtype == DType::kF8E5M2 ? 0x7B
                                        : 0x7F) {
    const int digits = dtype <= DType::kF8E4M3Uz ? 3 : 2,
              bias = (1 << (6 - digits)) - (has_signed_zero_ ? 1 : 0);
    for (int code = 0; code <= kSign; ++code) {
      const int exponent = code >> digits, fraction = code % (1 << digits);
      magnitudes_[code] =
          std::ldexp(exponent == 0 ? fraction : fraction + (1 << digits),
                     std::max(exponent, 1) - bias - digits);
    }
  }

  double Decode(int code) const {
    const int magnitude = code % kSign;
    double value = magnitudes_[magnitude];
    if (magnitude > last_ || (code == kSign && !has_signed_zero_))
      value =
          dtype_ == DType::kF8E5M2 && magnitude == last_ + 1 ? INFINITY : NAN;
    return code >= kSign ? -value : value;
  }

  int Encode(double value) const {
    const int nan = has_signed_zero_ ? 0x7F : kSign;
    if (std::isnan(value)) return nan;
    const double size = std::fabs(value);
    // The first number beyond the range takes part in rounding.
    auto code = static_cast<int>(
        std::lower_bound(&magnitudes_[0], &magnitudes_[last_ + 1], size) -
        &magnitudes_[0]);
    if (code > 0) {
      const double middle = (magnitudes_[code - 1] + magnitudes_[code]) / 2;
      if (size < middle || (size == middle && code % 2 != 0)) --code;
    }
    if (code > last_ && !has_signed_zero_) return nan;
    if (dtype_ == DType::kF8E4M3) code = std::min(code, last_);
    return std::signbit(value) && (code > 0 || has_signed_zero_) ? code + kSign
                                                                 : code;
  }

 private:
  static constexpr int kSign = 0x80;

  DType dtype_;
  bool has_signed_zero_;
  int last_;  // The code of the largest finite number.
  std::array<double, kSign + 1> magnitudes_{};
};

}  // namespace

HostTensor CastThroughFloat8(const HostTensor& x, DType dtype) {
  std::vector<double> values;
  if (IsFloat8(x.dtype())) {
    const Float8Format format(x.dtype());
    const HostTensor dense = x.Dense();
    values.reserve(dense.numel());
    for (const char code : dense.bytes().view())
      values.push_back(format.Decode(static_cast<uint8_t>(code)));
  } else {
    values = x.Cast(DType::kF32).ToDoubles();
  }
  if (!IsFloat8(dtype))
    return HostTensor::FromDoubles(dtype, x.shape(), values);
  const Float8Format format(dtype);
  HostTensor codes = HostTensor::Uninitialized(dtype, x.shape());
  std::ranges::transform(values, codes.bytes().mutable_data(), [&](double v) {
    return static_cast<char>(format.Encode(v));
  });
  return codes;
}

}  // namespace ferry::eval
