#include <algorithm>
#include <functional>
#include <optional>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"
#include "ferry/runtime/ops/windows.h"

namespace ferry::runtime {
namespace {

using kernels::Window;
using Divisor = kernels::SumPool::Divisor;

std::optional<Window> PoolWindow(Call& c) {
  const Tensor& x = c.input(0);
  if (!CheckImage(c, x)) return std::nullopt;
  const Dims& taps = c.attribute("kernel_shape").ints;
  const std::optional<Window> window = SlidingWindow(c, Part(x.shape, 2), taps);
  // Kernels visit the taps in the padding too, which no memory bounds.
  constexpr int64_t kFewTaps = 1 << 16, kMaxTapsPerPixel = 64;
  if (window && kernels::Volume(window->taps) >
                    std::max(kFewTaps, kMaxTapsPerPixel *
                                           kernels::Volume(window->image))) {
    return c.Unsupported("the window ", taps, " is far larger than ", x);
  }
  return window;
}

Dims PooledShape(const Tensor& x, const Window& window) {
  return Joined(Part(x.shape, 0, 2), FromPoint(window.places, x.rank() - 2));
}

Tensor SumPool(Compute& c, const Tensor& x, const std::optional<Window>& window,
               Divisor divisor) {
  if (!window || !c.ok()) return {};
  Tensor out = c.New(x.dtype, PooledShape(x, *window));
  c.Launch(
      kernels::SumPool{out.numel(), *window, c.View(x), c.View(out), divisor});
  return out;
}

Tensor Power(Compute& c, const Tensor& x, double exponent) {
  return Zip(c, BinaryOp::kPow, x, Scalar(DType::kF64, exponent));
}

Values RunMaxPool(Call& c) {
  const Tensor& x = c.input(0);
  const auto window = PoolWindow(c);
  if (!window) return {};
  const Tensor out = c.New(x.dtype, PooledShape(x, *window));
  const Tensor indices =
      c.node().has_output(1) ? c.New(DType::kI64, out.shape) : Tensor();
  c.Launch(kernels::MaxPool{out.numel(), *window, c.View(x), c.View(out),
                            c.View(indices), c.Flag("storage_order")});
  return {out, indices};
}

Values RunAveragePool(Call& c) {
  return {SumPool(c, c.input(0), PoolWindow(c),
                  c.Flag("count_include_pad") ? Divisor::kPixelsAndPads
                                              : Divisor::kPixels)};
}

// Also GlobalLpPool, which has no window.
Values RunLpPool(Call& c) {
  const Tensor& x = c.input(0);
  const double p = c.IntAttribute("p");
  const Tensor powers = Power(c, Map(c, UnaryOp::kAbs, Widen(c, x)), p);
  const Tensor sums =
      c.Has("kernel_shape")
          ? SumPool(c, powers, PoolWindow(c), Divisor::kOne)
          : Reduce(c, BinaryOp::kAdd, powers, AxisRange(2, x.rank()));
  return {Cast(c, Power(c, sums, 1 / p), x.dtype)};
}

Values RunMaxUnpool(Call& c) {
  const Tensor& x = c.input(0);
  if (!CheckImage(c, x)) return {};
  const auto window =
      TransposedWindow(c, Part(x.shape, 2), c.attribute("kernel_shape").ints);
  if (!window) return {};
  // The indices count within the size that the window implies, not the wanted
  // one.
  const Dims implied =
      Joined(Part(x.shape, 0, 2), FromPoint(window->image, x.rank() - 2));
  const Dims wanted = c.input(2).present() ? c.Ints(c.input(2)) : implied;
  if (!std::ranges::equal(implied, wanted, std::less_equal()))
    return c.Fail("the output shape ", wanted, " cannot hold ", implied);
  const Tensor zeros = Zeros(c, x.dtype, implied).Flat();
  const Tensor out = Scatter(c, zeros, SelectSlices(zeros, c.input(1), 0), x)
                         .Reshaped(implied);
  return {Embed(c, out, Dims(x.rank(), 0), wanted, Scalar(x.dtype, 0))};
}

Values RunLrn(Call& c) {
  const Tensor x = Widen(c, c.input(0));
  const int64_t size = c.IntAttribute("size");
  if (x.rank() < 2 || size <= 0)
    return c.Fail("a size of ", size, " does not fit ", x);
  // The channels become the height of an image.
  const Tensor squares =
      Mul(c, x, x).Reshaped({x.dim(0), 1, x.dim(1), x.Volume(2, x.rank())});
  const kernels::Point image = ToPoint(Part(squares.shape, 2));
  const int64_t before = std::min((size - 1) / 2, x.dim(1)),
                after = std::min(size / 2, x.dim(1));
  const Window window = {.image = image,
                         .places = image,
                         .taps = {1, before + 1 + after, 1},
                         .pad_begin = {0, before, 0}};
  const Tensor sums =
      SumPool(c, squares, window, Divisor::kOne).Reshaped(x.shape);
  const Tensor base = Affine(c, sums, c.FloatAttribute("alpha") / size,
                             c.FloatAttribute("bias"));
  return {Cast(c, Div(c, x, Power(c, base, c.FloatAttribute("beta"))),
               c.input(0).dtype)};
}

constexpr Operator kPoolingOperators[] = {
    {"AveragePool", RunAveragePool},
    {"GlobalLpPool", RunLpPool},
    {"LRN", RunLrn},
    {"LpPool", RunLpPool},
    {"MaxPool", RunMaxPool},
    {"MaxUnpool", RunMaxUnpool},
};

}  // namespace

Operators PoolingOperators() { return kPoolingOperators; }

}  // namespace ferry::runtime
