// How a product is cut into blocks that fit the cache.
#ifndef FERRY_RUNTIME_CPU_BLOCKS_H_
#define FERRY_RUNTIME_CPU_BLOCKS_H_

#include <algorithm>
#include <cstdint>

#include "ferry/runtime/cpu/product_routines.h"
#include "ferry/runtime/kernels/layout.h"

namespace ferry::runtime {

// A packed block of b stays in the L2 cache, and a strip of a in L1.
inline constexpr int64_t kBlockColumns = 128;
// Blocks of floats end at whole cache lines, and so at whole packets.
inline constexpr int64_t kColumnUnit = kCacheLine / sizeof(float);

struct Span {
  int64_t end() const { return start + size; }

  int64_t start, size;
};

// Piece `i` of a range that is cut at multiples of `unit` from its start.
inline Span Piece(Span whole, int64_t pieces, int64_t i, int64_t unit) {
  const int64_t units = kernels::CeilDivide(whole.size, unit);
  const auto cut = [&](int64_t at) {
    return std::min(
        whole.size,
        (units / pieces * at + std::min(at, units % pieces)) * unit);
  };
  return {whole.start + cut(i), cut(i + 1) - cut(i)};
}

inline int64_t RoundUp(int64_t count, int64_t unit) {
  return kernels::CeilDivide(count, unit) * unit;
}

// A part of b.
struct Block {
  Span depth, columns;
};

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_BLOCKS_H_
