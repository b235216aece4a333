// Running totals, differences and integrals along an axis.

#include "ferry/core/ops/aten/iteration.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

using enum Promote;

// The input in the type of a total: integers and booleans add up in i64.
Val RunningTerms(const Call& c) {
  const DType own = c.self().dtype();
  return c.self().To(
      c.dtype(IsFloat(own) || IsComplex(own) ? own : DType::kI64));
}

Val Cumsum(const Call& c) {
  const Val x = RunningTerms(c);
  return x.rank() == 0 ? x : x.Call("ferry::cumsum", {c.axis()});
}

Val Running(const Call& c, const Val& x, std::string_view op) {
  return RunningTotals({x.Widened()}, c.axis(),
                       [&](const State& a, const State& b) -> State {
                         return {a[0].Call(op, {b[0]})};
                       })[0]
      .To(x.dtype());
}

// Of equal elements the last one wins, and so does NaN.
Arg RunningExtreme(const Call& c, bool largest) {
  const Val x = c.self().Call("atleast_1d");
  const int64_t axis = c.axis();
  const Val index = c.builder()
                        .Iota(x.size(axis))
                        .WithTrailingAxes(x.rank() - 1 - axis)
                        .Expand(x.shape());
  const State best = RunningTotals(
      {x, index}, axis, [&](const State& a, const State& b) -> State {
        const Val wins = IsNaN(b[0]) | (largest ? b[0] >= a[0] : b[0] <= a[0]);
        return {Where(wins, b[0], a[0]), Where(wins, b[1], a[1])};
      });
  return Tuple(
      {best[0].View(c.self().shape()), best[1].View(c.self().shape())});
}

Val Vandermonde(const Call& c) {
  const Val x = RunningTerms(c).Call("atleast_1d");
  const Val powers =
      Power(x.Unsqueeze(-1), c.builder().Iota(c.size("N", x.size(-1))));
  return !c.has("increasing") || c.flag("increasing") ? powers
                                                      : powers.Call("fliplr");
}

Val Diff(const Call& c) {
  const int64_t axis = c.axis(), order = c.builder().FixCount(c.size("n"));
  if (order == 0) return c.self();
  std::vector<Val> parts = {c.self()};
  if (c.has("prepend")) parts.insert(parts.begin(), c.tensor("prepend"));
  if (c.has("append")) parts.push_back(c.tensor("append"));
  Val x = Cat(parts, axis);
  for (int64_t i = 0; i < order; ++i) {
    x = x.Slice(axis, 1).Call(x.dtype() == DType::kBool ? "ne" : "sub",
                              {x.Slice(axis, 0, -1)});
  }
  return x;
}

// The area over each interval.
Val Trapezoids(const Call& c) {
  const Val y = c.self();
  const int64_t axis = c.axis();
  const Val heights = (y.Slice(axis, 1) + y.Slice(axis, 0, -1)) / 2;
  if (!c.has("x")) return heights * c.arg("dx");
  Val x = c.tensor("x");
  if (x.rank() == 1) x = x.WithTrailingAxes(y.rank() - 1 - axis);
  for (int64_t rank = x.rank(); rank < y.rank(); ++rank) x = x.Unsqueeze(0);
  return heights * x.Call("diff", {1, axis});
}

// The slope of the parabola through each element and its neighbours. `places`
// are coordinates, or one distance.
Val Slopes(const Val& x, int64_t axis, const Val& places, int64_t edge_order) {
  Builder& b = x.builder();
  b.Require(Gt(x.size(axis), edge_order), "the axis is too short");
  const Val gaps =
      (places.rank() == 0 ? b.Full({x.size(axis) - 1}, places, x.dtype())
                          : places.Call("diff"))
          .WithTrailingAxes(x.rank() - 1 - axis);
  const Val slopes = x.Call("diff", {1, axis}) / gaps;
  const Val before = gaps.Slice(0, 0, -1), after = gaps.Slice(0, 1);
  const Val bends = slopes.Call("diff", {1, axis}) / (before + after);
  Val first = slopes.Slice(axis, 0, 1), last = slopes.Slice(axis, -1);
  if (edge_order == 2) {
    first = first - bends.Slice(axis, 0, 1) * gaps.Slice(0, 0, 1);
    last = last + bends.Slice(axis, -1) * gaps.Slice(0, -1);
  }
  // With even spacing, an element has no part in its own slope.
  const Val inner =
      places.rank() == 0
          ? (x.Slice(axis, 2) - x.Slice(axis, 0, -2)) / (before + after)
          : slopes.Slice(axis, 0, -1) + bends * before;
  return Cat({first, inner, last}, axis).View(x.shape());
}

Arg Gradient(const Call& c) {
  const Val x = IsFloat(c.self().dtype()) ? c.self() : c.self().To(DType::kF32);
  const Arg spacing = c.has("spacing") ? c.arg("spacing") : 1;
  const Dims axes = c.axes();
  const int64_t edge_order = c.integer("edge_order");
  c.Check(edge_order == 1 || edge_order == 2, "edge_order must be 1 or 2");
  if (spacing.is_list() && spacing.items().size() != axes.size())
    return c.Fail("each axis needs a spacing");
  std::vector<Val> slopes(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    slopes[i] = Slopes(
        x, axes[i],
        c.builder().ValueOf(spacing.is_list() ? spacing.items()[i] : spacing),
        edge_order);
  }
  return slopes;
}

Val Integral(const Call& c) { return Trapezoids(c).Sum({c.axis()}); }
Val RunningIntegral(const Call& c) {
  return Trapezoids(c).Call("cumsum", {c.axis()});
}

constexpr OpDef kCumulativeOps[] = {
    Composite("cumsum(Tensor self, int dim, *, ScalarType? dtype=None)",
              "f32[2,3], 0; bool[4], -1; i32[3], 0, dtype=i32; c64[3], 0",
              Cumsum),
    Composite("cumprod(Tensor self, int dim, *, ScalarType? dtype=None)",
              "f32[5,2], 0; i32[4], -1; f32[], 0; f16[3], 0",
              [](const Call& c) { return Running(c, RunningTerms(c), "mul"); }),
    Arithmetic(kFloat, "logcumsumexp|_logcumsumexp(Tensor self, int dim)",
               "f32[2,5], 1; f32[4]{-inf,-inf,200,inf}, 0",
               [](const Call& c) { return Running(c, c.self(), "logaddexp"); }),
    Composite("cummax(Tensor self, int dim)",
              "f32[6]{1,3,3,nan,9,nan}, 0; i64[3,2], 0; f32[], 0",
              [](const Call& c) { return RunningExtreme(c, true); }),
    Composite("cummin(Tensor self, int dim)", "f32[2,5], -1",
              [](const Call& c) { return RunningExtreme(c, false); }),
    Composite("linalg_vander(Tensor x, *, int? N=None)",
              "f32[2,3]; i32[2], N=4", Vandermonde),
    Composite("vander(Tensor x, int? N=None, bool increasing=False)", "f32[3]",
              Vandermonde),
    Composite("diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, "
              "Tensor? append=None)",
              "f32[2,4], 2; i64[3], 1, 0, i64[1]; bool[4]", Diff),
    Composite("trapezoid|trapz(Tensor y, Tensor x, *, int dim=-1)",
              "f32[3,2], f32[3], dim=0", Integral),
    Composite("trapezoid|trapz(Tensor y, *, Scalar dx=1, int dim=-1)",
              "i64[2,3], dx=0.5", Integral),
    Composite("cumulative_trapezoid(Tensor y, Tensor x, *, int dim=-1)",
              "f32[2,3], f32[2,3]", RunningIntegral),
    Composite("cumulative_trapezoid(Tensor y, *, Scalar dx=1, int dim=-1)",
              "f32[4]", RunningIntegral),
    Composite("gradient(Tensor self, *, Any spacing=None, int[1]? dim=None, "
              "int edge_order=1)",
              "f32[2,4]; "
              "f32[4,2], spacing=[f32[4]{0,1,3,3.5}], dim=[0], edge_order=2; "
              "f32[3], spacing=0.5",
              Gradient),
};

}  // namespace

std::span<const OpDef> CumulativeOps() { return kCumulativeOps; }

}  // namespace ferry::ops
