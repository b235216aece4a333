// Reductions, sorting and matrix products.

#include <algorithm>

#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

Dims ReducedAxes(const Call& c) {
  Dims listed = c.ints("axis"), axes;
  for (int64_t& axis : listed) axis = c[0].Axis(axis);
  for (int64_t axis = 0; axis < c[0].rank(); ++axis) {
    if (listed.empty() ||
        (std::ranges::count(listed, axis) > 0) != c.flag("exclude")) {
      axes.push_back(axis);
    }
  }
  return axes;
}

Array Reduce(const Call& c, const Array& x, std::string_view op) {
  const Dims axes = ReducedAxes(c);
  if (axes.empty()) return x;
  const Array wide =
      op == "mean" && !IsFloat(x.dtype()) ? x.To(DType::kF64) : x;
  return WithAnAxis(wide.Call(op, {axes, c.flag("keepdims")}).To(x.dtype()));
}

Results Norm(const Call& c) {
  const int64_t order = c.integer("ord", 2);
  if (order != 1 && order != 2) return c.Refuse("ord");
  const Array x = c[0].To(c.dtype(c[0].dtype(), "out_dtype"));
  // MXNet rescales as it sums, which with integers gives no norm.
  if (order == 2 && !IsFloat(x.dtype()))
    return c.Unsupported("an array of integers");
  return order == 1 ? Reduce(c, x.Call("abs"), "sum")
                    : Reduce(c, x * x, "sum").Call("sqrt");
}

// Outside the NumPy interface, indices have the type of the data.
Results ArgExtreme(const Call& c) {
  const Array x = c[0];
  const Array index =
      c.has("axis") ? x.Call(c.stem(), {c.integer("axis"), c.flag("keepdims")})
                    : x.Call(c.stem()).Reshape(
                          Shape(c.flag("keepdims") ? x.rank() : 0, 1));
  return c.is_numpy() ? index : WithAnAxis(index.To(x.dtype()));
}

// An axis of None stands for the flattened array.
Array ForOrdering(const Call& c, int64_t& axis) {
  axis = c.is_none("axis") ? 0 : c[0].Axis(c.integer("axis", -1));
  return c.is_none("axis") ? c[0].Call("flatten") : c[0];
}

Results Sort(const Call& c) {
  int64_t axis = 0;
  const Array x = ForOrdering(c, axis);
  // MXNet 2 saves the attribute under the second name.
  const bool ascends = c.flag("is_ascend", c.flag("is_ascend_s", true));
  const std::vector<Array> sorted = x.Parts("sort", {axis, !ascends});
  return c.op() == "sort" ? sorted[0] : sorted[1].To(c.dtype(DType::kF32));
}

Results TopK(const Call& c) {
  int64_t axis = 0;
  const Array x = ForOrdering(c, axis);
  const int64_t k = c.integer("k", 1);
  const std::vector<Array> top = x.Parts(
      "topk", {k < 1 ? x.size(axis) : Expr(k), axis, !c.flag("is_ascend")});
  const std::string_view kind = c.text("ret_typ", "indices");
  if (kind == "value") return top[0];
  if (kind == "mask") {
    return x.Call("zeros_like")
        .Call("scatter", {axis, top[1], 1})
        .Reshape(c[0].shape());
  }
  const Array indices = top[1].To(c.dtype(DType::kF32));
  if (kind == "both") return std::vector{top[0], indices};
  return kind == "indices" ? indices : c.Refuse("ret_typ");
}

Results CumulativeSum(const Call& c) {
  const DType dtype =
      c.dtype(c[0].dtype() == DType::kBool ? DType::kI64 : c[0].dtype());
  const Array x = (c.has("axis") ? c[0] : c[0].Call("flatten")).To(dtype);
  return x.Call("cumsum", {c.integer("axis", 0)}).To(x.dtype());
}

// The last axis of the first meets the first axis of the second.
Results Dot(const Call& c) {
  const Array a = c.flag("transpose_a") ? c[0].MoveAxis(0, -1) : c[0];
  const Array b = c.flag("transpose_b") ? c[1].MoveAxis(-1, 0) : c[1];
  if (b.rank() <= 2) return WithAnAxis(a.Call("matmul", {b}));
  return a.Call("tensordot", {b, Dims{a.rank() - 1}, Dims{0}});
}

Array Scaled(const Array& x, double factor) {
  return factor == 1 ? x : x * factor;
}

// `axis` is that of the rows.
Results BatchedProduct(const Call& c) {
  const int64_t axis = c.integer("axis", -2);
  const auto matrices = [&](size_t i, std::string_view flag) {
    const Array x = c[i].MoveAxis(axis, -2);
    return c.flag(flag) ? x.Call("mT") : x;
  };
  const Array a = matrices(0, "transpose_a"), b = matrices(1, "transpose_b");
  const Array product =
      Scaled(a.Call("matmul", {b}), c.real("alpha", 1)).MoveAxis(-2, axis);
  return c.count() > 2 ? product + Scaled(c[2], c.real("beta", 1)) : product;
}

constexpr Operator kReductionOperators[] = {
    {"sum|sum_axis",
     [](const Call& c) -> Results { return Reduce(c, c[0], "sum"); }},
    {"mean|prod|nansum",
     [](const Call& c) -> Results { return Reduce(c, c[0], c.op()); }},
    {"max|max_axis",
     [](const Call& c) -> Results { return Reduce(c, c[0], "amax"); }},
    {"min|min_axis",
     [](const Call& c) -> Results { return Reduce(c, c[0], "amin"); }},
    {"nanprod",
     [](const Call& c) -> Results {
       return Reduce(c, c[0].Call("isnan").Where(1, c[0]), "prod");
     }},
    {"norm", Norm},
    {"argmax|argmin|_npi_argmax|_npi_argmin", ArgExtreme},
    {"argmax_channel",
     [](const Call& c) -> Results {
       return c[0].Call("argmax", {1}).To(c[0].dtype());
     }},
    {"sort|argsort", Sort},
    {"topk", TopK},
    {"_npi_cumsum|cumsum", CumulativeSum},
    {"dot", Dot},
    {"batch_dot|_linalg_gemm2|linalg_gemm2|_linalg_gemm|linalg_gemm",
     BatchedProduct},
};

}  // namespace

std::span<const Operator> ReductionOperators() { return kReductionOperators; }

}  // namespace ferry::mxnet
