// Convolution, pooling and resizing.

#include <cfloat>
#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

// The attributes that convolutions and pools share.
struct Window {
  explicit Window(const Call& c)
      : kernel(c.ints("kernel")),
        stride(c.ints("stride", kernel.size(), 1)),
        pad(c.ints("pad", kernel.size(), 0)),
        dilate(c.ints("dilate", kernel.size(), 1)) {
    if (kernel.empty() || kernel.size() > 3) c.Refuse("kernel");
    if (c[0].rank() != std::ssize(kernel) + 2) {
      c.Fail(absl::StrCat("its kernel needs an input with ", kernel.size() + 2,
                          " axes, not ", ToString(c[0].shape())));
    }
  }

  // "conv2d".
  std::string Named(std::string_view stem) const {
    return absl::StrCat(stem, kernel.size(), "d");
  }

  Dims kernel, stride, pad, dilate;
};

bool HasChannelsLast(const Call& c) {
  return !c.text("layout", "NC").starts_with("NC");
}

Results Convolution(const Call& c) {
  if (HasChannelsLast(c)) return c.Refuse("layout");
  const Window w(c);
  return c[0].Call(w.Named("conv"),
                   {c[1], c.flag("no_bias") ? Arg() : Arg(c[2]), w.stride,
                    w.pad, w.dilate, c.integer("num_group", 1)});
}

Results Deconvolution(const Call& c) {
  if (HasChannelsLast(c)) return c.Refuse("layout");
  const Window w(c);
  const size_t axes = w.kernel.size();
  const Dims target = c.ints("target_shape", axes, 0), none(axes, 0);
  const bool targeted = target != none;
  Array y = c[0].Call(
      w.Named("conv_transpose"),
      {c[1], c.flag("no_bias", true) ? Arg() : Arg(c[2]), w.stride,
       targeted ? none : w.pad, targeted ? none : c.ints("adj", axes, 0),
       c.integer("num_group", 1), w.dilate});
  for (size_t i = 0; targeted && i < axes; ++i) {
    y = y.Narrow(i + 2, CeilDiv(y.size(i + 2) - target[i], 2), target[i]);
  }
  return y;
}

// For `constant_pad_nd`, which starts at the last axis.
Dims Pads(const Dims& before, const Dims& after) {
  Dims pads;
  for (size_t i = before.size(); i-- > 0;)
    pads.insert(pads.end(), {before[i], after[i]});
  return pads;
}

// By a convolution, since no pool gives sums.
Array SumWindows(const Array& x, const Window& w, const Dims& pads) {
  const Shape planes = SubShape(x.shape(), 0, 2);
  const Array ones =
      x.emitter().Full(Joined({1, 1}, ShapeOf(w.kernel)), 1, x.dtype());
  const Array sums =
      x.Reshape(Joined({Product(planes), 1}, SubShape(x.shape(), 2)))
          .Call("constant_pad_nd", {pads})
          .Call(w.Named("conv"), {ones, Arg(), w.stride});
  return sums.Reshape(Joined(planes, SubShape(sums.shape(), 2)));
}

// MXNet allows any padding, and `full` keeps even a window that lies wholly in
// it. PyTorch's pools do neither, so those cases are padded here.
Array PoolWindows(const Call& c, const Array& x, std::string_view kind) {
  const Window w(c);
  const std::string_view convention = c.text("pooling_convention", "valid");
  if (convention != "valid" && convention != "full")
    return c.Refuse("pooling_convention");
  const bool full = convention == "full",
             count_pads = c.flag("count_include_pad", true);
  const Dims none(w.kernel.size(), 0);
  Dims after = w.pad, overhang = none;
  bool plain = true;
  for (size_t i = 0; i < after.size(); ++i) {
    overhang[i] = full ? w.stride[i] - 1 : 0;
    after[i] += overhang[i];
    plain &= 2 * w.pad[i] <= w.kernel[i] && after[i] < w.kernel[i];
  }
  if (kind == "max" && plain)
    return x.Call(w.Named("max_pool"), {w.kernel, w.stride, w.pad, 1, full});
  if (kind == "avg" && plain) {
    return x.Call(w.Named("avg_pool"),
                  {w.kernel, w.stride, w.pad, full, count_pads});
  }
  if (kind == "max") {
    const double lowest = x.dtype() == DType::kF64   ? -DBL_MAX
                          : x.dtype() == DType::kF16 ? -65504
                                                     : -FLT_MAX;
    return x.Call("constant_pad_nd", {Pads(w.pad, after), lowest})
        .Call(w.Named("max_pool"), {w.kernel, w.stride});
  }
  Array sum = SumWindows(x, w, Pads(w.pad, after));
  if (kind == "sum") return sum;
  const Array counted =
      c.emitter()
          .Full(Joined({1, 1}, SubShape(x.shape(), 2)), 1, x.dtype())
          .Call("constant_pad_nd", {Pads(w.pad, w.pad), count_pads ? 1 : 0});
  // A window with nothing to count gives 0.
  return sum / SumWindows(counted, w, Pads(none, overhang)).Call("clamp", {1});
}

Array Pool(const Call& c, const Array& x, std::string_view kind) {
  if (kind != "max" && kind != "avg" && kind != "sum")
    return c.Refuse("pool_type");
  if (!c.flag("global_pool")) return PoolWindows(c, x, kind);
  return x.Call(kind == "max"   ? "amax"
                : kind == "avg" ? "mean"
                                : "sum",
                {AxisRange(x.Axis(2), x.rank()), true});
}

Results Pooling(const Call& c) {
  const int64_t channels = HasChannelsLast(c) ? -1 : 1;
  const Array x = c[0].MoveAxis(channels, 1);
  const std::string_view kind = c.text("pool_type", "max");
  if (kind != "lp") return Pool(c, x, kind).MoveAxis(1, channels);
  const double p = c.real("p_value");
  const Array sum = Pool(c, x.Call("pow", {p}), "sum");
  return (sum.Call("abs").Call("pow", {1 / p}) * sum.Call("sign"))
      .MoveAxis(1, channels);
}

Results AdaptiveAveragePooling(const Call& c) {
  Dims sizes = c.ints("output_size");
  if (sizes.size() < 2) sizes.resize(2, sizes.empty() ? 1 : sizes[0]);
  return c[0].Call("adaptive_avg_pool2d", {sizes});
}

// All inputs grow to the size of the first.
Results UpSampling(const Call& c) {
  const int64_t scale = c.integer("scale");
  if (c.text("sample_type") == "bilinear") {
    return c[0].Call("conv_transpose2d",
                     {c[1], Arg(), scale, scale / 2, 0, c[1].size(0)});
  }
  if (c.text("sample_type") != "nearest") return c.Refuse("sample_type");
  const Shape size = {c[0].size(2) * scale, c[0].size(3) * scale};
  std::vector<Array> parts = c.inputs();
  for (Array& part : parts)
    part = part.Call("upsample_nearest2d", {size, Arg()});
  if (c.text("multi_input_mode", "concat") == "concat") return Cat(parts, 1);
  for (size_t i = 1; i < parts.size(); ++i) parts[0] = parts[0] + parts[i];
  return parts[0];
}

// The size times the scale, rounded down, in MXNet's f32 arithmetic.
Arg Rescaled(const Call& c, const Expr& size, std::string_view attribute,
             const Expr& extra = 0) {
  constexpr int kUnit = 256;
  const double scale = c.real(attribute);
  if (!(scale > 0 && scale < 0x1p20)) return c.Refuse(attribute);
  if (scale * kUnit == std::floor(scale * kUnit)) {
    return FloorDiv(size * static_cast<int64_t>(scale * kUnit), kUnit) + extra;
  }
  if (size.is_constant() && size.offset() < INT32_MAX) {
    return static_cast<int64_t>(static_cast<float>(size.offset()) *
                                static_cast<float>(scale)) +
           extra;
  }
  const Array product = c.emitter().Full({}, size, DType::kF32) * scale;
  return (product.To(DType::kI64) + extra).Call("item");
}

Arg ResizedAxis(const Call& c, int64_t axis, std::string_view size,
                std::string_view scale) {
  const std::string_view mode = c.text("mode", "size");
  const Expr own = c[0].size(axis), odd = Mod(own, 2);
  if (mode == "like") return c[1].size(axis);
  if (mode == "size")
    return c.has(scale) ? Rescaled(c, own, scale) : Arg(c.integer(size, 1));
  if (mode == "odd_scale") return Rescaled(c, own - odd, scale, odd);
  if (mode == "to_even_down") return own - odd;
  if (mode == "to_even_up") return own + odd;
  if (mode == "to_odd_down") return own - 1 + odd;
  if (mode != "to_odd_up") c.Refuse("mode");
  return own + 1 - odd;
}

Results BilinearResize(const Call& c) {
  const std::vector<Arg> size = {
      ResizedAxis(c, 2, "height", "scale_height"),
      ResizedAxis(c, 3, "width",
                  c.has("scale_width") ? "scale_width" : "scale_height")};
  return c[0].Call("upsample_bilinear2d",
                   {size, c.flag("align_corners", true), Arg()});
}

constexpr Operator kSpatialOperators[] = {
    {"Convolution|Convolution_v1", Convolution},
    {"Deconvolution", Deconvolution},
    {"Pooling|Pooling_v1", Pooling},
    {"_contrib_AdaptiveAvgPooling2D", AdaptiveAveragePooling},
    {"UpSampling", UpSampling},
    {"_contrib_BilinearResize2D", BilinearResize},
    {"BilinearSampler",
     [](const Call& c) -> Results {
       return c[0].Call("grid_sampler", {c[1].MoveAxis(1, -1), 0, 0, true});
     }},
};

}  // namespace

std::span<const Operator> SpatialOperators() { return kSpatialOperators; }

}  // namespace ferry::mxnet
