// Operators that write elements by index, into a copy.

#include "ferry/core/ops/aten/advanced_index.h"
#include "ferry/core/ops/families.h"
#include "ferry/core/ops/slicing.h"

namespace ferry::ops {
namespace {

Val IndexPut(const Call& c) {
  const Val x = c.self(), values = c.tensor("values");
  const std::vector<Val> items = c.tensors("indices");
  // One value under one mask needs no size that depends on the data.
  if (items.size() == 1 && items[0] && items[0].dtype() == DType::kBool &&
      values.numel() == 1 && !c.flag("accumulate")) {
    const Val mask = items[0].WithTrailingAxes(x.rank() - items[0].rank());
    return x.Call("masked_fill", {mask, values.View({})});
  }
  return AdvancedIndex(x, items).Written(values, c.flag("accumulate"));
}

// The value that leaves a reduction unchanged.
Arg Neutral(std::string_view reduce, DType dtype) {
  if (reduce == "max")
    return IsFloat(dtype) ? Arg(-kInfinity) : LowestInteger(dtype);
  if (reduce == "min")
    return IsFloat(dtype) ? Arg(kInfinity) : HighestInteger(dtype);
  return reduce == "mul" ? 1 : 0;
}

std::string_view ReductionNamed(const Call& c, std::string_view name) {
  if (name == "add" || name == "sum" || name == "mean") return "add";
  if (name == "multiply" || name == "prod") return "mul";
  if (name == "amax" || name == "amin") return name.substr(1);
  c.Check(name.empty(), "unknown reduction");
  return "none";
}

// `index` and `values` have one shape, of at least one axis.
Val Combine(const Call& c, const Val& index, const Val& values,
            std::string_view name) {
  Builder& b = c.builder();
  const int64_t axis = c.axis();
  const std::string_view reduce = ReductionNamed(c, name);
  const bool include_self = !c.has("include_self") || c.flag("include_self");
  Val x = c.self().Call("atleast_1d");
  const DType dtype = x.dtype();
  if (!include_self)
    x = x.Scatter(axis, index,
                  b.Full(index.shape(), Neutral(reduce, dtype), dtype));
  x = x.Scatter(axis, index, values, reduce);
  if (name == "mean") {
    const Val visits =
        b.Full(x.shape(), include_self, DType::kI64)
            .Scatter(axis, index, b.Full(index.shape(), 1, DType::kI64), "add");
    x = x.Call(IsFloat(dtype) ? "div" : "floor_divide", {Maximum(visits, 1)})
            .To(dtype);
  }
  return x.View(c.self().shape());
}

Val Scatter(const Call& c, std::string_view name) {
  const Val index = c.tensor("index").Call("atleast_1d");
  if (index.numel() == 0) return c.self();
  Val values = c.builder().Tensor(c.arg(3), c.self().dtype());
  for (const int64_t axis : values.AllAxes()) {
    values = values.Call("narrow", {axis, 0, index.size(axis)});
  }
  return Combine(c, index, values.Expand(index.shape()), name);
}

// Writes whole slices along one axis.
Val ScatterSlices(const Call& c, const Arg& source, std::string_view name) {
  const Val x = c.self().Call("atleast_1d"),
            index = c.tensor("index").Flatten();
  const Shape shape = WithSize(x.shape(), c.axis(), index.size(0));
  return Combine(c,
                 index.WithTrailingAxes(x.rank() - 1 - c.axis()).Expand(shape),
                 c.builder().Full(shape, source, x.dtype()), name);
}

Val SliceScatter(const Call& c) {
  Builder& b = c.builder();
  const Val x = c.self(), source = c.tensor("src").To(x.dtype());
  const int64_t axis = c.axis();
  const Expr step = c.size("step");
  const auto [first, count] = ExtentOfSlice(
      b.sizes(), x.size(axis), c.size("start"), c.size("end", kToEnd), step);
  const Val part = source.Expand(WithSize(x.shape(), axis, count));
  if (step != 1)
    return x.Call("index_copy", {axis, b.Iota(count) * step + first, part});
  return Cat({x.Slice(axis, 0, first), part, x.Slice(axis, first + count)},
             axis)
      .View(x.shape());
}

Val SelectScatter(const Call& c) {
  const Val x = c.self();
  const int64_t axis = c.axis();
  const Expr index = c.size("index");
  const Val part = c.tensor("src").Unsqueeze(axis);
  if (!index.is_constant()) return x.Call("index_copy", {axis, index, part});
  return x.Call("slice_scatter",
                {part, axis, index, index == -1 ? kToEnd : index + 1});
}

Val DiagonalScatter(const Call& c) {
  const Val x = c.self();
  const Val places = c.builder().Iota(x.numel()).View(x.shape()).Call(
      "diagonal", {c.arg("offset"), c.arg("dim1"), c.arg("dim2")});
  return x.Call("put", {places, c.tensor("src")});
}

Val MaskedScatter(const Call& c) {
  const Val x = c.self(), source = c.tensor("source").Flatten();
  const Shape shape =
      c.builder().Broadcast(x.shape(), c.tensor("mask").shape());
  const Val mask = c.tensor("mask").Expand(shape);
  // The extra first element serves the places before the first True.
  const Val taken = source.Call("constant_pad_nd", {Dims{1, 0}})
                        .Take(0, mask.Flatten().Call("cumsum", {0}));
  return Where(mask, taken.View(shape), x);
}

Val FillDiagonal(const Call& c) {
  const Val x = c.self();
  if (c.flag("wrap")) return c.builder().Unsupported("wrapping");
  const auto index = [&](int64_t axis) {
    return c.builder().Iota(x.size(axis)).WithTrailingAxes(x.rank() - 1 - axis);
  };
  Val diagonal = Equal(index(0), index(1));
  for (int64_t axis = 2; axis < x.rank(); ++axis)
    diagonal = diagonal & Equal(index(0), index(axis));
  return x.Call("masked_fill", {diagonal, c.arg("fill_value")});
}

constexpr OpDef kScatterOps[] = {
    Composite("index_put|_unsafe_index_put|_index_put_impl(Tensor self, "
              "Tensor?[] indices, Tensor values, bool accumulate=False, "
              "bool unsafe=False)",
              "f32[3,2], [i64[2]{-1,0}], f32[2]; f32[2,3], [bool[2]], f32[]; "
              "f32[2,3], [i64[3]{1,-1,0}, i64[3]{2,2,0}], f32[3], True; "
              "f32[2,3,2], [None, i64[2]{2,0}], f32[2,1]; "
              "f32[3], [bool[3]{1,0,1}], f32[2]",
              IndexPut),
    Composite(
        "put(Tensor self, Tensor index, Tensor source, bool accumulate=False)",
        "f32[2,3], i64[2]{-1,1}, f32[2]",
        [](const Call& c) {
          return AdvancedIndex(c.self().Flatten(),
                               {c.tensor("index").Flatten()})
              .Written(c.tensor("source").Flatten(), c.flag("accumulate"))
              .View(c.self().shape());
        }),
    Composite("scatter(Tensor self, int dim, Tensor index, Tensor src, *, "
              "str reduce='')",
              "f32[2,3], 1, i64[2,1]{2,0}, f32[2,2]; "
              "i64[3], 0, i64[2]{1,1}, i64[2], reduce=\"multiply\"",
              [](const Call& c) { return Scatter(c, c.text("reduce")); }),
    Composite("scatter(Tensor self, int dim, Tensor index, Scalar value, *, "
              "str reduce='')",
              "f32[2,3], 0, i64[1,2]{1,0}, value=2.5",
              [](const Call& c) { return Scatter(c, c.text("reduce")); }),
    Composite(
        "scatter_add(Tensor self, int dim, Tensor index, Tensor src)",
        "f32[3], 0, i64[3]{1,1,0}, f32[3]; f16[3], 0, i64[2]{1,1}, f16[2]",
        [](const Call& c) { return Scatter(c, "add"); }),
    Composite("scatter_reduce(Tensor self, int dim, Tensor index, Tensor src, "
              "str reduce, *, bool include_self=True)",
              "f32[3], 0, i64[3]{1,1,0}, f32[3], \"mean\", "
              "include_self=False; "
              "i64[3], 0, i64[3]{1,1,0}, i64[3], \"mean\"; "
              "f32[3], 0, i64[3]{1,1,0}, f32[3], \"amax\", include_self=False",
              [](const Call& c) { return Scatter(c, c.text("reduce")); }),
    Composite("index_add(Tensor self, int dim, Tensor index, Tensor source, "
              "*, Scalar alpha=1)",
              "f32[3,2], 0, i64[2]{1,1}, f32[2,2], alpha=2",
              [](const Call& c) {
                return ScatterSlices(c, c.tensor("source") * c.arg("alpha"),
                                     "add");
              }),
    Composite(
        "index_copy(Tensor self, int dim, Tensor index, Tensor source)",
        "f32[2,3], 1, i64[2]{2,0}, f32[2,2]",
        [](const Call& c) { return ScatterSlices(c, c.arg("source"), ""); }),
    Composite(
        "index_fill(Tensor self, int dim, Tensor index, Tensor value)",
        "f32[2,3], 1, i64[1]{-1}, 7",
        [](const Call& c) { return ScatterSlices(c, c.arg("value"), ""); }),
    Composite("index_reduce(Tensor self, int dim, Tensor index, "
              "Tensor source, str reduce, *, bool include_self=True)",
              "f32[3,2], 0, i64[2]{1,1}, f32[2,2], \"amin\"",
              [](const Call& c) {
                return ScatterSlices(c, c.arg("source"), c.text("reduce"));
              }),
    Composite("slice_scatter(Tensor self, Tensor src, int dim=0, "
              "int? start=None, int? end=None, int step=1)",
              "f32[2,4], f32[2,2], 1, 1, -1; f32[5], f32[2], 0, 1, None, 2",
              SliceScatter),
    Composite("select_scatter(Tensor self, Tensor src, int dim, int index)",
              "f32[2,3], f32[2], 1, -1; f32[3], f32[], 0, 1", SelectScatter),
    Composite("diagonal_scatter(Tensor self, Tensor src, int offset=0, "
              "int dim1=0, int dim2=1)",
              "f32[3,3], f32[2], 1", DiagonalScatter),
    Composite("masked_scatter(Tensor self, Tensor mask, Tensor source)",
              "f32[2,3], bool[3]{0,1,1}, f32[5]", MaskedScatter),
    Composite("fill_diagonal(Tensor self, Scalar fill_value, bool wrap=False)",
              "fill_diagonal_: f32[3,2], 7; fill_diagonal_: i64[2,2,2], 0",
              FillDiagonal),
};

}  // namespace

std::span<const OpDef> ScatterOps() { return kScatterOps; }

}  // namespace ferry::ops
