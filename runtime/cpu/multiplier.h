// The innermost loops of a matrix product, for vector_routines.cc alone. They
// are written with the compiler's vector types, because Eigen's product cannot
// take an operand that is packed straight from an image, nor one at an odd
// address.
#ifndef FERRY_RUNTIME_CPU_MULTIPLIER_H_
#define FERRY_RUNTIME_CPU_MULTIPLIER_H_

#include <cstdint>
#include <cstring>

#include "ferry/runtime/cpu/vector_routines.h"

namespace ferry::runtime::FERRY_ISA {

#if defined(__AVX512F__)
inline constexpr int kPacketBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kPacketBytes = 32;
#else
inline constexpr int kPacketBytes = 16;
#endif

// The sums of kStripRows rows by kPackets packets stay in registers.
template <typename T, int kPackets>
class Multiplier {
 public:
  using Packet [[gnu::vector_size(kPacketBytes)]] = T;
  static constexpr int kLanes = kPacketBytes / sizeof(T);
  static constexpr int kWidth = kPackets * kLanes;
  static_assert(kWidth * sizeof(T) <= kMaxPanelBytes);

  static void Multiply(const BlockProduct& block) {
    Multiplier(block).Strips<kStripRows>(0);
  }

  static void Spread(const char* row, int64_t columns, int64_t depth,
                     void* packed) {
    T* to = static_cast<T*>(packed);
    for (; columns >= kWidth;
         columns -= kWidth, row += kWidth * sizeof(T), to += depth * kWidth) {
#pragma GCC unroll 4
      for (int i = 0; i < kWidth; i += kLanes)
        Store(to + i, Load(row + i * sizeof(T)));
    }
    if (columns == 0) return;
    // Only the packets that hold a column are read.
    Store(to + (columns - 1) / kLanes * kLanes, Packet{});
    std::memcpy(to, row, columns * sizeof(T));
  }

 private:
  // Steps of depth between two rounds of prefetching: a cache line of a.
  static constexpr int64_t kStretch = kCacheLine / sizeof(T);

  explicit Multiplier(const BlockProduct& block)
      : block_(block), upcoming_(block.upcoming) {}

  // Takes kRows at a time from `row` on, and leaves the rest to smaller strips.
  template <int kRows>
  void Strips(int64_t row) {
    for (; row + kRows <= block_.rows; row += kRows) {
      for (int64_t column = 0; column < block_.columns; column += kWidth)
        NarrowestPanel<kRows, kPackets>(row, column);
    }
    if constexpr (kRows > 1) Strips<kRows == 2 ? 1 : kRows - 2>(row);
  }

  template <int kRows, int kUsed>
  void NarrowestPanel(int64_t row, int64_t column) {
    if constexpr (kUsed > 1) {
      if (block_.columns - column <= (kUsed - 1) * kLanes)
        return NarrowestPanel<kRows, kUsed - 1>(row, column);
    }
    Panel<kRows, kUsed>(row, column);
  }

  template <int kRows, int kUsed>
  [[gnu::noinline]] void Panel(int64_t row, int64_t column) {
    const int64_t a_row = block_.a_row, a_column = block_.a_column,
                  out_row = block_.out_row;
    const char* a = block_.a + row * a_row;
    const T* b = static_cast<const T*>(block_.b) + column * block_.depth;
    T* const out = static_cast<T*>(block_.out) + row * out_row + column;
    Packet sums[kRows][kUsed];
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      const Packet start =
          block_.row_bias == nullptr
              ? Packet{}
              : Broadcast(block_.row_bias + (row + r) * sizeof(T));
#pragma GCC unroll 4
      for (int p = 0; p < kUsed; ++p) {
        sums[r][p] = start;
        __builtin_prefetch(out + r * out_row + p * kLanes);
      }
    }
    const bool has_next_strip = column == 0 && row + 2 * kRows <= block_.rows;
    for (int64_t left = block_.depth; left > 0; left -= kStretch) {
      FetchUpcoming();
      for (int r = kRows; has_next_strip && r < 2 * kRows; ++r)
        __builtin_prefetch(a + r * a_row, 0, 2);
      const T* const end = b + (left < kStretch ? left : kStretch) * kWidth;
      for (; b != end; b += kWidth, a += a_column) {
        Packet line[kUsed];
#pragma GCC unroll 4
        for (int p = 0; p < kUsed; ++p) line[p] = Load(b + p * kLanes);
#pragma GCC unroll 6
        for (int r = 0; r < kRows; ++r) {
          const Packet factor = Broadcast(a + r * a_row);
#pragma GCC unroll 4
          for (int p = 0; p < kUsed; ++p) sums[r][p] += factor * line[p];
        }
      }
    }
    const int64_t last = block_.columns - column - (kUsed - 1) * kLanes;
    const bool accumulate = block_.accumulate;
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
      for (int p = 0; p < kUsed; ++p) {
        Finish(sums[r][p], out + r * out_row + p * kLanes,
               p + 1 < kUsed ? kLanes : last, accumulate);
      }
    }
  }

  // Unlike memcpy, this leaves a packet in its register.
  using Unaligned
      [[gnu::vector_size(kPacketBytes), gnu::aligned(1), gnu::may_alias]] = T;

  [[gnu::always_inline]] static Packet Load(const void* address) {
    return *static_cast<const Unaligned*>(address);
  }

  [[gnu::always_inline]] static void Store(void* address, Packet packet) {
    *static_cast<Unaligned*>(address) = packet;
  }

  [[gnu::always_inline]] static Packet Broadcast(const char* address) {
    T element;
    std::memcpy(&element, address, sizeof element);
    return element - Packet{};  // Unlike a sum, this keeps -0.
  }

  // A few lines at a time, since a burst of requests stalls the core.
  [[gnu::always_inline]] void FetchUpcoming() {
    if (upcoming_.rows == 0) return;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i, fetched_ += kCacheLine)
      __builtin_prefetch(upcoming_.start + fetched_, 0, 2);
    if (fetched_ < upcoming_.row_bytes) return;
    // A row that is not aligned ends in one more line.
    __builtin_prefetch(upcoming_.start + upcoming_.row_bytes - 1, 0, 2);
    fetched_ = 0;
    upcoming_.start += upcoming_.stride;
    --upcoming_.rows;
  }

  [[gnu::always_inline]] static void Finish(Packet sum, T* out, int64_t count,
                                            bool accumulate) {
    if (count >= kLanes) {
      return Store(out, accumulate ? sum + Load(out) : sum);
    }
    T lanes[kLanes];
    Store(lanes, sum);
    for (int64_t i = 0; i < count; ++i)
      out[i] = accumulate ? out[i] + lanes[i] : lanes[i];
  }

  const BlockProduct& block_;
  MemoryRows upcoming_;
  int64_t fetched_ = 0;  // Bytes of the first upcoming row.
};

}  // namespace ferry::runtime::FERRY_ISA

#endif  // FERRY_RUNTIME_CPU_MULTIPLIER_H_
