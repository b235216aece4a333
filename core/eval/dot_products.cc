#include "ferry/core/eval/dot_products.h"

#include <cstring>

#ifndef FERRY_LANES
#define FERRY_LANES 4
#endif

namespace ferry::eval {
namespace {

// So many rows of a, by so many columns of b, fill the registers.
constexpr int kLanes = FERRY_LANES, kDotRows = kLanes == 16 ? 6 : 3,
              kDotColumns = 4;

using Lanes [[gnu::vector_size(kLanes * sizeof(float))]] = float;
// Only for memory: g++ 15 for Arm crashes on a parameter of such a type.
using StoredLanes
    [[gnu::vector_size(sizeof(Lanes)), gnu::aligned(4), gnu::may_alias]] =
        float;
using Four [[gnu::vector_size(4 * sizeof(float))]] = float;

// The sum of the groups of four lanes.
template <int kFirst = 0>
[[gnu::always_inline]] inline Four Folded(Lanes x) {
  const Four part =
      __builtin_shufflevector(x, x, kFirst, kFirst + 1, kFirst + 2, kFirst + 3);
  if constexpr (kFirst + 4 < kLanes) return part + Folded<kFirst + 4>(x);
  return part;
}

// The sums of neighbouring lanes of `x`, and then those of `y`.
[[gnu::always_inline]] inline Four PairSums(Four x, Four y) {
  return __builtin_shufflevector(x, y, 0, 2, 4, 6) +
         __builtin_shufflevector(x, y, 1, 3, 5, 7);
}

// A few rows of a at some depths, and the columns of b that meet them.
struct Dots {
  const float* a;  // A packet of each row in turn.
  const float* b[kDotColumns];
  int64_t depth;
  const float* upcoming;  // A column that a later tile reads.
  float* c;
  int64_t c_stride, width;  // Only `width` columns are real.
  bool adds;                // To what c holds.
};

template <int kRows>
[[gnu::noinline]] void ComputeDots(const Dots& dots) {
  Lanes sums[kRows][kDotColumns] = {};
  const auto* a = reinterpret_cast<const StoredLanes*>(dots.a);
  const int64_t whole = dots.depth - dots.depth % kLanes;
#pragma GCC unroll 2
  for (int64_t k = 0; k < whole; k += kLanes, a += kRows) {
    __builtin_prefetch(dots.upcoming + k, 0, 2);
    Lanes left[kRows];
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) left[i] = a[i];
#pragma GCC unroll 4
    for (int j = 0; j < kDotColumns; ++j) {
      const Lanes right = *reinterpret_cast<const StoredLanes*>(dots.b[j] + k);
#pragma GCC unroll 6
      for (int i = 0; i < kRows; ++i) sums[i][j] += left[i] * right;
    }
  }
  Four totals[kRows];
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
    totals[i] = PairSums(PairSums(Folded(sums[i][0]), Folded(sums[i][1])),
                         PairSums(Folded(sums[i][2]), Folded(sums[i][3])));
  }
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
    Four total = totals[i];
    for (int64_t k = whole; k < dots.depth; ++k) {
      total += a[i][k - whole] *
               Four{dots.b[0][k], dots.b[1][k], dots.b[2][k], dots.b[3][k]};
    }
    float* const c = dots.c + i * dots.c_stride;
    if (dots.width == kDotColumns) {
      if (dots.adds) total += Four{c[0], c[1], c[2], c[3]};
      std::memcpy(c, &total, sizeof total);
      continue;
    }
    for (int j = 0; j < dots.width; ++j)
      c[j] = dots.adds ? total[j] + c[j] : total[j];
  }
}

int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
int64_t Parts(int64_t total, int64_t part) { return (total + part - 1) / part; }

template <int kRows>
void ComputeUpTo(const Dots& dots, int64_t rows) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return ComputeUpTo<kRows - 1>(dots, rows);
  }
  ComputeDots<kRows>(dots);
}

// For all interleaved rows. The next columns of b lie `ahead` elements on.
void ComputeColumns(Dots dots, int64_t rows, int64_t ahead) {
  for (int64_t turn = 0; rows > 0; rows -= kDotRows, ++turn) {
    // The first few turns each fetch one. A single turn leaves that to the
    // processor.
    dots.upcoming = turn < kDotColumns && (turn > 0 || rows > kDotRows)
                        ? dots.b[turn] + ahead
                        : dots.b[0];
    ComputeUpTo<kDotRows>(dots, rows);
    dots.a += kDotRows * Parts(dots.depth, kLanes) * kLanes;
    dots.c += kDotRows * dots.c_stride;
  }
}

// Lays out some rows of a, at some depths, as `Dots` reads them.
void Interleave(const FloatProduct& p, int64_t first, int64_t last, int64_t top,
                int64_t depth, float* to) {
  for (int64_t row = first; row < last; row += kDotRows) {
    const int64_t rows = Least(kDotRows, last - row);
    for (int64_t k = 0; k < depth; k += kLanes) {
      for (int64_t i = 0; i < rows; ++i, to += kLanes) {
        const float* const from = p.a + (row + i) * p.depth + top + k;
        if (k + kLanes <= depth) {
          *reinterpret_cast<StoredLanes*>(to) =
              *reinterpret_cast<const StoredLanes*>(from);
        } else {
          std::memcpy(to, from, (depth - k) * sizeof(float));
        }
      }
    }
  }
}

}  // namespace

template <>
void MultiplyByDots<FERRY_LANES>(const FloatProduct& p, float* interleaved) {
  // A tile's columns of b stay in the L1 cache, and a band of a in L2.
  constexpr int64_t kMaxDepth = 1024,
                    kBandElements = kDotScratchElements - kDotRows * kMaxDepth;
  const int64_t step =
                    Parts(Parts(p.depth, Parts(p.depth, kMaxDepth)), 16) * 16,
                all_depth = Parts(p.depth, step) * step;
  // If all of a fits there, b is best read in its own order.
  const int64_t span = Parts(p.rows, kDotRows) * kDotRows * all_depth <=
                               kBandElements
                           ? all_depth
                           : step,
                band = Parts(Parts(p.rows, Parts(p.rows * span, kBandElements)),
                             kDotRows) *
                       kDotRows;
  for (int64_t first = 0; first < p.rows; first += band) {
    const int64_t last = Least(first + band, p.rows);
    for (int64_t top = 0; top < p.depth; top += span) {
      const int64_t end = Least(top + span, p.depth);
      for (int64_t k = top; k < end; k += step) {
        Interleave(p, first, last, k, Least(step, end - k),
                   interleaved + (k - top) * band);
      }
      for (int64_t column = 0; column < p.columns; column += kDotColumns) {
        for (int64_t k = top; k < end; k += step) {
          Dots dots = {.a = interleaved + (k - top) * band,
                       .depth = Least(step, end - k),
                       .c = p.c + first * p.c_stride + column,
                       .c_stride = p.c_stride,
                       .width = Least(kDotColumns, p.columns - column),
                       .adds = k > 0};
          for (int j = 0; j < kDotColumns; ++j)
            dots.b[j] =
                p.b + (column + (j < dots.width ? j : 0)) * p.b_stride + k;
          ComputeColumns(dots, last - first,
                         column + 2 * kDotColumns <= p.columns
                             ? kDotColumns * p.b_stride
                             : 0);
        }
      }
    }
  }
}

}  // namespace ferry::eval
