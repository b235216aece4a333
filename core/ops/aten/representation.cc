// Operators on the exponent and the last digit of floats.

#include <limits>

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

using enum Promote;

// In two factors, since the power alone may be out of range.
Val TimesPowerOfTwo(const Val& x, const Val& exponent) {
  const Val half = Floor(exponent / 2);
  return x * Power(2, half) * Power(2, exponent - half);
}

// The e of |x| = m * 2^e with m in [0.5, 1), or 0 if there is none. Of f64.
Val Exponent(const Val& x) {
  const Val nearest = Abs(x).Call("log2").Call("round");
  return Where(nearest.Call("isfinite"),
               nearest + (TimesPowerOfTwo(Abs(x), -nearest) >= 1), 0);
}

Arg Frexp(const Call& c) {
  const Val x = c.self().To(DType::kF64), exponent = Exponent(x);
  return Tuple({TimesPowerOfTwo(x, -exponent).To(c.self().dtype()),
                exponent.To(DType::kI32)});
}

Val NextAfter(const Call& c) {
  const DType dtype = c.self().dtype();
  if (dtype != DType::kF32 && dtype != DType::kF64)
    return c.builder().Unsupported("a type other than f32 and f64");
  const bool wide = dtype == DType::kF64;
  const int digits = wide ? 53 : 24, lowest = wide ? -1021 : -125;
  const double largest = wide ? std::numeric_limits<double>::max()
                              : std::numeric_limits<float>::max();
  const Val x = c.self().To(DType::kF64), goal = c.tensor(1).To(DType::kF64);
  const Val direction = (goal > x).To(DType::kF64) - (goal < x).To(DType::kF64),
            exponent = Exponent(x);
  // Below a power of two, the numbers are twice as close.
  const Val shrinks = Equal(TimesPowerOfTwo(x * direction, -exponent), -0.5);
  const Val scale = Where(Equal(x, 0), lowest,
                          Maximum(exponent - shrinks.To(DType::kF64), lowest));
  const Val next = x + TimesPowerOfTwo(direction, scale - digits);
  return Where(
             IsNaN(goal), goal,
             Where(IsInf(x) & ~Equal(x, goal), x.Call("sign") * largest, next))
      .To(dtype);
}

constexpr OpDef kRepresentationOps[] = {
    Composite("frexp(Tensor self)",
              "f32[6]{0,-1,0.99,8,1e-40,inf}; f64[2]{1e308,3}", Frexp),
    Arithmetic(kFloat, "ldexp(Tensor self, Tensor other)",
               "f32[3], i64[3]; f32[3], f32[3]",
               [](const Call& c) { return c.self() * Power(2, c.tensor(1)); }),
    // Its 16-bit forms would need their own digits, so they are not widened.
    Arithmetic(kCompare, "nextafter(Tensor self, Tensor other)",
               "f32[6]{1,1,0,inf,2,3}, f32[6]{2,0,-1,0,2,nan}; f64[2], f64[2]",
               NextAfter),
};

}  // namespace

std::span<const OpDef> RepresentationOps() { return kRepresentationOps; }

}  // namespace ferry::ops
