#ifndef FERRY_RUNTIME_KERNELS_SORTING_H_
#define FERRY_RUNTIME_KERNELS_SORTING_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ferry/runtime/kernels/rows.h"

namespace ferry::runtime::kernels {

// One pass of a stable merge sort of indices into dense rows of keys: each
// element finds its place by a binary search in the neighbouring run.
struct Merge {
  FERRY_HD void operator()(int64_t i) const {
    WithNumber(keys.number, [&](auto zero) {
      using T = decltype(zero);
      const int64_t position = i % length, row = i - position;
      const auto key = [&](int64_t at) {
        return keys.Load<T>(row + in.Get<int64_t>(row + at));
      };
      const auto precedes = [&](T a, T b) {
        return descending ? IsAbove(a, b) : IsAbove(b, a);
      };
      const int64_t left = position - position % (2 * run),
                    right = std::min(left + run, length);
      const bool in_left = position < right;
      int64_t low = in_left ? right : left,
              high = in_left ? std::min(right + run, length) : right;
      const T own = key(position);
      while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (in_left ? precedes(key(middle), own)
                    : !precedes(own, key(middle))) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      out.Set(row + position + low - right, in.Get<int64_t>(i));
    });
  }

  int64_t count, length;
  int64_t run;  // The length of the runs that are already sorted.
  bool descending;
  View keys, in, out;
};

// Non-maximum suppression. A row holds the scores of one image and class.
struct Suppress {
  struct Extent {
    float low, high;
  };

  FERRY_HD Extent ExtentOf(int64_t box, int axis) const {
    const auto a = boxes.Get<float>(4 * box + axis),
               b = boxes.Get<float>(4 * box + axis + 2);
    if (centered) return {a - b / 2, a + b / 2};
    return {std::fmin(a, b), std::fmax(a, b)};
  }

  FERRY_HD bool Overlap(int64_t box, int64_t other) const {
    float shared = 1, area = 1, other_area = 1;
    for (int axis = 0; axis < 2; ++axis) {
      const Extent a = ExtentOf(box, axis), b = ExtentOf(other, axis);
      shared *=
          std::fmax(std::fmin(a.high, b.high) - std::fmax(a.low, b.low), 0.0F);
      area *= a.high - a.low;
      other_area *= b.high - b.low;
    }
    return shared > 0 && shared / (area + other_area - shared) > overlap_limit;
  }

  template <typename Team>
  FERRY_HD void operator()(int64_t row, Team& team) const {
    const int64_t image = row / classes * rows.length;
    int64_t taken = 0;
    for (int64_t i = 0; i < rows.length && taken < limit; ++i) {
      const auto box = order.Get<int64_t>(rows.At(row, i));
      if (scores.Get<float>(rows.At(row, box)) <= score_limit) break;
      int64_t overlaps = 0;
      for (int64_t j = team.lane(); j < taken && overlaps == 0;
           j += team.size()) {
        if (Overlap(image + box, image + kept.Get<int64_t>(row * limit + j)))
          overlaps = 1;
      }
      if (team.Reduce(overlaps, Combiner<int64_t>{BinaryOp::kAdd}) != 0)
        continue;
      if (team.lane() == 0) kept.Set(row * limit + taken, box);
      team.Sync();
      ++taken;
    }
  }

  Rows rows;
  int64_t classes, limit;
  bool centered;
  float overlap_limit;
  double score_limit;
  View boxes, scores, order;
  View kept;  // `limit` boxes for each row; those not needed are left alone.
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_SORTING_H_
