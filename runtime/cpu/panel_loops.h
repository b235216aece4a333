// The innermost loops that lay b out in panels, for product_routines.cc alone.
#ifndef FERRY_RUNTIME_CPU_PANEL_LOOPS_H_
#define FERRY_RUNTIME_CPU_PANEL_LOOPS_H_

#include <cstdint>
#include <cstring>
#include <utility>

#include "ferry/runtime/cpu/packets.h"
#include "ferry/runtime/cpu/product_routines.h"

namespace ferry::runtime::FERRY_ISA {

// T is an integer, since packing only moves bits. The last packet of a row is
// filled up with zeros.
template <typename T, int kPackets>
class PanelLoops {
 public:
  static void Pack(const PanelCopy& copy) {
    return copy.from_column == kSize ? CopyRows(copy) : Transpose(copy);
  }

  static void Gather(const PanelGather& gather) {
    const int64_t step = gather.reads_packets ? gather.copy.from_column : 0;
    if (step == kSize) {
      return GatherBy(gather, [](const char* from, uint32_t /*lanes*/) {
        return P::Load(from);
      });
    }
    if (step == 2 * kSize) {
      return GatherBy(gather, [](const char* from, uint32_t /*lanes*/) {
        return Evens(P::Load(from), P::Load(from + kPacketBytes - kSize),
                     std::make_index_sequence<kLanes>());
      });
    }
    GatherBy(gather, [stride = gather.copy.from_column](const char* from,
                                                        uint32_t lanes) {
      Packet packet = {};
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        if ((lanes >> i & 1) != 0) packet[i] = P::Element(from + i * stride);
      }
      return packet;
    });
  }

 private:
  using P = Packets<T>;
  using Packet = typename P::Packet;
  static constexpr int64_t kSize = sizeof(T), kLanes = kPacketBytes / kSize,
                           kWidth = kPackets * kLanes;

  [[gnu::always_inline]] static char* Place(const PanelCopy& copy, int64_t row,
                                            uint64_t column) {
    return copy.to + row * copy.to_row + column / kWidth * copy.to_panel +
           column % kWidth * kSize;
  }

  static void CopyRows(const PanelCopy copy) {
    for (int64_t k = 0; k < copy.rows; ++k) {
      const char* from = copy.from + k * copy.from_row;
      char* to = Place(copy, k, 0);
      int64_t left = copy.columns;
      for (; left >= kWidth; left -= kWidth, to += copy.to_panel) {
#pragma GCC unroll 4
        for (int p = 0; p < kPackets; ++p, from += kPacketBytes)
          P::Store(to + p * kPacketBytes, P::Load(from));
      }
      for (; left > 0; left -= kLanes, from += kPacketBytes, to += kPacketBytes)
        P::Store(to, left >= kLanes ? P::Load(from) : P::LoadFirst(from, left));
    }
  }

  template <typename Read>
  static void GatherBy(const PanelGather& gather, Read read) {
    static constexpr T kBits[] = {1,    2,    4,     8,    16,   32,
                                  64,   128,  256,   512,  1024, 2048,
                                  4096, 8192, 16384, 32768};
    const PanelCopy copy = gather.copy;
    for (const PacketPart* part = gather.parts; part != gather.parts_end;
         ++part) {
      const uint32_t lanes = part->lanes;
      const auto mask = reinterpret_cast<Packet>((P::Load(kBits) & lanes) != 0);
      const char* from = copy.from + part->offset * kSize;
      char* to = Place(copy, 0, part->column);
      const char* const end = to + copy.rows * copy.to_row;
      if (part != gather.parts && part[-1].column == part->column) {
        for (; to != end; from += copy.from_row, to += copy.to_row)
          P::Store(to, P::Load(to) | (read(from, lanes) & mask));
      } else if (lanes == 0) {
        for (; to != end; to += copy.to_row) P::Store(to, Packet{});
      } else {
        for (; to != end; from += copy.from_row, to += copy.to_row)
          P::Store(to, read(from, lanes) & mask);
      }
    }
  }

  // Every other element of a run whose two halves overlap by one.
  template <size_t... kIndex>
  [[gnu::always_inline]] static Packet Evens(Packet low, Packet high,
                                             std::index_sequence<kIndex...>) {
    return __builtin_shufflevector(
        low, high, (2 * kIndex + (2 * kIndex < kLanes ? 0 : 1))...);
  }

  // For any strides, but fast for floats whose columns are dense.
  static void Transpose(const PanelCopy copy) {
    constexpr int kSide = 4;
    const int64_t rows = kSize == 4 && copy.from_row == kSize
                             ? copy.rows - copy.rows % kSide
                             : 0,
                  columns = copy.columns - copy.columns % kSide;
    for (int64_t k = 0; k < copy.rows && copy.columns % kLanes != 0; ++k)
      P::Store(Place(copy, k, copy.columns / kLanes * kLanes), Packet{});
    for (int64_t j = 0; j < columns; j += kSide) {
      for (int64_t k = 0; k < rows; k += kSide) {
        TransposeSquare(copy.from + j * copy.from_column + k * kSize,
                        copy.from_column, Place(copy, k, j), copy.to_row);
      }
    }
    for (int64_t j = 0; j < copy.columns; ++j) {
      for (int64_t k = j < columns ? rows : 0; k < copy.rows; ++k) {
        std::memcpy(Place(copy, k, j),
                    copy.from + k * copy.from_row + j * copy.from_column,
                    kSize);
      }
    }
  }

  [[gnu::always_inline]] static void TransposeSquare(const char* from,
                                                     int64_t from_stride,
                                                     char* to,
                                                     int64_t to_stride) {
    using Four [[gnu::vector_size(16), gnu::aligned(1), gnu::may_alias]] =
        float;
    const auto in = [&](int i) -> Four {
      return *reinterpret_cast<const Four*>(from + i * from_stride);
    };
    const auto out = [&](int i, Four line) {
      *reinterpret_cast<Four*>(to + i * to_stride) = line;
    };
    const Four a = __builtin_shufflevector(in(0), in(1), 0, 4, 1, 5),
               b = __builtin_shufflevector(in(0), in(1), 2, 6, 3, 7),
               c = __builtin_shufflevector(in(2), in(3), 0, 4, 1, 5),
               d = __builtin_shufflevector(in(2), in(3), 2, 6, 3, 7);
    out(0, __builtin_shufflevector(a, c, 0, 1, 4, 5));
    out(1, __builtin_shufflevector(a, c, 2, 3, 6, 7));
    out(2, __builtin_shufflevector(b, d, 0, 1, 4, 5));
    out(3, __builtin_shufflevector(b, d, 2, 3, 6, 7));
  }
};

}  // namespace ferry::runtime::FERRY_ISA

#endif  // FERRY_RUNTIME_CPU_PANEL_LOOPS_H_
