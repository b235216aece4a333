// Operators that group elements: by value, into bins, or into segments.

#include <utility>

#include "ferry/core/ops/aten/iteration.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// Sorts by each column in turn, from the last to the first.
Val LexicalOrder(const Val& rows) {
  if (rows.size(1) == 1) return rows.Squeeze(1).Call("argsort");
  return Iterate(rows.size(1), {rows.builder().Iota(rows.size(0))},
                 [&](const Val& step, const State& order) -> State {
                   const Val keys =
                       rows.Take(1, rows.size(1) - 1 - step).Take(0, order[0]);
                   return {order[0].Take(0, keys.Call("argsort"))};
                 })[0];
}

// The distinct elements or slices, the place of each original among them, and
// their counts. What the caller did not ask for is None.
Arg Unique(const Call& c, bool sorts) {
  Builder& b = c.builder();
  const Val x =
      c.has("dim") ? c.self().MoveAxis(c.axis(), 0) : c.self().Flatten();
  const Expr count = x.size(0);
  const Val rows = x.View({count, Product(SubShape(x.shape(), 1))}),
            index = b.Iota(count);
  const Val order = sorts ? LexicalOrder(rows) : index,
            ordered = rows.Take(0, order);
  const Val is_first =
      (~Equal(ordered, ordered.Take(0, index - 1))).Any({1}) | Equal(index, 0);
  const Val starts = is_first.Call("ferry::nonzero").Select(0, 0);
  Val values = x.Take(0, order.Take(0, starts));
  Val inverse = index.Scatter(0, order, is_first.Call("cumsum", {0}) - 1);
  if (c.has("dim")) {
    values = values.MoveAxis(0, c.axis());
  } else {
    inverse = inverse.View(c.self().shape());
  }
  const Val counts =
      Cat({starts, b.Full({1}, count, DType::kI64)}, 0).Slice(0, 1) - starts;
  std::vector<Arg> results = {values,
                              c.flag("return_inverse") ? Arg(inverse) : Arg()};
  if (c.has("return_counts"))
    results.push_back(c.flag("return_counts") ? Arg(counts) : Arg());
  return results;
}

Arg Distinct(const Call& c) { return Unique(c, true); }
Arg Runs(const Call& c) { return Unique(c, false); }

Val Tally(const Val& bins, const Val& weights, const Expr& count) {
  return bins.builder()
      .Full({count}, 0, weights.dtype())
      .Scatter(0, bins, weights, "add");
}

// The least and the greatest element.
std::pair<Val, Val> RangeOf(const Val& x) {
  Builder& b = x.builder();
  if (x.size(0) == 0) return {b.Tensor(0, x.dtype()), b.Tensor(1, x.dtype())};
  return {x.Call("min"), x.Call("max")};
}

Val Histc(const Call& c) {
  Builder& b = c.builder();
  const Val x = c.self().Flatten().Widened();
  const Expr bins = c.size("bins");
  Val low = b.Tensor(c.arg("min"), x.dtype()),
      high = b.Tensor(c.arg("max"), x.dtype());
  if (c.real("min") == c.real("max")) {
    const auto [least, most] = RangeOf(x);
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

// The edges of the bins of one coordinate: given, or evenly spaced.
Val Edges(const Call& c, const Val& x, const Arg& bins, size_t coordinate) {
  Builder& b = c.builder();
  if (bins.value() != nullptr) return b.Result(bins);
  auto [low, high] = RangeOf(x);
  const std::span<const Arg> range = c.arg("range").items();
  if (c.has("range") &&
      c.Check(range.size() > 2 * coordinate + 1, "each axis needs a range")) {
    low = b.Tensor(range[2 * coordinate], DType::kF64);
    high = b.Tensor(range[2 * coordinate + 1], DType::kF64);
  }
  const Val margin = Equal(low, high).To(low.dtype()) / 2;
  const Arg args[] = {low - margin, high + margin, bins.expr() + 1};
  return b.Result(b.Apply("linspace", args, {{{"dtype", x.dtype()}}}));
}

// `points` has a row of coordinates for each. Gives the counts, then the edges.
Arg Histogram(const Call& c, const Val& points, std::span<const Arg> bins) {
  Builder& b = c.builder();
  const Shape each = {points.size(0)};
  Val weights = c.has("weight") ? c.tensor("weight").View(each)
                                : b.Full(each, 1, points.dtype());
  Val cell = b.Full(each, 0, DType::kI64),
      volumes = b.Tensor(1, points.dtype());
  std::vector<Arg> results(1);
  for (size_t i = 0; i < bins.size(); ++i) {
    const Val x = points.Select(1, i), edges = Edges(c, x, bins[i], i);
    weights = Where((x >= edges.Select(0, 0)) & (x <= edges.Select(0, -1)),
                    weights, 0);
    cell = cell * (edges.size(0) - 1) +
           (x.Unsqueeze(1) >= edges.Slice(0, 1, -1)).Call("sum", {1});
    volumes = volumes.Unsqueeze(-1) * edges.Call("diff");
    results.emplace_back(edges);
  }
  const Val counts =
      Tally(cell, weights, volumes.numel()).View(volumes.shape());
  results[0] =
      c.flag("density") ? counts / counts.Call("sum") / volumes : counts;
  return results;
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

// An element before the first segment, or after the last, goes to a spare one.
Val SegmentReduce(const Call& c) {
  Builder& b = c.builder();
  const Val x = c.self();
  const std::string_view reduce = c.text("reduce");
  const int64_t axis = c.axis("axis"), later = x.rank() - 1 - axis;
  if (!c.has("lengths") && !c.has("offsets"))
    return c.Fail("it needs lengths or offsets");
  const Val offsets = c.has("offsets")
                          ? c.tensor("offsets")
                          : c.tensor("lengths")
                                .Call("cumsum", {-1})
                                .Call("constant_pad_nd", {Dims{1, 0}});
  const Val segment =
      (b.Iota(x.size(axis)).Unsqueeze(1) >= offsets.Unsqueeze(-2))
          .Call("sum", {-1});
  const bool adds = reduce == "sum" || reduce == "mean";
  c.Check(adds || reduce == "prod" || reduce == "max" || reduce == "min",
          "unknown reduction");
  const double neutral = adds               ? 0
                         : reduce == "prod" ? 1
                         : reduce == "max"  ? -kInfinity
                                            : kInfinity;
  const Val totals =
      b.Full(WithSize(x.shape(), axis, offsets.size(-1) + 1),
             c.real("initial", neutral), x.dtype())
          .Scatter(axis, segment.WithTrailingAxes(later).Expand(x.shape()), x,
                   adds               ? "add"
                   : reduce == "prod" ? "mul"
                                      : reduce)
          .Slice(axis, 1, -1);
  if (reduce != "mean") return totals;
  const Val lengths = offsets.Call("diff").WithTrailingAxes(later);
  return totals / (c.has("initial") ? Maximum(lengths, 1) : lengths);
}

#define FERRY_UNIQUE(head) \
  head ", bool return_inverse=False, bool return_counts=False"
#define FERRY_HISTOGRAM(head) \
  head ", float[]? range=None, Tensor? weight=None, bool density=False)"

constexpr OpDef kGroupingOps[] = {
    Composite(
        "_unique(Tensor self, bool sorted=True, bool return_inverse=False)",
        "i64[2,3], True, True", Distinct),
    Composite(FERRY_UNIQUE("_unique2(Tensor self, bool sorted=True") ")",
              "f32[5]{2,-1,2,0.5,-1}, True, True, True; i64[0]; bool[4]",
              Distinct),
    Composite(
        FERRY_UNIQUE("unique_dim(Tensor self, int dim, bool sorted=True") ")",
        "i64[2,4]{1,0,1,1,3,9,2,3}, 1, True, True, True", Distinct),
    Composite(FERRY_UNIQUE("unique_consecutive(Tensor self") ", int? dim=None)",
              "i64[5]{1,1,2,1,1}, True, True", Runs),
    Composite(FERRY_UNIQUE("unique_dim_consecutive(Tensor self, int dim") ")",
              "i64[3,2]{1,2,1,2,0,2}, 0, True, True", Runs),
    Composite("histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0)",
              "f32[8], 4, -1, 1; f32[6], 3; f32[0], 2", Histc),
    Composite(FERRY_HISTOGRAM("histogram(Tensor self, Tensor bins=100, *"),
              "f32[2,4], 3; f64[5], 3; "
              "f32[6], f32[3]{-1,0,1.5}, weight=f32[6], density=True; "
              "f32[5], 2, range=[0.0,1.0]",
              [](const Call& c) {
                return Histogram(c, c.self().Flatten().Unsqueeze(1),
                                 {&c.arg("bins"), 1});
              }),
    Composite(FERRY_HISTOGRAM("histogramdd(Tensor self, Tensor[] bins"),
              "f32[6,2], [2,3]",
              [](const Call& c) {
                const std::span<const Arg> bins = c.arg("bins").items();
                const Shape batch =
                    SubShape(c.self().shape(), 0, c.self().rank() - 1);
                return Histogram(
                    c, c.self().View({Product(batch), bins.size()}), bins);
              }),
    Composite("bincount(Tensor self, Tensor? weights=None, int minlength=0)",
              "i64[4]{1,3,1,0}; i64[2]{1,1}, f32[2], 4", Bincount),
    Composite("segment_reduce(Tensor data, str reduce, *, "
              "Tensor? lengths=None, Tensor? indices=None, "
              "Tensor? offsets=None, int axis=0, bool unsafe=False, "
              "Scalar? initial=None)",
              "f32[4,2], \"mean\", lengths=i64[3]{1,0,3}; "
              "f32[4], \"max\", offsets=i64[3]{0,3,4}, initial=0.5",
              SegmentReduce),
};

#undef FERRY_UNIQUE
#undef FERRY_HISTOGRAM

}  // namespace

std::span<const OpDef> GroupingOps() { return kGroupingOps; }

}  // namespace ferry::ops
