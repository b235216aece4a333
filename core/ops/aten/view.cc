// Operators whose results share memory with their input.
#include <algorithm>
#include <utility>

#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// Replaces a -1 in `shape` so that it holds `count` elements.
Shape Completed(const Call& c, Shape shape, const Expr& count) {
  const auto open = std::ranges::find(shape, Expr(-1));
  if (open == shape.end()) return shape;
  *open = 1;
  c.Check(std::ranges::count(shape, Expr(-1)) == 0, "only one size can be -1");
  c.Check(Product(shape) != 0, "-1 is ambiguous beside a size of 0");
  *open = FloorDiv(c.builder().Simplify(count), Product(shape));
  return shape;
}

Val Reshape(const Val& x, const Shape& shape) {
  return shape == x.shape() ? x : x.Call("ferry::view", {shape, true});
}

Val Flatten(const Call& c) {
  const Val x = c.self();
  const int64_t first = c.axis("start_dim"), last = c.axis("end_dim");
  c.Check(first <= last, "the first axis comes after the last");
  return Reshape(
      x, Joined(SubShape(x.shape(), 0, first),
                WithAxis(SubShape(x.shape(), last + 1), 0,
                         Product(SubShape(x.shape(), first, last + 1)))));
}

Val Unflatten(const Call& c) {
  const Val x = c.self();
  const int64_t axis = c.axis();
  const Shape sizes = Completed(c, c.sizes("sizes"), x.size(axis));
  return x.View(Joined(Joined(SubShape(x.shape(), 0, axis), sizes),
                       SubShape(x.shape(), axis + 1)));
}

Val Squeeze(const Call& c) {
  const Val x = c.self();
  if (c.has("dim") && c.arg("dim").items().empty()) return x;
  const Dims axes = c.axes();
  Shape kept;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0 ||
        !c.builder().Choose(Eq(x.size(axis), 1))) {
      kept.push_back(x.size(axis));
    }
  }
  return x.View(kept);
}

Val Expand(const Call& c) {
  const Val x = c.self();
  Shape shape = c.sizes("size");
  for (int64_t axis = -std::min(x.rank(), std::ssize(shape)); axis < 0;
       ++axis) {
    if (shape.end()[axis] == -1) shape.end()[axis] = x.size(axis);
  }
  return x.Expand(shape);
}

Val MoveAxes(const Call& c) {
  const Val x = c.self();
  if (c.ints("source").empty()) return x;
  const Dims from = c.axes("source"), to = c.axes("destination");
  if (!c.Check(from.size() == to.size(), "each axis needs a destination") ||
      !c.builder().ok()) {
    return x;
  }
  Dims order(x.rank(), -1);
  for (size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (const int64_t axis : x.AllAxes()) {
    if (std::ranges::count(from, axis) == 0)
      *std::ranges::find(order, -1) = axis;
  }
  return x.Permute(order);
}

Val Narrow(const Call& c) {
  const Val x = c.self();
  const Expr size = x.size(c.axis()), length = c.size("length");
  Expr start =
      c.builder().Simplify(c.arg("start").value() != nullptr
                               ? c.builder().SizeFrom(c.tensor("start"))
                               : c.arg("start").expr());
  c.builder().Require(Ge(start, -size), "the start is out of range");
  if (!c.builder().Knows(Ge(start, 0)))
    start = start + size * Min(Max(-start, 0), 1);
  c.builder().Require(Ge(start, 0) && Ge(length, 0) && Le(start + length, size),
                      "the range does not fit the axis");
  const Val part = x.Slice(c.axis(), start, start + length);
  return part.View(WithSize(x.shape(), c.axis(), length));
}

Val Diagonal(const Call& c) {
  const Dims axes = {c.axis("dim1"), c.axis("dim2")};
  c.Check(axes[0] != axes[1], "it needs two different axes");
  const Val x = c.self().Call("movedim", {axes, Dims{-2, -1}});
  const Expr top = Max(-c.size("offset"), 0), left = Max(c.size("offset"), 0);
  const Expr count = Max(Min(x.size(-2) - top, x.size(-1) - left), 0);
  const Val square =
      x.Slice(-2, top, top + count).Slice(-1, left, left + count);
  return square
      .View(Joined(SubShape(x.shape(), 0, x.rank() - 2), {count, count}))
      .Call("ferry::diagonal");
}

Arg SplitInto(const Call& c, const Shape& sizes) {
  if (sizes.empty()) return sizes;
  const Arg parts = c.self().Apply("ferry::split", {c.axis(), sizes});
  return parts.is_list() ? parts : Tuple({parts});
}

Arg SplitBy(const Call& c, const Expr& step) {
  const Expr size = c.self().size(c.axis());
  const int64_t count =
      size == 0 ? 1 : c.builder().FixCount(CeilDiv(size, step));
  Shape sizes(std::max<int64_t>(count, 1), step);
  sizes.back() = size - (std::ssize(sizes) - 1) * step;
  return SplitInto(c, sizes);
}

Arg Chunk(const Call& c) {
  const Expr size = c.self().size(c.axis());
  const int64_t chunks = c.builder().FixCount(c.size("chunks"));
  if (!c.Check(chunks > 0, "the number of chunks must be positive")) return {};
  return size == 0 ? SplitInto(c, Shape(chunks, 0))
                   : SplitBy(c, CeilDiv(size, chunks));
}

Arg Sections(const Call& c) {
  const int64_t count = c.builder().FixCount(c.size("sections"));
  c.Check(count > 0, "the number of sections must be positive");
  Shape sizes;
  for (int64_t i = 0; i < count; ++i) {
    sizes.push_back(CeilDiv(c.self().size(c.axis()) - i, count));
  }
  std::vector<Val> parts;
  Expr start = 0;
  for (const Expr& size : sizes) {
    parts.push_back(c.self().Call("narrow", {c.axis(), start, size}));
    start = start + size;
  }
  return parts;
}

Arg SplitAt(const Call& c) {
  const Shape cuts = Joined(WithAxis(c.sizes("indices"), 0, 0), {kToEnd});
  std::vector<Val> parts;
  for (size_t i = 0; i + 1 < cuts.size(); ++i) {
    parts.push_back(c.self().Slice(c.axis(), cuts[i], cuts[i + 1]));
  }
  return parts;
}

Arg Unbind(const Call& c) {
  std::vector<Val> parts(c.builder().FixCount(c.self().size(c.axis())));
  for (size_t i = 0; i < parts.size(); ++i)
    parts[i] = c.self().Select(c.axis(), i);
  return parts;
}

Arg BroadcastTogether(const Call& c) {
  std::vector<Val> tensors = c.tensors("tensors");
  Shape shape;
  for (const Val& x : tensors) shape = c.builder().Broadcast(shape, x.shape());
  for (Val& x : tensors) x = x.Expand(shape);
  return tensors;
}

Arg Meshgrid(const Call& c) {
  std::vector<Val> tensors = c.tensors("tensors");
  const bool swapped = c.text("indexing") == "xy" && tensors.size() > 1;
  if (swapped) std::swap(tensors[0], tensors[1]);
  Shape shape;
  for (const Val& x : tensors) shape.push_back(x.numel());
  int64_t later = std::ssize(tensors);
  for (Val& x : tensors)
    x = x.Flatten().WithTrailingAxes(--later).Expand(shape);
  if (swapped) std::swap(tensors[0], tensors[1]);
  return tensors;
}

// hsplit takes the first axis of a vector.
template <int kAxis>
Arg SplitAlong(const Call& c) {
  return c.self().Apply(
      "tensor_split",
      {c.arg(1), kAxis == 1 && c.self().rank() == 1 ? 0 : kAxis});
}

Arg SplitByTensor(const Call& c) {
  Builder& b = c.builder();
  const Val given = c.tensor(1);
  if (given.rank() == 0)
    return b.Unsupported("a number of sections that a tensor holds");
  Shape cuts(b.FixCount(given.size(0)));
  for (size_t i = 0; i < cuts.size(); ++i)
    cuts[i] = b.SizeFrom(given.Select(0, i), "cut");
  return c.self().Apply("tensor_split", {cuts, c.arg("dim")});
}

constexpr OpDef kViewOps[] = {
    View("alias|detach|lift_fresh|positive|resolve_conj|resolve_neg("
         "Tensor self)",
         "f32[2]", [](const Call& c) { return c.self(); }),
    View("view|_unsafe_view(Tensor self, int[] size)",
         "f32[2,6], [3,-1]; f32[0,3], [3,0]; c64[4], [2,2]",
         [](const Call& c) {
           return c.self().View(
               Completed(c, c.sizes("size"), c.self().numel()));
         }),
    View("reshape(Tensor self, int[] shape)", "f32[2,6], [-1,2,2]; f32[1], []",
         [](const Call& c) {
           return Reshape(c.self(),
                          Completed(c, c.sizes("shape"), c.self().numel()));
         }),
    View("view_as(Tensor self, Tensor other)", "f32[2,3], i64[6]",
         [](const Call& c) { return c.self().View(c.tensor(1).shape()); }),
    View("reshape_as(Tensor self, Tensor other)", "f32[2,3], i64[3,2]",
         [](const Call& c) { return Reshape(c.self(), c.tensor(1).shape()); }),
    View("flatten(Tensor self, int start_dim=0, int end_dim=-1)",
         "f32[2,3,2], 1; f32[]; f32[2,3,2], 0, 1", Flatten),
    View("ravel(Tensor self)", "f32[2,3]",
         [](const Call& c) { return c.self().Call("contiguous").Flatten(); }),
    View("unflatten(Tensor self, int dim, int[] sizes)", "f32[2,6], -1, [-1,3]",
         Unflatten),
    View("squeeze(Tensor self, int[1]? dim=None)",
         "f32[1,3,1]; f32[1,3,1], -1; f32[1,3,1], [0,1]; f32[], 0", Squeeze),
    View("unsqueeze(Tensor self, int dim)", "f32[2,3], -1; f32[], 0",
         [](const Call& c) { return c.self().Unsqueeze(c.integer("dim")); }),
    View("expand|broadcast_to(Tensor self, int[] size, *, bool implicit=False)",
         "f32[3,1], [2,-1,2]; bf16[1], [0]", Expand),
    View("expand_as(Tensor self, Tensor other)", "f32[3,1], i64[2,3,2]",
         [](const Call& c) { return c.self().Expand(c.tensor(1).shape()); }),
    View("broadcast_tensors(Tensor[] tensors)", "[f32[2,1], i64[3]]",
         BroadcastTogether),
    View("meshgrid(Tensor[] tensors, *, str indexing='ij')",
         "[f32[2], f32[3]]; [f32[2], f32[3], f32[]], indexing=\"xy\"",
         Meshgrid),

    View("permute(Tensor self, int[] dims)",
         "f32[2,3,2], [-1,0,1]; permute_copy: c64[2,3], [1,0]",
         [](const Call& c) { return c.self().Permute(c.axes("dims")); }),
    View("transpose|swapdims(Tensor self, int dim0, int dim1)",
         "f32[2,3,2], -1, 0",
         [](const Call& c) {
           return c.self().Transpose(c.axis("dim0"), c.axis("dim1"));
         }),
    View("swapaxes(Tensor self, int axis0, int axis1)", "f32[2,3], 0, 1",
         [](const Call& c) {
           return c.self().Transpose(c.axis("axis0"), c.axis("axis1"));
         }),
    View("t|numpy_T(Tensor self)", "f32[2,3]; f32[3]; numpy_T: f32[2,3,2]",
         [](const Call& c) {
           const Dims axes = c.self().AllAxes();
           return c.self().Permute({axes.rbegin(), axes.rend()});
         }),
    View("mT(Tensor self)", "f32[2,2,3]",
         [](const Call& c) {
           return c.self().rank() == 0 ? c.self() : c.self().Transpose(-2, -1);
         }),
    View("movedim|moveaxis(Tensor self, int[1] source, int[1] destination)",
         "f32[2,3,2], 0, -1; f32[2,3,2], [0,1], [2,0]", MoveAxes),

    View("slice(Tensor self, int dim=0, int? start=None, int? end=None, "
         "int step=1)",
         "f32[2,7], 1, 1, -1, 2; f32[4], 0, -9, 9; f32[4], 0, 3, 1",
         [](const Call& c) {
           return c.self().Slice(c.axis(), c.size("start"),
                                 c.size("end", kToEnd), c.size("step"));
         }),
    View("narrow(Tensor self, int dim, Scalar start, int length)",
         "f32[2,5], 1, -3, 2; f32[5], 0, i64[]{1}, 3", Narrow),
    View("select(Tensor self, int dim, int index)", "f32[2,3], 1, -1",
         [](const Call& c) {
           return c.self().Select(c.axis(), c.size("index"));
         }),
    View("diagonal(Tensor self, int offset=0, int dim1=0, int dim2=1)",
         "f32[3,4], 1; f32[3,2,4], -1, 2, 0; f32[2,2], 5", Diagonal),
    View("unfold(Tensor self, int dimension, int size, int step)",
         "f32[7,2], 0, 3, 2; f32[], 0, 1, 1",
         [](const Call& c) {
           const int64_t axis = c.axis("dimension");
           if (c.self().rank() == 0)
             return c.self().View({1}).Slice(0, 0, c.size("size"));
           return c.self()
               .Call("ferry::windows", {axis, c.size("size"), c.size("step")})
               .MoveAxis(axis + 1, -1);
         }),

    View("split|unsafe_split(Tensor self, int split_size, int dim=0)",
         "f32[2,5], 2, 1",
         [](const Call& c) { return SplitBy(c, c.size("split_size")); }),
    View("split(Tensor self, int[] split_size, int dim=0)", "f32[5], [2,0,3]",
         [](const Call& c) { return SplitInto(c, c.sizes("split_size")); }),
    View("split_with_sizes|unsafe_split_with_sizes(Tensor self, "
         "int[] split_sizes, int dim=0)",
         "f32[2,5], [1,4], -1; f32[3], [3]",
         [](const Call& c) { return SplitInto(c, c.sizes("split_sizes")); }),
    View("chunk|unsafe_chunk(Tensor self, int chunks, int dim=0)",
         "f32[2,6], 3, -1; f32[5], 4", Chunk),
    View("tensor_split(Tensor self, int sections, int dim=0)", "f32[7], 3",
         Sections),
    View("tensor_split(Tensor self, int[] indices, int dim=0)",
         "f32[7], [1,-2]", SplitAt),
    View("unbind(Tensor self, int dim=0)", "f32[2,3], 1", Unbind),
    View("matrix_H|mH|adjoint(Tensor self)", "c64[2,3]",
         [](const Call& c) { return Conjugate(c.self().Call("mT")); }),
    View("linalg_diagonal(Tensor A, *, int offset=0, int dim1=-2, int dim2=-1)",
         "f32[2,2,3]; c64[2,2]", Diagonal),
    View("vsplit(Tensor self, int sections)", "f32[4,2], 2", SplitAlong<0>),
    View("vsplit(Tensor self, int[] indices)", "f32[4,2], [1]", SplitAlong<0>),
    View("hsplit(Tensor self, int sections)", "f32[4], 2", SplitAlong<1>),
    View("hsplit(Tensor self, int[] indices)", "f32[2,4], [1,3]",
         SplitAlong<1>),
    View("dsplit(Tensor self, int sections)", "f32[1,2,4], 2", SplitAlong<2>),
    View("dsplit(Tensor self, int[] indices)", "f32[1,2,4], [3]",
         SplitAlong<2>),
    View("tensor_split(Tensor self, Tensor tensor_indices_or_sections, "
         "int dim=0)",
         "f32[5], i64[2]{1,3}", SplitByTensor),
};

}  // namespace

std::span<const OpDef> ViewOps() { return kViewOps; }

}  // namespace ferry::ops
