#include <algorithm>
#include <cmath>
#include <vector>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/layouts.h"
#include "ferry/runtime/ops/operators.h"
#include "ferry/runtime/ops/windows.h"

namespace ferry::runtime {
namespace {

using kernels::Interpolation;
using kernels::Resample;

enum class Mapping : uint8_t {
  kHalfPixel,
  kSymmetric,
  kPytorch,
  kAlignCorners,
  kAsymmetric,
  kHalfPixelForNearest,
  kCrop
};

struct AxisResize {
  int axis;
  int64_t length;
  double scale;
  double crop_start = 0, crop_end = 1;
};

void MapCoordinates(Mapping mapping, const AxisResize& resize,
                    Resample& kernel) {
  const double in = kernel.rows.length, out = resize.length;
  // Unlike `out`, it need not be whole.
  const double scaled =
      std::fabs(in * resize.scale - out) < 1e-9 * out ? out : in * resize.scale;
  kernel.numerator = in;
  kernel.denominator = scaled;
  if (mapping == Mapping::kAsymmetric) return;
  if (mapping == Mapping::kAlignCorners || mapping == Mapping::kCrop) {
    const double span = (resize.crop_end - resize.crop_start) * (in - 1);
    kernel.numerator = scaled == 1 ? 0 : span;
    kernel.denominator = scaled == 1 ? 1 : scaled - 1;
    kernel.after = resize.crop_start * (in - 1) +
                   (scaled == 1 && mapping == Mapping::kCrop ? span / 2 : 0);
    return;
  }
  if (mapping == Mapping::kPytorch && out == 1) {
    kernel.numerator = 0;
    return;
  }
  kernel.before = 0.5;
  if (mapping != Mapping::kHalfPixelForNearest) kernel.after = -0.5;
  if (mapping == Mapping::kSymmetric)
    kernel.after += in / 2 * (1 - out / scaled);
}

std::vector<AxisResize> PlanResize(Call& c, bool crops) {
  const Tensor& x = c.input(0);
  const Dims axes = c.Has("axes") ? c.Axes(c.attribute("axes").ints, x.rank())
                                  : AxisRange(0, x.rank());
  const std::vector<double> roi = c.Doubles(c.input(1));
  std::vector<double> scales = c.Doubles(c.input(2));
  Dims sizes = c.Ints(c.input(3));
  if (scales.size() + sizes.size() != axes.size() ||
      scales.empty() == sizes.empty())
    c.Fail("either scales or sizes must list ", axes.size(), " axes");
  if (crops && roi.size() != 2 * axes.size())
    c.Fail("roi must list ", axes.size(), " axes");
  if (!c.ok()) return {};
  for (size_t i = 0; i < sizes.size(); ++i)
    scales.push_back(static_cast<double>(sizes[i]) / x.dim(axes[i]));
  const int policy = sizes.empty()
                         ? 0
                         : c.Choice("keep_aspect_ratio_policy",
                                    {"stretch", "not_larger", "not_smaller"});
  if (policy != 0)
    std::ranges::fill(scales, policy == 1 ? std::ranges::min(scales)
                                          : std::ranges::max(scales));
  std::vector<AxisResize> plan;
  for (size_t i = 0; i < axes.size(); ++i) {
    const double scaled = x.dim(axes[i]) * scales[i];
    // In float, as ONNX's shape inference does it.
    const double length =
        policy != 0 ? scaled + 0.5 : static_cast<float>(scaled);
    plan.push_back({static_cast<int>(axes[i]),
                    sizes.empty() || policy != 0
                        ? kernels::Convert<int64_t>(length)
                        : sizes[i],
                    scales[i]});
    if (!crops) continue;
    plan.back().crop_start = roi[i];
    plan.back().crop_end = roi[i + axes.size()];
  }
  return plan;
}

Values RunResize(Call& c) {
  const DType dtype = c.input(0).dtype;
  const auto mapping =
      c.Choice<Mapping>("coordinate_transformation_mode",
                        {"half_pixel", "half_pixel_symmetric",
                         "pytorch_half_pixel", "align_corners", "asymmetric",
                         "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const Resample filter = {
      .mode = c.Choice<Interpolation>("mode", {"nearest", "linear", "cubic"}),
      .nearest = c.Choice<Resample::Nearest>(
          "nearest_mode",
          {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .cubic_a = c.FloatAttribute("cubic_coeff_a"),
      .exclude_outside = c.Flag("exclude_outside"),
      .crops = mapping == Mapping::kCrop,
      .outside = c.FloatAttribute("extrapolation_value")};
  if (IsComplex(dtype))
    return c.Unsupported("complex numbers are not supported");
  Tensor x = c.input(0);
  if (filter.mode != Interpolation::kNearest)
    x = IsFloat(dtype) ? Widen(c, x) : Cast(c, x, DType::kF64);
  for (const AxisResize& resize : PlanResize(c, filter.crops)) {
    if (resize.length == x.dim(resize.axis) && resize.scale == 1 &&
        !filter.crops)
      continue;
    const Tensor out =
        c.New(x.dtype, Replaced(x.shape, resize.axis, resize.length));
    if (x.numel() == 0 && out.numel() != 0)
      return c.Fail("cannot enlarge the empty ", x);
    Resample kernel = filter;
    kernel.count = out.numel();
    kernel.rows = RowsAlong(x, resize.axis);
    kernel.out_length = resize.length;
    kernel.in = c.View(x);
    kernel.out = c.View(out);
    if (c.Flag("antialias")) kernel.squeeze = std::min(resize.scale, 1.0);
    MapCoordinates(mapping, resize, kernel);
    c.Launch(kernel);
    x = out;
  }
  if (x.dtype != dtype && !IsFloat(dtype)) {
    x = Clamp(c, Map(c, UnaryOp::kRound, x), IntScalar(LowestInteger(dtype)),
              IntScalar(HighestInteger(dtype)));
  }
  return {Cast(c, x, dtype)};
}

Values RunGridSample(Call& c) {
  const Tensor &x = c.input(0), &grid = c.input(1);
  if (!CheckImage(c, x)) return {};
  if (IsComplex(x.dtype))
    return c.Unsupported("complex numbers are not supported");
  const int rank = x.rank() - 2;
  if (grid.rank() != x.rank() || grid.dim(0) != x.dim(0) ||
      grid.dim(-1) != rank)
    return c.Fail("the grid ", grid, " does not fit ", x);
  const kernels::Sampler sampler = {
      c.View(x),
      ToPoint(Part(x.shape, 2)),
      rank,
      c.node().version < 20
          ? c.Choice<Interpolation>("mode", {"nearest", "bilinear", "bicubic"})
          : c.Choice<Interpolation>("mode", {"nearest", "linear", "cubic"}),
      c.Choice<kernels::Sampler::Padding>("padding_mode",
                                          {"zeros", "border", "reflection"}),
      c.Flag("align_corners")};
  const Tensor out = c.New(
      x.dtype, Joined(Part(x.shape, 0, 2), Part(grid.shape, 1, rank + 1)));
  c.Launch(kernels::GridSample{out.numel(), x.dim(1), grid.Volume(1, rank + 1),
                               sampler, c.View(grid), c.View(out)});
  return {out};
}

constexpr Operator kResizingOperators[] = {{"GridSample", RunGridSample},
                                           {"Resize", RunResize}};

}  // namespace

Operators ResizingOperators() { return kResizingOperators; }

}  // namespace ferry::runtime
