// The reductions and products of the NumPy interface.

#include <vector>

#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

// None stands for all axes, but an empty tuple for none.
Dims ListedAxes(const Call& c) {
  return c.has("axis") ? c.ints("axis") : AxisRange(0, c[0].rank());
}

Array ReduceListed(const Call& c, const Array& x, std::string_view op) {
  if (c.has("initial")) return c.Refuse("initial");
  const Dims axes = ListedAxes(c);
  return axes.empty() ? x : x.Call(op, {axes, c.flag("keepdims")});
}

// Floats are converted to an integer `dtype` only at the end.
Results Accumulate(const Call& c) {
  const DType own = c[0].dtype();
  const DType dtype = c.dtype(own == DType::kBool ? DType::kI64 : own);
  const bool narrows =
      IsFloat(own) && (!IsFloat(dtype) || SizeOf(dtype) < SizeOf(own));
  return ReduceListed(c, narrows ? c[0] : c[0].To(dtype), c.stem()).To(dtype);
}

Results Mean(const Call& c) {
  const DType dtype =
      c.dtype(IsFloat(c[0].dtype()) ? c[0].dtype() : DType::kF32);
  if (!IsFloat(dtype)) return c.Refuse("dtype");
  const bool narrows =
      IsFloat(c[0].dtype()) && SizeOf(dtype) < SizeOf(c[0].dtype());
  return ReduceListed(c, narrows ? c[0] : c[0].To(dtype), "mean").To(dtype);
}

// The second output is the mean.
Results Spread(const Call& c) {
  const Array x = c[0].To(c.dtype(c[0].dtype()));
  if (!IsFloat(x.dtype())) return c.Unsupported("a result of integers");
  if (ListedAxes(c).empty()) return c.Unsupported("reducing no axis");
  return std::vector{x.Call(c.stem(), {ListedAxes(c)},
                            {{"correction", c.integer("ddof", 0)},
                             {"keepdim", c.flag("keepdims")}}),
                     ReduceListed(c, x, "mean")};
}

// The second output is the sum of the weights.
Results Average(const Call& c) {
  const Array x = c[0];
  if (!IsFloat(x.dtype())) return c.Unsupported("an array of integers");
  Array weights = c.flag("weighted", true) ? c[1] : x.Call("ones_like");
  if (weights.rank() != x.rank())
    weights = weights.Along(x.Axis(c.ints("axis", 1, 0)[0]), x.rank());
  const Array total =
      ReduceListed(c, weights.Call("expand", {x.shape()}), "sum");
  return std::vector{ReduceListed(c, x * weights, "sum") / total, total};
}

// Python leaves only these to the operator. On two axes, `flag` is 1 for the
// Frobenius norm, and otherwise asks for singular values.
Results VectorNorm(const Call& c) {
  if (ListedAxes(c).size() > 1 && c.integer("flag", -1) != 1 &&
      c.integer("flag", -1) != -2)
    return c.Unsupported("a norm of a matrix's singular values");
  return c[0].Call("linalg_vector_norm",
                   {c.real("ord", 2), ListedAxes(c), c.flag("keepdims")});
}

Array Diagonal(const Call& c) {
  return c[0].Call("diagonal", {c.integer("offset", 0), c.integer("axis1", 0),
                                c.integer("axis2", 1)});
}

// The last axis of the first meets the last but one of the second.
Results NumpyDot(const Call& c) {
  const Array a = c[0], b = c[1];
  if (a.rank() == 0 || b.rank() == 0) return a * b;
  if (b.rank() <= 2) return a.Call("matmul", {b});
  return a.Call("tensordot", {b, Dims{a.rank() - 1}, Dims{b.rank() - 2}});
}

Results TensorDot(const Call& c) {
  const Array a = c[0], b = c[1];
  if (a.rank() == 0 || b.rank() == 0) return a * b;
  if (c.stem() == "tensordot")
    return a.Call("tensordot",
                  {b, c.ints("a_axes_summed"), c.ints("b_axes_summed")});
  const int64_t count = c.integer("axes");
  if (count < 0 || count > a.rank()) return c.Refuse("axes");
  return a.Call("tensordot", {b, AxisRange(a.rank() - count, a.rank()),
                              AxisRange(0, count)});
}

Results Cross(const Call& c) {
  const Array a = c[0].MoveAxis(c.integer("axisa", -1), -1),
              b = c[1].MoveAxis(c.integer("axisb", -1), -1);
  if (a.size(-1) == 2 || b.size(-1) == 2)
    return c.Unsupported("a vector of two components");
  return a.Call("linalg_cross", {b}).MoveAxis(-1, c.integer("axisc", -1));
}

Results Differences(const Call& c) {
  constexpr int64_t kMaxOrder = 1000;
  if (c.integer("n", 1) > kMaxOrder) return c.Refuse("n");
  return c[0].Call("diff", {c.integer("n", 1), c.integer("axis", -1)});
}

constexpr Operator kNumpyReductionOperators[] = {
    {"_npi_sum|_npi_prod", Accumulate},
    {"_npi_mean", Mean},
    {"_npi_max",
     [](const Call& c) -> Results { return ReduceListed(c, c[0], "amax"); }},
    {"_npi_min",
     [](const Call& c) -> Results { return ReduceListed(c, c[0], "amin"); }},
    {"_npi_all|_npi_any",
     [](const Call& c) -> Results {
       return ReduceListed(c, c[0].To(DType::kBool), c.stem());
     }},
    {"_npi_std|_npi_var", Spread},
    {"_npi_average", Average},
    {"_npi_norm", VectorNorm},
    {"_npi_diff", Differences},
    {"_npi_diagonal", [](const Call& c) -> Results { return Diagonal(c); }},
    {"_npi_trace",
     [](const Call& c) -> Results {
       return Diagonal(c).Call("sum", {-1}).To(c[0].dtype());
     }},
    {"_npi_dot", NumpyDot},
    {"_npi_matmul|_npi_kron",
     [](const Call& c) -> Results { return c[0].Call(c.stem(), {c[1]}); }},
    {"_npi_tensordot|_npi_tensordot_int_axes", TensorDot},
    {"_npi_einsum",
     [](const Call& c) -> Results {
       return c.emitter().Call("einsum",
                               {c.text("subscripts"), c.inputs_of_one_type()});
     }},
    {"_npi_cross", Cross},
};

}  // namespace

std::span<const Operator> NumpyReductionOperators() {
  return kNumpyReductionOperators;
}

}  // namespace ferry::mxnet
