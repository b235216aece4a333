// The gamma function and its relatives. Each moves its argument up by a
// recurrence, to where an asymptotic series is exact.

#include <cmath>
#include <iterator>
#include <numbers>

#include "ferry/core/ops/aten/iteration.h"
#include "ferry/core/ops/aten/series.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

using enum Promote;
using std::numbers::pi;

constexpr int kShift = 10;
// B(2), B(4) and so on.
constexpr double kBernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                 5.0 / 66, -691.0 / 2730, 7.0 / 6};
constexpr int kTerms = std::size(kBernoulli);

// x, x + 1, ... up to the shift, along a new last axis.
Val Ladder(const Val& x) {
  return x.Unsqueeze(-1) + x.builder().Iota(kShift, x.dtype());
}

// Reduced first, so that it is exactly 0 at an integer.
Val PiTimesFraction(const Val& x) { return (x - x.Call("round")) * pi; }

Val LogGamma(const Val& x) {
  const Val z = Where(x < 0, 1 - x, x), far = z + kShift;
  const Val stirling = (far - 0.5) * Log(far) - far + std::log(2 * pi) / 2 +
                       Series(1 / (far * far), kTerms, [](int k) {
                         return kBernoulli[k] / ((2 * k + 2) * (2 * k + 1));
                       }) / far;
  const Val y = stirling - Log(Ladder(z)).Sum({-1});
  const Val reflected = Log(pi / Abs(PiTimesFraction(x).Call("sin"))) - y;
  return Where(IsInf(x), kInfinity,
               Where(x < 0, reflected, Where(Equal(x, 1) | Equal(x, 2), 0, y)));
}

Val Digamma(const Val& x) {
  const Val z = Where(x < 0, 1 - x, x), far = z + kShift,
            small = 1 / (far * far);
  const Val y = Log(far) - 0.5 / far - (1 / Ladder(z)).Sum({-1}) -
                small * Series(small, kTerms, [](int k) {
                  return kBernoulli[k] / (2 * k + 2);
                });
  const Val angle = PiTimesFraction(x);
  return Where(x < 0, Where(Equal(angle, 0), kNaN, y - pi / angle.Call("tan")),
               y);
}

// The sum of (q + k)^-s for q > 0, by the Euler-Maclaurin formula.
Val ZetaOfPositive(const Val& s, const Val& q) {
  const Val far = q + kShift;
  Val factor = s / far, tail = far / (s - 1) + 0.5;
  for (int k = 0; k < kTerms; ++k) {
    tail = tail + factor * (kBernoulli[k] / std::tgamma(2 * k + 3));
    factor = factor * (s + (2 * k + 1)) * (s + (2 * k + 2)) / (far * far);
  }
  return Power(Ladder(q), -s.Unsqueeze(-1)).Sum({-1}) +
         Where(IsInf(far), 0, Power(far, -s) * tail);
}

Val Zeta(const Val& s, const Val& q) {
  // The terms of a negative q below zero mirror a run of positive ones.
  const Val fraction = q - Floor(q), positive = q > 0;
  const Val sums = ZetaOfPositive(
      s.Unsqueeze(-1),
      Stack({Where(positive, q, fraction), 1 - fraction, Abs(1 - q)}, -1));
  const Val mirrored = Power(-1, s) * (sums.Select(-1, 1) - sums.Select(-1, 2));
  const Val y = sums.Select(-1, 0) + Where(positive, 0, mirrored);
  return Where(
      s < 1, kNaN,
      Where(Equal(s, 1) | (~positive & Equal(fraction, 0)), kInfinity, y));
}

Val Polygamma(const Call& c) {
  const int64_t n = c.integer("n");
  const Val given = c.tensor("self"), x = given.To(DType::kF64);
  if (!c.Check(n >= 0, "the order is negative") || n == 0)
    return Digamma(x).To(given.dtype());
  const Val s = c.builder().Tensor(static_cast<double>(n) + 1, DType::kF64);
  if (n > 1) {
    const double factor = std::tgamma(static_cast<double>(n) + 1);
    return (Zeta(s, x) * (n % 2 == 0 ? -factor : factor)).To(given.dtype());
  }
  // PyTorch rounds this angle, which shows near the poles.
  const Val ratio = pi / (given * pi).To(DType::kF64).Call("sin");
  const Val y = ZetaOfPositive(s, Where(x < 0.5, 1 - x, x));
  return Where(x < 0.5, ratio * ratio - y, y).To(given.dtype());
}

Val MultivariateLogGamma(const Call& c) {
  const Val x = c.self().To(DType::kF64);
  const Val p = c.builder().Tensor(c.size("p"), DType::kF64);
  return (LogGamma(x.Unsqueeze(-1) -
                   c.builder().Iota(c.size("p"), x.dtype()) / 2)
              .Sum({-1}) +
          p * (p - 1) * (std::log(pi) / 4))
      .To(c.self().dtype());
}

// The lower part by its series where x < a + 1, and the upper one elsewhere by
// Lentz's method on its continued fraction.
Val IncompleteGamma(const Call& c, bool upper) {
  // Both need a few times the root of a.
  constexpr int64_t kMaxSteps = 100'000'000;
  Builder& b = c.builder();
  const Shape shape = b.Broadcast(c.self().shape(), c.tensor(1).shape());
  const Val a = c.self().To(DType::kF64).Expand(shape),
            x = c.tensor(1).To(DType::kF64).Expand(shape);
  const Val low = x < a + 1, first = Where(low, 1 / a, 1 / (x + 1 - a));
  const State last = Iterate(
      kMaxSteps, {first, first, b.Full(shape, kInfinity, DType::kF64), first},
      [&](const Val& step, const State& state) -> State {
        const Val k = step + 1, above = k * (a - k), below = x + 1 - a + 2 * k;
        const Val d =
            Where(low, state[1] * x / (a + k), 1 / (below + above * state[1]));
        const Val ratio = below + above / state[2];
        return {Where(low, state[0] + d, state[0] * d * ratio), d, ratio,
                state[0]};
      },
      [&](const State& state) {
        return ((Abs(state[0] / state[3] - 1) > 1e-14) & (a > 0) & (x > 0))
            .Call("any");
      });
  const Val part = Where(IsInf(a) | IsInf(x) | Equal(a, 0) | Equal(x, 0), 0,
                         last[0] * Exp(a * Log(x) - x - LogGamma(a)));
  const Val is_lower = low & (a > 0);
  const Val undefined =
      ~((a >= 0) & (x >= 0)) | (Equal(a, x) & (IsInf(a) | Equal(a, 0)));
  return Where(undefined, kNaN,
               Where(upper ? ~is_lower : is_lower, part, 1 - part))
      .To(c.self().dtype());
}

constexpr std::string_view kGammaSamples =
    "f32[8]{-2.5,-1,0,1e-3,1,30,inf,nan}; f64[3]{-0.3,0.4,7.5}; i64[2]{3,4}";
constexpr std::string_view kPairs =
    "f32[7]{0.5,3,3,0,2,-1,inf}, f32[7]{2,1,9,1,0,1,2}; f64[2]{2,4.5}, "
    "f64[2]{2.5,7}";

constexpr OpDef kGammaOps[] = {
    SpecialFunction<LogGamma>("lgamma|special_gammaln(Tensor self)",
                              kGammaSamples),
    SpecialFunction<Digamma>("digamma|special_digamma|special_psi(Tensor self)",
                             kGammaSamples),
    Arithmetic(kFloat, "polygamma|special_polygamma(int n, Tensor self)",
               "0, f32[3]; 1, f32[4]{-2.5,0,0.2,9}; 2, f32[4]{-7.3,-1,0.2,9}; "
               "3, f64[3]",
               Polygamma),
    // Unlike other in-place operators, this one changes the order of its
    // operands.
    View("polygamma_(Tensor self, int n)", "f32[2]{0.5,3}, 2",
         [](const Call& c) { return c.self().Call("copy_", {Polygamma(c)}); }),
    Arithmetic(kFloat, "mvlgamma|special_multigammaln(Tensor self, int p)",
               "f32[3]{1.2,2,9}, 3", MultivariateLogGamma),
    Arithmetic(
        kFloat, "special_zeta(Tensor self, Tensor other)",
        "f32[6]{2,1,0.5,3,2.5,4}, f32[6]{1,2,2,-1.5,-1.5,-2}; "
        "f64[2]{1.5,6}, 0.3",
        [](const Call& c) {
          const Val s = c.self().To(DType::kF64);
          return Zeta(s, c.tensor(1).To(DType::kF64)).To(c.self().dtype());
        }),
    Arithmetic(kFloat, "igamma|special_gammainc(Tensor self, Tensor other)",
               kPairs, [](const Call& c) { return IncompleteGamma(c, false); }),
    Arithmetic(kFloat, "igammac|special_gammaincc(Tensor self, Tensor other)",
               kPairs, [](const Call& c) { return IncompleteGamma(c, true); }),
};

}  // namespace

std::span<const OpDef> GammaOps() { return kGammaOps; }

}  // namespace ferry::ops
