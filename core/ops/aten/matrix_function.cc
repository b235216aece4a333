// Powers and norms of matrices.

#include <cmath>

#include "ferry/core/ops/aten/factorization.h"
#include "ferry/core/ops/aten/iteration.h"
#include "ferry/core/ops/aten/spectrum.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// Over the last two axes.
Val NormOf(const Val& a, const Arg& order) {
  if (order.text() == "fro")
    return a.Call("linalg_vector_norm", {2, Dims{-2, -1}});
  if (order.text() == "nuc")
    return SingularValues(a.To(DType::kF64)).Sum({-1}).To(a.dtype());
  const double p = order.AsDouble().value_or(0), size = std::fabs(p);
  if (size != 1 && size != 2 && size != kInfinity)
    return a.builder().Fail("unknown order");
  const Val values = size == 2 ? SingularValues(a.To(DType::kF64)).To(a.dtype())
                               : Abs(a).Sum({size == 1 ? -2 : -1});
  return p > 0 ? Peak(values) : values.Reduce("min", {-1});
}

Val MatrixNorm(const Call& c, const Arg& order) {
  const Val x = c.self().To(c.dtype(c.self().dtype()));
  const Dims axes = c.has("dim") ? c.axes() : Dims{x.Axis(-2), x.Axis(-1)};
  if (!IsFloat(x.dtype()) || axes.size() != 2)
    return c.Fail("it needs two axes of floats");
  const Val norm = NormOf(x.Call("movedim", {axes, Dims{-2, -1}}), order);
  return c.flag("keepdim")
             ? norm.View(WithSize(WithSize(x.shape(), axes[0], 1), axes[1], 1))
             : norm;
}

Val OfGivenOrder(const Call& c) { return MatrixNorm(c, c.arg("ord")); }

Val AnyNorm(const Call& c) {
  if (c.has("ord") && c.axes().size() == 2) return OfGivenOrder(c);
  return c.self()
      .To(c.dtype(c.self().dtype()))
      .Call("linalg_vector_norm",
            {c.has("ord") ? c.arg("ord") : 2, c.arg("dim"), c.arg("keepdim")});
}

Val ConditionNumber(const Call& c) {
  const Val a = Wide(c);
  const double p = c.has("p") ? c.arg("p").AsDouble().value_or(0) : 2;
  if (a.size(-2) * a.size(-1) == 0)
    return c.builder().Full(BatchOf(a), 0, c.self().dtype());
  if (std::fabs(p) != 2) {
    const Val product =
        NormOf(a, c.arg("p")) * NormOf(a.Call("linalg_inv"), c.arg("p"));
    return Where(IsNaN(product), kInfinity, product).To(c.self().dtype());
  }
  const Val values = SingularValues(a);
  return (values.Select(-1, p > 0 ? 0 : -1) / values.Select(-1, p > 0 ? -1 : 0))
      .To(c.self().dtype());
}

Val MatrixPower(const Call& c) {
  const int64_t n = c.integer("n");
  Val base = n < 0 ? c.self().Call("linalg_inv") : c.self(), power;
  for (int64_t rest = n; rest != 0; rest /= 2, base = MatMul(base, base)) {
    if (rest % 2 != 0) power = power ? MatMul(power, base) : base;
  }
  return power ? power
               : Identity(base, base.size(-1), base.size(-1))
                     .Expand(base.shape());
}

// The Taylor series of a matrix that was halved to a norm below 1, squared once
// for each halving.
Val MatrixExponential(const Call& c) {
  constexpr int kTerms = 18, kMaxHalvings = 1024;
  const Val a = Wide(c);
  const Val one = Identity(a, a.size(-1), a.size(-1)).Expand(a.shape());
  const Val needed = Abs(a).Sum({-2, -1}, true).Call("log2").Call("ceil");
  const Val halvings = Where((needed > 0) & (needed < kMaxHalvings), needed, 0);
  const Val small = a / Power(2, halvings);
  const State sum =
      Iterate(kTerms, {one}, [&](const Val& step, const State& x) -> State {
        return {one + MatMul(small, x[0]) / (kTerms - step)};
      });
  return Iterate(Peak(halvings.Flatten()), sum,
                 [&](const Val& step, const State& x) -> State {
                   return {Where(step < halvings, MatMul(x[0], x[0]), x[0])};
                 })[0]
      .To(c.self().dtype());
}

Val Chain(const Call& c) {
  const std::vector<Val> factors =
      c.tensors(c.has("tensors") ? "tensors" : "matrices");
  if (factors.empty()) return c.Fail("there are no tensors");
  Val product = factors[0];
  for (size_t i = 1; i < factors.size(); ++i)
    product = product.Call("matmul", {factors[i]});
  return product;
}

#define FERRY_NORM(head) \
  head ", int[]? dim=None, bool keepdim=False, *, ScalarType? dtype=None)"

constexpr OpDef kMatrixFunctionOps[] = {
    Composite(FERRY_NORM("linalg_matrix_norm(Tensor self, Scalar ord"),
              "f32[2,3,2], 1; f32[3,2,2], -inf, [2,0], True; f32[2,3], 2",
              OfGivenOrder),
    Composite(FERRY_NORM("linalg_matrix_norm(Tensor self, str ord='fro'"),
              "f32[2,3,2]; f32[2,3], \"nuc\"", OfGivenOrder),
    Composite("linalg_norm(Tensor self, Any ord=None, int[1]? dim=None, "
              "bool keepdim=False, *, ScalarType? dtype=None)",
              "f32[2,3]; f32[2,3], 1, [1]; f32[2,3], inf; f32[2,3], \"fro\"",
              AnyNorm),
    Composite("nuclear_norm(Tensor self, int[]? dim=None, bool keepdim=False)",
              "f32[2,3]", [](const Call& c) { return MatrixNorm(c, "nuc"); }),
    Composite("linalg_cond(Tensor self, Any p=None)",
              "f32[2,3,2]; f32[3,3], 1; f32[2,2], \"fro\"", ConditionNumber),
    Composite("linalg_matrix_power|matrix_power(Tensor self, int n)",
              "f32[2,2,2], 5; f32[2,2], -2; i64[2,2], 0; c64[2,2], -2",
              MatrixPower),
    Composite("linalg_matrix_exp|matrix_exp(Tensor self)",
              "f32[2,3,3]; f64[2,2]; c64[2,2]", MatrixExponential),
    Composite("linalg_multi_dot(Tensor[] tensors)",
              "[f32[2], f32[2,3], f32[3,2]]", Chain),
    Composite("chain_matmul(Tensor[] matrices)", "[f32[1,2], f32[2,3]]", Chain),
};

#undef FERRY_NORM

}  // namespace

std::span<const OpDef> MatrixFunctionOps() { return kMatrixFunctionOps; }

}  // namespace ferry::ops
