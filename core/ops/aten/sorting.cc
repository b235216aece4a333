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

// If there is a NaN, the first one is the median.
Arg Median(const Call& c) {
  const Val nans = IsNaN(c.self()).To(DType::kI64).Sum({c.axis()}, true);
  const Expr size = c.self().size(c.axis());
  return AtRank(c, Where(nans > 0, size - nans, FloorDiv(size - 1, 2)));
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

constexpr OpDef kOps[] = {
    Composite("sort(Tensor self, int dim=-1, bool descending=False, *, bool? "
              "stable=None)",
              "f32[5]{2,nan,-inf,inf,2}; i64[2,3], stable=True, dim=0, "
              "descending=True; f32[]",
              Sort),
    Composite("argsort(Tensor self, int dim=-1, bool descending=False, *, "
              "bool? stable=None)",
              "f32[2,3], 1, True",
              [](const Call& c) { return c.builder().Result(Sort(c), 1); }),
    Composite("msort(Tensor self)", "f32[3,2]",
              [](const Call& c) { return c.self().Call("sort", {0}); }),
    Composite(
        "topk(Tensor self, int k, int dim=-1, bool largest=True, bool "
        "sorted=True)",
        "f32[2,4], 2; f32[3,2], 1, 0, False; f32[3], 0",
        [](const Call& c) { return First(c, c.size("k"), c.flag("largest")); }),
    Composite("kthvalue(Tensor self, int k, int dim=-1, bool keepdim=False)",
              "f32[2,4], 2",
              [](const Call& c) {
                return AtRank(c,
                              c.builder().Tensor(c.size("k") - 1, DType::kI64));
              }),
    Composite(
        "median(Tensor self)", "f32[2,3]",
        [](const Call& c) { return c.self().Flatten().Call("median", {0}); }),
    Composite("median(Tensor self, int dim, bool keepdim=False)",
              "f32[2,4]{4,1,3,2,1,nan,2,3}, 1, True", Median),
    Composite(
        "searchsorted(Tensor sorted_sequence, Tensor self, *, bool "
        "out_int32=False, "
        "bool right=False, str? side=None, Tensor? sorter=None)",
        "f32[3]{-1,0,1}, f32[2,2]{0,nan,2,-3}; i64[2,2]{1,3,2,4}, "
        "i64[2,1]{3,2}, right=True",
        [](const Call& c) { return Search(c, c.self(), c.tensor("self")); }),
    Composite("bucketize(Tensor self, Tensor boundaries, *, bool "
              "out_int32=False, bool right=False)",
              "f32[2,2], f32[3]{-1,0,1}, out_int32=True",
              [](const Call& c) {
                return Search(c, c.tensor("boundaries"), c.self());
              }),
};

}  // namespace

std::span<const OpDef> SortingOps() { return kOps; }

}  // namespace ferry::ops
