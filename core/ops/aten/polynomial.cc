// Orthogonal polynomials, by their recurrences. The degrees are a tensor.

#include "ferry/core/ops/aten/iteration.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// Gives degree k + 1 from `p`, of degree k, and the one before.
using Recurrence = Val (*)(const Val& x, const Val& k, const Val& p,
                           const Val& before);

Val Evaluate(const Call& c, const Val& x, const Val& linear, Recurrence next) {
  Builder& b = c.builder();
  const Val n = c.tensor("n").To(DType::kI64);
  const Shape shape = b.Broadcast(x.shape(), n.shape());
  const Val highest =
      n.Flatten().Call("constant_pad_nd", {Dims{0, 1}, 1}).Call("max");
  const State last =
      Iterate(highest - 1, {linear.Expand(shape), b.Full(shape, 1, x.dtype())},
              [&](const Val& step, const State& p) -> State {
                const Val k = step + 1;
                return {Where(k < n, next(x, k, p[0], p[1]), p[0]), p[0]};
              });
  return Where(n < 0, 0, Where(Equal(n, 0), 1, last[0])).To(c.self().dtype());
}

Val Argument(const Call& c) { return c.self().To(DType::kF64); }

// The four kinds differ in degree 1: kSlope * x + kOffset.
template <int kSlope, int kOffset, bool kShifted>
Val Chebyshev(const Call& c) {
  const Val at = kShifted ? Argument(c) * 2 - 1 : Argument(c);
  return Evaluate(c, at, at * kSlope + kOffset,
                  [](const Val& x, const Val&, const Val& p,
                     const Val& before) { return 2 * x * p - before; });
}

// The physicists' for a scale of 2, and the probabilists' for 1.
template <int kScale>
Val Hermite(const Call& c) {
  return Evaluate(
      c, Argument(c), Argument(c) * kScale,
      [](const Val& x, const Val& k, const Val& p, const Val& before) {
        return (x * p - k * before) * kScale;
      });
}

Val Laguerre(const Call& c) {
  return Evaluate(
      c, Argument(c), 1 - Argument(c),
      [](const Val& x, const Val& k, const Val& p, const Val& before) {
        return ((2 * k + 1 - x) * p - k * before) / (k + 1);
      });
}

Val Legendre(const Call& c) {
  return Evaluate(
      c, Argument(c), Argument(c),
      [](const Val& x, const Val& k, const Val& p, const Val& before) {
        return ((2 * k + 1) * x * p - k * before) / (k + 1);
      });
}

#define FERRY_POLYNOMIAL(name, ...)                                   \
  Arithmetic(Promote::kFloat, "special_" name "(Tensor x, Tensor n)", \
             "f32[5], f32[5]{-1,0,1,2.5,7}; f64[2], 3", __VA_ARGS__)

constexpr OpDef kPolynomialOps[] = {
    FERRY_POLYNOMIAL("chebyshev_polynomial_t", Chebyshev<1, 0, false>),
    FERRY_POLYNOMIAL("chebyshev_polynomial_u", Chebyshev<2, 0, false>),
    FERRY_POLYNOMIAL("chebyshev_polynomial_v", Chebyshev<2, -1, false>),
    FERRY_POLYNOMIAL("chebyshev_polynomial_w", Chebyshev<2, 1, false>),
    FERRY_POLYNOMIAL("shifted_chebyshev_polynomial_t", Chebyshev<1, 0, true>),
    FERRY_POLYNOMIAL("shifted_chebyshev_polynomial_u", Chebyshev<2, 0, true>),
    FERRY_POLYNOMIAL("shifted_chebyshev_polynomial_v", Chebyshev<2, -1, true>),
    FERRY_POLYNOMIAL("shifted_chebyshev_polynomial_w", Chebyshev<2, 1, true>),
    FERRY_POLYNOMIAL("hermite_polynomial_h", Hermite<2>),
    FERRY_POLYNOMIAL("hermite_polynomial_he", Hermite<1>),
    FERRY_POLYNOMIAL("laguerre_polynomial_l", Laguerre),
    FERRY_POLYNOMIAL("legendre_polynomial_p", Legendre),
};

#undef FERRY_POLYNOMIAL

}  // namespace

std::span<const OpDef> PolynomialOps() { return kPolynomialOps; }

}  // namespace ferry::ops
