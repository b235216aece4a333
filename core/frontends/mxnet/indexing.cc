// Operators that choose elements by index or by condition.

#include <optional>

#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

// Indices may be floats, and by default are clipped to the axis.
Array Indices(const Call& c, const Array& given, const Expr& size) {
  const std::string_view mode = c.text("mode", "clip");
  const Array index = given.To(DType::kI64);
  if (mode == "clip") return index.Call("clamp", {0, size - 1});
  if (mode != "wrap" && mode != "raise") return c.Refuse("mode");
  return index.Call("remainder", {size});
}

Results Take(const Call& c) {
  const int64_t axis = c[0].Axis(c.integer("axis", 0));
  std::vector<Arg> indices(axis);
  indices.emplace_back(Indices(c, c[1], c[0].size(axis)));
  return c[0].Call("index", {indices});
}

Results Pick(const Call& c) {
  const Array x = c[0];
  const int64_t axis = x.Axis(c.integer("axis", -1));
  const Array index =
      Indices(c, c[1], x.size(axis)).Reshape(WithSize(x.shape(), axis, 1));
  const Array picked = x.Call("gather", {axis, index});
  return c.flag("keepdims")
             ? picked
             : WithAnAxis(picked.Reshape(WithoutAxis(x.shape(), axis)));
}

// The first axis of the indices runs over the axes of the data.
std::vector<Array> Coordinates(const Call& c) {
  const std::optional<int64_t> count = c[1].size(0).AsInt();
  if (!count) c.Unsupported("a dynamic number of indexed axes");
  if (count > c[0].rank()) c.Fail("the indices have more axes than the data");
  return c[1].To(DType::kI64).Parts("unbind");
}

Results GatherNd(const Call& c) { return c[0].Call("index", {Coordinates(c)}); }

Results UpdateNd(const Call& c) {
  return c[0].Call("index_put", {Coordinates(c), c[2].To(c[0].dtype()),
                                 c.stem() == "index_add"});
}

Results BooleanMask(const Call& c) {
  std::vector<Arg> indices(c[0].Axis(c.integer("axis", 0)));
  indices.emplace_back(c[1].To(DType::kBool));
  return c[0].Call("index", {indices});
}

Results OneHot(const Call& c) {
  const DType dtype = c.dtype(DType::kF32);
  const Array hot = c[0].To(DType::kI64)
                        .Unsqueeze(-1)
                        .Call("eq", {c.emitter().Iota(c.integer("depth"))});
  return hot.Where(c.emitter().Full({}, c.real("on_value", 1), dtype),
                   c.emitter().Full({}, c.real("off_value", 0), dtype));
}

// A vector of conditions chooses whole rows.
Results Where(const Call& c) {
  const Array condition = c[0].rank() == 1 ? c[0].Along(0, c[1].rank()) : c[0];
  return condition.To(DType::kBool).Where(c[1], c[2]);
}

// A number takes the type of the array that it is an alternative to.
Results NumpyWhere(const Call& c) {
  const Array condition = c[0].To(DType::kBool);
  const auto number = [&](std::string_view name) {
    return c.emitter().Full({}, c.real(name, 0),
                            c.count() > 1 ? c[1].dtype() : DType::kF32);
  };
  if (c.stem() == "where_scalar2")
    return condition.Where(number("x"), number("y"));
  if (c.stem() == "where_lscalar")
    return condition.Where(number("scalar"), c[1]);
  if (c.stem() == "where_rscalar")
    return condition.Where(c[1], number("scalar"));
  if (c[1].dtype() != c[2].dtype())
    return c.FailOnTypes(c[1].dtype(), c[2].dtype());
  return condition.Where(c[1], c[2]);
}

constexpr Operator kIndexingOperators[] = {
    {"Embedding|_contrib_SparseEmbedding",
     [](const Call& c) -> Results {
       return c[1].Call("embedding", {Indices(c, c[0], c[1].size(0))});
     }},
    {"take", Take},
    {"pick|choose_element_0index|batch_take", Pick},
    {"gather_nd|_npi_advanced_indexing_multiple", GatherNd},
    {"_npi_advanced_indexing",
     [](const Call& c) -> Results {
       const bool masks = c[1].dtype() == DType::kBool;
       return c[0].Call("index",
                        {std::vector{masks ? c[1] : c[1].To(DType::kI64)}});
     }},
    {"_npx_index_add|_npx_index_update", UpdateNd},
    {"_contrib_boolean_mask", BooleanMask},
    {"_npx_nonzero",
     [](const Call& c) -> Results { return WithAnAxis(c[0]).Call("nonzero"); }},
    {"one_hot", OneHot},
    {"where", Where},
    {"_npi_where|_npi_where_lscalar|_npi_where_rscalar|_npi_where_scalar2",
     NumpyWhere},
};

}  // namespace

std::span<const Operator> IndexingOperators() { return kIndexingOperators; }

}  // namespace ferry::mxnet
