#include "ferry/core/tensor/narrow.h"

#include <bit>
#include <cmath>
#include <vector>

#include "gtest/gtest.h"

namespace ferry {
namespace {

// Every sign, exponent and kept mantissa, with the dropped bits at and around
// a tie.
TEST(NarrowToFloat16, RoundsAsTheConstructorDoes) {
  std::vector<float> values;
  for (uint32_t kept = 0; kept < 1 << 19; ++kept) {
    for (const uint32_t dropped : {0x0, 0x1, 0xFFF, 0x1000, 0x1001})
      values.push_back(std::bit_cast<float>(kept << 13 | dropped));
  }
  values.insert(values.end(), {1, -2, 3});  // Less than a vector.
  std::vector<Float16> halves(values.size());
  NarrowToFloat16(values, halves.data());
  for (size_t i = 0; i < values.size(); ++i)
    ASSERT_EQ(halves[i].bits, Float16(values[i]).bits) << values[i];
}

TEST(NarrowToFloat16, ReportsAFiniteNumberThatOverflowsInAnyPlace) {
  std::vector<Float16> halves(11);
  for (size_t i = 0; i < halves.size(); ++i) {
    std::vector<float> values(halves.size(), 65519.0F);
    for (const float kept : {INFINITY, -INFINITY, NAN}) {
      values[i] = kept;
      EXPECT_TRUE(NarrowToFloat16(values, halves.data()));
    }
    values[i] = -65520.0F;
    EXPECT_FALSE(NarrowToFloat16(values, halves.data()));
  }
}

}  // namespace
}  // namespace ferry
