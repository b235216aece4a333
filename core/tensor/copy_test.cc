#include <cstdint>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "ferry/core/tensor/tensor.h"
#include "gtest/gtest.h"

namespace ferry {
namespace {

TEST(HostTensor, StreamsATransposedMatrixOfAnySize) {
  // One piece, several pieces, several bands, and rows longer than a piece.
  constexpr std::pair<int64_t, int64_t> kShapes[] = {
      {68, 20}, {7, 5}, {1100, 1028}, {4099, 4101}, {3, 600'001}};
  for (const auto& [rows, columns] : kShapes) {
    const HostTensor source =
        HostTensor::Uninitialized(DType::kI32, {columns, rows});
    auto* stored = reinterpret_cast<int32_t*>(source.bytes().mutable_data());
    std::iota(stored, stored + source.numel(), 0);
    std::vector<int32_t> streamed(source.numel(), -1);
    source.Permute({1, 0}).Stream([&](int64_t offset, std::string_view piece) {
      ASSERT_LE(offset + std::ssize(piece), source.byte_size());
      std::memcpy(&streamed[offset / 4], piece.data(), piece.size());
    });
    int64_t misplaced = 0;
    const int32_t* next = streamed.data();
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j)
        misplaced += *next++ != j * rows + i;
    }
    EXPECT_EQ(misplaced, 0) << rows << " by " << columns;
  }
}

}  // namespace
}  // namespace ferry
