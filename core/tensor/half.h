#ifndef FERRY_CORE_TENSOR_HALF_H_
#define FERRY_CORE_TENSOR_HALF_H_

#include <bit>
#include <cmath>
#include <cstdint>

namespace ferry {

// Storage for the 16-bit floats, which are computed as float. Narrowing rounds
// to the nearest value, ties to even.

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    bits =
        std::isnan(value) ? 0x7FC0 : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  explicit operator float() const {
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }

  uint16_t bits;
};

struct Float16 {
  Float16() = default;
  explicit Float16(float value) {
    const float magnitude = std::fabs(value);
    const auto wide = std::bit_cast<uint32_t>(magnitude);
    if (std::isnan(value)) {
      bits = 0x7E00;
    } else if (magnitude >= 65520.0F) {  // Halfway past the largest value.
      bits = 0x7C00;
    } else if (magnitude < 0x1p-14F) {  // Subnormals count in steps of 2^-24.
      bits = static_cast<uint16_t>(std::nearbyint(magnitude * 0x1p24F));
    } else {
      bits = (wide - kBiasGap + 0xFFF + (wide >> 13 & 1)) >> 13;
    }
    if (std::signbit(value)) bits |= 0x8000;
  }
  explicit operator float() const {
    const uint32_t rest = bits & 0x7FFF;
    float magnitude = std::bit_cast<float>((rest << 13) + kBiasGap);
    if (rest < 0x400) magnitude = static_cast<float>(rest) * 0x1p-24F;
    if (rest >= 0x7C00) magnitude = rest == 0x7C00 ? INFINITY : NAN;
    return bits == rest ? magnitude : -magnitude;
  }

  static constexpr uint32_t kBiasGap = (127 - 15) << 23;
  uint16_t bits;
};

}  // namespace ferry

#endif  // FERRY_CORE_TENSOR_HALF_H_
