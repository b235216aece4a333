// Random numbers and dropout. An export has the same distribution, not the same
// draws.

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

constexpr OpDef kOps[] = {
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
    Composite("normal_functional(Tensor self, Tensor mean=0.0, Tensor std=1.0, "
              "*, ...)",
              "f32[3]", Normal),
    View("normal_(Tensor self, float mean=0.0, float std=1.0, *, ...)",
         "f32[3], 1.0",
         [](const Call& c) { return c.self().Call("copy_", {Normal(c)}); }),
    Composite("randint(int high, int[] size, *, ScalarType? dtype=None, ...)",
              "5, [3]", Integers),
    Composite("randint(int low, int high, int[] size, *, ScalarType? "
              "dtype=None, ...)",
              "-2, 5, [3]", Integers),
    Composite(
        "randint_like(Tensor self, int high, *, ScalarType? dtype=None, ...)",
        "f32[3], 5", Integers),
    Composite("randint_like(Tensor self, int low, int high, *, ScalarType? "
              "dtype=None, ...)",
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
    View("alpha_dropout|feature_alpha_dropout(Tensor input, float p, bool "
         "train)",
         "f32[3], 0.5, False",
         [](const Call& c) {
           return c.flag("train") && c.real("p") > 0
                      ? c.builder().Unsupported("training mode")
                      : c.self();
         }),
};

}  // namespace

std::span<const OpDef> RandomOps() { return kOps; }

}  // namespace ferry::ops
