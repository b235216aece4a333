// Powers and norms of matrices, and what their singular values tell.

#include <cmath>
#include <limits>

#include "ferry/core/ops/aten/factorization.h"
#include "ferry/core/ops/aten/iteration.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

Val SelfInF64(const Call& c) {
  c.Check(IsFloat(c.self().dtype()), "it is only defined for floats");
  return c.self().To(DType::kF64);
}

// From one triangle.
Val Symmetric(const Val& a, bool upper = false) {
  const Val lower = upper ? a.Transpose(-2, -1) : a;
  return lower.Call("tril") + lower.Call("tril", {-1}).Transpose(-2, -1);
}

Val ColumnNorms(const Val& columns) {
  return Sqrt((columns * columns).Sum({-2}));
}

// From the largest to the smallest.
Val SingularValues(const Val& a) {
  const Expr count = Min(a.size(-2), a.size(-1));
  const bool wide = a.builder().Knows(Lt(a.size(-2), a.size(-1)));
  return ColumnNorms(Orthogonalize(wide ? a.Transpose(-2, -1) : a).columns)
      .Call("topk", {count});
}

// Adding its norm to the diagonal makes them all positive, and so singular
// values.
Val Eigenvalues(const Call& c) {
  const Val a =
      Symmetric(SelfInF64(c), c.text("UPLO") == "U" || c.text("UPLO") == "u");
  const Val shift = Sqrt((a * a).Sum({-2, -1}, true));
  const Val shifted = a + shift * Identity(c.builder(), a.size(-1), a.size(-1));
  return (SingularValues(shifted).Call("flip", {Dims{-1}}) - shift.Squeeze(-1))
      .To(c.self().dtype());
}

// The largest along the last axis, or 0 if that is empty.
Val Peak(const Val& magnitudes) {
  return magnitudes.Call("constant_pad_nd", {Dims{0, 1}}).Reduce("max", {-1});
}

// Which singular values count as more than zero.
Val Significant(const Call& c, const Val& values) {
  Builder& b = c.builder();
  const Val a = c.self();
  const double epsilon = a.dtype() == DType::kF64
                             ? std::numeric_limits<double>::epsilon()
                             : std::numeric_limits<float>::epsilon();
  const auto given = [&](const char* name, const char* older) {
    return c.has(name) || c.has(older)
               ? b.Tensor(c.arg(c.has(name) ? name : older), DType::kF64)
               : Val();
  };
  Val absolute = given("atol", "tol"), relative = given("rtol", "rcond");
  if (!absolute) absolute = b.Tensor(0, DType::kF64);
  if (!relative) {
    relative = Where(
        absolute > 0, 0,
        b.Tensor(c.has("tol") ? 0 : Max(a.size(-2), a.size(-1)), DType::kF64) *
            epsilon);
  }
  return values > Maximum(absolute, relative * Peak(values)).Unsqueeze(-1);
}

Val Operand(const Call& c) {
  return c.flag("hermitian") ? Symmetric(SelfInF64(c)) : SelfInF64(c);
}

Val PseudoInverse(const Call& c) {
  const Val a = Operand(c);
  const bool wide = c.builder().Knows(Lt(a.size(-2), a.size(-1)));
  const auto [columns, rotation] =
      Orthogonalize(wide ? a.Transpose(-2, -1) : a);
  const Val values = ColumnNorms(columns);
  const Val scales = Where(Significant(c, values), 1 / (values * values), 0);
  const Val inverse =
      MatMul(rotation * scales.Unsqueeze(-2), columns.Transpose(-2, -1));
  return (wide ? inverse.Transpose(-2, -1) : inverse).To(c.self().dtype());
}

Val Rank(const Call& c) {
  return Significant(c, SingularValues(Operand(c))).Call("sum", {-1});
}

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
  const Val a = SelfInF64(c);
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
               : Identity(c.builder(), base.size(-1), base.size(-1))
                     .To(base.dtype())
                     .Expand(base.shape());
}

// The Taylor series of a matrix that was halved to a norm below 1, squared once
// for each halving.
Val MatrixExponential(const Call& c) {
  constexpr int kTerms = 18, kMaxHalvings = 1024;
  const Val a = SelfInF64(c);
  const Val one =
      Identity(c.builder(), a.size(-1), a.size(-1)).Expand(a.shape());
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
#define FERRY_TOLERANT(head) \
  head ", *, Tensor? atol=None, Tensor? rtol=None, bool hermitian=False)"

constexpr OpDef kMatrixFunctionOps[] = {
    Composite("linalg_svdvals(Tensor A, *, str? driver=None)",
              "f32[2,4,3]; f64[2,5]; f32[2,2]{1,1,1,1}",
              [](const Call& c) {
                return SingularValues(SelfInF64(c)).To(c.self().dtype());
              }),
    Composite("linalg_eigvalsh(Tensor self, str UPLO='L')",
              "f32[2,3,3]; f64[2,2]{0,1,5,0}, \"U\"", Eigenvalues),
    Composite(FERRY_TOLERANT("linalg_pinv(Tensor self"),
              "f32[2,3,2]; f32[2,3]{1,2,3,2,4,6}; f32[3,3], hermitian=True",
              PseudoInverse),
    Composite("linalg_pinv|pinverse(Tensor self, Tensor rcond=1e-15, "
              "bool hermitian=False)",
              "f32[2,2]{3,0,0,1}, 0.5", PseudoInverse),
    Composite(FERRY_TOLERANT("linalg_matrix_rank(Tensor self"),
              "f32[2,3]{1,2,3,2,4,6}; f32[2,3,3], atol=1.5", Rank),
    Composite(FERRY_TOLERANT("linalg_matrix_rank(Tensor input"),
              "f32[2,3,3], rtol=f32[2]{0.1,0.9}", Rank),
    Composite(
        "linalg_matrix_rank(Tensor self, float tol, bool hermitian=False)",
        "f32[3,3], 1.5", Rank),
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
              "f32[2,2,2], 5; f32[2,2], -2; i64[2,2], 0", MatrixPower),
    Composite("linalg_matrix_exp|matrix_exp(Tensor self)",
              "f32[2,3,3]; f64[2,2]", MatrixExponential),
    Composite("linalg_multi_dot(Tensor[] tensors)",
              "[f32[2], f32[2,3], f32[3,2]]", Chain),
    Composite("chain_matmul(Tensor[] matrices)", "[f32[1,2], f32[2,3]]", Chain),
};

#undef FERRY_NORM
#undef FERRY_TOLERANT

}  // namespace

std::span<const OpDef> MatrixFunctionOps() { return kMatrixFunctionOps; }

}  // namespace ferry::ops
