// Random numbers and dropout. An export has the same distribution, not the same
// draws.

#include <cmath>
#include <numbers>

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

Shape ShapeOfDraw(const Call& c) {
  return c.has("size") ? c.sizes("size") : c.self().shape();
}

DType TypeOfDraw(const Call& c, DType fallback = DType::kF32) {
  return c.dtype(c.has("self") ? c.self().dtype() : fallback);
}

Val Draw(const Call& c, const Shape& shape, bool normal = false) {
  return c.builder().Call("ferry::random", {shape, normal});
}

Val Uniform(const Call& c) {
  const DType dtype = TypeOfDraw(c);
  Val unit = Draw(c, ShapeOfDraw(c));
  // Rounding to 16 bits must not reach 1.
  if (IsHalf(dtype))
    unit = Clamp(unit, {}, dtype == DType::kF16 ? 1 - 0x1p-11 : 1 - 0x1p-8);
  if (!c.has("to")) return unit.To(dtype);
  return (unit * (c.real("to") - c.real("from")) + c.real("from")).To(dtype);
}

Val Integers(const Call& c) {
  const Expr low = c.size("low"), span = c.size("high") - low;
  const Val scaled = Floor(Draw(c, ShapeOfDraw(c)).To(DType::kF64) * span);
  return (scaled.To(DType::kI64) + low).To(TypeOfDraw(c, DType::kI64));
}

Val Normal(const Call& c) {
  const Val mean = c.tensor("mean"), deviation = c.tensor("std");
  const Shape shape =
      c.has("size") || c.has("self")
          ? ShapeOfDraw(c)
          : c.builder().Broadcast(mean.shape(), deviation.shape());
  return (Draw(c, shape, true) * deviation + mean)
      .To(TypeOfDraw(c, (mean * deviation).dtype()));
}

// Drops whole channels when the noise has fewer axes than the input.
Val Dropout(const Call& c, int64_t noise_rank) {
  const Val x = c.self();
  const double p = c.real("p");
  c.Check(p >= 0 && p <= 1, "the probability must be between 0 and 1");
  if (!c.flag("train") || p == 0) return x;
  const Val noise = Draw(c, SubShape(x.shape(), 0, noise_rank));
  const Val kept = (noise >= p).WithTrailingAxes(x.rank() - noise.rank());
  return x * kept.To(x.dtype()) * (p == 1 ? 0 : 1 / (1 - p));
}

// In-place dropout has to write its result, unlike an in-place view.
Val DropInPlace(const Call& c, int64_t noise_rank) {
  return c.self().Call("copy_", {Dropout(c, noise_rank)});
}

// Dropped units take SELU's lowest value. Mean and variance stay as they were.
Val AlphaDropout(const Call& c, int64_t noise_rank) {
  constexpr double kDepth = 1.7580993408473766;
  const Val x = c.self();
  const double p = c.real("p");
  if (!c.flag("train") || p == 0 || p == 1) return Dropout(c, noise_rank);
  const Val noise = Draw(c, SubShape(x.shape(), 0, noise_rank));
  const Val kept = (noise >= p).WithTrailingAxes(x.rank() - noise.rank());
  return (Where(kept, x, -kDepth) + kDepth * p) /
         std::sqrt((1 - p) * (1 + p * kDepth * kDepth));
}

Arg DropoutWithMask(const Call& c) {
  const Val x = c.self();
  const double p = c.has("train") && !c.flag("train") ? 0 : c.real("p");
  if (p == 0)
    return Tuple({x, c.builder().Full(x.shape(), true, DType::kBool)});
  const Val kept = Draw(c, x.shape()) >= p;
  return Tuple({x * kept * (p == 1 ? 0 : 1 / (1 - p)), kept});
}

// Positive and finite, with a mean of 1.
Val Exponential(const Call& c) {
  return -Log(Clamp(Draw(c, c.self().shape()), 0x1p-25, 1 - 0x1p-24));
}

// Without replacement, the categories that win a race of exponential clocks.
Val Multinomial(const Call& c) {
  const Val weights = c.self().Widened();
  const Expr count = c.size("num_samples");
  if (!c.flag("replacement") || count == 1)
    return (weights / Exponential(c))
        .Call("ferry::order", {weights.rank() - 1, count, true});
  const Val ends = weights.To(DType::kF64).Call("cumsum", {-1});
  const Val unit = Clamp(
      Draw(c, WithSize(ends.shape(), ends.rank() - 1, count)), {}, 1 - 0x1p-24);
  return (ends.Unsqueeze(-2) <= (unit * ends.Slice(-1, -1)).Unsqueeze(-1))
      .Call("sum", {-1});
}

constexpr OpDef kRandomOps[] = {
    Composite("rand(int[] size, *, ScalarType? dtype=None, ...)",
              "[2,3]; [2], dtype=f16", Uniform),
    Composite("rand_like(Tensor self, *, ScalarType? dtype=None, ...)",
              "f64[3]", Uniform),
    Composite("uniform(Tensor self, float from=0.0, float to=1.0, *, ...)",
              "f32[3], -1.0, 2.0", Uniform),
    Composite("randn(int[] size, *, ScalarType? dtype=None, ...)", "[2,3]",
              [](const Call& c) {
                return Draw(c, ShapeOfDraw(c), true).To(TypeOfDraw(c));
              }),
    Composite("randn_like(Tensor self, *, ScalarType? dtype=None, ...)",
              "f32[3]",
              [](const Call& c) {
                return Draw(c, ShapeOfDraw(c), true).To(TypeOfDraw(c));
              }),
    Composite("normal(Tensor mean, Tensor std=1.0, int[]? size=None, *, "
              "ScalarType? dtype=None, ...)",
              "f32[3], 2.0; 0.0, 1.0, [2]", Normal),
    Composite("normal_functional(Tensor self, Tensor mean=0.0, "
              "Tensor std=1.0, *, ...)",
              "f32[3]", Normal),
    View("normal_(Tensor self, float mean=0.0, float std=1.0, *, ...)",
         "f32[3], 1.0",
         [](const Call& c) { return c.self().Call("copy_", {Normal(c)}); }),
    Composite("randint(int high, int[] size, *, ScalarType? dtype=None, ...)",
              "5, [3]", Integers),
    Composite("randint(int low, int high, int[] size, *, "
              "ScalarType? dtype=None, ...)",
              "-2, 5, [3]", Integers),
    Composite(
        "randint_like(Tensor self, int high, *, ScalarType? dtype=None, ...)",
        "f32[3], 5", Integers),
    Composite("randint_like(Tensor self, int low, int high, *, "
              "ScalarType? dtype=None, ...)",
              "i32[3], 2, 5", Integers),
    Composite("randperm(int n, *, ScalarType? dtype=None, ...)", "5",
              [](const Call& c) {
                return Draw(c, {c.size("n")})
                    .Call("argsort")
                    .To(c.dtype(DType::kI64));
              }),
    Composite("bernoulli(Tensor self, Tensor? p=None, *, ...)",
              "f32[2]{0.2,0.7}; f32[3], 0.5",
              [](const Call& c) {
                const Val x = c.self();
                return (Draw(c, x.shape()) < (c.has("p") ? c.tensor("p") : x))
                    .To(x.dtype());
              }),
    View("bernoulli_(Tensor self, Tensor p=0.5, *, ...)", "f32[3]",
         [](const Call& c) {
           return c.self().Call("copy_",
                                {c.self().Call("bernoulli", {c.arg("p")})});
         }),

    View("dropout(Tensor input, float p, bool train)",
         "f32[3], 0.5, False; f32[3], 0.5, True",
         [](const Call& c) { return Dropout(c, c.self().rank()); }),
    View("dropout_(Tensor self, float p, bool train)", "f32[3], 0.5, False",
         [](const Call& c) { return DropInPlace(c, c.self().rank()); }),
    View("feature_dropout(Tensor input, float p, bool train)",
         "f32[2,3,2], 0.5, True", [](const Call& c) { return Dropout(c, 2); }),
    View("feature_dropout_(Tensor self, float p, bool train)",
         "f32[2,3,2], 0.5, False",
         [](const Call& c) { return DropInPlace(c, 2); }),
    View("alpha_dropout(Tensor input, float p, bool train)",
         "f32[3], 0.5, False; f32[3], 0.5, True",
         [](const Call& c) { return AlphaDropout(c, c.self().rank()); }),
    View("feature_alpha_dropout(Tensor input, float p, bool train)",
         "f32[2,3,2], 0.5, True",
         [](const Call& c) { return AlphaDropout(c, 2); }),
    View("alpha_dropout_(Tensor self, float p, bool train)",
         "f32[3], 0.5, True",
         [](const Call& c) {
           return c.self().Call("copy_", {AlphaDropout(c, c.self().rank())});
         }),
    View("feature_alpha_dropout_(Tensor self, float p, bool train)",
         "f32[2,3,2], 0.5, False",
         [](const Call& c) {
           return c.self().Call("copy_", {AlphaDropout(c, 2)});
         }),
    Composite("native_dropout(Tensor input, float p, bool? train)",
              "f32[3], 0.5, False; f32[3], 0.5, True", DropoutWithMask),
    Composite(
        "native_dropout_backward(Tensor grad_output, Tensor mask, float scale)",
        "f32[4], bool[4], 2.0",
        [](const Call& c) {
          return c.self() * c.tensor("mask") * c.arg("scale");
        }),
    Composite("exponential(Tensor self, float lambd=1.0, *, ...)",
              "f32[3], 2.0",
              [](const Call& c) {
                return (Exponential(c) / c.arg("lambd")).To(c.self().dtype());
              }),
    Composite("geometric(Tensor self, float p, *, ...)", "i64[3], 0.3",
              [](const Call& c) {
                return (Exponential(c) / -std::log1p(-c.real("p")))
                    .Call("ceil")
                    .To(c.self().dtype());
              }),
    Composite("cauchy(Tensor self, float median=0.0, float sigma=1.0, *, ...)",
              "f32[3]",
              [](const Call& c) {
                const Val angle =
                    (Draw(c, c.self().shape()) - 0.5) * std::numbers::pi;
                return (angle.Call("tan") * c.arg("sigma") + c.arg("median"))
                    .To(c.self().dtype());
              }),
    Composite("log_normal(Tensor self, float mean=1.0, float std=2.0, *, ...)",
              "f32[3]", [](const Call& c) { return Exp(Normal(c)); }),
    Composite("multinomial(Tensor self, int num_samples, "
              "bool replacement=False, *, ...)",
              "f32[2,3]{1,0,2,3,1,1}, 2; f32[3]{0.2,0,0.8}, 4, True",
              Multinomial),
};

}  // namespace

std::span<const OpDef> RandomOps() { return kRandomOps; }

}  // namespace ferry::ops
