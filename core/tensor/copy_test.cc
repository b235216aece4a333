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
    std::vector<int32_t> stored(rows * columns), streamed(stored.size(), -1);
    std::iota(stored.begin(), stored.end(), 0);
    const HostTensor source =
        HostTensor::Uninitialized(DType::kI32, {columns, rows});
    std::memcpy(source.bytes().mutable_data(), stored.data(),
                source.byte_size());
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
