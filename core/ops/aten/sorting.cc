// Sorting and searching.

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

Arg First(const Call& c, const Expr& k, bool largest) {
  const Val x = c.self().Call("atleast_1d");
  const Val indices = x.Call("ferry::order", {c.axis(), k, largest});
  const Val values = x.Gather(c.axis(), indices);
  if (c.self().rank() > 0) return Tuple({values, indices});
  return Tuple({values.View({}), indices.View({})});
}

Arg Sort(const Call& c) {
  return First(c, c.self().size(c.axis()), c.flag("descending"));
}

// The elements, and their indices, at `place` in sorted order.
Arg AtRank(const Call& c, const Val& place) {
  const Val x = c.self().Call("atleast_1d");
  const int64_t axis = c.axis();
  const Val order = x.Call("ferry::order", {axis, x.size(axis), false});
  const Val index =
      order.Gather(axis, place.Expand(WithSize(x.shape(), axis, 1)));
  const Shape shape = c.flag("keepdim") ? WithSize(c.self().shape(), axis, 1)
                                        : WithoutAxis(c.self().shape(), axis);
  return Tuple({x.Gather(axis, index).View(shape), index.View(shape)});
}

Val CountNaN(const Val& x, int64_t axis) {
  return IsNaN(x).To(DType::kI64).Sum({axis}, true);
}

// Unless they are ignored, the first NaN is the median.
Arg Median(const Call& c, bool ignores_nan) {
  const Expr size = c.self().size(c.axis());
  const Val nans = CountNaN(c.self(), c.axis());
  return AtRank(c, ignores_nan
                       ? Quotient(size - 1 - nans, 2)
                       : Where(nans > 0, size - nans, FloorDiv(size - 1, 2)));
}

// The median of nothing is NaN.
Val MedianOfAll(const Call& c, std::string_view op) {
  const Val x = c.self().Flatten();
  return x.Call("constant_pad_nd", {Shape{0, 1 - Min(x.size(0), 1)}, kNaN})
      .Call(op, {0});
}

// The end of the first of the longest runs in sorted order.
Arg Mode(const Call& c) {
  const int64_t axis = c.axis();
  const Val sorted = c.self().Call("atleast_1d").Call("sort", {axis});
  const Val index = c.builder().Iota(sorted.size(axis));
  const Val place = index.WithTrailingAxes(sorted.rank() - 1 - axis);
  const Val start = Where(Equal(sorted, sorted.Take(axis, index - 1)), 0, place)
                        .Call("cummax", {axis});
  return AtRank(c, (place - start).Call("argmax", {axis, true}));
}

Val Quantile(const Call& c, bool ignores_nan) {
  const Val x = c.self(), q = c.builder().Tensor(c.arg("q"), x.dtype());
  const Val sorted =
      (c.has("dim") && x.rank() > 0 ? x.MoveAxis(c.axis(), -1) : x.Flatten())
          .Call("sort");
  const Expr last = sorted.size(-1) - 1;
  const Val nans = CountNaN(sorted, -1);
  Val rank = ignores_nan ? q.Flatten() * Maximum(last - nans, 0)
                         : Where(nans > 0, last, q.Flatten() * last);
  const std::string_view method = c.text("interpolation");
  if (method == "lower" || method == "higher" || method == "nearest") {
    rank = rank.Call(method == "lower"    ? "floor"
                     : method == "higher" ? "ceil"
                                          : "round");
  } else {
    c.Check(method == "linear" || method == "midpoint",
            "unknown interpolation");
  }
  Val y = sorted.Gather(-1, rank.To(DType::kI64));
  if (method == "linear" || method == "midpoint") {
    y = y.Call("lerp", {sorted.Gather(-1, rank.Call("ceil").To(DType::kI64)),
                        method == "linear" ? Arg(rank - Floor(rank)) : 0.5});
  }
  Shape shape = SubShape(y.shape(), 0, y.rank() - 1);
  if (c.flag("keepdim"))
    shape =
        c.has("dim") ? WithSize(x.shape(), c.axis(), 1) : Shape(x.rank(), 1);
  return y.MoveAxis(-1, 0).View(Joined(q.shape(), shape));
}

// Counts the boundaries before each value. NaN comes after all of them.
Val Search(const Call& c, Val boundaries, const Val& values) {
  if (c.has("sorter")) boundaries = boundaries.Gather(-1, c.tensor("sorter"));
  if (boundaries.rank() > 1) boundaries = boundaries.Unsqueeze(-2);
  const Val x = values.Unsqueeze(-1);
  const bool right = c.flag("right") || c.text("side") == "right";
  const Val count =
      (~(right ? boundaries > x : boundaries >= x)).To(DType::kI64).Sum({-1});
  return c.flag("out_int32") ? count.To(DType::kI32) : count;
}

constexpr OpDef kSortingOps[] = {
    Composite("sort(Tensor self, int dim=-1, bool descending=False, *, "
              "bool? stable=None)",
              "f32[5]{2,nan,-inf,inf,2}; "
              "i64[2,3], stable=True, dim=0, descending=True; f32[]",
              Sort),
    Composite("argsort(Tensor self, int dim=-1, bool descending=False, *, "
              "bool? stable=None)",
              "f32[2,3], 1, True",
              [](const Call& c) { return c.builder().Result(Sort(c), 1); }),
    Composite("msort(Tensor self)", "f32[3,2]",
              [](const Call& c) { return c.self().Call("sort", {0}); }),
    Composite(
        "topk(Tensor self, int k, int dim=-1, bool largest=True, "
        "bool sorted=True)",
        "f32[2,4], 2; f32[3,2], 1, 0, False; f32[3], 0",
        [](const Call& c) { return First(c, c.size("k"), c.flag("largest")); }),
    Composite("kthvalue(Tensor self, int k, int dim=-1, bool keepdim=False)",
              "f32[2,4], 2",
              [](const Call& c) {
                return AtRank(c,
                              c.builder().Tensor(c.size("k") - 1, DType::kI64));
              }),
    Composite("median(Tensor self)", "f32[2,3]",
              [](const Call& c) { return MedianOfAll(c, "median"); }),
    Composite("median(Tensor self, int dim, bool keepdim=False)",
              "f32[2,4]{4,1,3,2,1,nan,2,3}, 1, True",
              [](const Call& c) { return Median(c, false); }),
    Composite(
        "searchsorted(Tensor sorted_sequence, Tensor self, *, "
        "bool out_int32=False, bool right=False, str? side=None, "
        "Tensor? sorter=None)",
        "f32[3]{-1,0,1}, f32[2,2]{0,nan,2,-3}; "
        "i64[2,2]{1,3,2,4}, i64[2,1]{3,2}, right=True",
        [](const Call& c) { return Search(c, c.self(), c.tensor("self")); }),
    Composite("bucketize(Tensor self, Tensor boundaries, *, "
              "bool out_int32=False, bool right=False)",
              "f32[2,2], f32[3]{-1,0,1}, out_int32=True",
              [](const Call& c) {
                return Search(c, c.tensor("boundaries"), c.self());
              }),
    Composite("nanmedian(Tensor self)", "f32[4]{3,nan,1,2}",
              [](const Call& c) { return MedianOfAll(c, "nanmedian"); }),
    Composite("nanmedian(Tensor self, int dim, bool keepdim=False)",
              "f32[2,3]{3,nan,1,5,4,6}, 1",
              [](const Call& c) { return Median(c, true); }),
    Composite("mode(Tensor self, int dim=-1, bool keepdim=False)",
              "i64[2,5]{3,1,3,1,2,4,5,5,5,4}; f32[3,2], 0, True; f32[]", Mode),
    Composite("quantile(Tensor self, Tensor q, int? dim=None, "
              "bool keepdim=False, *, str interpolation='linear')",
              "f32[2,3], 0.3; f32[2,2]{1,2,nan,4}, f32[2]{0.4,1}, 1, True, "
              "interpolation=\"nearest\"",
              [](const Call& c) { return Quantile(c, false); }),
    Composite(
        "nanquantile(Tensor self, Tensor q, int? dim=None, "
        "bool keepdim=False, *, str interpolation='linear')",
        "f32[2,3]{1,nan,4,nan,nan,nan}, 0.25, -1, interpolation=\"midpoint\"",
        [](const Call& c) { return Quantile(c, true); }),
};

}  // namespace

std::span<const OpDef> SortingOps() { return kSortingOps; }

}  // namespace ferry::ops
