// The innermost loops of a matrix product, for product_routines.cc alone.
#ifndef FERRY_RUNTIME_CPU_MULTIPLIER_H_
#define FERRY_RUNTIME_CPU_MULTIPLIER_H_

#include <cstdint>
#include <cstring>

#include "ferry/runtime/cpu/packets.h"
#include "ferry/runtime/cpu/product_routines.h"

namespace ferry::runtime::FERRY_ISA {

// The sums of kStripRows rows by kPackets packets stay in registers.
template <typename T, int kPackets>
class Multiplier {
 public:
  static constexpr int kLanes = kPacketBytes / sizeof(T);
  static constexpr int kWidth = kPackets * kLanes;
  static_assert(kWidth * sizeof(T) <= kMaxPanelBytes);

  static void Multiply(const BlockProduct& block) { Multiplier(block).Run(); }

  static void MultiplyRow(const RowProduct& product) {
    constexpr int kPanels = RowProduct::kPanels;
    for (int64_t top = 0; top < product.depth; top += kBlockDepth) {
      const int64_t end =
          top + kBlockDepth < product.depth ? top + kBlockDepth : product.depth;
      Packet sums[kPanels][1][kPackets] = {};
      for (int64_t k = top; k < end; ++k) {
#pragma GCC unroll 4
        for (int i = 0; i < kPanels; ++i) {
          Step(product.a + k * sizeof(T), 0,
               product.panels[i] + k * kWidth * sizeof(T), sums[i]);
        }
      }
#pragma GCC unroll 4
      for (int i = 0; i < kPanels; ++i) {
#pragma GCC unroll 4
        for (int p = 0; p < kPackets; ++p) {
          T* const total = product.sums[i] + p * kLanes;
          P::Store(total,
                   top == 0 ? sums[i][0][p] : sums[i][0][p] + P::Load(total));
        }
      }
    }
  }

 private:
  using P = Packets<T>;
  using Packet = typename P::Packet;

  // Steps of depth between two rounds of prefetching: a cache line of a.
  static constexpr int64_t kStretch = kCacheLine / sizeof(T);

  // Rows of the next strip of a that one panel brings into the cache.
  static constexpr int kRowsFetched = kWidth <= 16 ? 2 : 3;

  explicit Multiplier(const BlockProduct& block)
      : block_(block), upcoming_(block.upcoming) {
    if (upcoming_.rows == 0) return;
    // Evenly over the whole block, since a burst of requests stalls the core.
    const int64_t rounds = (block.rows + kStripRows - 1) / kStripRows *
                           ((block.columns + kWidth - 1) / kWidth) *
                           (block.depth / kStretch);
    const int64_t bytes = upcoming_.rows * upcoming_.row_bytes;
    fetch_bytes_ = rounds > 0 ? (bytes + rounds - 1) / rounds : 0;
    if (fetch_bytes_ < 4 * kCacheLine) fetch_bytes_ = 4 * kCacheLine;
    if (fetch_bytes_ > upcoming_.row_bytes) fetch_bytes_ = upcoming_.row_bytes;
  }

  void Run() {
    const int64_t columns = block_.columns - block_.dotted_columns;
    alignas(kCacheLine) T dotted[kLanes / 2][kBlockDepth];
    for (int64_t j = 0; j < block_.dotted_columns; ++j) {
      const char* const column = block_.b + columns / kWidth * block_.b_panel +
                                 (columns % kWidth + j) * sizeof(T);
      for (int64_t k = 0; k < block_.depth; ++k)
        dotted[j][k] = P::Element(column + k * block_.b_row);
    }
    for (int64_t row = 0; row < block_.rows;) {
      // A low strip has too few sums to keep the multipliers busy, so 8 rows
      // are better split in half than as 6 and 2.
      const int64_t left = block_.rows - row, height = left <= kStripRows ? left
                                                       : left < 2 * kStripRows
                                                           ? left - left / 2
                                                           : kStripRows;
      const int64_t taken = Strip<kStripRows>(row, height, columns);
      if constexpr (sizeof(T) == 4) {
        int64_t j = 0;
        for (; j + 2 <= block_.dotted_columns; j += 2)
          Dots<2>(row, taken, columns + j, dotted + j);
        if (j < block_.dotted_columns)
          Dots<1>(row, taken, columns + j, dotted + j);
      }
      row += taken;
    }
  }

  // Some columns of a strip, with packets along the depth.
  template <int kColumns>
  [[gnu::noinline]] void Dots(int64_t row, int64_t rows, int64_t column,
                              const T (*b)[kBlockDepth]) const {
    const char* a[kStripRows];
    Packet sums[kStripRows][kColumns] = {};
#pragma GCC unroll 6
    for (int r = 0; r < kStripRows; ++r)
      a[r] = block_.a + (row + (r < rows ? r : 0)) * block_.a_row;
    const int64_t whole = block_.depth - block_.depth % kLanes;
    for (int64_t k = 0; k < whole; k += kLanes) {
#pragma GCC unroll 6
      for (int r = 0; r < kStripRows; ++r) {
        const Packet factor = P::Load(a[r] + k * sizeof(T));
#pragma GCC unroll 2
        for (int j = 0; j < kColumns; ++j)
          sums[r][j] += factor * P::Load(b[j] + k);
      }
    }
    T totals[kStripRows][kColumns];
#pragma GCC unroll 6
    for (int r = 0; r < kStripRows; ++r) {
#pragma GCC unroll 2
      for (int j = 0; j < kColumns; ++j) totals[r][j] = P::Sum(sums[r][j]);
    }
    const auto each = [&](auto visit) {
      for (int64_t r = 0; r < rows; ++r) {
#pragma GCC unroll 2
        for (int j = 0; j < kColumns; ++j) visit(totals[r][j], row + r, j);
      }
    };
    for (int64_t k = whole; k < block_.depth; ++k) {
      each([&](T& total, int64_t r, int j) {
        total +=
            P::Element(block_.a + r * block_.a_row + k * sizeof(T)) * b[j][k];
      });
    }
    const BlockResult& result = block_.result;
    for (int i = 0; i < result.addend_count; ++i) {
      const BlockResult::Addend addend = result.addends[i];
      const int64_t step = addend.repeats ? 0 : sizeof(T);
      each([&](T& total, int64_t r, int j) {
        total += P::Element(addend.data + r * addend.row + (column + j) * step);
      });
    }
    const T least = result.rectifies ? 0 : -__builtin_inff();
    each([&](T& total, int64_t r, int j) {
      total = least > total ? least : total;
      std::memcpy(result.out + r * result.out_row + (column + j) * sizeof(T),
                  &total, sizeof total);
    });
  }

  // Returns how many rows it took, which is at most `height`.
  template <int kRows>
  int Strip(int64_t row, int64_t height, int64_t columns) {
    // Only floats are worth the time to compile every height.
    if constexpr (kRows > 1) {
      if (height < kRows)
        return Strip<sizeof(T) == 4 ? kRows - 1 : kRows / 2>(row, height,
                                                             columns);
    }
    for (int64_t column = 0; column < columns; column += kWidth)
      NarrowestPanel<kRows, kPackets>(row, column);
    return kRows;
  }

  template <int kRows, int kUsed>
  void NarrowestPanel(int64_t row, int64_t column) {
    if constexpr (kUsed > 1) {
      if (block_.columns - block_.dotted_columns - column <=
          (kUsed - 1) * kLanes)
        return NarrowestPanel<kRows, kUsed - 1>(row, column);
    }
    Panel<kRows, kUsed>(row, column);
  }

  template <int kRows, int kUsed>
  [[gnu::always_inline]] static void Step(const char* a, int64_t a_row,
                                          const char* b,
                                          Packet (&sums)[kRows][kUsed]) {
    Packet line[kUsed];
#pragma GCC unroll 4
    for (int p = 0; p < kUsed; ++p) line[p] = P::Load(b + p * kPacketBytes);
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      const Packet factor = P::Broadcast(a + r * a_row);
#pragma GCC unroll 4
      for (int p = 0; p < kUsed; ++p) sums[r][p] += factor * line[p];
    }
  }

  template <int kRows, int kUsed>
  [[gnu::noinline]] void Panel(int64_t row, int64_t column) {
    const int64_t a_row = block_.a_row, a_column = block_.a_column,
                  b_row = block_.b_row;
    const char* a = block_.a + row * a_row;
    const char* b = block_.b + column / kWidth * block_.b_panel;
    Packet sums[kRows][kUsed];
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
      for (int p = 0; p < kUsed; ++p) {
        sums[r][p] =
            block_.partial == nullptr
                ? Packet{}
                : P::Load(block_.partial + (row + r) * block_.partial_row +
                          column * sizeof(T) + p * kPacketBytes);
      }
    }
    FetchResult<kRows, kUsed>(row, column);
    const char* const next = NextRows(row, kRows, column);
    const int64_t ahead = next != nullptr ? next - a : 0;
    const auto half_stretch = [&]() __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int r = 0; r < kRowsFetched; ++r)
        __builtin_prefetch(a + ahead + r * a_row, 0, 2);
#pragma GCC unroll 8
      for (int k = 0; k < kStretch / 2; ++k, a += a_column, b += b_row)
        Step(a, a_row, b, sums);
    };
    int64_t left = block_.depth;
    for (; upcoming_.rows > 0 && left >= kStretch; left -= kStretch) {
      FetchUpcoming();
#pragma GCC unroll 1
      for (int half = 0; half < 2; ++half) half_stretch();
    }
    // Most panels get here at once. Any other branch would cost a tenth.
    for (; left >= kStretch / 2; left -= kStretch / 2) half_stretch();
    for (; left > 0; --left, a += a_column, b += b_row) Step(a, a_row, b, sums);
    Finish(row, column, sums);
  }

  // Which those are. After the last strip come the first rows of the next
  // block. Null if the panels before have fetched all.
  const char* NextRows(int64_t row, int64_t rows, int64_t column) const {
    const int64_t first = column / kWidth * kRowsFetched;
    if (first >= kStripRows) return nullptr;
    return block_.a + first * block_.a_row +
           (row + rows < block_.rows ? (row + rows) * block_.a_row
                                     : block_.depth * block_.a_column);
  }

  // GCC deletes the call of a function that only prefetches.
  template <int kRows, int kUsed, int kToWrite>
  [[gnu::always_inline]] static void FetchTile(const char* start,
                                               int64_t stride, int64_t row,
                                               int64_t column) {
    start += row * stride + column * sizeof(T);
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r, start += stride) {
      // The line at the start is mostly that of the panel before.
#pragma GCC unroll 4
      for (int end = kUsed * kPacketBytes; end > 0; end -= kCacheLine)
        __builtin_prefetch(start + end - 1, kToWrite);
    }
  }

  template <int kRows, int kUsed>
  [[gnu::always_inline]] void FetchResult(int64_t row, int64_t column) const {
    const BlockResult& result = block_.result;
    FetchTile<kRows, kUsed, 1>(result.out, result.out_row, row, column);
    if (result.addend_count == 0) return;
    const BlockResult::Addend& last = result.addends[result.addend_count - 1];
    if (!last.repeats && last.data != result.out)
      FetchTile<kRows, kUsed, 0>(last.data, last.row, row, column);
  }

  [[gnu::always_inline]] void FetchUpcoming() {
    if (upcoming_.rows == 0) return;
    int64_t at = fetched_;
    for (const int64_t end = at + fetch_bytes_; at < end; at += kCacheLine)
      __builtin_prefetch(upcoming_.start + at, 0, 2);
    fetched_ = at;
    if (at < upcoming_.row_bytes) return;
    // A row that is not aligned ends in one more line.
    __builtin_prefetch(upcoming_.start + upcoming_.row_bytes - 1, 0, 2);
    fetched_ = 0;
    upcoming_.start += upcoming_.stride;
    --upcoming_.rows;
  }

  template <int kRows, int kUsed>
  [[gnu::always_inline]] void Finish(int64_t row, int64_t column,
                                     Packet (&sums)[kRows][kUsed]) const {
    const BlockResult& result = block_.result;
    const int64_t in_last = block_.columns - column - (kUsed - 1) * kLanes;
    const bool is_whole = in_last >= kLanes;
    // The branches stand outside these loops, where they are few.
    const auto each = [&](auto visit) __attribute__((always_inline)) {
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
        for (int p = 0; p < kUsed; ++p)
          visit(sums[r][p], r, p * kPacketBytes, p + 1 == kUsed);
      }
    };
    for (int i = 0; i < result.addend_count; ++i) {
      const int64_t stride = result.addends[i].row;
      const char* const first = result.addends[i].data + row * stride;
      const char* const from = first + column * sizeof(T);
      if (result.addends[i].repeats) {
        each([&](Packet& sum, int r, int, bool) {
          sum += P::Broadcast(first + r * stride);
        });
      } else if (is_whole) {
        each([&](Packet& sum, int r, int at, bool) {
          sum += P::Load(from + r * stride + at);
        });
      } else {
        each([&](Packet& sum, int r, int at, bool is_last) {
          sum += is_last ? P::LoadFirst(from + r * stride + at, in_last)
                         : P::Load(from + r * stride + at);
        });
      }
    }
    if (result.rectifies) {
      each([](Packet& sum, int, int, bool) {
        sum = Packet{} > sum ? Packet{} : sum;
      });
    }
    const int64_t stride = result.out_row;
    char* const to = result.out + row * stride + column * sizeof(T);
    if (is_whole) {
      return each([&](Packet& sum, int r, int at, bool) {
        P::Store(to + r * stride + at, sum);
      });
    }
    each([&](Packet& sum, int r, int at, bool is_last) {
      is_last ? P::StoreFirst(to + r * stride + at, sum, in_last)
              : P::Store(to + r * stride + at, sum);
    });
  }

  const BlockProduct& block_;
  MemoryRows upcoming_;
  int64_t fetch_bytes_ = 0;  // In each round.
  int64_t fetched_ = 0;      // Bytes of the first upcoming row.
};

}  // namespace ferry::runtime::FERRY_ISA

#endif  // FERRY_RUNTIME_CPU_MULTIPLIER_H_
