#include <algorithm>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/layouts.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

using enum kernels::BinaryOp;
using enum kernels::UnaryOp;

template <BinaryOp kOp>
Tensor Plain(Compute& c, const Tensor& x, const Dims& axes) {
  return Reduce(c, kOp, x, axes);
}

Tensor L1(Compute& c, const Tensor& x, const Dims& axes) {
  return Reduce(c, kAdd, Map(c, kAbs, x), axes);
}

Tensor SumSquare(Compute& c, const Tensor& x, const Dims& axes) {
  const Tensor wide = Widen(c, x);
  return Reduce(c, kAdd, Mul(c, wide, wide), axes);
}

Tensor L2(Compute& c, const Tensor& x, const Dims& axes) {
  return Map(c, kSqrt, SumSquare(c, x, axes));
}
Tensor LogSum(Compute& c, const Tensor& x, const Dims& axes) {
  return Map(c, kLog, Reduce(c, kAdd, Widen(c, x), axes));
}

Tensor LogSumExp(Compute& c, const Tensor& x, const Dims& axes) {
  const Tensor real = IsFloat(x.dtype) ? Widen(c, x) : Cast(c, x, DType::kF64);
  Tensor peak = Reduce(c, kMax, real, axes);
  peak = Where(c, Map(c, {kIsInf, 1, 1}, peak), Scalar(real.dtype, 0), peak);
  return Add(c, LogSum(c, Map(c, kExp, Sub(c, real, peak)), axes), peak);
}

template <Tensor (*kReduce)(Compute&, const Tensor&, const Dims&)>
Values Reduction(Call& c) {
  const Tensor& x = c.input(0);
  Dims axes = c.Axes(c.IntList("axes", 1), x.rank());
  if (axes.empty() && !c.Flag("noop_with_empty_axes"))
    axes = AxisRange(0, x.rank());
  Tensor out = Cast(c, kReduce(c, x, axes), x.dtype);
  if (c.Flag("keepdims")) return {out};
  Dims shape;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(out.dim(axis));
  }
  return {out.Reshaped(shape)};
}

template <bool kLargest>
Values ArgReduction(Call& c) {
  const int axis = c.Axis(c.IntAttribute("axis"), c.input(0).rank());
  const Tensor out =
      ArgReduce(c, c.input(0), axis, kLargest, c.Flag("select_last_index"));
  return {c.Flag("keepdims") ? out : out.Reshaped(Erased(out.shape, axis))};
}

template <BinaryOp kOp>
Values Cumulative(Call& c) {
  const Tensor& x = c.input(0);
  if (x.numel() == 0) return {x};
  const Tensor out = c.New(x.dtype, x.shape);
  c.Launch(kernels::Scan{RowsAlong(x, c.Axis(c.Int(c.input(1)), x.rank())), kOp,
                         c.Flag("exclusive"), c.Flag("reverse"), c.View(x),
                         c.View(out)});
  return {out};
}

template <BinaryOp kOp>
Values GlobalPool(Call& c) {
  return {
      Reduce(c, kOp, c.input(0), AxisRange(2, c.input(0).rank()), kOp == kAdd)};
}

Values RunLpNormalization(Call& c) {
  const Tensor x = Widen(c, c.input(0));
  const int64_t p = c.IntAttribute("p");
  if (p != 1 && p != 2) return c.Fail("p must be 1 or 2");
  const Tensor norm =
      (p == 1 ? L1 : L2)(c, x, {c.Axis(c.IntAttribute("axis"), x.rank())});
  return {Cast(
      c, Where(c, Zip(c, kEqual, norm, IntScalar(0)), norm, Div(c, x, norm)),
      c.input(0).dtype)};
}

constexpr Operator kReductionsOperators[] = {
    {"ArgMax", ArgReduction<true>},
    {"ArgMin", ArgReduction<false>},
    {"CumProd", Cumulative<kMul>},
    {"CumSum", Cumulative<kAdd>},
    {"GlobalAveragePool", GlobalPool<kAdd>},
    {"GlobalMaxPool", GlobalPool<kMax>},
    {"LpNormalization", RunLpNormalization},
    {"ReduceL1", Reduction<L1>},
    {"ReduceL2", Reduction<L2>},
    {"ReduceLogSum", Reduction<LogSum>},
    {"ReduceLogSumExp", Reduction<LogSumExp>},
    {"ReduceMax", Reduction<Plain<kMax>>, Placement::kSizesOnHost},
    {"ReduceMean", Reduction<Mean>},
    {"ReduceMin", Reduction<Plain<kMin>>, Placement::kSizesOnHost},
    {"ReduceProd", Reduction<Plain<kMul>>, Placement::kSizesOnHost},
    {"ReduceSum", Reduction<Plain<kAdd>>, Placement::kSizesOnHost},
    {"ReduceSumSquare", Reduction<SumSquare>},
};

}  // namespace

Operators ReductionOperators() { return kReductionsOperators; }

}  // namespace ferry::runtime
