// Primitives that read a plane between its elements.

#include <algorithm>
#include <cmath>

#include "ferry/core/eval/kernel.h"

namespace ferry::eval {
namespace {

// The plane at a point: the weighted sum of the elements around it. Those
// outside the plane count as zero.
double Interpolate(const double* plane, std::span<const int64_t> sizes,
                   std::span<const double> point) {
  if (sizes.empty()) return *plane;
  int64_t stride = 1;
  for (const int64_t size : sizes.subspan(1)) stride *= size;
  const double below = std::floor(point[0]), share = point[0] - below;
  double sum = 0;
  for (const int side : {0, 1}) {
    const double at = below + side, weight = side == 1 ? share : 1 - share;
    if (weight == 0 || !(at >= 0 && at < static_cast<double>(sizes[0])))
      continue;
    sum += weight * Interpolate(plane + static_cast<int64_t>(at) * stride,
                                sizes.subspan(1), point.subspan(1));
  }
  return sum;
}

// The same from four elements along each axis, with Keys' cubic filter for
// a = -0.75. The border repeats.
double InterpolateCubically(const double* plane, std::span<const int64_t> sizes,
                            std::span<const double> point) {
  if (sizes.empty()) return *plane;
  int64_t stride = 1;
  for (const int64_t size : sizes.subspan(1)) stride *= size;
  double sum = 0;
  for (const int side : {-1, 0, 1, 2}) {
    const double at = std::floor(point[0]) + side, x = std::fabs(at - point[0]);
    const double weight = x < 1 ? (1.25 * x - 2.25) * x * x + 1
                                : -0.75 * (((x - 5) * x + 8) * x - 4);
    const int64_t place =
        std::clamp<int64_t>(static_cast<int64_t>(at), 0, sizes[0] - 1);
    sum += weight * InterpolateCubically(plane + place * stride,
                                         sizes.subspan(1), point.subspan(1));
  }
  return sum;
}

// `locate(index, point)` gives the point for an index of the result.
template <typename Locator>
Arg Sample(const Invocation& call, const Locator& locate) {
  const HostTensor& x = call.tensor();
  const Dims sizes(x.shape().begin() + 2, x.shape().end());
  const std::vector<double> values = x.ToDoubles();
  const int64_t area = Count(sizes);
  const auto interpolate =
      call.text("mode") == "cubic" ? InterpolateCubically : Interpolate;
  std::vector<double> results, point(sizes.size());
  ForEachIndex(call.shape, [&](const Dims& index) {
    locate(index, point);
    const int64_t plane = index[0] * call.shape[1] + index[1];
    results.push_back(interpolate(values.data() + plane * area, sizes, point));
  });
  return call.Result(results);
}

Arg Resize(const Invocation& call) {
  const bool nearest = call.text("mode") == "nearest",
             cubic = call.text("mode") == "cubic",
             corners = call.flag("align_corners");
  const std::span<const Arg> factors = call.arg("factors").items();
  return Sample(call, [&](const Dims& index, std::vector<double>& point) {
    for (size_t i = 0; i < point.size(); ++i) {
      const auto from = static_cast<double>(call.tensor().shape()[i + 2]),
                 at = static_cast<double>(index[i + 2]);
      const double to = factors.empty() ? static_cast<double>(call.shape[i + 2])
                                        : from * *factors[i].AsDouble();
      point[i] = nearest   ? std::floor(at * from / to)
                 : corners ? at * (from - 1) / std::max(to - 1, 1.0)
                           : (at + 0.5) * from / to - 0.5;
      if (!cubic) point[i] = std::max(std::min(point[i], from - 1), 0.0);
    }
  });
}

// Bounces `at` between two walls.
double Reflect(double at, double low, double high) {
  if (low == high) return low;
  const double span = high - low,
               travelled = std::fmod(std::fabs(at - low), 2 * span);
  return low + (travelled <= span ? travelled : 2 * span - travelled);
}

Arg GridSample(const Invocation& call) {
  const HostTensor grid = call.tensor("grid").Dense();
  const std::vector<double> coordinates = grid.ToDoubles();
  const Dims strides = DenseStrides(grid.shape());
  const std::string_view padding = call.text("padding");
  const bool nearest = call.text("mode") == "nearest";
  const double margin = call.flag("align_corners") ? 0 : 0.5;
  return Sample(call, [&](const Dims& index, std::vector<double>& point) {
    Dims place = index;
    place.erase(place.begin() + 1);
    const double* given = &coordinates[OffsetOf(strides, place)];
    for (size_t i = 0; i < point.size(); ++i) {
      const auto last = static_cast<double>(call.tensor().shape()[i + 2] - 1);
      // The grid lists the last axis first, from -1 to 1.
      const double share = (given[point.size() - 1 - i] + 1) / 2;
      double at = share * (last + 2 * margin) - margin;
      if (padding == "reflection") at = Reflect(at, -margin, last + margin);
      if (padding != "zeros") at = std::max(std::min(at, last), 0.0);
      point[i] = nearest ? std::nearbyint(at) : at;
    }
  });
}

constexpr Kernel kSamplingKernels[] = {
    {"ferry::antialiased",
     [](const Invocation& c) -> Arg { return c.tensor().Copy(); }},
    {"ferry::grid_sample", GridSample},
    {"ferry::resize", Resize},
};

}  // namespace

std::span<const Kernel> SamplingKernels() { return kSamplingKernels; }

}  // namespace ferry::eval
