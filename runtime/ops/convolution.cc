#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"
#include "ferry/runtime/ops/windows.h"

namespace ferry::runtime {
namespace {

using kernels::Volume;
using kernels::Window;

// The number of groups, or 0 after an error.
int64_t CheckGroups(Call& c, const Tensor& x, const Tensor& w,
                    const Tensor& bias, bool transposed) {
  const int64_t groups = c.IntAttribute("group"),
                grouped = CheckedProduct(w.dim(1), groups);
  if (!CheckImage(c, x)) return 0;
  if (groups <= 0 || groups > INT32_MAX || w.rank() != x.rank() ||
      w.dim(0) % groups != 0 || grouped < 0 ||
      x.dim(1) != (transposed ? w.dim(0) : grouped)) {
    c.Fail("the weights ", w, " do not fit ", x, " with group=", groups);
  } else if (bias.present() &&
             bias.shape != Dims{transposed ? grouped : w.dim(0)}) {
    c.Fail("the bias ", bias, " does not fit the weights ", w);
  }
  return c.ok() ? groups : 0;
}

// [group, first axis within the group, the rest].
Tensor Grouped(const Tensor& x, int64_t groups) {
  return x.Reshaped({groups, x.dim(0) / groups, x.Volume(1, x.rank())});
}

// [batch, group, channel within the group, the rest].
Tensor GroupedImage(const Tensor& x, int64_t groups) {
  return x.Reshaped(
      {x.dim(0), groups, x.dim(1) / groups, x.Volume(2, x.rank())});
}

Tensor Fold(Compute& c, const Tensor& columns, const Window& window,
            const Dims& planes, int rank) {
  const Dims shape = Joined(planes, FromPoint(window.image, rank));
  // Without columns, no memory bounds the taps that the kernel would visit.
  if (columns.numel() == 0) return Zeros(c, columns.dtype, shape);
  Tensor out = c.New(columns.dtype, shape);
  c.Launch(kernels::Fold{out.numel(), window, c.View(columns), c.View(out)});
  return out;
}

Values RunConv(Call& c) {
  return {Cast(c, Convolve(c, c.input(0), c.input(1), c.input(2)),
               c.input(0).dtype)};
}

Values RunConvTranspose(Call& c) {
  const Tensor &x = c.input(0), &w = c.input(1), &bias = c.input(2);
  const int64_t groups = CheckGroups(c, x, w, bias, true);
  const auto window = TransposedWindow(c, Part(x.shape, 2), Part(w.shape, 2));
  if (!window) return {};
  const Tensor columns = MatMul(c, Grouped(w, groups), GroupedImage(x, groups),
                                {.transpose_a = true});
  Tensor out =
      Fold(c, columns, *window, {x.dim(0), w.dim(1) * groups}, x.rank() - 2);
  if (bias.present())
    out = Add(c, out, bias.Reshaped(Joined(bias.shape, Dims(x.rank() - 2, 1))));
  return {Cast(c, out, x.dtype)};
}

Values RunCol2Im(Call& c) {
  const Tensor& x = c.input(0);
  const Dims image = c.Ints(c.input(1));
  const auto window = SlidingWindow(c, image, c.Ints(c.input(2)));
  if (!window) return {};
  if (x.rank() != 3 || x.dim(1) % Volume(window->taps) != 0 ||
      x.dim(2) != Volume(window->places) || IsComplex(x.dtype)) {
    return c.Fail(x, " does not hold ", Volume(window->places), " blocks of ",
                  Volume(window->taps));
  }
  return {Fold(c, x, *window, {x.dim(0), x.dim(1) / Volume(window->taps)},
               std::ssize(image))};
}

Values RunDeformConv(Call& c) {
  const Tensor &x = c.input(0), &w = c.input(1), &offsets = c.input(2),
               &bias = c.input(3), &mask = c.input(4);
  const int64_t groups = CheckGroups(c, x, w, bias, false),
                offset_groups = c.IntAttribute("offset_group");
  const auto window = SlidingWindow(c, Part(x.shape, 2), Part(w.shape, 2));
  if (!window) return {};
  const int rank = x.rank() - 2;
  const int64_t taps = Volume(window->taps),
                slots = CheckedProduct(offset_groups, taps);
  const auto image = [&](int64_t channels) {
    return Joined({x.dim(0), channels}, FromPoint(window->places, rank));
  };
  if (offset_groups <= 0 || x.dim(1) % offset_groups != 0 ||
      offsets.shape != image(CheckedProduct(slots, rank)) ||
      (mask.present() && mask.shape != image(slots))) {
    return c.Fail("the offsets ", offsets, " or the mask do not fit ", x,
                  " and ", w);
  }
  const Tensor columns =
      c.New(x.dtype,
            {x.dim(0), groups, w.Volume(1, w.rank()), Volume(window->places)});
  c.Launch(kernels::DeformedColumns{columns.numel(),
                                    x.dim(1) / offset_groups,
                                    *window,
                                    {c.View(x), window->image, rank},
                                    c.View(offsets),
                                    c.View(mask),
                                    c.View(columns)});
  const Tensor out =
      MatMul(c, Grouped(w, groups), columns, {.bias = Grouped(bias, groups)});
  return {Cast(c, out, x.dtype).Reshaped(image(w.dim(0)))};
}

constexpr Operator kConvolutionOperators[] = {
    {"Col2Im", RunCol2Im},
    {"Conv", RunConv, Placement::kDevice, Trait::kProduct},
    {"ConvTranspose", RunConvTranspose},
    {"DeformConv", RunDeformConv},
};

}  // namespace

Tensor Convolve(Call& c, const Tensor& x, const Tensor& w, const Tensor& bias) {
  const int64_t groups = CheckGroups(c, x, w, bias, false);
  const auto window = SlidingWindow(c, Part(x.shape, 2), Part(w.shape, 2));
  if (!window) return {};
  // A window of one tap that visits each pixel leaves a plain product.
  const bool plain = Volume(window->taps) == 1 &&
                     window->stride == kernels::Point{1, 1, 1} &&
                     window->places == window->image;
  const Dims shape =
      Joined({x.dim(0), w.dim(0)}, FromPoint(window->places, x.rank() - 2));
  return MatMul(c, Grouped(w, groups), GroupedImage(x, groups),
                {.bias = Grouped(bias, groups),
                 .window = plain ? nullptr : &*window,
                 .has_pixel_columns = true,
                 .epilogue = c.epilogue(),
                 .final_shape = shape})
      .Reshaped(shape);
}

Operators ConvolutionOperators() { return kConvolutionOperators; }

}  // namespace ferry::runtime
