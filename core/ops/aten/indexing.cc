// Operators that read elements by index.

#include "ferry/core/ops/aten/advanced_index.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

Val Gather(const Call& c) {
  const Val x = c.self().Call("atleast_1d"), index = c.tensor("index");
  if (index.numel() == 0) return c.builder().Full(index.shape(), 0, x.dtype());
  return x.Gather(c.axis(), index.Call("atleast_1d")).View(index.shape());
}

Val TakeAlong(const Call& c) {
  const Val x = c.self(), index = c.tensor("indices");
  if (!c.has("dim")) return x.Flatten().Take(0, index.Flatten());
  const int64_t axis = c.axis();
  const Shape shape = c.builder().Broadcast(WithSize(x.shape(), axis, 1),
                                            WithSize(index.shape(), axis, 1));
  return x.Expand(WithSize(shape, axis, x.size(axis)))
      .Gather(axis, index.Expand(WithSize(shape, axis, index.size(axis))));
}

Val Nonzero(const Call& c) {
  const Val rows = c.self().Call("atleast_1d").Call("ferry::nonzero");
  return rows.Slice(0, 0, c.self().rank()).Transpose(0, 1);
}

Val OneHot(const Call& c) {
  const Val x = c.self();
  Expr classes = c.size("num_classes");
  if (classes == -1) {
    classes =
        c.builder().SizeFrom(x.Call("max") + 1, "classes", Range::AtLeast(1));
  }
  return Equal(x.Unsqueeze(-1), c.builder().Iota(classes)).To(DType::kI64);
}

// Only the first result has a meaning outside the backward pass.
Arg EmbeddingBag(const Call& c) {
  Builder& b = c.builder();
  const Val table = c.self(), ids = c.tensor("indices").Flatten();
  const Val starts = c.tensor("offsets").To(DType::kI64);
  const int64_t mode =
      c.integer("mode");  // 0 is the sum, 1 the mean, 2 the maximum.
  const Expr count = ids.size(0), width = table.size(1);
  const Expr bags = starts.size(0) - (c.flag("include_last_offset") ? 1 : 0);

  // Bag b is row b + 1. Rows 0 and bags + 1 collect what is in no bag.
  Val row =
      b.Full({count + 1}, 0, DType::kI64)
          .Scatter(0, starts, b.Full(starts.shape(), 1, DType::kI64), "add")
          .Slice(0, 0, count)
          .Call("cumsum", {0});
  const bool padded = c.integer("padding_idx", -1) != -1;
  if (padded) {
    c.Check(c.integer("padding_idx") >= 0, "the padding index is negative");
    row = Where(Equal(ids, c.integer("padding_idx")), 0, row);
  }
  // The last offset should be the number of indices. If it is less, PyTorch
  // counts the rest towards the last bag, but its fast sums leave them out.
  const Val counted = c.flag("include_last_offset") ? Minimum(row, bags) : row;
  if (mode == 2 || padded || table.dtype() == DType::kF64) row = counted;
  Val vectors = table.Take(0, ids).Widened();
  if (c.has("per_sample_weights")) {
    vectors = vectors * c.tensor("per_sample_weights").Flatten().Unsqueeze(1);
  }
  const Val sizes =
      b.Full({bags + 2}, 0, DType::kI64)
          .Scatter(0, counted, b.Full({count}, 1, DType::kI64), "add")
          .Unsqueeze(1);
  Val pooled =
      b.Full({bags + 2, width}, mode == 2 ? -kInfinity : 0, vectors.dtype())
          .Scatter(0, row.Unsqueeze(1).Expand({count, width}), vectors,
                   mode == 2 ? "max" : "add");
  if (mode == 1) pooled = pooled / Maximum(sizes, 1);
  if (mode == 2) pooled = Where(sizes > 0, pooled, 0);
  return Tuple({pooled.Slice(0, 1, -1).To(table.dtype()), {}, {}, {}});
}

Val NonzeroOfSize(const Call& c) {
  const Val rows = Nonzero(c);
  const Shape shape = {c.size("size"), c.self().rank()};
  return Cat({rows, c.builder().Full(shape, c.arg("fill_value"), DType::kI64)},
             0)
      .Take(0, c.builder().Iota(shape[0]));
}

// Indices that the mask hides may be out of range.
std::vector<Val> ClampedIndices(const Call& c) {
  std::vector<Val> indices = c.tensors("indices");
  for (int64_t axis = 0; axis < std::ssize(indices); ++axis) {
    const Expr size = c.self().size(axis);
    if (indices[axis]) indices[axis] = Clamp(indices[axis], -size, size - 1);
  }
  return indices;
}

Val MaskedRead(const Call& c) {
  const Val x = c.self(), read = AdvancedIndex(x, ClampedIndices(c)).Read();
  if (x.numel() == 0)
    return c.builder().Full(read.shape(), c.arg("fill"), x.dtype());
  return read.Call("masked_fill", {~c.tensor("mask"), c.arg("fill")});
}

Val MaskedAccumulate(const Call& c) {
  if (c.self().numel() == 0) return c.self();
  return AdvancedIndex(c.self(), ClampedIndices(c))
      .Written(Where(c.tensor("mask"), c.tensor("values"), 0), true);
}

constexpr OpDef kIndexingOps[] = {
    Composite("index|_unsafe_index(Tensor self, Tensor?[] indices)",
              "f32[3,2], [i64[2]{-1,0}]; f32[2,3], [bool[2,3]]; "
              "f32[2,3,2], [i64[2]{1,0}, None, i64[2,1]{0,-1}]; "
              "f32[2,3,2], [None, i64[2]{2,0}, i32[]{1}]",
              [](const Call& c) {
                return AdvancedIndex(c.self(), c.tensors("indices")).Read();
              }),
    Composite(
        "index_select(Tensor self, int dim, Tensor index)",
        "f32[2,3], 1, i64[2]{2,2}; f32[3], 0, i32[]{1}; f32[], 0, i64[1]{0}",
        [](const Call& c) {
          const Val x = c.self();
          return x.rank() == 0 ? x
                               : x.Take(c.axis(), c.tensor("index").Flatten());
        }),
    Composite(
        "gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False)",
        "f32[3,3], 1, i64[2,2]{2,0,1,1}; f32[], 0, i64[]{0}", Gather),
    Composite("take(Tensor self, Tensor index)", "f32[2,3], i64[2,1]{5,-2}",
              [](const Call& c) {
                return c.self().Flatten().Take(0, c.tensor("index"));
              }),
    Composite("take_along_dim(Tensor self, Tensor indices, int? dim=None)",
              "f32[2,3], i64[1,2]{2,0}, 1; f32[2,3], i64[2]{4,1}", TakeAlong),
    Composite("masked_select(Tensor self, Tensor mask)", "f32[2,3], bool[3]",
              [](const Call& c) {
                const Val x = c.self(), mask = c.tensor("mask");
                const Shape shape =
                    c.builder().Broadcast(x.shape(), mask.shape());
                return AdvancedIndex(x.Expand(shape).Flatten(),
                                     {mask.Expand(shape).Flatten()})
                    .Read();
              }),
    Composite("nonzero|argwhere(Tensor self)",
              "i64[2,3]{0,1,0,2,0,3}; f32[]; bool[2]{0,0}", Nonzero),
    Composite("nonzero_numpy(Tensor self)", "bool[2,3]",
              [](const Call& c) {
                return c.self()
                    .Call("atleast_1d")
                    .Call("ferry::nonzero")
                    .Apply("unbind");
              }),
    Composite("where(Tensor condition)", "bool[2,3]",
              [](const Call& c) { return c.self().Apply("nonzero_numpy"); }),
    Composite("one_hot(Tensor self, int num_classes=-1)",
              "i64[2]{2,0}, 4; i64[2]{1,2}", OneHot),
    Composite(
        "embedding(Tensor weight, Tensor indices, int padding_idx=-1, "
        "bool scale_grad_by_freq=False, bool sparse=False)",
        "f32[4,2], i64[1,2]{3,0}, 0",
        [](const Call& c) { return c.self().Take(0, c.tensor("indices")); }),
    Composite(
        "embedding_bag|_embedding_bag|_embedding_bag_forward_only("
        "Tensor weight, Tensor indices, Tensor offsets, "
        "bool scale_grad_by_freq=False, int mode=0, bool sparse=False, "
        "Tensor? per_sample_weights=None, bool include_last_offset=False, "
        "int? padding_idx=None)",
        "f32[4,2], i64[4]{3,0,1,1}, i64[3]{0,3,3}, False, 1; "
        "f32[4,2], i64[4]{3,0,1,1}, i64[3]{0,0,2}, False, 2; f32[4,2], "
        "i64[4]{3,0,1,1}, i64[3]{0,1,4}, False, 0, False, f32[4], True, 1; "
        "f32[4,2], i64[4]{3,0,1,2}, i64[3]{0,1,3}, False, 1, False, None, "
        "True; "
        "f32[4,2], i64[4]{3,0,1,2}, i64[3]{0,1,3}, False, 2, False, None, True",
        EmbeddingBag),
    Composite("nonzero_static(Tensor self, int size, int fill_value=-1)",
              "i64[2,2]{0,1,2,0}, size=3; bool[3]{1,1,1}, size=2",
              NonzeroOfSize),
    Composite("_unsafe_masked_index(Tensor self, Tensor mask, "
              "Tensor?[] indices, Scalar fill)",
              "f32[3], bool[2]{1,0}, [i64[2]{2,7}], 9", MaskedRead),
    Composite("_unsafe_masked_index_put_accumulate(Tensor self, Tensor mask, "
              "Tensor?[] indices, Tensor values)",
              "f32[3], bool[3]{1,0,1}, [i64[3]{2,7,2}], f32[3]",
              MaskedAccumulate),
};

}  // namespace

std::span<const OpDef> IndexingOps() { return kIndexingOps; }

}  // namespace ferry::ops
