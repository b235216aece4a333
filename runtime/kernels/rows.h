// Reductions, scans and normalizations. See team.h for how they share a row.
#ifndef FERRY_RUNTIME_KERNELS_ROWS_H_
#define FERRY_RUNTIME_KERNELS_ROWS_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ferry/runtime/kernels/binary.h"
#include "ferry/runtime/kernels/layout.h"
#include "ferry/runtime/kernels/view.h"

namespace ferry::runtime::kernels {

template <typename T>
struct Combiner {
  FERRY_HD T operator()(T a, T b) const { return Combine(op, a, b); }

  BinaryOp op;
};

// Floats accumulate in double, so that the order of a long sum hardly matters.
template <typename T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, T, double>;

struct Reduce {
  template <typename Team>
  FERRY_HD void operator()(int64_t row, Team& team) const {
    WithNumber(in.number, [&](auto zero) {
      using T = Accumulator<decltype(zero)>;
      const int64_t start = rows.At(row, 0);
      T total = identity.Load<T>(0);
      for (int64_t i = team.lane(); i < rows.length; i += team.size()) {
        total = Combine(op, total, in.Load<T>(start + i * rows.inner));
      }
      total = team.Reduce(total, Combiner<T>{op});
      if (mean && (std::is_floating_point_v<T> || rows.length > 0))
        total /= static_cast<T>(rows.length);
      if (team.lane() == 0) out.Store(row, total);
    });
  }

  Rows rows;
  BinaryOp op;
  bool mean;
  View in, identity, out;
};

// The order of sorting, in which NaN is the largest value.
template <typename T>
FERRY_HD bool IsAbove(T a, T b) {
  return a > b || (IsNaN(a) && !IsNaN(b));
}

// The index of the largest or smallest element of rows that are not empty, or
// of a NaN.
struct ArgReduce {
  template <typename Team>
  FERRY_HD void operator()(int64_t row, Team& team) const {
    WithNumber(in.number, [&](auto zero) {
      using T = decltype(zero);
      const int64_t start = rows.At(row, 0);
      const auto better = [&](int64_t i, int64_t j) {
        const T a = in.Load<T>(start + i * rows.inner),
                b = in.Load<T>(start + j * rows.inner);
        if (a == b || (IsNaN(a) && IsNaN(b))) return (i > j) == last ? i : j;
        return IsNaN(a) || (largest ? a > b : a < b) ? i : j;
      };
      int64_t best = 0;
      for (int64_t i = team.lane(); i < rows.length; i += team.size())
        best = better(best, i);
      best = team.Reduce(best, better);
      if (team.lane() == 0) out.Set(row, best);
    });
  }

  Rows rows;
  bool largest, last;
  View in, out;
};

// Running sums or products. Each member takes a stretch of the row.
struct Scan {
  template <typename Team>
  FERRY_HD void operator()(int64_t row, Team& team) const {
    WithNumber(out.number, [&](auto zero) {
      using T = Accumulator<decltype(zero)>;
      const int64_t stretch = CeilDivide(rows.length, team.size());
      const int64_t begin = team.lane() * stretch;
      const int64_t end =
          begin + stretch < rows.length ? begin + stretch : rows.length;
      const auto at = [&](int64_t i) {
        return rows.At(row, reverse ? rows.length - 1 - i : i);
      };
      const T identity = op == BinaryOp::kMul ? 1 : 0;
      T total = identity;
      for (int64_t i = begin; i < end; ++i)
        total = Combine(op, total, in.Load<T>(at(i)));
      total = team.Prefix(identity, total, Combiner<T>{op});
      for (int64_t i = begin; i < end; ++i) {
        const T next = Combine(op, total, in.Load<T>(at(i)));
        out.Store(at(i), exclusive ? total : next);
        total = next;
      }
    });
  }

  Rows rows;
  BinaryOp op;
  bool exclusive, reverse;
  View in, out;
};

struct Softmax {
  template <typename Team>
  FERRY_HD void operator()(int64_t row, Team& team) const {
    WithReal(in.number, [&](auto zero) {
      using T = decltype(zero);
      const int64_t first = rows.At(row, team.lane()),
                    end = rows.At(row, rows.length);
      const int64_t step = team.size() * rows.inner;
      T peak = -INFINITY;  // Subtracting it keeps exp() finite.
      for (int64_t i = first; i < end; i += step)
        peak = std::fmax(peak, in.Load<T>(i));
      peak = team.Reduce(peak, Combiner<T>{BinaryOp::kMax});
      double sum = 0;
      for (int64_t i = first; i < end; i += step)
        sum += std::exp(in.Load<T>(i) - peak);
      const T total = team.Reduce(sum, Combiner<double>{BinaryOp::kAdd});
      for (int64_t i = first; i < end; i += step) {
        const T shifted = in.Load<T>(i) - peak;
        out.Store(i, logarithm ? shifted - std::log(total)
                               : std::exp(shifted) / total);
      }
    });
  }

  Rows rows;
  bool logarithm;
  View in, out;
};

// Gives dense rows a mean square of one, after taking out their mean if asked.
struct Normalize {
  template <typename Team>
  FERRY_HD void operator()(int64_t row, Team& team) const {
    const int64_t start = row * rows.length;
    const auto average = [&](double center, bool squared) {
      double sum = 0;
      for (int64_t i = team.lane(); i < rows.length; i += team.size()) {
        const double x = in.Load<double>(start + i) - center;
        sum += squared ? x * x : x;
      }
      return team.Reduce(sum, Combiner<double>{BinaryOp::kAdd}) / rows.length;
    };
    const double center = centered ? average(0, false) : 0;
    const double factor = 1 / std::sqrt(average(center, true) + epsilon);
    for (int64_t i = team.lane(); i < rows.length; i += team.size()) {
      double y = (in.Load<double>(start + i) - center) * factor;
      if (scale.present()) y *= scale.Load<double>(i);
      if (bias.present()) y += bias.Load<double>(i);
      out.Store(start + i, y);
    }
    if (team.lane() == 0 && means.present()) {
      means.Store(row, center);
      factors.Store(row, factor);
    }
  }

  Rows rows;
  bool centered;
  double epsilon;
  View in, out;
  View scale, bias;     // Optional; one row each.
  View means, factors;  // Optional outputs; one element for each row.
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_ROWS_H_
