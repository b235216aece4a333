// Rare operators that have no kernels. Their tensors are in host memory.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

// Gaussian elimination with partial pivoting, in place.
double Determinant(double* matrix, int64_t n) {
  double product = 1;
  for (int64_t i = 0; i < n && product != 0; ++i) {
    double *const row = matrix + i * n, *pivot = row;
    for (double* other = row + n; other < matrix + n * n; other += n) {
      if (std::fabs(other[i]) > std::fabs(pivot[i])) pivot = other;
    }
    if (pivot != row) std::swap_ranges(row, row + n, pivot);
    product *= pivot != row ? -row[i] : row[i];
    for (double* other = row + n; other < matrix + n * n; other += n) {
      const double factor = other[i] / row[i];
      for (int64_t j = i; j < n; ++j) other[j] -= factor * row[j];
    }
  }
  return product;
}

Values RunDet(Call& c) {
  const Tensor& x = c.input(0);
  const int64_t n = x.dim(-1);
  if (x.rank() < 2 || x.dim(-2) != n) return c.Fail(x, " is not square");
  std::vector<double> elements = c.Doubles(x);
  const Tensor out = c.New(x.dtype, Part(x.shape, 0, x.rank() - 2));
  const kernels::View view = c.View(out);
  for (int64_t i = 0; i < out.numel() && c.ok(); ++i)
    view.Store(i, Determinant(elements.data() + i * n * n, n));
  return {out};
}

Values RunUnique(Call& c) {
  const Tensor x = c.Has("axis") ? c.input(0) : c.input(0).Flat();
  const int axis = c.Axis(c.IntAttribute("axis"), x.rank());
  if (IsComplex(x.dtype))
    return c.Unsupported("complex numbers are not supported");
  const Tensor slices =
      Transpose(c, x, Inserted(Erased(AxisRange(0, x.rank()), axis), 0, axis));
  const Tensor inverse = c.New(DType::kI64, {x.dim(axis)});
  if (!c.ok()) return {};
  const kernels::View view = c.View(slices);
  const int64_t width = slices.Volume(1, x.rank());
  const auto less = [&](int64_t i, int64_t j) {
    int order = 0;
    kernels::WithNumber(view.number, [&]<typename T>(T) {
      for (int64_t k = 0; k < width && order == 0; ++k) {
        const T a = view.Load<T>(i * width + k),
                b = view.Load<T>(j * width + k);
        order = kernels::IsAbove(b, a) - kernels::IsAbove(a, b);
      }
    });
    return order > 0;
  };
  std::map<int64_t, Dims, decltype(less)> groups(
      less);  // By their first slice.
  for (int64_t i = 0; i < x.dim(axis); ++i) groups[i].push_back(i);
  Dims firsts, counts;
  for (const auto& group : groups) firsts.push_back(group.first);
  if (!c.Flag("sorted")) std::ranges::sort(firsts);
  for (const int64_t first : firsts) {
    for (const int64_t i : groups[first])
      c.View(inverse).Set<int64_t>(i, std::ssize(counts));
    counts.push_back(std::ssize(groups[first]));
  }
  return {Gather(c, x, SelectSlices(x, IntVector(firsts), axis)),
          IntVector(firsts), inverse, IntVector(counts)};
}

// Triangular filters whose corners are evenly spaced on the mel scale.
Values RunMelWeightMatrix(Call& c) {
  const int64_t filters = c.Int(c.input(0)), length = c.Int(c.input(1)),
                rate = c.Int(c.input(2));
  const auto mel = [&](int index) {
    return std::log10(1 + c.Double(c.input(index)) / 700);
  };
  const double low = mel(3), step = (mel(4) - low) / (filters + 2.0);
  const auto corner = [&](int64_t i) {
    return std::floor((length + 1.0) * 700 *
                      (std::pow(10, low + i * step) - 1) / rate);
  };
  const Tensor out = c.New(DType::kF64, {length / 2 + 1, filters});
  const kernels::View view = c.View(out);
  for (int64_t i = 0; i < out.numel() && c.ok(); ++i) {
    const int64_t bin = i / filters, filter = i % filters;
    const double peak = corner(filter + 1),
                 foot = corner(bin < peak ? filter : filter + 2);
    view.Set(i, bin == peak    ? 1
                : foot == peak ? 0
                               : std::fmax((bin - foot) / (peak - foot), 0.0));
  }
  return {Cast(c, out, c.DTypeAttribute("output_datatype", DType::kF32))};
}

// The largest element in each bin of each region.
Values RunMaxRoiPool(Call& c) {
  const Tensor &x = c.input(0), &regions = c.input(1);
  const Dims& bins = c.attribute("pooled_shape").ints;
  if (x.rank() != 4 || regions.rank() != 2 || regions.dim(1) != 5 ||
      bins.size() != 2) {
    return c.Fail("the regions ", regions, " or the bins ", bins,
                  " do not fit ", x);
  }
  const Tensor out = c.New(x.dtype, Joined({regions.dim(0), x.dim(1)}, bins));
  const kernels::View in = c.View(x), corners = c.View(regions),
                      view = c.View(out);
  const float scale = c.FloatAttribute("spatial_scale");
  for (int64_t i = 0; i < out.numel() && c.ok(); ++i) {
    const kernels::Point bin = kernels::Unravel(i, {1, bins[0], bins[1]});
    const int64_t region = bin[0] / x.dim(1),
                  image = corners.Load<int64_t>(5 * region);
    if (image < 0 || image >= x.dim(0))
      return c.Fail("region ", region, " names no image of ", x);
    kernels::Point first = {image * x.dim(1) + bin[0] % x.dim(1)}, size = {1};
    for (int axis = 1; axis < 3; ++axis) {
      const float low =
          std::round(corners.Load<float>(5 * region + 3 - axis) * scale);
      const float step =
          std::fmax(
              std::round(corners.Load<float>(5 * region + 5 - axis) * scale) -
                  low + 1,
              1.0F) /
          bins[axis - 1];
      first[axis] = kernels::ClampIndex(low + std::floor(bin[axis] * step),
                                        x.dim(axis + 1) + 1);
      size[axis] = kernels::ClampIndex(low + std::ceil((bin[axis] + 1) * step),
                                       x.dim(axis + 1) + 1) -
                   first[axis];
    }
    double peak = size[1] > 0 && size[2] > 0 ? -INFINITY : 0;
    kernels::ForEachPoint(size, [&](const kernels::Point& at) {
      peak = std::fmax(
          peak,
          in.Load<double>((first[0] * x.dim(2) + first[1] + at[1]) * x.dim(3) +
                          first[2] + at[2]));
    });
    view.Store(i, peak);
  }
  return {out};
}

constexpr Operator kHostOnlyOperators[] = {
    {"Det", RunDet, Placement::kHost},
    {"MaxRoiPool", RunMaxRoiPool, Placement::kHost},
    {"MelWeightMatrix", RunMelWeightMatrix, Placement::kHost},
    {"Unique", RunUnique, Placement::kHost},
};

}  // namespace

Operators HostOperators() { return kHostOnlyOperators; }

}  // namespace ferry::runtime
