// Operators that join, repeat and rearrange tensors into new ones.
#include <algorithm>
#include <set>

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

Val Concatenate(const Call& c, std::vector<Val> parts, int64_t axis) {
  if (parts.empty()) return c.Fail("there are no tensors");
  // A tensor of shape [0] joins any other, but counts towards the type.
  const auto is_blank = [](const Val& part) {
    return part.shape() == Shape{0};
  };
  const auto full = std::ranges::find_if_not(parts, is_blank);
  if (full == parts.end()) return Cat(parts, 0);
  const Shape empty = WithSize(full->shape(), full->Axis(axis), 0);
  for (Val& part : parts) {
    if (is_blank(part)) part = part.View(empty);
  }
  return Cat(parts, axis);
}

Val AtLeast(const Val& x, int64_t rank) {
  if (x.rank() >= rank) return x;
  if (rank == 3 && x.rank() > 0) return AtLeast(x, 2).Unsqueeze(2);
  return x.View(Joined(Shape(rank - x.rank(), 1), x.shape()));
}

Val StackAs(const Call& c, int64_t rank, int64_t axis) {
  std::vector<Val> parts = c.tensors("tensors");
  for (Val& part : parts) part = AtLeast(part, rank);
  return Concatenate(c, parts,
                     !parts.empty() && parts[0].rank() == 1 ? 0 : axis);
}

Arg AllAtLeast(const Call& c, int64_t rank) {
  return c.arg(0).MapLeaves([&](const Arg& leaf) -> Arg {
    return AtLeast(c.builder().ValueOf(leaf), rank);
  });
}

Val Repeat(const Val& x, const Shape& repeats) {
  const int64_t added = std::ssize(repeats) - x.rank();
  if (added < 0) return x.builder().Fail("each axis needs a count");
  if (repeats.empty()) return x;
  return x.View(Joined(Shape(added, 1), x.shape()))
      .Call("ferry::tile", {repeats});
}

Val RepeatEach(const Val& x, int64_t axis, const Expr& count) {
  return x.Unsqueeze(axis + 1)
      .Expand(WithAxis(x.shape(), axis + 1, count))
      .View(WithSize(x.shape(), axis, x.size(axis) * count));
}

// Position i, repeated counts[i] times: a running sum over marks at the ends.
Val RepeatedPositions(const Call& c, const Val& counts) {
  Builder& b = c.builder();
  const Val wide = counts.To(DType::kI64);
  const Expr total = c.has("output_size")
                         ? c.size("output_size")
                         : b.SizeFrom(wide.Sum({0}), "repeated");
  const Val marks = b.Full({total + 1}, 0, DType::kI64)
                        .Scatter(0, wide.Call("cumsum", {0}),
                                 b.Full(wide.shape(), 1, DType::kI64), "add");
  b.Require(Ge(total, 0), "a count is negative");
  return marks.Slice(0, 0, total).Call("cumsum", {0});
}

Val RepeatInterleave(const Call& c) {
  const Val x =
      c.has("dim") && c.self().rank() > 0 ? c.self() : c.self().Flatten();
  const int64_t axis = x.Axis(c.integer("dim"));
  if (c.arg("repeats").is_number())
    return RepeatEach(x, axis, c.size("repeats"));
  return x.Take(
      axis, RepeatedPositions(c, c.tensor("repeats").Expand({x.size(axis)})));
}

Val Roll(const Call& c) {
  const Shape shifts = c.sizes("shifts");
  const Dims axes = c.ints("dims");
  c.Check(shifts.size() == std::max<size_t>(axes.size(), 1),
          "each axis needs a shift");
  Val x = axes.empty() ? c.self().Flatten() : c.self();
  for (size_t i = 0; i < shifts.size(); ++i) {
    const int64_t axis = i < axes.size() ? axes[i] : 0;
    const Expr cut =
        c.builder().Simplify(Mod(-shifts[i], Max(x.size(axis), 1)));
    x = Cat({x.Slice(axis, cut), x.Slice(axis, 0, cut)}, axis).View(x.shape());
  }
  return x.View(c.self().shape());
}

Val Flip(const Val& x, Dims axes) {
  for (int64_t& axis : axes) axis = x.Axis(axis);
  x.builder().Check(std::set(axes.begin(), axes.end()).size() == axes.size(),
                    "an axis is repeated");
  return axes.empty() || x.rank() == 0 ? x : x.Call("ferry::flip", {axes});
}

Val Rotate(const Call& c) {
  const Dims plane = c.has("dims") ? c.ints("dims", 2) : Dims{0, 1};
  const int64_t turns = c.integer("k") & 3;
  if (turns % 2 == 0) return Flip(c.self(), turns == 0 ? Dims() : plane);
  return Flip(c.self(), {plane[turns == 1 ? 1 : 0]})
      .Transpose(plane[0], plane[1]);
}

// Views the last three axes as `parts`, permutes those, and views them as `to`.
Val Shuffle(const Val& x, const Shape& parts, const Dims& order,
            const Shape& to) {
  x.builder().Check(x.rank() >= 3, "it needs at least three axes");
  const Shape batch = SubShape(x.shape(), 0, x.rank() - 3);
  return x.View(WithAxis(parts, 0, Product(batch)))
      .Permute(order)
      .View(Joined(batch, to));
}

Val PixelShuffle(const Call& c) {
  const Val x = c.self();
  const Expr k = c.size("upscale_factor"),
             channels = FloorDiv(x.size(-3), k * k);
  return Shuffle(x, {channels, k, k, x.size(-2), x.size(-1)},
                 {0, 1, 4, 2, 5, 3},
                 {channels, x.size(-2) * k, x.size(-1) * k});
}

Val PixelUnshuffle(const Call& c) {
  const Val x = c.self();
  const Expr k = c.size("downscale_factor");
  const Expr h = FloorDiv(x.size(-2), k), w = FloorDiv(x.size(-1), k);
  return Shuffle(x, {x.size(-3), h, k, w, k}, {0, 1, 3, 5, 2, 4},
                 {x.size(-3) * k * k, h, w});
}

Val DiagEmbed(const Call& c) {
  const Val x = c.self();
  const Expr offset = c.size("offset"), above = Max(offset, 0),
             below = Max(-offset, 0);
  const Val index = c.builder().Iota(x.size(-1) + above + below);
  const Val columns =
      x.Call("constant_pad_nd", {Shape{above, below}}).Unsqueeze(-2);
  const Val square = columns.Call(
      "masked_fill", {~Equal(index.Unsqueeze(1) + offset, index), 0});
  return square.Call(
      "movedim", {Dims{-2, -1}, Dims{c.integer("dim1"), c.integer("dim2")}});
}

Val ColumnStack(const Call& c) {
  std::vector<Val> parts = c.tensors("tensors");
  for (Val& part : parts) {
    if (part.rank() < 2) part = part.View({part.numel(), 1});
  }
  return Concatenate(c, parts, 1);
}

Val BlockDiagonal(const Call& c) {
  std::vector<Val> blocks = c.tensors("tensors");
  Expr width = 0, before = 0;
  for (const Val& block : blocks) width = width + block.size(-1);
  for (Val& block : blocks) {
    const Expr end = before + block.size(-1);
    block =
        AtLeast(block, 2).Call("constant_pad_nd", {Shape{before, width - end}});
    before = end;
  }
  return Concatenate(c, blocks, 0);
}

Val CartesianProduct(const Call& c) {
  const std::vector<Val> tensors = c.tensors("tensors");
  if (tensors.size() == 1) return tensors[0];
  const Arg grids = c.builder().Apply("meshgrid", {&c.arg("tensors"), 1});
  return c.builder().Call("stack", {grids, -1}).Call("flatten", {0, -2});
}

// Extends each choice of indices by every index that may follow its last.
Val Combinations(const Call& c) {
  Builder& b = c.builder();
  const Val x = c.self(), index = b.Iota(x.size(0));
  const int64_t length = b.FixCount(c.size("r")),
                gap = c.flag("with_replacement") ? 0 : 1;
  if (length == 0) return x.Slice(0, 0, 0);
  Val choices = index.Unsqueeze(1);
  Expr count = x.size(0);
  for (int64_t k = 1; k < length && b.ok(); ++k) {
    count = FloorDiv(count * (x.size(0) + (gap == 0 ? k : -k)), k + 1);
    const Val pairs =
        (index >= choices.Slice(1, -1) + gap).Call("nonzero_static", {count});
    choices = Cat({choices.Take(0, pairs.Select(1, 0)), pairs.Slice(1, 1)}, 1);
  }
  return x.Take(0, choices);
}

// Each tensor is padded to whole chunks, and each chunk is flattened.
Val ChunkCat(const Call& c) {
  std::vector<Val> parts = c.tensors("tensors");
  if (parts.empty()) return c.Fail("there are no tensors");
  const int64_t axis = parts[0].Axis(c.integer("dim"));
  const Expr chunks = c.size("num_chunks");
  for (Val& part : parts) {
    const Expr each = CeilDiv(part.size(axis), chunks) *
                      Product(SubShape(part.shape(), axis + 1));
    part = part.Call("flatten", {axis});
    part =
        part.Call("constant_pad_nd", {Shape{0, each * chunks - part.size(-1)}})
            .View(Joined(SubShape(part.shape(), 0, axis), {chunks, each}));
  }
  return Cat(parts, -1);
}

constexpr OpDef kJoiningOps[] = {
    Composite(
        "cat|concat|concatenate(Tensor[] tensors, int dim=0)",
        "[f32[2,1], f32[2,2]], -1; [f32[0], i64[2,2]], 1; [bool[2], i32[1]]",
        [](const Call& c) {
          return Concatenate(c, c.tensors("tensors"), c.integer("dim"));
        }),
    Composite("stack(Tensor[] tensors, int dim=0)", "[f32[2], f32[2]], -1",
              [](const Call& c) {
                const std::vector<Val> parts = c.tensors("tensors");
                return parts.empty() ? c.Fail("there are no tensors")
                                     : Stack(parts, c.integer("dim"));
              }),
    Composite("hstack(Tensor[] tensors)",
              "[f32[2], f32[]]; [f32[2,1], f32[2,2]]",
              [](const Call& c) { return StackAs(c, 1, 1); }),
    Composite("vstack|row_stack(Tensor[] tensors)", "[f32[2], f32[2,2]]",
              [](const Call& c) { return StackAs(c, 2, 0); }),
    Composite("dstack(Tensor[] tensors)", "[f32[2], f32[1,2]]",
              [](const Call& c) { return StackAs(c, 3, 2); }),
    View("atleast_1d(Tensor self)", "f32[]",
         [](const Call& c) { return AllAtLeast(c, 1); }),
    View("atleast_2d(Tensor self)", "f32[2]",
         [](const Call& c) { return AllAtLeast(c, 2); }),
    View("atleast_3d(Tensor self)", "f32[2]; f32[]",
         [](const Call& c) { return AllAtLeast(c, 3); }),

    Composite(
        "repeat(Tensor self, int[] repeats)", "f32[2], [2,3]; bool[2,1], [0,2]",
        [](const Call& c) { return Repeat(c.self(), c.sizes("repeats")); }),
    Composite("tile(Tensor self, int[] dims)", "f32[2,2], [2]",
              [](const Call& c) {
                const Shape repeats = c.sizes("dims");
                const int64_t missing = c.self().rank() - std::ssize(repeats);
                return Repeat(
                    c.self(),
                    Joined(Shape(std::max<int64_t>(missing, 0), 1), repeats));
              }),
    Composite(
        "repeat_interleave(Tensor self, Tensor repeats, int? dim=None, *, "
        "int? output_size=None)",
        "f32[2,2], 2, 1; f32[2,2], 2; f32[3,2], i64[3]{2,0,1}, 0; "
        "f32[2], i64[]{2}",
        RepeatInterleave),
    Composite("repeat_interleave(Tensor repeats, *, int? output_size=None)",
              "i32[4]{0,2,1,0}",
              [](const Call& c) {
                return RepeatedPositions(c, c.self()).To(c.self().dtype());
              }),
    Composite("roll(Tensor self, int[1] shifts, int[1] dims=[])",
              "f32[2,3], [1,-4], [0,1]; f32[2,3], [2]", Roll),
    Composite("flip(Tensor self, int[] dims)",
              "f32[2,3], [0,-1]; f32[0,2], [0]",
              [](const Call& c) { return Flip(c.self(), c.ints("dims")); }),
    Composite("fliplr(Tensor self)", "f32[2,3]",
              [](const Call& c) { return Flip(c.self(), {1}); }),
    Composite("flipud(Tensor self)", "f32[2,3]",
              [](const Call& c) { return Flip(c.self(), {0}); }),
    Composite("rot90(Tensor self, int k=1, int[]? dims=None)",
              "f32[2,3]; f32[2,3], -1; f32[2,3,2], 2, [2,1]", Rotate),
    Composite("pixel_shuffle(Tensor self, int upscale_factor)",
              "f32[1,8,1,2], 2", PixelShuffle),
    Composite("pixel_unshuffle(Tensor self, int downscale_factor)",
              "f32[2,2,4], 2", PixelUnshuffle),
    Composite("channel_shuffle|native_channel_shuffle(Tensor self, int groups)",
              "f32[1,6,2], 2",
              [](const Call& c) {
                const Val x = c.self();
                return x.Call("unflatten", {1, Shape{c.size("groups"), -1}})
                    .Transpose(1, 2)
                    .View(x.shape());
              }),

    Composite("tril(Tensor self, int diagonal=0)", "f32[3,4], 1; i32[2,2,2]",
              [](const Call& c) {
                return c.self().Call("ferry::triangle",
                                     {c.size("diagonal"), false});
              }),
    Composite("triu(Tensor self, int diagonal=0)", "bool[3,4], -1",
              [](const Call& c) {
                return c.self().Call("ferry::triangle",
                                     {c.size("diagonal"), true});
              }),
    Composite("diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1)",
              "f32[2,2], 1; f32[2,2], -1, 2, 0", DiagEmbed),
    Composite("diag(Tensor self, int diagonal=0)", "f32[2], 1; f32[3,3], -1",
              [](const Call& c) {
                return c.self().Call(
                    c.self().rank() == 1 ? "diag_embed" : "diagonal",
                    {c.arg(1)});
              }),
    View("atleast_1d(Tensor[] tensors)", "[f32[], i64[2]]",
         [](const Call& c) { return AllAtLeast(c, 1); }),
    View("atleast_2d(Tensor[] tensors)", "[f32[], i64[2]]",
         [](const Call& c) { return AllAtLeast(c, 2); }),
    View("atleast_3d(Tensor[] tensors)", "[f32[2,2], i64[2]]",
         [](const Call& c) { return AllAtLeast(c, 3); }),
    Composite("diagflat(Tensor self, int offset=0)", "f32[2,2], -1",
              [](const Call& c) {
                return c.self().Flatten().Call("diag_embed", {c.arg(1)});
              }),
    Composite("column_stack(Tensor[] tensors)", "[f32[2], f32[2,2]]",
              ColumnStack),
    Composite("block_diag(Tensor[] tensors)", "[f32[2,3], i64[2], f32[]]",
              BlockDiagonal),
    Composite("cartesian_prod(Tensor[] tensors)", "[f32[2], f32[3]]; [f32[2]]",
              CartesianProduct),
    Composite("combinations(Tensor self, int r=2, bool with_replacement=False)",
              "f32[4], 3; f32[3], 2, True; f32[2], 3", Combinations),
    Composite("_chunk_cat(Tensor[] tensors, int dim, int num_chunks)",
              "[f32[2,3], f32[2,4,2]], 1, 2", ChunkCat),
};

}  // namespace

std::span<const OpDef> JoiningOps() { return kJoiningOps; }

}  // namespace ferry::ops
