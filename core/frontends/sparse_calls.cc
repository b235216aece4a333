#include "ferry/core/frontends/sparse_calls.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/frontends/sparse_tensor.h"

namespace ferry {
namespace {

SparseTensor Self(const SparseCall& c) { return SparseTensor::Of(c.self()); }

Arg Typed(const SparseCall& c, const Arg& values, const Arg& dtype) {
  return dtype.is_none() ? values
                         : c.Emit("aten::to", {values}, {{"dtype", dtype}});
}

Arg Dense(const SparseCall& c, const Arg& sparse) {
  return c.On(SparseTensor::Of(sparse), "sparse::to_dense");
}

// Nothing unless each is an axis of `x` that is known at export.
std::optional<Dims> AxesOf(const SparseTensor& x, const Arg& given) {
  Dims axes;
  bool valid = true;
  given.ForEachLeaf([&](const Arg& leaf) {
    const int64_t axis = leaf.AsInt().value_or(x.rank());
    valid &= axis >= -x.rank() && axis < x.rank();
    axes.push_back(axis < 0 ? axis + x.rank() : axis);
  });
  return valid ? std::optional(axes) : std::nullopt;
}

Arg FromCoordinates(const SparseCall& c) {
  const size_t shift = absl::StrContains(c.name(), "with_dims") ? 3 : 0;
  const Arg& size = c.arg(2, "size");
  if (!size.is_list()) return c.Refuse("without a size");
  return c.Make(
      {c.arg(shift, "indices"),
       Typed(c, c.arg(shift + 1, "values"), c.keyword("dtype")), size, "coo",
       c.keyword("is_coalesced").AsInt() == 1 ? "coalesced" : "given"});
}

Arg FromCompressed(const SparseCall& c) {
  const std::string_view layout = absl::StrContains(c.name(), "csr") ? "csr"
                                  : absl::StrContains(c.name(), "csc")
                                      ? "csc"
                                      : c.keyword("layout").text();
  const Arg &starts = c.arg(0, "compressed_indices|crow_indices|ccol_indices"),
            &others = c.arg(1, "plain_indices|col_indices|row_indices"),
            &size = c.arg(3, "size");
  if (!size.is_list() || !IsOneOf(layout, {"csr", "csc"}))
    return c.Refuse("without a size, or of blocks,");
  Arg indices = c.Emit("sparse::uncompress", {starts, others});
  if (layout == "csc") indices = c.Emit("aten::flip", {indices, Dims{0}});
  return c.Make({indices, Typed(c, c.arg(2, "values"), c.keyword("dtype")),
                 size, layout, "given", std::vector{starts, others}});
}

Arg ToSparse(const SparseCall& c) {
  std::string_view layout = c.name().ends_with("csr") ? "csr"
                            : c.name().ends_with("csc")
                                ? "csc"
                                : c.keyword("layout").text();
  if (layout.empty()) layout = "coo";
  if (!IsOneOf(layout, {"coo", "csr", "csc"})) return c.Refuse("of blocks");
  SparseTensor x;
  if (IsSparse(c.self())) {
    x = Self(c);
    if (x.layout == layout) return c.self();
    const bool sorted = x.layout == "csr";
    x.layout = "coo";
    x.compressed = {};
    if (sorted) x.order = "coalesced";
    x = c.Coalesced(x);
  } else {
    x.size = c.SizesOf(c.self());
    const Arg& dense_rank = c.arg(layout == "coo" ? SIZE_MAX : 1, "dense_dim");
    Arg rank = layout == "coo" ? c.arg(1, "sparse_dim") : Arg();
    if (rank.is_none()) rank = x.rank() - dense_rank.AsInt().value_or(0);
    x = c.EmitEntries("sparse::from_dense", {c.self(), rank}, x);
  }
  x.layout = layout;
  if (layout == "csc") x.order = "unknown";
  return c.Make(x);
}

Arg Part(const SparseCall& c) {
  const SparseTensor x = Self(c);
  if (x.order == "unknown")
    return c.Refuse(
        "of a sum, a product or a conversion that is not coalesced");
  if (c.name() == "_nnz") return c.Emit("aten::size", {x.values, 0});
  if (c.name().ends_with("values")) return x.values;
  if (IsOneOf(c.name(), {"indices", "_indices"})) return x.indices;
  if (!x.compressed.is_list()) return c.Refuse("of a converted sparse tensor");
  return x.compressed
      .items()[IsOneOf(c.name(), {"crow_indices", "ccol_indices"}) ? 0 : 1];
}

Arg Size(const SparseCall& c) {
  const SparseTensor x = Self(c);
  const std::optional<Dims> axes = AxesOf(x, c.arg(1, "dim"));
  return axes && axes->size() == 1 ? x.size.items()[axes->front()] : c.Refuse();
}

// For f with f(a + b) = f(a) + f(b).
Arg Linear(const SparseCall& c) {
  SparseTensor x = Self(c);
  x.values = c.Again([&](const Arg&) { return x.values; });
  return c.Make(x);
}

// For f with f(0) = 0.
Arg Elementwise(const SparseCall& c) {
  const Arg& exponent = c.arg(1, "exponent");
  if (c.name() == "pow" && !(exponent.AsDouble() > 0)) return c.Refuse();
  SparseTensor x = c.Coalesced(Self(c));
  x.values = c.Again([&](const Arg&) { return x.values; });
  return c.Make(x);
}

Arg Transposed(const SparseCall& c) {
  const SparseTensor x = Self(c);
  const std::optional<Dims> named =
      AxesOf(x, c.name() == "permute" ? c.arg(1, "dims")
                : c.name() == "transpose"
                    ? Arg(std::vector{c.arg(1, "dim0"), c.arg(2, "dim1")})
                    : Arg(Dims{-2, -1}));
  Dims order = AxisRange(0, x.rank());
  if (!named || (c.name() == "numpy_T" && x.rank() != 2)) return c.Refuse();
  if (c.name() == "permute") {
    if (!std::ranges::is_permutation(*named, order)) return c.Refuse();
    order = *named;
  } else {
    std::swap(order[named->front()], order[named->back()]);
  }
  if (std::ranges::is_sorted(order)) return c.self();
  SparseTensor turned = c.WithAxes(x, order);
  if (x.layout != "coo") turned.layout = x.layout == "csr" ? "csc" : "csr";
  turned.compressed = x.compressed;
  return c.Make(turned);
}

Arg Product(const SparseCall& c, const Arg& a, const Arg& b,
            std::string_view reduce = "sum") {
  if (IsSparse(a) == IsSparse(b)) {
    return IsSparse(a) ? c.Refuse("of two sparse tensors")
                       : c.Emit("aten::matmul", {a, b});
  }
  if (IsSparse(a)) {
    const std::optional<int> rank = c.RankOf(b);
    if (!rank) return c.Refuse("of a tensor whose rank is unknown");
    return c.On(SparseTensor::Of(a), "sparse::product",
                {b, *rank == 1 ? 0 : -2, reduce});
  }
  const SparseTensor right = SparseTensor::Of(b);
  if (right.rank() != 2) return c.Refuse();
  return c.On(c.WithAxes(right, {1, 0}), "sparse::product", {a, -1});
}

Arg Multiply(const SparseCall& c) {
  const std::string_view reduce = c.arg(2, "reduce").text();
  return Product(c, c.self(), c.arg(1, "mat2|other|vec|dense"),
                 reduce.empty()    ? "sum"
                 : reduce == "max" ? "amax"
                 : reduce == "min" ? "amin"
                                   : reduce);
}

// beta * base + alpha * product. With a beta of 0, NaN in `base` does not
// count.
Arg Blend(const SparseCall& c, const Arg& base, Arg product) {
  const Arg &alpha = c.keyword("alpha"), &beta = c.keyword("beta");
  if (!alpha.is_none() && alpha.AsDouble() != 1)
    product = c.Emit("aten::mul", {product, alpha});
  if (beta.AsDouble() == 0) return product;
  return c.Emit("aten::add", {product, base},
                {{"alpha", beta.is_none() ? Arg(1) : beta}});
}

Arg AddProduct(const SparseCall& c) {
  if (IsSparse(c.self())) return c.Refuse();
  return Blend(c, c.self(),
               Product(c, c.arg(1, "mat1|mat"), c.arg(2, "mat2|vec")));
}

Arg LinearLayer(const SparseCall& c) {
  const Arg &x = c.self(), &weight = c.arg(1, "weight"),
            &bias = c.arg(2, "bias");
  if (IsSparse(x) == IsSparse(weight) || IsSparse(bias)) return c.Refuse();
  const Arg y =
      IsSparse(x)
          ? c.On(Self(c), "sparse::product", {c.Emit("aten::t", {weight}), 0})
          : c.On(SparseTensor::Of(weight), "sparse::product", {x, -1});
  return bias.is_none() ? y : c.Emit("aten::add", {y, bias});
}

Arg SampledProduct(const SparseCall& c) {
  SparseTensor x = Self(c);
  const Arg &a = c.arg(1, "mat1"), &b = c.arg(2, "mat2");
  if (c.RankOf(a) != 2 || c.RankOf(b) != 2) return c.Refuse("of batches");
  const auto picked = [&](const Arg& rows, int axis) {
    return c.Emit("aten::index_select",
                  {rows, 0, c.Emit("aten::select", {x.indices, 0, axis})});
  };
  const Arg left = picked(a, 0);
  x.values = Blend(
      c, x.values,
      c.Emit("aten::linalg_vecdot", {left, picked(c.Emit("aten::t", {b}), 1)}));
  return c.Make(x);
}

// A product with, or a quotient by, a number or a dense tensor.
Arg Scaled(const SparseCall& c) {
  const bool first = IsSparse(c.self());
  const Arg& other = first ? c.arg(1, "other") : c.self();
  if (IsSparse(other) || !c.keyword("rounding_mode").is_none() ||
      (c.name() != "mul" && (!first || c.RankOf(other) != 0)))
    return c.Refuse();
  SparseTensor x = SparseTensor::Of(first ? c.self() : c.arg(1, "other"));
  const bool number = c.RankOf(other) == 0;
  x.values = c.Emit(
      c.name() == "mul" ? "aten::mul" : "aten::div",
      {x.values, number ? other : c.On(x, "sparse::at_entries", {other})});
  if (!number && x.layout == "coo" && x.order != "coalesced")
    x.order = "unknown";
  return c.Make(x);
}

Arg Masked(const SparseCall& c) {
  const Arg& mask = c.arg(1, "mask");
  if (IsSparse(c.self()) || !IsSparse(mask)) return c.Refuse();
  SparseTensor x = SparseTensor::Of(mask);
  if (x.layout == "coo" && x.order != "coalesced")
    return c.Refuse("with a mask that is not coalesced");
  x.values = c.On(x, "sparse::at_entries", {c.self()});
  return c.Make(x);
}

Arg Add(const SparseCall& c) {
  const Arg& other = c.arg(1, "other");
  if (!IsSparse(c.self()) || !IsSparse(other))
    return c.Again([&](const Arg& sparse) { return Dense(c, sparse); });
  const SparseTensor a = Self(c), b = SparseTensor::Of(other);
  Arg terms = b.values;
  if (const Arg& alpha = c.keyword("alpha"); !alpha.is_none())
    terms = c.Emit("aten::mul", {terms, alpha});
  if (c.name() == "sub") terms = c.Emit("aten::neg", {terms});
  SparseTensor sum = {
      c.Emit("aten::cat", {std::vector{a.indices, b.indices}, 1}),
      c.Emit("aten::cat", {std::vector{a.values, terms}, 0}), a.size, "coo",
      "unknown"};
  if (a.layout != "coo" || (a.order == "coalesced" && b.order == "coalesced"))
    sum = c.Coalesced(sum);
  sum.layout = a.layout;
  if (a.layout == "csc") sum.order = "unknown";
  return c.Make(sum);
}

Arg Sum(const SparseCall& c) {
  SparseTensor x = Self(c);
  x.values = Typed(c, x.values, c.keyword("dtype"));
  const Arg& dim = c.arg(1, "dim");
  if (dim.is_none()) return c.Emit("aten::sum", {x.values});
  const std::optional<Dims> summed = AxesOf(x, dim);
  if (!summed || summed->empty() || c.arg(2, "keepdim").AsInt() == 1)
    return c.Refuse("of a sparse tensor, with keepdim,");
  Dims kept = AxisRange(0, x.rank());
  for (const int64_t axis : *summed) std::erase(kept, axis);
  if (kept.empty()) return c.Emit("aten::sum", {x.values});
  return c.Make(c.Coalesced(c.WithAxes(x, kept)));
}

Arg Softmax(const SparseCall& c) {
  SparseTensor x = Self(c);
  if (const Arg& dtype = c.arg(2, "dtype"); dtype.kind() != Arg::Kind::kBool)
    x.values = Typed(c, x.values, dtype);
  x = c.Coalesced(x);
  x.values = c.On(x, "sparse::softmax",
                  {c.arg(1, "dim"), absl::StrContains(c.name(), "log")});
  return c.Make(x);
}

struct SparseRule {
  enum class Takes : uint8_t { kDense, kSparseSelf, kAnySparse };

  Takes takes;
  std::string_view names;
  Arg (*call)(const SparseCall&);
};

using enum SparseRule::Takes;

constexpr SparseRule kSparseRules[] = {
    {kDense,
     "sparse_coo_tensor _sparse_coo_tensor_unsafe "
     "_sparse_coo_tensor_with_dims_and_tensors",
     FromCoordinates},
    {kDense, "sparse_compressed_tensor sparse_csr_tensor sparse_csc_tensor",
     FromCompressed},
    {kDense,
     "to_sparse to_sparse_csr to_sparse_csc _to_sparse _to_sparse_csr "
     "_to_sparse_csc",
     ToSparse},
    {kSparseSelf, "to_dense _to_dense",
     [](const SparseCall& c) {
       return Typed(c, Dense(c, c.self()), c.arg(1, "dtype"));
     }},
    {kSparseSelf, "coalesce _coalesce",
     [](const SparseCall& c) { return c.Make(c.Coalesced(Self(c))); }},
    {kSparseSelf, "is_coalesced",
     [](const SparseCall& c) { return Arg(Self(c).order == "coalesced"); }},
    {kSparseSelf,
     "indices values _indices _values _nnz crow_indices col_indices "
     "ccol_indices row_indices",
     Part},
    {kSparseSelf, "size sym_size", Size},
    {kSparseSelf, "_assert_tensor_metadata",
     [](const SparseCall&) { return Arg(); }},
    {kSparseSelf,
     "_to_copy alias clone cpu detach lift_fresh_copy neg to type_as", Linear},
    {kSparseSelf,
     "abs asin asinh atan atanh ceil erf expm1 floor log1p pow relu round sign "
     "sin sinh sqrt square tan tanh trunc",
     Elementwise},
    {kSparseSelf, "mT numpy_T permute t transpose", Transposed},
    {kSparseSelf, "sum _sparse_sum", Sum},
    {kSparseSelf, "_sparse_softmax _sparse_log_softmax", Softmax},
    {kSparseSelf, "sparse_sampled_addmm", SampledProduct},
    {kAnySparse, "_sparse_mm bmm matmul mm mv", Multiply},
    {kAnySparse, "_sparse_addmm addmm addmv", AddProduct},
    {kAnySparse, "linear", LinearLayer},
    {kAnySparse, "div mul true_divide", Scaled},
    {kAnySparse, "sparse_mask", Masked},
    {kAnySparse, "add sub", Add},
};

const SparseRule* RuleFor(std::string_view op) {
  if (!op.starts_with("aten::")) return nullptr;
  op = op.substr(0, op.find('.')).substr(op.find("::") + 2);
  for (const SparseRule& rule : kSparseRules) {
    for (const std::string_view name : absl::StrSplit(rule.names, ' ')) {
      if (name == op) return &rule;
    }
  }
  return nullptr;
}

}  // namespace

bool MakesSparse(std::string_view op) {
  const SparseRule* rule =
      absl::StrContains(op, "sparse") ? RuleFor(op) : nullptr;
  return rule != nullptr && rule->takes == kDense;
}

Arg CallOnSparse(SparseEmitter& emitter, std::string_view op,
                 std::span<const Arg> args,
                 std::span<const NamedArg> keywords) {
  const SparseCall call(emitter, op, args, keywords);
  const SparseRule* rule = RuleFor(op);
  if (rule == nullptr || (rule->takes == kSparseSelf && !IsSparse(call.self())))
    return call.Refuse("with a sparse tensor");
  return rule->call(call);
}

}  // namespace ferry
