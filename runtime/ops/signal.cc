#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

// Along the axis before the last, which holds the real and imaginary parts.
Tensor Transform(Compute& c, const Tensor& x, int64_t period, bool inverse,
                 bool onesided) {
  const int64_t parts = x.dim(-1);
  if (parts != 1 && parts != 2)
    return c.Fail("the last axis of ", x, " must have size 1 or 2");
  if (period <= 0) return c.Fail("cannot transform a length of ", period);
  const bool to_real = inverse && onesided;
  const int64_t length = onesided && !inverse ? period / 2 + 1 : period;
  Tensor out = c.New(x.dtype, Joined(Part(x.shape, 0, x.rank() - 2),
                                     {length, to_real ? 1 : 2}));
  c.Launch(kernels::Fourier{out.Volume(0, out.rank() - 1), x.dim(-2), length,
                            period, parts, inverse, to_real, c.View(x),
                            c.View(out)});
  return out;
}

Values RunDft(Call& c) {
  const Tensor& x = c.input(0);
  const int axis =
                c.Axis(c.Int(c.input(2), c.IntAttribute("axis", -2)), x.rank()),
            last = x.rank() - 2;
  if (axis > last) return c.Fail("cannot transform the last axis of ", x);
  const bool inverse = c.Flag("inverse"), onesided = c.Flag("onesided");
  const int64_t period = c.Int(
      c.input(1), inverse && onesided ? 2 * (x.dim(axis) - 1) : x.dim(axis));
  return {SwapAxes(
      c, Transform(c, SwapAxes(c, x, axis, last), period, inverse, onesided),
      axis, last)};
}

Values RunStft(Call& c) {
  const Tensor &x = c.input(0), &window = c.input(2);
  const int64_t step = c.Int(c.input(1)),
                length = c.Int(c.input(3),
                               window.present() ? window.numel() : x.dim(1));
  if (x.rank() != 3 || step <= 0 || length <= 0 || length > x.dim(1) ||
      (window.present() && window.numel() != length)) {
    return c.Fail("frames of ", length, " in steps of ", step, " do not fit ",
                  x, " or the window");
  }
  const int64_t parts = x.dim(2), count = (x.dim(1) - length) / step + 1;
  Tensor frames =
      Strided(c, Widen(c, x), {x.dim(0), count, length, parts},
              {x.Volume(1, 3), count > 1 ? step * parts : 0, parts, 1});
  if (window.present()) frames = Mul(c, frames, window.Reshaped({length, 1}));
  return {Cast(c, Transform(c, frames, length, false, c.Flag("onesided")),
               x.dtype)};
}

constexpr Operator kSignalOperators[] = {{"DFT", RunDft}, {"STFT", RunStft}};

}  // namespace

Operators SignalOperators() { return kSignalOperators; }

}  // namespace ferry::runtime
