#include "ferry/backends/onnx/lowering/doubles.h"

#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace ferry::onnx_backend {
namespace {

using std::numbers::pi;

// Beyond this, adding 1 to the square changes nothing.
constexpr double kHuge = 1e9;

Formula WithSignOf(const Formula& x, const Formula& magnitude) {
  return Where(x < 0, magnitude.Apply("Neg"), magnitude);
}

// The rounding error of 1 + x cancels in the ratio.
Formula Log1p(const Formula& x) {
  const Formula sum = x + 1;
  return Where(Equal(sum, 1).Apply("Or", Equal(x, INFINITY)), x,
               sum.Apply("Log") * (x / (sum - 1)));
}

Formula Cos(const Formula& x) {
  const Formula half = (x * 0.5).Apply("Sin");
  return 1 - 2 * half * half;
}

Formula Tan(const Formula& x) { return x.Apply("Sin") / Cos(x); }

Formula Cosh(const Formula& x) {
  const Formula power = x.Apply("Abs").Apply("Exp");
  return 0.5 * power + 0.5 / power;
}

Formula Sinh(const Formula& x) { return x.Apply("Tanh") * Cosh(x); }

// What the f32 answer misses is so small that it equals its own tangent.
Formula Atan(const Formula& x) {
  const Formula steep = 1 < x.Apply("Abs"), slope = Where(steep, 1 / x, x);
  const Formula rough = slope.To(DType::kF32).Apply("Atan").To(DType::kF64),
                reached = Tan(rough);
  const Formula angle = rough + (slope - reached) / (1 + slope * reached);
  return Where(steep, WithSignOf(x, x.Number(pi / 2)) - angle, angle);
}

Formula Asin(const Formula& x) {
  return Atan(x / ((1 - x) * (1 + x)).Apply("Sqrt"));
}

Formula Acos(const Formula& x) {
  return 2 * Atan(((1 - x) / (1 + x)).Apply("Sqrt"));
}

Formula Asinh(const Formula& x) {
  const Formula a = x.Apply("Abs"), square = a * a;
  return WithSignOf(
      x, Where(kHuge < a, a.Apply("Log") + std::numbers::ln2,
               Log1p(a + square / (1 + (1 + square).Apply("Sqrt")))));
}

Formula Acosh(const Formula& x) {
  const Formula t = x - 1;
  return Where(kHuge < x, x.Apply("Log") + std::numbers::ln2,
               Log1p(t + t.Apply("Sqrt") * (t + 2).Apply("Sqrt")));
}

Formula Atanh(const Formula& x) { return 0.5 * (Log1p(x) - Log1p(0 - x)); }

// Near 0 a Taylor series. Elsewhere the midpoint rule on
// erfc(x) = 2x/pi * integral of exp(-x^2 - t^2) / (x^2 + t^2) dt, with a term
// for the integrand's pole.
Formula Erf(const Formula& x) {
  constexpr int kTerms = 13;
  constexpr double kStep = 0.5, kSaturated = 7;
  const Formula magnitude = x.Apply("Abs");
  const Formula a =
      Where(kSaturated < magnitude, x.Number(kSaturated), magnitude);
  const Formula square = a * a;
  Formula series = x.Number(0), sum = x.Number(0);
  for (int k = kTerms; k-- > 0;) {
    const double t = (k + 0.5) * kStep;
    series = 1 / (std::tgamma(k + 1) * (2 * k + 1)) - series * square;
    sum = sum + std::exp(-t * t) / (square + t * t);
  }
  const Formula tail = (0 - square).Apply("Exp") * a * (2 * kStep / pi) * sum +
                       2 / (1 + (a * (2 * pi / kStep)).Apply("Exp"));
  return Where(a < 0.5, x * series * (2 * std::numbers::inv_sqrtpi),
               WithSignOf(x, 1 - tail));
}

// ONNX Runtime has this one, but fuses x * Sigmoid(x) into one that it lacks.
Formula Sigmoid(const Formula& x) {
  return 1 / (1 + x.Apply("Neg").Apply("Exp"));
}

Formula Softplus(const Formula& x) {
  return x.Apply("Relu") + Log1p((0 - x.Apply("Abs")).Apply("Exp"));
}

constexpr std::pair<std::string_view, Formula (*)(const Formula&)> kRules[] = {
    {"Acos", Acos},       {"Acosh", Acosh}, {"Asin", Asin},
    {"Asinh", Asinh},     {"Atan", Atan},   {"Atanh", Atanh},
    {"Cos", Cos},         {"Cosh", Cosh},   {"Erf", Erf},
    {"Sigmoid", Sigmoid}, {"Sinh", Sinh},   {"Softplus", Softplus},
    {"Tan", Tan},
};

}  // namespace

Formula Function(std::string_view op, const Formula& x) {
  for (const auto& [name, rule] : kRules) {
    if (name == op && x.value()->dtype() == DType::kF64) return rule(x);
  }
  return x.Apply(op);
}

}  // namespace ferry::onnx_backend
