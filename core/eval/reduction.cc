// Primitives that work on one lane at a time: the elements along some axes.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ferry/core/eval/float_routines.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/eval/pieces.h"
#include "ferry/core/ir/type.h"

namespace ferry::eval {
namespace {

// The other axes first, and then `axes`.
Dims WithAxesLast(int64_t rank, const Dims& axes) {
  Dims order = AxisRange(0, rank);
  std::ranges::stable_partition(
      order, [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  return order;
}

// Calls `visit(lane)` for the lanes of `x`, in row-major order.
template <typename Number, typename Visitor>
void ForEachLane(const HostTensor& x, const Dims& axes, const Visitor& visit) {
  const HostTensor moved = x.Permute(WithAxesLast(x.rank(), axes));
  const auto split = moved.shape().end() - std::ssize(axes);
  const int64_t lanes = Count({moved.shape().begin(), split}),
                length = Count({split, moved.shape().end()});
  std::vector<Number> values = Elements<Number>(moved);
  for (int64_t i = 0; i < lanes; ++i)
    visit(std::span<Number>(values.data() + i * length, length));
}

// The result, given one whose elements are its lanes along `axis`.
Arg FromLanes(int64_t axis, const HostTensor& result) {
  const Dims order = WithAxesLast(result.rank(), {axis});
  return result.Reshape(result.Permute(order).shape())
      .Permute(InversePermutation(order))
      .Dense();
}

template <typename Number>
Arg Reduce(const Invocation& call) {
  const std::string_view kind = call.text("kind");
  std::vector<Number> results;
  ForEachLane<Number>(call.tensor(), call.arg("axes").ints(), [&](auto lane) {
    const auto fold = [&](Number first, Number (*step)(Number, Number)) {
      return std::accumulate(lane.begin(), lane.end(), first, step);
    };
    results.push_back(kind == "max"    ? fold(lane[0], Larger)
                      : kind == "min"  ? fold(lane[0], Smaller)
                      : kind == "prod" ? fold(1, Times)
                                       : fold(0, Plus));
    if constexpr (std::is_same_v<Number, double>) {
      if (kind == "mean") results.back() /= static_cast<double>(lane.size());
    }
  });
  return call.Result(results);
}

template <typename Number>
Arg CumulativeSum(const Invocation& call) {
  std::vector<Number> sums;
  ForEachLane<Number>(call.tensor(), {call.integer("axis")}, [&](auto lane) {
    Number sum = 0;
    for (const Number x : lane) sums.push_back(sum = Plus(sum, x));
  });
  return FromLanes(call.integer("axis"), call.Result(sums));
}

void LogSoftmax(std::span<double> lane) {
  // Subtracting the peak keeps exp() finite.
  double peak = -INFINITY, total = 0;
  for (const double x : lane) peak = Larger(peak, x);
  for (double& x : lane) total += std::exp(x -= peak);
  const double log_total = std::log(total);
  for (double& x : lane) x -= log_total;
}

Arg Softmax(const Invocation& call) {
  const HostTensor& x = call.tensor();
  const int64_t axis = call.integer("axis"), length = x.shape()[axis];
  const bool log = call.flag("log");
  const auto change = [&](int64_t /*first*/, std::span<double> lanes) {
    for (; !lanes.empty(); lanes = lanes.subspan(length)) {
      log ? LogSoftmax(lanes.first(length))
          : Floats().softmax(lanes.data(), length);
    }
  };
  return FromLanes(axis,
                   ChangePieces(call, x.Permute(WithAxesLast(x.rank(), {axis})),
                                length, change));
}

// An order in which NaN is the largest.
template <typename Number>
bool Below(Number a, Number b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

template <typename Number>
Arg ArgExtreme(const Invocation& call) {
  const bool largest = call.flag("largest");
  Dims found;
  ForEachLane<Number>(call.tensor(), {call.integer("axis")}, [&](auto lane) {
    size_t best = 0;
    for (size_t i = 1; i < lane.size() && !std::isnan(lane[best]); ++i) {
      if (std::isnan(lane[i]) ||
          (largest ? lane[i] > lane[best] : lane[i] < lane[best])) {
        best = i;
      }
    }
    found.push_back(best);
  });
  return call.Result(found);
}

template <typename Number>
Arg Order(const Invocation& call) {
  const bool largest = call.flag("largest");
  Dims found;
  ForEachLane<Number>(call.tensor(), {call.integer("axis")}, [&](auto lane) {
    Dims order = AxisRange(0, std::ssize(lane));
    std::ranges::stable_sort(order, [&](int64_t i, int64_t j) {
      return largest ? Below(lane[j], lane[i]) : Below(lane[i], lane[j]);
    });
    found.insert(found.end(), order.begin(), order.begin() + call.integer("k"));
  });
  return FromLanes(call.integer("axis"), call.Result(found));
}

template <auto kOnFloats, auto kOnIntegers>
Arg ByType(const Invocation& call) {
  return IsFloat(call.tensor().dtype()) ? kOnFloats(call) : kOnIntegers(call);
}

constexpr Kernel kReductionKernels[] = {
    {"ferry::arg_extreme", ByType<ArgExtreme<double>, ArgExtreme<int64_t>>},
    {"ferry::cumsum", ByType<CumulativeSum<double>, CumulativeSum<int64_t>>},
    {"ferry::order", ByType<Order<double>, Order<int64_t>>},
    {"ferry::reduce", ByType<Reduce<double>, Reduce<int64_t>>},
    {"ferry::softmax", Softmax},
};

}  // namespace

std::span<const Kernel> ReductionKernels() { return kReductionKernels; }

}  // namespace ferry::eval
