#include <bit>
#include <cmath>

#include "ferry/core/tensor/half.h"
#include "ferry/core/tensor/tensor.h"
#include "gtest/gtest.h"

namespace ferry {
namespace {

template <typename Half>
void ExpectEveryNumberWidens(DType dtype) {
  // The odd count leaves a part of a vector over.
  constexpr int64_t kCount = (1 << 16) + 3;
  const HostTensor halves = HostTensor::Uninitialized(dtype, {kCount});
  auto* bits = reinterpret_cast<uint16_t*>(halves.bytes().mutable_data());
  for (int64_t i = 0; i < kCount; ++i) bits[i] = static_cast<uint16_t>(i);
  const std::vector<double> wide = halves.Cast(DType::kF32).ToDoubles();
  for (int64_t i = 0; i < kCount; ++i) {
    const double expected = static_cast<float>(std::bit_cast<Half>(bits[i]));
    ASSERT_TRUE(std::isnan(expected) ? std::isnan(wide[i])
                                     : std::bit_cast<uint64_t>(wide[i]) ==
                                           std::bit_cast<uint64_t>(expected))
        << i;
  }
}

TEST(Cast, WidensEverySixteenBitFloatExactly) {
  ExpectEveryNumberWidens<Float16>(DType::kF16);
  ExpectEveryNumberWidens<BFloat16>(DType::kBF16);
}

}  // namespace
}  // namespace ferry
