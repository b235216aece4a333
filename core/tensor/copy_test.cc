#include <cstdint>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "ferry/core/tensor/tensor.h"
#include "gtest/gtest.h"

namespace ferry {
namespace {

template <typename Element>
void ExpectStreamsTransposed(DType dtype) {
  // One piece, several pieces, several strips, and rows longer than a piece.
  constexpr std::pair<int64_t, int64_t> kShapes[] = {
      {68, 20}, {7, 5}, {1100, 1028}, {4099, 4101}, {3, 600'001}};
  for (const auto& [rows, columns] : kShapes) {
    const HostTensor source = HostTensor::Uninitialized(dtype, {columns, rows});
    auto* stored = reinterpret_cast<Element*>(source.bytes().mutable_data());
    std::iota(stored, stored + source.numel(), Element{0});
    std::vector<Element> streamed(source.numel());
    int64_t written = 0;
    source.Permute({1, 0}).Stream([&](int64_t offset, std::string_view piece) {
      ASSERT_EQ(offset, written);
      written += std::ssize(piece);
      ASSERT_LE(written, source.byte_size());
      std::memcpy(&streamed[offset / sizeof(Element)], piece.data(),
                  piece.size());
    });
    int64_t misplaced = 0;
    const Element* next = streamed.data();
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j)
        misplaced += *next++ != static_cast<Element>(j * rows + i);
    }
    EXPECT_EQ(misplaced, 0) << rows << " by " << columns;
  }
}

TEST(HostTensor, StreamsATransposedMatrixOfAnySizeInOrder) {
  ExpectStreamsTransposed<uint32_t>(DType::kI32);
  ExpectStreamsTransposed<uint16_t>(DType::kBF16);
}

}  // namespace
}  // namespace ferry
