#include "ferry/core/tensor/widen.h"

#include <bit>
#include <cstring>

namespace ferry {
namespace {

// The compiler's vector types, which it maps to those of any processor. The
// conversions have no branch, as a vector cannot take one.
using Halves = uint16_t __attribute__((vector_size(16)));
using Bits = int32_t __attribute__((vector_size(16)));
using Floats = float __attribute__((vector_size(16)));
constexpr int64_t kLanes = 8;

// These take each number in the upper half of a lane.
Bits FromBFloat16(Bits bits) { return bits; }

Bits FromFloat16(Bits bits) {
  constexpr int32_t kBiasGap = (127 - 15) << 23;
  const Bits rest = bits & 0x7FFF0000, is_subnormal = rest < 0x04000000;
  // Infinity and NaN have the highest exponent in both types.
  const Bits normal =
      (rest >> 3) + kBiasGap + (kBiasGap & (rest >= 0x7C000000));
  const auto subnormal =
      std::bit_cast<Bits>(__builtin_convertvector(rest, Floats) * 0x1p-40F);
  return (bits ^ rest) | (subnormal & is_subnormal) | (normal & ~is_subnormal);
}

template <Bits (*kWiden)(Bits)>
[[gnu::always_inline]] inline void WidenSome(const char* in, int64_t count,
                                             float* out) {
  const Halves zeros = {};
  Halves halves = {};
  std::memcpy(&halves, in, count * sizeof(uint16_t));
  const Bits floats[] = {kWiden(std::bit_cast<Bits>(__builtin_shufflevector(
                             zeros, halves, 0, 8, 1, 9, 2, 10, 3, 11))),
                         kWiden(std::bit_cast<Bits>(__builtin_shufflevector(
                             zeros, halves, 4, 12, 5, 13, 6, 14, 7, 15)))};
  std::memcpy(out, floats, count * sizeof(float));
}

template <Bits (*kWiden)(Bits)>
void WidenAll(const char* in, int64_t count, float* out) {
  for (; count >= kLanes; count -= kLanes, in += sizeof(Halves), out += kLanes)
    WidenSome<kWiden>(in, kLanes, out);
  if (count > 0) WidenSome<kWiden>(in, count, out);
}

}  // namespace

void WidenFloat16(const char* in, int64_t count, float* out) {
  WidenAll<FromFloat16>(in, count, out);
}

void WidenBFloat16(const char* in, int64_t count, float* out) {
  WidenAll<FromBFloat16>(in, count, out);
}

}  // namespace ferry
