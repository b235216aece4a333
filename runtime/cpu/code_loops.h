// The innermost loops over quantized numbers, for product_routines.cc alone.
#ifndef FERRY_RUNTIME_CPU_CODE_LOOPS_H_
#define FERRY_RUNTIME_CPU_CODE_LOOPS_H_

#include <cstdint>
#include <cstring>

#include "ferry/runtime/cpu/packets.h"
#include "ferry/runtime/cpu/product_routines.h"

namespace ferry::runtime::FERRY_ISA {

// For panels of b that are kWidth floats wide.
template <int kWidth>
class CodeLoops {
 public:
  // One row's sums wait on each other, unless there are this many.
  static constexpr int kCodePackets = 4;
  static constexpr int kCodeWidth = kCodePackets * kPacketBytes / sizeof(float);

  static void Multiply(const CodeProduct& product) {
    if (product.bits == 8) return MultiplyAs<8>(product);
    return product.bits == 4 ? MultiplyAs<4>(product) : MultiplyAs<2>(product);
  }

  static void Decode(const CodeRun& run, const char* codes, float* out) {
    const auto* const bytes = reinterpret_cast<const uint8_t*>(codes);
    if (run.bits == 8) return DecodeAs<8>(run, bytes, out);
    return run.bits == 4 ? DecodeAs<4>(run, bytes, out)
                         : DecodeAs<2>(run, bytes, out);
  }

  static void Spread(const CodeRun& run, const uint32_t* words, int64_t depth,
                     float* packed) {
    if (run.bits == 8) return SpreadAs<8>(run, words, depth, packed);
    return run.bits == 4 ? SpreadAs<4>(run, words, depth, packed)
                         : SpreadAs<2>(run, words, depth, packed);
  }

  static void Encode(const CodeRun& run, const float* x, float lowest,
                     char* codes) {
    const int64_t count = run.count;
    for (int64_t i = 0; i < count; i += kLanes) {
      const int64_t used = count - i < kLanes ? count - i : kLanes;
      const Floats zero = Load<Floats>(run.zeros + i, used),
                   low = lowest - zero, high = low + 255;
      Floats level =
          Load<Floats>(x + i, used) / Load<Floats>(run.scales + i, used);
      level = level == level ? level : -zero;  // NOLINT: NaN becomes code 0.
      level = level < low ? low : level;
      level = level > high ? high : level;
      // A float of this size has no fraction, so the sum rounds to even.
      level = (level + 0x1.8p23F) - 0x1.8p23F;
      const Octets narrow = __builtin_convertvector(
          __builtin_convertvector(level + zero, Ints), Octets);
      if (used == kLanes) {
        std::memcpy(codes + i, &narrow, kLanes);
      } else {
        std::memcpy(codes + i, &narrow, used);
      }
    }
  }

  static void Accumulate(const float* x, int64_t n, uint32_t* sums) {
    int64_t i = 0;
    for (; i + kLanes <= n; i += kLanes) {
      const Words sum =
          Load<Words>(sums + i) +
          __builtin_convertvector(
              __builtin_convertvector(Load<Floats>(x + i), Ints), Words);
      std::memcpy(sums + i, &sum, sizeof sum);
    }
    for (; i < n; ++i) sums[i] += static_cast<int32_t>(x[i]);
  }

 private:
  static constexpr int kLanes = kPacketBytes / sizeof(float);
  using Floats [[gnu::vector_size(kPacketBytes)]] = float;
  using Ints [[gnu::vector_size(kPacketBytes)]] = int32_t;
  using Words [[gnu::vector_size(kPacketBytes)]] = uint32_t;
  using Octets [[gnu::vector_size(kPacketBytes / sizeof(float))]] = uint8_t;

  template <typename Packet>
  [[gnu::always_inline]] static Packet Load(const void* address,
                                            int64_t lanes = kLanes) {
    if (lanes == kLanes) {
      Packet whole;
      std::memcpy(&whole, address, sizeof whole);
      return whole;
    }
    Packet part = {};
    std::memcpy(&part, address, lanes * sizeof(float));
    return part;
  }

  [[gnu::always_inline]] static Floats Value(const CodeRun& run, Ints code,
                                             Floats zero, Floats scale) {
    return (__builtin_convertvector((code ^ run.sign) - run.sign, Floats) -
            zero) *
           scale;
  }

  // A packet of codes, from the start of a byte.
  template <int kBits>
  [[gnu::always_inline]] static Ints Unpack(const uint8_t* bytes, Ints lanes) {
    if constexpr (kBits == 8) {
      using Shorts [[gnu::vector_size(kPacketBytes / 2)]] = uint16_t;
      Octets narrow;
      std::memcpy(&narrow, bytes, sizeof narrow);
      // In one step, GCC converts each lane alone.
      return __builtin_convertvector(__builtin_convertvector(narrow, Shorts),
                                     Ints);
    }
    constexpr int kPerWord = 32 / kBits,
                  kWordBytes =
                      (kLanes < kPerWord ? kLanes : kPerWord) * kBits / 8;
    Ints words = {};
#pragma GCC unroll 4
    for (int first = 0; first < kLanes; first += kPerWord) {
      int32_t word = 0;
      std::memcpy(&word, bytes + first * kBits / 8, kWordBytes);
      words = lanes >= first ? word - Ints{} : words;
    }
    return words >> ((lanes & (kPerWord - 1)) * kBits) & ((1 << kBits) - 1);
  }

  template <int kBits>
  static void DecodeAs(CodeRun run, const uint8_t* bytes, float* out) {
    static constexpr int32_t kNumbers[] = {0, 1, 2,  3,  4,  5,  6,  7,
                                           8, 9, 10, 11, 12, 13, 14, 15};
    const Ints lanes = Load<Ints>(kNumbers);
    int64_t i = 0;
    for (; i + kLanes <= run.count; i += kLanes) {
      const Floats value =
          Value(run, Unpack<kBits>(bytes + i / (8 / kBits), lanes),
                Load<Floats>(run.zeros + i), Load<Floats>(run.scales + i));
      std::memcpy(out + i, &value, sizeof value);
    }
    for (; i < run.count; ++i) {
      const int code =
          bytes[i * kBits / 8] >> (i * kBits % 8) & ((1 << kBits) - 1);
      out[i] =
          (static_cast<float>((code ^ run.sign) - run.sign) - run.zeros[i]) *
          run.scales[i];
    }
  }

  template <int kBits>
  static void MultiplyAs(const CodeProduct& product) {
    constexpr int kPerWord = 32 / kBits;
    constexpr int64_t kAhead = 2048 / sizeof(uint32_t);
    const char* a = product.a;
    const uint32_t* next = product.panel;
    const auto next_row = [&] {
#pragma GCC unroll 4
      for (int i = 0; i < kCodeWidth; i += kCacheLine / sizeof(uint32_t))
        __builtin_prefetch(next + kAhead + i);
      next += kCodeWidth;
      return next - kCodeWidth;
    };
    for (int64_t top = 0; top < product.depth; top += kBlockDepth) {
      Floats sums[kCodePackets] = {};
      for (int64_t left = product.depth - top < kBlockDepth
                              ? product.depth - top
                              : kBlockDepth;
           left > 0; left -= product.group) {
        const uint32_t* const zeros = next_row();
        const uint32_t* const scales = next_row();
        for (int64_t rows = left < product.group ? left : product.group;
             rows > 0; rows -= kPerWord, a += kPerWord * sizeof(float)) {
          const uint32_t* const words = next_row();
#pragma GCC unroll 16
          for (int k = 0; k < kPerWord; ++k) {
            const Floats factor =
                Packets<float>::Broadcast(a + k * sizeof(float));
#pragma GCC unroll 4
            for (int p = 0; p < kCodePackets; ++p) {
              const Words code =
                  Packets<uint32_t>::Load(words + p * kLanes) >> (k * kBits) &
                  ((1 << kBits) - 1);
              sums[p] += factor * ((__builtin_convertvector(
                                        reinterpret_cast<Ints>(code), Floats) -
                                    Packets<float>::Load(zeros + p * kLanes)) *
                                   Packets<float>::Load(scales + p * kLanes));
            }
          }
        }
      }
#pragma GCC unroll 4
      for (int p = 0; p < kCodePackets; ++p) {
        float* const total = product.sums + p * kLanes;
        Packets<float>::Store(
            total, top == 0 ? sums[p] : sums[p] + Packets<float>::Load(total));
      }
    }
  }

  template <int kBits>
  static void SpreadAs(CodeRun run, const uint32_t* words, int64_t depth,
                       float* packed) {
    for (int64_t j = 0; j < run.count; j += kLanes) {
      float* const to = packed + (j - j % kWidth) * depth + j % kWidth;
      const Ints word = Load<Ints>(words + j);
      const Floats zero = Load<Floats>(run.zeros + j),
                   scale = Load<Floats>(run.scales + j);
#pragma GCC unroll 16
      for (int k = 0; k < 32 / kBits; ++k) {
        const Ints code = word >> (k * kBits) & ((1 << kBits) - 1);
        const Floats value = Value(run, code, zero, scale);
        std::memcpy(to + k * kWidth, &value, sizeof value);
      }
    }
  }
};

}  // namespace ferry::runtime::FERRY_ISA

#endif  // FERRY_RUNTIME_CPU_CODE_LOOPS_H_
