#include "ferry/core/tensor/narrow.h"

#include <bit>
#include <cstring>

namespace ferry {
namespace {

using Bits = int32_t __attribute__((vector_size(16)));
using Floats = float __attribute__((vector_size(16)));
using Halves = uint16_t __attribute__((vector_size(16)));
constexpr size_t kLanes = 8;

constexpr int32_t BitsOf(float x) { return std::bit_cast<int32_t>(x); }

// Leaves each result in the lower half of its lane.
[[gnu::always_inline]] inline Halves Narrowed(Bits bits, Bits& overflows) {
  const Bits magnitude = bits & 0x7FFFFFFF;
  const Bits is_tiny = magnitude < BitsOf(0x1p-14F),
             is_huge = magnitude >= BitsOf(65520.0F);
  overflows |= is_huge & (magnitude < BitsOf(INFINITY));
  // From 0.5 on, floats have the steps of a subnormal float16, so the sum
  // rounds to one.
  const Bits tiny =
      std::bit_cast<Bits>(std::bit_cast<Floats>(magnitude) + 0.5F) -
      BitsOf(0.5F);
  const Bits normal = (magnitude - int32_t{Float16::kBiasGap} + 0xFFF +
                       (magnitude >> 13 & 1)) >>
                      13;
  const Bits huge = 0x7C00 | ((magnitude > BitsOf(INFINITY)) & 0x200);
  return std::bit_cast<Halves>((bits >> 16 & 0x8000) | (tiny & is_tiny) |
                               (huge & is_huge) |
                               (normal & ~(is_tiny | is_huge)));
}

[[gnu::always_inline]] inline void NarrowSome(const float* in, size_t count,
                                              Float16* out, Bits& overflows) {
  Bits bits[2] = {};
  std::memcpy(bits, in, count * sizeof(float));
  const Halves halves = __builtin_shufflevector(Narrowed(bits[0], overflows),
                                                Narrowed(bits[1], overflows), 0,
                                                2, 4, 6, 8, 10, 12, 14);
  std::memcpy(out, &halves, count * sizeof(Float16));
}

}  // namespace

bool NarrowToFloat16(std::span<const float> values, Float16* out) {
  Bits overflows = {};
  size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes)
    NarrowSome(&values[i], kLanes, out + i, overflows);
  if (i < values.size())
    NarrowSome(&values[i], values.size() - i, out + i, overflows);
  return (overflows[0] | overflows[1] | overflows[2] | overflows[3]) == 0;
}

}  // namespace ferry
