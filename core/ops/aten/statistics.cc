// Variances, norms and distances.
#include <cmath>

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

using enum Promote;

Val Variance(const Call& c) {
  const Val x = c.self();
  const Dims axes = c.axes();
  const double correction = c.has("unbiased") ? (c.flag("unbiased") ? 1 : 0)
                                              : c.real("correction", 1);
  const Val centred = x - x.Mean(axes, true);
  const Val count =
      c.builder().Tensor(Product(Permuted(x.shape(), axes)), x.dtype());
  return (centred * centred).Sum(axes, c.flag("keepdim")) /
         Maximum(count - correction, 0);
}

Val Deviation(const Call& c) { return Sqrt(Variance(c)); }

template <Val (*kSpread)(const Call&)>
Arg WithMean(const Call& c) {
  return Tuple({kSpread(c), c.self().Mean(c.axes(), c.flag("keepdim"))});
}

Val Norm(const Val& input, double p, const Dims& axes, bool keep) {
  const Val x = input.Widened();
  const auto norm = [&] {
    if (x.numel() == 0 && p > 0) return x.Sum(axes, keep);
    if (p == 2) return Sqrt((x * x).Sum(axes, keep));
    if (p == 1) return Abs(x).Sum(axes, keep);
    if (p == 0) return x.To(DType::kBool).To(x.dtype()).Sum(axes, keep);
    if (std::isinf(p)) return Abs(x).Reduce(p > 0 ? "max" : "min", axes, keep);
    return Power(Power(Abs(x), p).Sum(axes, keep), 1 / p);
  };
  return norm().To(input.dtype());
}

Val VectorNorm(const Call& c) {
  const Val x = c.self().To(c.dtype(c.self().dtype()));
  c.Check(IsFloat(x.dtype()), "it is only defined for floats");
  return Norm(x, c.real(c.has("ord") ? "ord" : "p", 2), c.axes(),
              c.flag("keepdim"));
}

Val CosineSimilarity(const Call& c) {
  const Shape shape =
      c.builder().Broadcast(c.self().shape(), c.tensor(1).shape());
  const Dims axis = {c.integer("dim")};
  const auto unit = [&](size_t i) {
    const Val x = c.tensor(i).Expand(shape);
    return x / Clamp(Norm(x, 2, axis, true), c.arg("eps"), {});
  };
  const Val first = unit(0);
  return (first * unit(1)).Sum(axis);
}

Val Covariance(const Call& c) {
  const Val x = c.self().Call("atleast_2d");
  Val weights = c.builder().Full({x.size(1)}, 1, x.dtype());
  for (const char* name : {"fweights", "aweights"}) {
    if (c.has(name)) weights = weights * c.tensor(name);
  }
  const Val total = weights.Call("sum");
  const Val centred = x - (x * weights).Sum({1}, true) / total;
  Val correction = c.builder().Tensor(c.size("correction", 1), x.dtype());
  if (c.has("aweights"))
    correction =
        correction * (weights * c.tensor("aweights")).Call("sum") / total;
  return MatMul(centred, (centred * weights).Transpose(0, 1)) /
         Maximum(total - correction, 0);
}

Val Correlation(const Call& c) {
  const Val covariance = Covariance(c),
            spread = Sqrt(covariance.Call("diagonal"));
  return Clamp(covariance / spread / spread.Unsqueeze(1), -1, 1)
      .Call("squeeze");
}

// The factor that brings each slice along the axis down to the limit.
Val Shrinkage(const Val& x, int64_t axis, double p, const Arg& limit) {
  Dims others = x.AllAxes();
  std::erase(others, axis);
  const Val norm = Norm(x, p, others, true);
  return Where(norm > limit, limit / (norm + 1e-7), 1);
}

Val RenormEmbedding(const Call& c) {
  const Val table = c.self(), indices = c.tensor("indices").Flatten();
  const Val rows = table.Take(0, indices);
  return table.Call(
      "index_copy",
      {0, indices,
       rows * Shrinkage(rows, 0, c.real("norm_type"), c.arg("max_norm"))});
}

Val PairDistances(const Call& c) {
  const Val x = c.self(),
            pairs = c.builder().Call("triu_indices", {x.size(0), x.size(0), 1});
  return Norm(x.Take(0, pairs.Select(0, 0)) - x.Take(0, pairs.Select(0, 1)),
              c.real("p"), {1}, false);
}

#define FERRY_SPREAD(name, rule)                                            \
  Arithmetic(kFloat,                                                        \
             name                                                           \
             "(Tensor self, int[1]? dim=None, *, Scalar? correction=None, " \
             "bool keepdim=False)",                                         \
             "f32[2,3], [1], correction=2, keepdim=True", rule),            \
      Arithmetic(kFloat,                                                    \
                 name                                                       \
                 "(Tensor self, int[1]? dim, bool unbiased=True, "          \
                 "bool keepdim=False)",                                     \
                 "f32[2,3], [0], False", rule),                             \
      Arithmetic(kFloat, name "(Tensor self, bool unbiased)",               \
                 "f32[2,3], True", rule)

constexpr OpDef kStatisticsOps[] = {
    FERRY_SPREAD("var", Variance),
    FERRY_SPREAD("std", Deviation),
    FERRY_SPREAD("var_mean", WithMean<Variance>),
    FERRY_SPREAD("std_mean", WithMean<Deviation>),
    Composite(
        "linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, "
        "bool keepdim=False, *, ScalarType? dtype=None)",
        "f32[2,3], 2, [1], True; f32[4], inf; f32[4], 0; f32[2,3], -1.5, [0]",
        VectorNorm),
    Composite(
        "norm(Tensor self, Scalar? p=2, int[1] dim=[], bool keepdim=False, *, "
        "ScalarType? dtype=None)",
        "f32[2,3], 1, [1]", VectorNorm),
    Composite("frobenius_norm(Tensor self, int[1] dim, bool keepdim=False)",
              "f32[2,3], [0,1]", VectorNorm),
    Composite("dist(Tensor self, Tensor other, Scalar p=2)", "f32[2,3], f32[3]",
              [](const Call& c) {
                return (c.self() - c.tensor(1)).Call("norm", {c.arg("p")});
              }),
    Arithmetic(
        kFloat,
        "pairwise_distance(Tensor x1, Tensor x2, float p=2.0, float eps=1e-6, "
        "bool keepdim=False)",
        "f32[2,3], f32[3]",
        [](const Call& c) {
          return Norm(c.self() - c.tensor(1) + c.arg("eps"), c.real("p"), {-1},
                      c.flag("keepdim"));
        }),
    Arithmetic(kFloat,
               "cdist|_cdist_forward(Tensor x1, Tensor x2, float p=2.0, "
               "int? compute_mode=None)",
               "f32[2,3], f32[2,2,3]",
               [](const Call& c) {
                 return Norm(c.self().Unsqueeze(-2) - c.tensor(1).Unsqueeze(-3),
                             c.real("p"), {-1}, false);
               }),
    Arithmetic(
        kFloat,
        "cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-8)",
        "f32[2,3], f32[3]", CosineSimilarity),
    Arithmetic(kFloat, "pdist|_pdist_forward(Tensor self, float p=2.0)",
               "f32[4,2]; f32[3,2], inf", PairDistances),
    Arithmetic(kFloat,
               "cov(Tensor self, *, int correction=1, Tensor? fweights=None, "
               "Tensor? aweights=None)",
               "f32[4]; f32[2,3], correction=2, fweights=i64[3]{1,3,2}, "
               "aweights=f32[3]{0.5,1,2}",
               [](const Call& c) { return Covariance(c).Call("squeeze"); }),
    Arithmetic(kFloat, "corrcoef(Tensor self)", "f32[3,4]", Correlation),
    Arithmetic(kFloat, "renorm(Tensor self, Scalar p, int dim, Scalar maxnorm)",
               "f32[3,2,2], 2, -2, 2.5",
               [](const Call& c) {
                 return c.self() * Shrinkage(c.self(), c.axis(), c.real("p"),
                                             c.arg("maxnorm"));
               }),
    Composite("embedding_renorm(Tensor self, Tensor indices, float max_norm, "
              "float norm_type)",
              "f32[3,2], i64[3]{2,0,2}, 0.5, 2.0", RenormEmbedding),
};
#undef FERRY_SPREAD

}  // namespace

std::span<const OpDef> StatisticsOps() { return kStatisticsOps; }

}  // namespace ferry::ops
