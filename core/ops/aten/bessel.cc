// Bessel functions of order 0 and 1, and Airy's: a power series near 0, and an
// asymptotic one far from it.

#include <cmath>
#include <numbers>

#include "ferry/core/ops/aten/series.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

using std::numbers::pi;

constexpr int kNearTerms = 32;
constexpr int kFarTerms = 20;
// Where the two series are equally good, with errors of about 1e-11.
constexpr double kAsymptoticFrom = 13;

double Harmonic(int k) { return k == 0 ? 0 : Harmonic(k - 1) + 1.0 / k; }

// Of Hankel's expansion.
double FarCoefficient(double order, int k) {
  if (k == 0) return 1;
  return FarCoefficient(order, k - 1) *
         (4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k);
}

// J for the sign -1, and I for +1. The second kinds also need it with harmonic
// numbers as weights.
Val Near(const Val& x, int order, int sign, bool weighted = false) {
  const Val sum = Series(x * x * (0.25 * sign), kNearTerms, [=](int k) {
    return (weighted ? (Harmonic(k) + Harmonic(k + order)) / 2 : 1) /
           (std::tgamma(k + 1) * std::tgamma(k + order + 1));
  });
  return order == 0 ? sum : sum * x / 2;
}

// What the series of Y and of K have in common.
Val NearSingular(const Val& x, int order, int sign) {
  return (Log(x / 2) + std::numbers::egamma) * Near(x, order, sign) -
         Near(x, order, sign, true);
}

// J of a large x, and with a lag of a quarter turn Y.
Val Wave(const Val& x, double order, double lag) {
  const Val phase = x - (order / 2 + 0.25) * pi - lag, small = -1 / (x * x);
  const auto part = [&](int first) {
    return Series(small, kFarTerms / 2,
                  [=](int k) { return FarCoefficient(order, 2 * k + first); });
  };
  return Sqrt((2 / pi) / x) *
         (part(0) * phase.Call("cos") - part(1) / x * phase.Call("sin"));
}

Val Hankel(const Val& small, double order) {
  return Series(small, kFarTerms,
                [=](int k) { return FarCoefficient(order, k); });
}

template <int kOrder>
Val WithParity(const Val& x, const Val& y) {
  return kOrder == 0 ? y : y * x.Call("sign");
}

template <int kOrder>
Val BesselJ(const Val& x) {
  const Val a = Abs(x);
  return WithParity<kOrder>(
      x, Where(a < kAsymptoticFrom, Near(a, kOrder, -1), Wave(a, kOrder, 0)));
}

template <int kOrder>
Val BesselY(const Val& x) {
  const Val near = (NearSingular(x, kOrder, -1) - kOrder / x) * (2 / pi);
  return Where(Equal(x, 0), -kInfinity,
               Where(x < kAsymptoticFrom, near, Wave(x, kOrder, pi / 2)));
}

// I times exp(-|x|).
template <int kOrder>
Val ScaledI(const Val& x) {
  const Val a = Abs(x);
  return WithParity<kOrder>(
      x, Where(a < kAsymptoticFrom, Near(a, kOrder, 1) * Exp(-a),
               Hankel(-1 / a, kOrder) / Sqrt(2 * pi * a)));
}

template <int kOrder>
Val BesselI(const Val& x) {
  return ScaledI<kOrder>(x) * Exp(Abs(x));
}

// K times exp(x). Neither series is good at middling x, where the midpoint rule
// serves, on the integral of exp(-u^2) * cosh(order * t) dt with
// u^2 = x * (cosh(t) - 1).
template <int kOrder>
Val ScaledK(const Val& x) {
  constexpr double kStep = 0.3;
  const Val u = (x.builder().Iota(20, x.dtype()) + 0.5) * kStep, square = u * u;
  const Val column = x.Unsqueeze(-1);
  const Val far = (Exp(-square) * (1 + kOrder * square / column) /
                   Sqrt(2 * column + square))
                      .Sum({-1}) *
                  (2 * kStep);
  const Val singular = NearSingular(x, kOrder, 1);
  const Val near = (kOrder == 0 ? -singular : singular + 1 / x) * Exp(x);
  return Where(Equal(x, 0), kInfinity, Where(x < 2, near, far));
}

template <int kOrder>
Val BesselK(const Val& x) {
  return ScaledK<kOrder>(x) * Exp(-x);
}

// Far from 0, it is made of Bessel functions of order 1/3.
Val Airy(const Val& x) {
  constexpr double kOrder = 1.0 / 3;
  const auto solution = [&](int first) {
    return Series(x * x * x / 9, kNearTerms, [=](int k) {
      return std::pow(3, -(2.0 - first) / 3) /
             (std::tgamma(k + 1) * std::tgamma(k + (2.0 + 2 * first) / 3) *
              (first == 0 ? 1 : 3));
    });
  };
  const Val near = solution(0) - x * solution(1);
  const Val a = Abs(x), z = a * Sqrt(a) * (2.0 / 3);
  const Val right = Hankel(1 / z, kOrder) * Exp(-z) / Sqrt(4 * pi * Sqrt(a));
  const Val left = Sqrt(a / 3) * Wave(z, kOrder, -pi / 6);
  return Where(IsInf(x), kNaN,
               Where(x > 5.7, right, Where(x < -7, left, near)));
}

constexpr std::string_view kBesselSamples =
    "f32[8]{-20,-1.5,0,0.01,3,9,14,nan}; f64[4]{0.3,1.9,2.1,30}; i64[2]{1,2}";

constexpr OpDef kBesselOps[] = {
    SpecialFunction<BesselI<0>>(
        "i0|special_i0|special_modified_bessel_i0(Tensor self)",
        kBesselSamples),
    SpecialFunction<BesselI<1>>(
        "special_i1|special_modified_bessel_i1(Tensor self)", kBesselSamples),
    SpecialFunction<ScaledI<0>>("special_i0e(Tensor self)", kBesselSamples),
    SpecialFunction<ScaledI<1>>("special_i1e(Tensor self)", kBesselSamples),
    SpecialFunction<BesselJ<0>>("special_bessel_j0(Tensor self)",
                                kBesselSamples),
    SpecialFunction<BesselJ<1>>("special_bessel_j1(Tensor self)",
                                kBesselSamples),
    SpecialFunction<BesselY<0>>("special_bessel_y0(Tensor self)",
                                kBesselSamples),
    SpecialFunction<BesselY<1>>("special_bessel_y1(Tensor self)",
                                kBesselSamples),
    SpecialFunction<BesselK<0>>("special_modified_bessel_k0(Tensor self)",
                                kBesselSamples),
    SpecialFunction<BesselK<1>>("special_modified_bessel_k1(Tensor self)",
                                kBesselSamples),
    SpecialFunction<ScaledK<0>>("special_scaled_modified_bessel_k0(Tensor x)",
                                kBesselSamples),
    SpecialFunction<ScaledK<1>>("special_scaled_modified_bessel_k1(Tensor x)",
                                kBesselSamples),
    SpecialFunction<Airy>("special_airy_ai(Tensor x)", kBesselSamples),
    Arithmetic(Promote::kFloat, "special_spherical_bessel_j0(Tensor x)",
               "f32[4]{0,-2,inf,9}",
               [](const Call& c) {
                 const Val x = c.self();
                 return Where(Equal(x, 0), 1,
                              Where(IsInf(x), 0, x.Call("sin") / x));
               }),
};

}  // namespace

std::span<const OpDef> BesselOps() { return kBesselOps; }

}  // namespace ferry::ops
