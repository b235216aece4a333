// Interpolation to another size, and sampling on a grid.
#include "ferry/core/ops/aten/resampling.h"

#include <algorithm>
#include <cmath>

#include "ferry/core/ops/aten/taps.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

enum class Filter : uint8_t {
  kNearest,
  kNearestExact,
  kLinear,
  kCubic,
  kLinearAa,
  kCubicAa
};

// How one axis changes. `factor` is 0 unless the caller gave one.
struct AxisScale {
  Expr from;
  Expr to;
  double factor = 0;
};

// floor(size * factor), in PyTorch's f64 arithmetic.
Expr Scaled(Builder& b, const Expr& size, double factor) {
  constexpr int kUnit = 1024;
  if (!b.Check(factor > 0 && factor < 0x1p20, "a scale is out of range"))
    return 1;
  if (factor * kUnit == std::floor(factor * kUnit)) {
    return FloorDiv(size * static_cast<int64_t>(factor * kUnit), kUnit);
  }
  if (size.is_constant() && size.offset() < int64_t{1} << 40) {
    return static_cast<int64_t>(static_cast<double>(size.offset()) * factor);
  }
  return b.SizeFrom(b.Tensor(size, DType::kF64) * factor, "scaled",
                    Range::AtLeast(1));
}

std::vector<AxisScale> StretchesOf(const Call& c) {
  const int64_t n = c.self().rank() - 2;
  const Shape sizes = c.sizes("output_size");
  const std::span<const Arg> factors = c.arg("scale_factors").items();
  std::vector<AxisScale> stretches;
  if (!c.Check(n >= 1 && n <= 3 && (sizes.empty() || factors.empty()) &&
                   std::ssize(sizes) + std::ssize(factors) == n,
               "each spatial axis needs a size or a scale")) {
    return stretches;
  }
  for (int64_t i = 0; i < n; ++i) {
    constexpr const char* kNames[] = {"scales_d", "scales_h", "scales_w"};
    const Expr from = c.self().size(i + 2);
    if (!factors.empty() && !factors[i].AsDouble())
      c.builder().Unsupported("computing a scale factor at run time");
    const double factor = factors.empty()
                              ? c.real(kNames[3 - n + i], c.real("scales"))
                              : factors[i].AsDouble().value_or(0);
    const Expr to =
        sizes.empty() ? Scaled(c.builder(), from, factor) : sizes[i];
    c.builder().Require(Gt(from, 0) && Gt(to, 0), "an axis is empty");
    stretches.push_back({from, to, factor});
  }
  return stretches;
}

// Whether the factor, if any, is just the ratio of the sizes.
bool IsRatio(const AxisScale& s) {
  constexpr int kUnit = 1024;
  if (s.factor == 0) return true;
  const double units = s.factor * kUnit;
  return units > 0 && units < 0x1p40 && units == std::floor(units) &&
         s.from * static_cast<int64_t>(units) == s.to * kUnit;
}

// The distance in the input between two neighbours in the output.
Val Step(Builder& b, const AxisScale& s, bool align_corners, DType dtype) {
  if (align_corners)
    return b.Tensor((s.from - 1) * Min(s.to - 1, 1), dtype) / Max(s.to - 1, 1);
  return s.factor > 0 ? b.Tensor(1 / s.factor, dtype)
                      : b.Tensor(s.from, dtype) / s.to;
}

// The two pieces of the cubic filter, for distances up to 1 and up to 2.
Val InnerCubic(const Val& x, double a) {
  return ((a + 2) * x - (a + 3)) * x * x + 1;
}
Val OuterCubic(const Val& x, double a) {
  return (((x - 5) * x + 8) * x - 4) * a;
}

Val Cubic(const Val& distance, double a) {
  const Val x = Abs(distance);
  return Where(x < 1, InnerCubic(x, a), Where(x < 2, OuterCubic(x, a), 0));
}

Val Tent(const Val& distance) { return Clamp(1 - Abs(distance), 0, {}); }

Val ResampleAxis(const Val& x, int64_t axis, const AxisScale& s, Filter filter,
                 bool align_corners) {
  using enum Filter;
  Builder& b = x.builder();
  const DType real = x.dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
  const Val index = b.Iota(s.to, real);
  Val step = Step(b, s, align_corners, real);
  if (filter == kNearest || filter == kNearestExact) {
    const Val place = (filter == kNearest ? index : index + 0.5) * step;
    return x.Take(axis, Minimum(place.To(DType::kI64), s.from - 1));
  }
  const int width = filter == kLinear || filter == kLinearAa ? 2 : 4;
  Val taps, weights;
  if (filter == kLinear || filter == kCubic) {
    if (filter == kLinear) step = Where(b.ValueOf(Eq(s.from, s.to)), 1, step);
    const Val centre =
        (align_corners ? index * step : (index + 0.5) * step - 0.5)
            .Unsqueeze(1);
    taps = Floor(centre) + (b.Iota(width, real) - (width / 2 - 1));
    weights =
        filter == kLinear ? Tent(taps - centre) : Cubic(taps - centre, -0.75);
  } else {
    // Shrinking widens the filter. At a border it is cut off and renormalized.
    const Val centre = ((index + 0.5) * step).Unsqueeze(1),
              spread = Maximum(step, 1);
    const Expr widest =
        s.factor > 0 && !align_corners
            ? static_cast<int64_t>(std::ceil(std::min(1 / s.factor, 0x1p40)))
            : CeilDiv(s.from, align_corners ? Max(s.to - 1, 1) : s.to);
    taps = Floor(centre - spread * (width / 2) + 0.5) +
           b.Iota(widest * width + 1, real);
    const Val distance = (taps + 0.5 - centre) / spread;
    weights =
        Where((taps >= 0) & (taps < s.from),
              filter == kLinearAa ? Tent(distance) : Cubic(distance, -0.5), 0);
    weights = weights / weights.Sum({1}, true);
  }
  const Val places = Minimum(Maximum(taps.To(DType::kI64), 0), s.from - 1);
  return (x.Take(axis, places) * weights.WithTrailingAxes(x.rank() - 1 - axis))
      .Sum({axis + 1});
}

// The factor that ONNX's Resize can take for this axis, or else 0.
double ExactFactor(Builder& b, const AxisScale& s, Filter filter, bool image) {
  const bool copies =
      filter == Filter::kNearest || filter == Filter::kNearestExact;
  const Expr ratio = FloorDiv(s.to, s.from);
  if (IsRatio(s) && ratio.is_constant() && ratio * s.from == s.to)
    return static_cast<double>(ratio.offset());
  int exponent = 0;
  const double digits = std::frexp(s.factor, &exponent) * 16;
  // Resize multiplies the size in f32, which is exact for a power of two, and
  // for a factor of four bits if the size is below 2^20, as an image's is.
  const bool exact =
      digits == 8 || (!copies && image && digits == std::floor(digits));
  // PyTorch and runtimes disagree on whether to copy if a size above 1 stays.
  const bool changes =
      s.factor < 1 || s.factor >= 1.5 || b.Knows(Gt(s.to, s.from));
  return exact && changes && filter != Filter::kNearestExact &&
                 s.factor >= 0x1p-6 && s.to == Scaled(b, s.from, s.factor)
             ? s.factor
             : 0;
}

// As one primitive, if ONNX's Resize agrees with PyTorch. Otherwise absent.
Val ResizeWhole(const Val& x, const std::vector<AxisScale>& stretches,
                Filter filter, bool align_corners) {
  using enum Filter;
  const char* mode = filter == kLinear  ? "linear"
                     : filter == kCubic ? "cubic"
                                        : "nearest";
  if (filter == kLinearAa || filter == kCubicAa ||
      (filter == kCubic && x.rank() != 4) ||
      (x.dtype() != DType::kF32 && !IsHalf(x.dtype()))) {
    return {};
  }
  Shape sizes;
  std::vector<Arg> factors;
  for (const AxisScale& s : stretches) {
    sizes.push_back(s.to);
    const double factor = ExactFactor(x.builder(), s, filter, x.rank() > 3);
    // ONNX aligns the corners of the size before it is rounded.
    if (factor > 0 && (!align_corners || IsRatio(s)))
      factors.emplace_back(factor);
  }
  if (factors.size() == sizes.size())
    return x.Call("ferry::resize", {sizes, mode, align_corners, factors});
  // Which element is nearest would depend on how the ratio is rounded.
  if (filter != kLinear && filter != kCubic) return {};
  if (!align_corners && !std::ranges::all_of(stretches, IsRatio)) return {};
  return x.Call("ferry::resize", {sizes, mode, align_corners, {}});
}

template <Filter kFilter>
Val Resample(const Call& c) {
  using enum Filter;
  const std::vector<AxisScale> stretches = StretchesOf(c);
  const bool align_corners = c.flag("align_corners");
  Val x = c.self();
  if (kFilter != kNearest && kFilter != kNearestExact && !IsFloat(x.dtype()))
    return c.builder().Unsupported("interpolating integers");
  if (const Val whole = ResizeWhole(x, stretches, kFilter, align_corners))
    return whole;
  for (int64_t i = std::ssize(stretches); i-- > 0;) {
    x = ResampleAxis(x, i + 2, stretches[i], kFilter, align_corners);
  }
  if ((kFilter == kLinearAa || kFilter == kCubicAa) && !align_corners &&
      c.self().dtype() == DType::kF32 && x.rank() == 4 &&
      std::ranges::all_of(stretches, IsRatio)) {
    return x.Call("ferry::antialiased",
                  {c.self(), kFilter == kCubicAa ? "cubic" : "linear"});
  }
  return x.To(c.self().dtype());
}

// The padding applies to each tap, and not to the point between them.
Taps CubicTaps(const Call& c, int64_t axis, std::string_view padding) {
  const Val grid =
      c.tensor("grid").Widened().Select(-1, 3 - axis).Unsqueeze(-1);
  const Expr size = c.self().size(axis),
             span = c.flag("align_corners") ? size - 1 : size;
  const double margin = c.flag("align_corners") ? 0 : 0.5;
  const Val centre = (grid + 1) / 2 * span - margin;
  const Val offsets = c.builder().Iota(4, grid.dtype()) - 1;
  Val places = Floor(centre) + offsets;
  // Each tap keeps to its own piece, whose second derivative is PyTorch's also
  // on a pixel's centre.
  const Val distance = Where(offsets > 0, places - centre, centre - places);
  const Val weights = Where(Abs(offsets - 0.5) < 1, InnerCubic(distance, -0.75),
                            OuterCubic(distance, -0.75));
  if (padding == "reflection") {
    places =
        span -
        Abs((places + margin).Call("remainder", {2 * Max(span, 1)}) - span) -
        margin;
  }
  return {padding == "zeros" ? places : Clamp(places, 0, size - 1), weights};
}

Val GridSample(const Call& c) {
  constexpr const char* kPaddings[] = {"zeros", "border", "reflection"};
  const int64_t mode = c.integer("interpolation_mode"),
                padding = c.integer("padding_mode");
  if (mode < 0 || mode > 2 || padding < 0 || padding > 2)
    return c.Fail("unknown mode");
  if (mode == 2) {
    c.Check(c.self().rank() == 4, "bicubic sampling needs 4 axes");
    const Taps rows = CubicTaps(c, 2, kPaddings[padding]);
    return SamplePlanes(c.self().Widened(), rows,
                        CubicTaps(c, 3, kPaddings[padding]))
        .To(c.self().dtype());
  }
  return c.self().Call("ferry::grid_sample",
                       {c.tensor("grid"), mode == 0 ? "linear" : "nearest",
                        kPaddings[padding], c.flag("align_corners")});
}

Val AffineGrid(const Call& c) {
  Builder& b = c.builder();
  const Val theta = c.self();
  const Shape places = SubShape(c.sizes("size"), 2);
  const int64_t n = std::ssize(places);
  std::vector<Val> coordinates;
  for (int64_t i = n; i-- > 0;) {
    const Val doubled = b.Iota(places[i], theta.dtype()) * 2 - (places[i] - 1);
    const Val line =
        doubled / (c.flag("align_corners") ? Max(places[i] - 1, 1) : places[i]);
    coordinates.push_back(line.WithTrailingAxes(n - 1 - i).Expand(places));
  }
  coordinates.push_back(b.Full(places, 1, theta.dtype()));
  return MatMul(Stack(coordinates, -1).View({Product(places), n + 1}),
                theta.Transpose(1, 2))
      .View(Joined(WithAxis(places, 0, theta.size(0)), {n}));
}

// An operator takes either sizes or scales, or sizes with the scales beside
// them.
#define FERRY_UPSAMPLE(names, align, filter, by_list, by_axis)                 \
  Composite(names "(Tensor input, int[]? output_size, " align                  \
                  "float[]? scale_factors)",                                   \
            by_list, Resample<Filter::filter>),                                \
      Composite(                                                               \
          names                                                                \
          "(Tensor self, int[] output_size, " align                            \
          "*, float? scales=None, "                                            \
          "float? scales_d=None, float? scales_h=None, float? scales_w=None)", \
          by_axis, Resample<Filter::filter>)

constexpr OpDef kResamplingOps[] = {
    FERRY_UPSAMPLE("upsample_nearest1d|upsample_nearest2d|upsample_nearest3d",
                   "", kNearest,
                   "f32[1,1,5], None, [1.7]; "
                   "upsample_nearest2d: f32[1,2,2,2], None, [2.0,3.0]; "
                   "upsample_nearest2d: f32[1,1,5,2], None, [0.5,2.0]; "
                   "upsample_nearest3d: u8[1,1,2,2,3], [1,3,2], None",
                   "f32[1,1,3], [7], scales=2.5"),
    FERRY_UPSAMPLE("_upsample_nearest_exact1d|_upsample_nearest_exact2d|"
                   "_upsample_nearest_exact3d",
                   "", kNearestExact, "f32[1,1,5], [3], None",
                   "f32[1,1,2], [6]"),
    FERRY_UPSAMPLE(
        "upsample_linear1d|upsample_bilinear2d|upsample_trilinear3d",
        "bool align_corners, ", kLinear,
        "f32[1,2,3], [5], True, None; f32[1,1,5], None, False, [0.6]; "
        "upsample_bilinear2d: f32[1,1,3,3], [1,4], False, None; "
        "upsample_bilinear2d: f32[1,1,5,3], None, False, [0.5,2.5]; "
        "upsample_trilinear3d: f32[1,1,2,2,2], None, False, [1.0,2.0,1.5]",
        "f64[1,1,3], [4], False"),
    FERRY_UPSAMPLE("upsample_bicubic2d", "bool align_corners, ", kCubic,
                   "f32[1,1,3,4], [4,3], False, None; "
                   "f32[1,2,5,3], None, False, [0.75,2.0]; "
                   "f32[1,1,2,3], None, False, [1.25,1.7]",
                   "f32[1,1,3,3], [2,4], True"),
    FERRY_UPSAMPLE("_upsample_bilinear2d_aa", "bool align_corners, ", kLinearAa,
                   "f32[1,1,7,3], [2,4], False, None",
                   "f32[1,1,5,5], [2,3], True"),
    FERRY_UPSAMPLE("_upsample_bicubic2d_aa", "bool align_corners, ", kCubicAa,
                   "f32[1,1,7,3], None, False, [0.5,1.5]",
                   "f32[1,1,4,4], [3,6], False"),
    Composite("grid_sampler|grid_sampler_2d|grid_sampler_3d(Tensor input, "
              "Tensor grid, int interpolation_mode, int padding_mode, "
              "bool align_corners)",
              "f32[1,2,3,3], f32[1,2,2,2], 0, 0, False; "
              "f32[1,1,3,4], f32[1,2,2,2], 1, 1, True; "
              "f32[1,1,3,4], f32[1,2,2,2], 0, 2, False; "
              "f32[1,1,2,2,2], f32[1,1,1,3,3], 0, 2, True; "
              "f32[2,2,3,4], f32[2,1,3,2], 2, 0, False; "
              "f32[1,1,3,4], f32[1,2,3,2], 2, 2, False; "
              "f32[1,1,3,4], f32[1,2,3,2], 2, 2, True",
              GridSample),
    Composite(
        "affine_grid_generator(Tensor theta, int[] size, bool align_corners)",
        "f32[1,2,3], [1,1,2,3], False; f32[1,3,4], [1,1,1,2,2], True",
        AffineGrid),
};
#undef FERRY_UPSAMPLE

}  // namespace

std::span<const OpDef> ResamplingOps() { return kResamplingOps; }

Val ResizedByAxes(const Call& resize, Val x) {
  const Shape sizes = resize.sizes("sizes");
  const std::span<const Arg> factors = resize.arg("factors").items();
  const std::string_view mode = resize.text("mode");
  const Filter filter = mode == "linear"  ? Filter::kLinear
                        : mode == "cubic" ? Filter::kCubic
                                          : Filter::kNearest;
  for (int64_t i = std::ssize(sizes); i-- > 0;) {
    const double factor =
        factors.empty() ? 0 : factors[i].AsDouble().value_or(0);
    x = ResampleAxis(x, i + 2, {x.size(i + 2), sizes[i], factor}, filter,
                     resize.flag("align_corners"));
  }
  return x;
}

}  // namespace ferry::ops
