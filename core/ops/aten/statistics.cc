// Variances, norms, distances and histograms.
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

Val LinalgNorm(const Call& c) {
  if (c.has("ord") && c.axes().size() != 1)
    return c.builder().Unsupported("a matrix norm");
  return VectorNorm(c);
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

Val Tally(const Val& bins, const Val& weights, const Expr& count) {
  return bins.builder()
      .Full({count}, 0, weights.dtype())
      .Scatter(0, bins, weights, "add");
}

Val Histc(const Call& c) {
  Builder& b = c.builder();
  const Val x = c.self().Flatten().Widened();
  const Expr bins = c.size("bins");
  Val low = b.Tensor(c.arg("min"), x.dtype()),
      high = b.Tensor(c.arg("max"), x.dtype());
  if (c.real("min") == c.real("max")) {
    const Val least = x.Call("min"), most = x.Call("max");
    const Val margin = Equal(least, most).To(x.dtype());
    low = least - margin;
    high = most + margin;
  }
  const Val inside = (x >= low) & (x <= high);
  const Val place =
      Where(inside, (x - low) * bins / (high - low), 0).To(DType::kI64);
  return Tally(Minimum(place, bins - 1), inside.To(DType::kI64), bins)
      .To(c.self().dtype());
}

Val Bincount(const Call& c) {
  Builder& b = c.builder();
  const Val x = c.self().To(DType::kI64),
            least = b.Full({1}, c.size("minlength"), DType::kI64);
  const Expr bins =
      b.SizeFrom(Cat({x + 1, least}, 0).Call("max"), "bins", Range::AtLeast(0));
  const Val weights = c.tensor("weights");
  if (!weights) return Tally(x, b.Full(x.shape(), 1, DType::kI64), bins);
  return Tally(
      x, weights.dtype() == DType::kF32 ? weights : weights.To(DType::kF64),
      bins);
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

constexpr OpDef kOps[] = {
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
    Composite("linalg_norm(Tensor self, Scalar? ord=None, int[1]? dim=None, "
              "bool keepdim=False, "
              "*, ScalarType? dtype=None)",
              "f32[2,3]; f32[2,3], 1, [1]", LinalgNorm),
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
    Composite("histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0)",
              "f32[8], 4, -1, 1; f32[6], 3", Histc),
    Composite("bincount(Tensor self, Tensor? weights=None, int minlength=0)",
              "i64[4]{1,3,1,0}; i64[2]{1,1}, f32[2], 4", Bincount),
};
#undef FERRY_SPREAD

}  // namespace

std::span<const OpDef> StatisticsOps() { return kOps; }

}  // namespace ferry::ops
