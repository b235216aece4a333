// Conversion, also of the types that are too narrow to compute in.
#ifndef FERRY_RUNTIME_KERNELS_CAST_H_
#define FERRY_RUNTIME_KERNELS_CAST_H_

#include <cmath>
#include <cstdint>

#include "ferry/runtime/kernels/view.h"

namespace ferry::runtime::kernels {

// A signed float of at most 8 bits.
struct TinyFloat {
  // `mantissa_bits` is 0 for any other type.
  FERRY_HD static TinyFloat Of(DType dtype) {
    switch (dtype) {
      case DType::kF8E4M3:
        return {3, 7, 0x80, 0x7E, 0x7F, 0x7F};
      case DType::kF8E4M3Uz:
        return {3, 8, 0x80, 0x7F, 0x80, 0x80};
      case DType::kF8E5M2:
        return {2, 15, 0x80, 0x7B, 0x7E, 0x7C};
      case DType::kF8E5M2Uz:
        return {2, 16, 0x80, 0x7F, 0x80, 0x80};
      case DType::kF4E2M1:
        return {1, 1, 0x8, 0x7, 0x8, 0x7};
      default:
        return {};
    }
  }

  // The "unsigned zero" formats spell NaN as negative zero.
  FERRY_HD bool has_negative_zero() const { return nan != 0x80; }

  FERRY_HD double Decode(int code) const {
    const int magnitude = code & (sign - 1);
    if (code == sign && !has_negative_zero()) return NAN;
    const int exponent = magnitude >> mantissa_bits;
    const int steps = exponent == 0
                          ? magnitude
                          : magnitude - ((exponent - 1) << mantissa_bits);
    double value =
        std::ldexp(static_cast<double>(steps),
                   (exponent == 0 ? 1 : exponent) - bias - mantissa_bits);
    if (magnitude > largest)
      value = magnitude == overflow && overflow != nan ? INFINITY : NAN;
    return (code & sign) != 0 ? -value : value;
  }

  // Rounds to nearest, ties to even.
  FERRY_HD int Encode(double value, bool saturate) const {
    if (std::isnan(value)) return nan;
    const double magnitude = std::fmin(std::fabs(value), 0x1p30);
    const int exponent =
        std::ilogb(std::fmax(magnitude, std::ldexp(1.0, 1 - bias)));
    int code = ((exponent + bias - 1) << mantissa_bits) +
               static_cast<int>(std::nearbyint(
                   std::ldexp(magnitude, mantissa_bits - exponent)));
    if (code > largest) code = saturate ? largest : overflow;
    return std::signbit(value) && (code != 0 || has_negative_zero())
               ? code | sign
               : code;
  }

  int mantissa_bits, bias;
  int sign, largest, nan, overflow;  // Codes.
};

// How a number becomes a power of two, as f8e8m0 holds them.
enum class Rounding : uint8_t { kUp, kDown, kNearest };

struct Cast {
  FERRY_HD static int TinyIntegerBits(DType dtype) {
    if (dtype == DType::kU4 || dtype == DType::kI4) return 4;
    return dtype == DType::kU2 || dtype == DType::kI2 ? 2 : 0;
  }

  FERRY_HD int EncodePowerOfTwo(double value) const {
    if (std::isnan(value)) return 0xFF;
    const double magnitude =
        std::fmin(std::fmax(std::fabs(value), 0x1p-200), 0x1p200);
    const int exponent = std::ilogb(magnitude);
    const double fraction = std::ldexp(magnitude, -exponent);
    const bool up = rounding == Rounding::kUp
                        ? fraction > 1
                        : rounding == Rounding::kNearest && fraction >= 1.5;
    const int code = exponent + 127 + (up ? 1 : 0);
    if (code >= 0 && code < 0xFF) return code;
    return !saturate ? 0xFF : code < 0 ? 0 : 0xFE;
  }

  FERRY_HD double Decode(int code) const {
    if (in.dtype == DType::kF8E8M0)
      return code == 0xFF ? NAN : std::ldexp(1.0, code - 127);
    const int bits = TinyIntegerBits(in.dtype);
    if (bits == 0) return TinyFloat::Of(in.dtype).Decode(code);
    const bool is_signed = in.dtype == DType::kI4 || in.dtype == DType::kI2;
    return is_signed && (code >> (bits - 1)) != 0 ? code - (1 << bits) : code;
  }

  FERRY_HD int Encode(double value) const {
    if (out.dtype == DType::kF8E8M0) return EncodePowerOfTwo(value);
    const int bits = TinyIntegerBits(out.dtype);
    if (bits == 0) return TinyFloat::Of(out.dtype).Encode(value, saturate);
    return Convert<int>(value) & ((1 << bits) - 1);
  }

  FERRY_HD void operator()(int64_t i) const {
    if (in.dtype < DType::kF8E4M3 && out.dtype < DType::kF8E4M3) {
      return WithNumber(in.number, [&](auto zero) {
        out.Store(i, in.Load<decltype(zero)>(i));
      });
    }
    const double value = in.dtype < DType::kF8E4M3 ? in.Load<double>(i)
                                                   : Decode(in.Get<uint8_t>(i));
    if (out.dtype < DType::kF8E4M3) return out.Store(i, value);
    out.Set<uint8_t>(i, Encode(value));
  }

  int64_t count;
  View in, out;
  bool saturate = true;
  Rounding rounding = Rounding::kUp;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_CAST_H_
