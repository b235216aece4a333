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
  return c.flag("keepdims") ? picked
                            : picked.Reshape(WithoutAxis(x.shape(), axis));
}

// The first axis of the indices runs over the axes of the data.
Results GatherNd(const Call& c) {
  const std::optional<int64_t> count = c[1].size(0).AsInt();
  if (!count) return c.Unsupported("a dynamic number of indexed axes");
  if (*count > c[0].rank())
    return c.Fail("the indices have more axes than the data");
  return c[0].Call("index", {c[1].To(DType::kI64).Parts("unbind")});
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

constexpr Operator kIndexingOperators[] = {
    {"Embedding|_contrib_SparseEmbedding",
     [](const Call& c) -> Results {
       return c[1].Call("embedding", {Indices(c, c[0], c[1].size(0))});
     }},
    {"take", Take},
    {"pick|choose_element_0index|batch_take", Pick},
    {"gather_nd", GatherNd},
    {"one_hot", OneHot},
    {"where", Where},
};

}  // namespace

std::span<const Operator> IndexingOperators() { return kIndexingOperators; }

}  // namespace ferry::mxnet
