// The tails and the inverse of the error function.

#include <numbers>

#include "ferry/core/ops/aten/series.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;
using std::numbers::sqrt2;

// exp(x^2) * erfc(x) for x >= 0. It is 2x/pi times the integral of
// exp(-t^2) / (x^2 + t^2), for which the midpoint rule is exact to 17 digits
// but for a term from the integrand's pole.
Val ScaledTail(const Val& x) {
  constexpr double kStep = 0.5;
  const Val t = (x.builder().Iota(13, x.dtype()) + 0.5) * kStep;
  const Val column = x.Unsqueeze(-1);
  const Val sum = (Exp(-t * t) / (column + t * t / column)).Sum({-1});
  const Val pole = 2 * Exp(x * x) / (1 + Exp(x * (2 * pi / kStep)));
  return sum * (2 * kStep / pi) + Where(x < pi / kStep, pole, 0);
}

Val Erfcx(const Val& x) {
  const Val tail = ScaledTail(Abs(x));
  return Where(x < 0, 2 * Exp(x * x) - tail, tail);
}

Val Erfc(const Val& x) {
  const Val tail = ScaledTail(Abs(x)) * Exp(-x * x);
  return Where(x < 0, 2 - tail, tail);
}

Val LogNdtr(const Val& x) {
  const Val t = Abs(x) / sqrt2, half = ScaledTail(t) / 2;
  return Where(x < 0, Log(half) - t * t, (-half * Exp(-t * t)).Call("log1p"));
}

// The y >= 0 with erfc(y) = tail: Winitzki's approximation, then Newton's
// method on the logarithm.
Val InverseTail(const Val& tail) {
  constexpr double kShape = 0.147;
  const Val target = Log(tail), depth = Abs(target + Log(2 - tail));
  const Val middle = 2 / (pi * kShape) - depth / 2;
  Val y = Sqrt(Abs(Sqrt(middle * middle + depth / kShape) - middle));
  for (int step = 0; step < 3; ++step) {
    const Val scaled = ScaledTail(Abs(y));
    y = y + (Log(scaled) - y * y - target) * scaled / (2 * inv_sqrtpi);
  }
  return Where(Equal(tail, 0), kInfinity, y);
}

Val Erfinv(const Val& x) {
  const Val square = x * x * pi;
  const Val near =
      x * (1 + square * (1.0 / 12 + square * (7.0 / 480))) / (2 * inv_sqrtpi);
  return Where(Abs(x) < 1e-3, near, x.Call("sign") * InverseTail(1 - Abs(x)));
}

Val Ndtri(const Val& p) {
  return (p - 0.5).Call("sign") * sqrt2 * InverseTail(2 * Minimum(p, 1 - p));
}

constexpr std::string_view kErfSamples =
    "f32[8]{-inf,-3,-0.2,0,1,8,inf,nan}; f64[4]{-1.5,1e-9,0.7,20}; i64[2]";

constexpr OpDef kErrorFunctionOps[] = {
    SpecialFunction<Erfc>("erfc|special_erfc(Tensor self)", kErfSamples),
    SpecialFunction<Erfcx>("special_erfcx(Tensor self)", kErfSamples),
    SpecialFunction<LogNdtr>("special_log_ndtr(Tensor self)", kErfSamples),
    SpecialFunction<Erfinv>(
        "erfinv|special_erfinv(Tensor self)",
        "f32[6]{-1,-0.999,0,0.3,1,2}; f64[4]{1e-9,0.002,0.5,0.9999999}"),
    SpecialFunction<Ndtri>(
        "special_ndtri(Tensor self)",
        "f32[6]{0,1e-20,0.5,0.7,1,-1}; f64[3]{1e-200,0.1,0.99}"),
};

}  // namespace

std::span<const OpDef> ErrorFunctionOps() { return kErrorFunctionOps; }

}  // namespace ferry::ops
