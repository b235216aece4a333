// Pooling over the last one, two or three axes.
#include <algorithm>

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// The arguments that all windowed pools share.
struct Window {
  Window(const Call& c, int64_t n)
      : batched(c.self().rank() != n + 1),
        input(batched ? c.self() : c.self().Unsqueeze(0)),
        kernel(c.ints("kernel_size", n)),
        stride(c.arg("stride").items().empty() ? kernel : c.ints("stride", n)),
        dilation(c.has("dilation") ? c.ints("dilation", n) : Dims(n, 1)),
        pads(c.ints("padding", n)) {
    for (int64_t i = 0; i < n; ++i) {
      const int64_t reach = dilation[i] * (kernel[i] - 1);
      c.Check(2 * pads[i] <= reach + 1,
              "the padding is over half of the kernel");
      if (pads[i] > 0 && dilation[i] > 1) {
        c.builder().Require(Ge(input.size(i + 2), dilation[i]),
                            "a window could lie wholly in the padding");
      }
      // Ceil mode adds the windows that start before the trailing padding,
      // which is the same as more of that padding. Runtimes disagree on their
      // own flag.
      pads.push_back(c.flag("ceil_mode")
                         ? std::min(pads[i] + stride[i] - 1, reach)
                         : pads[i]);
    }
  }
  Val Unbatched(const Val& y) const { return batched ? y : y.Squeeze(0); }

  bool batched;
  Val input;
  Dims kernel, stride, dilation, pads;
};

template <int kAxes, bool kIndices>
Arg MaxPool(const Call& c) {
  const Window w(c, kAxes);
  return w.input
      .Apply("ferry::max_pool",
             {w.kernel, w.stride, w.pads, w.dilation, kIndices})
      .MapLeaves([&](const Arg& y) -> Arg {
        return w.Unbatched(c.builder().Result(y));
      });
}

template <int kAxes>
Val AvgPool(const Call& c) {
  if (!IsFloat(c.self().dtype()))
    return c.builder().Unsupported("averaging integers");
  Window w(c, kAxes);
  bool count_pads = c.has("divisor_override") || c.flag("count_include_pad");
  const bool overhangs = !std::equal(w.pads.begin(), w.pads.begin() + kAxes,
                                     w.pads.begin() + kAxes);
  if (count_pads && overhangs && !c.has("divisor_override")) {
    // The padding counts towards the divisor, but the overhang does not.
    Dims zeros;
    for (int i = kAxes; i-- > 0;) {
      zeros.insert(zeros.end(), 2, w.pads[i]);
      w.pads[kAxes + i] -= std::exchange(w.pads[i], 0);
    }
    w.input = w.input.Call("constant_pad_nd", {zeros});
    count_pads = false;
  }
  Val y =
      w.input.Call("ferry::avg_pool", {w.kernel, w.stride, w.pads, count_pads});
  if (c.has("divisor_override"))
    y = y * Product(ShapeOf(w.kernel)) / c.arg("divisor_override");
  return w.Unbatched(y);
}

// The overlapping windows that adaptive pooling cuts an axis into.
struct Bins {
  Bins(Builder& b, const Expr& size, const Expr& count) {
    b.Require(Gt(size, 0), "an axis is empty");
    const Val bin = b.Iota(count).Unsqueeze(1);
    const Val first = Quotient(bin * size, count);
    const Val last = Quotient((bin + 1) * size - 1, count);
    const Val reach = first + b.Iota(CeilDiv(size, count) + 1);
    places = Minimum(reach, last);
    inside = reach <= last;
    lengths = (last - first + 1).Squeeze(1);
  }

  Val places;  // For each bin; a short one repeats its last place.
  Val inside;  // False for those repeats.
  Val lengths;
};

Shape OutputSizes(const Call& c, int64_t n) {
  Shape sizes = c.sizes("output_size");
  c.Check(sizes.size() == 1 || std::ssize(sizes) == n,
          "each axis needs an output size");
  c.Check(c.self().rank() > n, "the input has too few axes");
  sizes.resize(n, sizes.empty() ? 1 : sizes[0]);
  return sizes;
}

template <int kAxes>
Val AdaptiveAvgPool(const Call& c) {
  const Shape sizes = OutputSizes(c, kAxes);
  const int64_t first = c.self().rank() - kAxes;
  if (Product(sizes) == 1) {
    return c.self().Mean(AxisRange(first, first + kAxes), true);
  }
  Shape kernel;
  for (int i = 0; i < kAxes; ++i) {
    const Expr ratio = FloorDiv(c.self().size(first + i), sizes[i]);
    if (ratio.is_constant() && ratio * sizes[i] == c.self().size(first + i))
      kernel.push_back(ratio);
  }
  if (kernel.size() == kAxes) {
    return c.self().Call(kAxes == 1   ? "avg_pool1d"
                         : kAxes == 2 ? "avg_pool2d"
                                      : "avg_pool3d",
                         {kernel});
  }
  Val x = c.self().Widened();
  for (int i = 0; i < kAxes; ++i) {
    const Bins bins(c.builder(), x.size(first + i), sizes[i]);
    const int64_t later = kAxes - 1 - i;
    x = Where(bins.inside.WithTrailingAxes(later),
              x.Take(first + i, bins.places), 0)
            .Sum({first + i + 1}) /
        bins.lengths.WithTrailingAxes(later);
  }
  return x.To(c.self().dtype());
}

// The values alone, so that they cost little if nothing reads the indices.
Val AdaptiveMaxima(Val x, const Shape& sizes) {
  Builder& b = x.builder();
  const int64_t first = x.rank() - std::ssize(sizes);
  Dims within;  // Each pooled axis becomes two: the bin, and the place in it.
  for (const Expr& count : sizes) {
    const int64_t axis = first + 2 * std::ssize(within);
    const Expr size = x.size(axis), ratio = b.Simplify(FloorDiv(size, count));
    x = b.Knows(Eq(ratio * count, size))
            ? x.View(WithAxis(WithSize(x.shape(), axis, ratio), axis, count))
            : x.Take(axis, Bins(b, size, count).places);
    within.push_back(axis + 1);
  }
  return x.Reduce("max", within);
}

// From the last axis on, so that of equal elements the first one wins.
template <int kAxes>
Arg AdaptiveMaxPool(const Call& c) {
  const Shape sizes = OutputSizes(c, kAxes);
  Val x = c.self();
  const int64_t first = x.rank() - kAxes;
  const Shape spatial = SubShape(x.shape(), first);
  if (!c.builder().ok()) return Tuple({x, x});
  if (sizes == Shape(kAxes, 1)) {
    const Val maxima = x.Reduce("max", AxisRange(first, x.rank()), true);
    return Tuple(
        {maxima,
         x.Call("flatten", {first}).Call("argmax", {-1}).View(maxima.shape())});
  }
  Val index =
      c.builder().Iota(Product(spatial)).View(spatial).Expand(x.shape());
  for (int i = kAxes; i-- > 0;) {
    const int64_t axis = first + i;
    const Bins bins(c.builder(), x.size(axis), sizes[i]);
    const Val windows = x.Take(axis, bins.places);
    const Val best = windows.Call("argmax", {axis + 1, true});
    x = windows.Gather(axis + 1, best).Squeeze(axis + 1);
    index =
        index.Take(axis, bins.places).Gather(axis + 1, best).Squeeze(axis + 1);
  }
  return Tuple({AdaptiveMaxima(c.self(), sizes), index});
}

// Each channel's random number shifts where its windows start.
template <int kAxes>
Arg FractionalMaxPool(const Call& c) {
  Builder& b = c.builder();
  const Val x = c.self();
  const Shape sizes = OutputSizes(c, kAxes),
              batch = SubShape(x.shape(), 0, x.rank() - kAxes);
  const Dims kernel = c.ints("kernel_size", kAxes);
  const Val draws = c.tensor("random_samples").View(Joined(batch, {kAxes}));
  Val places = b.Tensor(0, DType::kI64);  // [batch..., output..., kernel...].
  for (int i = 0; i < kAxes; ++i) {
    const Expr size = x.size(i - kAxes), last = size - kernel[i];
    b.Require(Ge(last, sizes[i] - 1), "the kernel is too large for the input");
    const Val draw = draws.Select(-1, kAxes == 2 ? 1 - i : i).Unsqueeze(-1),
              index = b.Iota(sizes[i]);
    const Val step = b.Tensor(last, x.dtype()) / Max(sizes[i] - 1, 1);
    const Val starts = Where(
        index < sizes[i] - 1,
        ((index + draw) * step).To(DType::kI64) - (draw * step).To(DType::kI64),
        last);
    places =
        places * size +
        starts.View(Joined(batch, WithSize(Shape(2 * kAxes, 1), i, sizes[i]))) +
        b.Iota(kernel[i]).WithTrailingAxes(kAxes - 1 - i);
  }
  const Val planes = x.Call("flatten", {-kAxes});
  const Shape windows =
      Joined(Joined(batch, sizes), {Product(ShapeOf(kernel))});
  const Val values =
      planes.Gather(-1, places.Call("flatten", {-2 * kAxes})).View(windows);
  const Val best = values.Call("argmax", {-1, true});
  return Tuple({values.Gather(-1, best).Squeeze(-1),
                places.View(windows).Gather(-1, best).Squeeze(-1)});
}

// Puts each element where its index points, in a plane of this shape.
Val Unpool(const Val& x, const Val& indices, const Shape& plane,
           std::string_view reduce) {
  const int64_t first = x.rank() - std::ssize(plane);
  const Shape batch = SubShape(x.shape(), 0, first);
  return x.builder()
      .Full(Joined(batch, {Product(plane)}), 0, x.dtype())
      .Scatter(-1, indices.Call("flatten", {first}), x.Call("flatten", {first}),
               reduce)
      .View(Joined(batch, plane));
}

Val MaxUnpool(const Call& c) {
  return Unpool(c.self(), c.tensor("indices"), c.sizes("output_size"), "none");
}

#define FERRY_MAX_POOL(name)                                                   \
  name                                                                         \
      "(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, " \
      "int[1] dilation=1, bool ceil_mode=False)"
#define FERRY_AVG_POOL(name)                                                   \
  name                                                                         \
      "(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, " \
      "bool ceil_mode=False, bool count_include_pad=True, int? "               \
      "divisor_override=None)"

constexpr OpDef kPoolingOps[] = {
    Composite(FERRY_MAX_POOL("max_pool1d"),
              "f32[2,7], [2], [3], [1], [2], True", MaxPool<1, false>),
    Composite(
        FERRY_MAX_POOL("max_pool2d"),
        "f32[1,2,4,4], [2,2]; f32[1,5,4], [3,2], [2,2], [1,1], [1,1], True",
        MaxPool<2, false>),
    Composite(FERRY_MAX_POOL("max_pool3d"), "f32[1,2,3,3], [2,2,2], [1,1,1]",
              MaxPool<3, false>),
    Composite(FERRY_MAX_POOL("max_pool1d_with_indices"),
              "f32[2,2,5], [2], [2], [1], [3], True", MaxPool<1, true>),
    Composite(FERRY_MAX_POOL("max_pool2d_with_indices"),
              "f32[2,2,3,4], [2,2], [1,2]; "
              "f32[1,1,6]{-inf,-inf,inf,nan,2,1}, [1,2]; i32[1,2,2], [1,2]",
              MaxPool<2, true>),
    Composite(FERRY_MAX_POOL("max_pool3d_with_indices"),
              "f32[2,2,2,4], [2,2,2]", MaxPool<3, true>),
    Composite(
        FERRY_AVG_POOL("avg_pool1d"),
        "f32[1,2,6], [4], [3], [1], True; f32[2,6], [3], [2], [1], True, False",
        AvgPool<1>),
    Composite(FERRY_AVG_POOL("avg_pool2d"),
              "f32[1,1,4,5], [2,3], [2,2], [1,1]; "
              "f32[1,2,3,3], [3,2], [1,1], [1,0]; "
              "f32[1,5,4], [2,2], [2,2], [0,0], True, True, 3",
              AvgPool<2>),
    Composite(FERRY_AVG_POOL("avg_pool3d"), "f32[1,2,2,4], [2,2,2]",
              AvgPool<3>),
    Composite("adaptive_avg_pool1d(Tensor self, int[1] output_size)",
              "f32[2,5], [3]; f32[1,2], [3]", AdaptiveAvgPool<1>),
    Composite("adaptive_avg_pool2d|_adaptive_avg_pool2d(Tensor self, "
              "int[2] output_size)",
              "f32[1,2,3,3], [1,1]; f32[1,4,4], [2,1]; f32[1,1,5,3], [3,2]",
              AdaptiveAvgPool<2>),
    Composite("adaptive_avg_pool3d|_adaptive_avg_pool3d(Tensor self, "
              "int[3] output_size)",
              "f32[1,2,3,3], [1,2,2]", AdaptiveAvgPool<3>),
    Composite("adaptive_max_pool1d(Tensor self, int[1] output_size)",
              "f32[2,5], [3]", AdaptiveMaxPool<1>),
    Composite("adaptive_max_pool2d(Tensor self, int[2] output_size)",
              "f32[1,2,4,3], [3,2]; f32[1,4,6], [2,2]; "
              "f32[3,2,2]{1,nan,3,2,-inf,-inf,-inf,-inf,2,inf,inf,-inf}, [1,1]",
              AdaptiveMaxPool<2>),
    Composite("adaptive_max_pool3d(Tensor self, int[3] output_size)",
              "f32[1,2,3,3], [1,2,1]", AdaptiveMaxPool<3>),
    Composite("max_unpool2d(Tensor self, Tensor indices, int[] output_size)",
              "f32[2,1,2], i64[2,1,2]{0,7,5,2}, [2,4]", MaxUnpool),
    Composite("max_unpool3d(Tensor self, Tensor indices, int[] output_size, "
              "int[] stride, int[] padding)",
              "f32[1,1,1,2], i64[1,1,1,2]{1,14}, [2,2,4], [2,2,2], [0,0,0]",
              MaxUnpool),
    Composite(
        "max_pool2d_with_indices_backward(Tensor grad_output, Tensor self, "
        "int[2] kernel_size, int[2] stride, int[2] padding, int[2] dilation, "
        "bool ceil_mode, Tensor indices)",
        "f32[1,1,2], f32[1,2,3], [2,2], [1,1], [0,0], [1,1], False, "
        "i64[1,1,2]{4,4}",
        [](const Call& c) {
          const Val x = c.tensor("self");
          return Unpool(c.self(), c.tensor("indices"), {x.size(-2), x.size(-1)},
                        "add");
        }),
    Composite("fractional_max_pool2d(Tensor self, int[2] kernel_size, "
              "int[2] output_size, Tensor random_samples)",
              "f32[1,2,5,6], [2,2], [3,3], f32[1,2,2]{0.1,0.8,0.6,0.3}",
              FractionalMaxPool<2>),
    Composite("fractional_max_pool3d(Tensor self, int[3] kernel_size, "
              "int[3] output_size, Tensor random_samples)",
              "f32[1,1,4,4,5], [2,1,2], [2,3,1], f32[1,1,3]{0.1,0.8,0.6}",
              FractionalMaxPool<3>),
};
#undef FERRY_MAX_POOL
#undef FERRY_AVG_POOL

}  // namespace

std::span<const OpDef> PoolingOps() { return kPoolingOps; }

}  // namespace ferry::ops
