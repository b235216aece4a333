#include <cmath>
#include <limits>

#include "ferry/backends/onnx/kernel_types.h"
#include "ferry/backends/onnx/lowering/formula.h"
#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

// ONNX leaves NaN unspecified in maxima and sorts, where PyTorch makes it win.
Value* NaNMarks(Emitter& e, Value* x) {
  return e.Cast(e.Test("IsNaN", {x}), DType::kI32);
}

Value* HasNaN(Emitter& e, Value* x, const Dims& axes, bool keep) {
  return e.Cast(e.Reduce("ReduceMax", NaNMarks(e, x), axes, keep),
                DType::kBool);
}

Value* Mean(Emitter& e, Value* x, const Dims& axes, bool keep) {
  const Expr count = Product(Permuted(x->shape(), axes));
  if (!e.Knows(Gt(count, 0))) {
    // The mean of nothing is NaN, which ReduceMean does not promise.
    Value* wide = IsHalf(x->dtype()) ? e.Cast(x, DType::kF32) : x;
    Value* sum = e.Reduce("ReduceSum", wide, axes, keep);
    return e.Cast(e.Like("Div", {sum, e.Cast(e.Int(count), wide->dtype())}),
                  x->dtype());
  }
  if (!keep || x->rank() < 4 || x->dtype() == DType::kF64 ||
      axes != AxisRange(2, x->rank())) {
    return e.Reduce("ReduceMean", x, axes, keep);
  }
  return e.Op(
      "GlobalAveragePool", {x},
      {x->dtype(), Joined(SubShape(x->shape(), 0, 2), Shape(axes.size(), 1))});
}

// ONNX Runtime's ReduceMax and ReduceMin misorder large integers; ArgMax and
// ArgMin do not.
Value* ExtremeOfIntegers(Emitter& e, Value* x, const Dims& axes, bool largest) {
  for (const int64_t axis : axes) {
    const Shape shape = WithSize(x->shape(), axis, 1);
    Value* index = e.Op(largest ? "ArgMax" : "ArgMin", {x},
                        {DType::kI64, shape}, {{"axis", axis}});
    x = e.Op("GatherElements", {x, index}, {x->dtype(), shape},
             {{"axis", axis}});
  }
  return x;
}

Arg Reduce(Emitter& e, const Primitive& p) {
  Value* x = p.input();
  const std::string_view kind = p.args[1].text();
  const Dims axes = p.args[2].ints();
  const bool keep = p.flag(3);
  if (kind == "mean") return Mean(e, x, axes, keep);
  if (kind == "sum" || kind == "prod")
    return e.Reduce(kind == "sum" ? "ReduceSum" : "ReduceProd", x, axes, keep);
  if (KernelType("ReduceMax", x->dtype()) == DType::kI64)
    return e.Reshape(ExtremeOfIntegers(e, x, axes, kind == "max"),
                     p.type().shape);
  Value* extreme =
      e.Reduce(kind == "max" ? "ReduceMax" : "ReduceMin", x, axes, keep);
  if (!IsFloat(x->dtype())) return extreme;
  return e.Where(HasNaN(e, x, axes, keep), e.Scalar(NAN, x->dtype()), extreme);
}

Arg ArgExtreme(Emitter& e, const Primitive& p) {
  Value* x = p.input();
  const Attributes along = {{"axis", p.args[1]}, {"keepdims", 0}};
  Value* index = e.Op(p.flag(2) ? "ArgMax" : "ArgMin", {x}, p.type(), along);
  if (!IsFloat(x->dtype())) return index;
  return e.Where(HasNaN(e, x, {p.integer(1)}, false),
                 e.Op("ArgMax", {NaNMarks(e, x)}, p.type(), along), index);
}

Arg Order(Emitter& e, const Primitive& p) {
  Value* keys = p.input();
  if (IsFloat(keys->dtype())) {
    // Infinity steps down to the largest finite number, and NaN takes its
    // place.
    const bool wide = keys->dtype() == DType::kF64;
    keys = wide ? keys : e.Cast(keys, DType::kF32);
    const double largest = wide ? std::numeric_limits<double>::max()
                                : std::numeric_limits<float>::max();
    keys = e.Where(e.Test("IsNaN", {keys}), e.Scalar(INFINITY, keys->dtype()),
                   e.Like("Min", {keys, e.Scalar(largest, keys->dtype())}));
  }
  // ONNX Runtime's TopK crashes if there are no lanes, so an empty axis gets
  // one.
  const int64_t axis = p.integer(1), rank = keys->rank();
  Shape padded = keys->shape(), pads(2 * rank, 0);
  for (int64_t i = 0; i < rank; ++i) {
    if (i == axis || e.Knows(Gt(padded[i], 0))) continue;
    pads[rank + i] = 1 - Min(padded[i], 1);
    padded[i] = Max(padded[i], 1);
  }
  if (padded != keys->shape())
    keys = e.Op("Pad", {keys, e.Ints(pads)}, {keys->dtype(), padded});
  const Shape shape = WithSize(padded, axis, p.type().shape[axis]);
  Value* order = e.Multi("TopK", {keys, e.Ints({p.args[2].expr()})},
                         {{keys->dtype(), shape}, {DType::kI64, shape}},
                         {{"axis", axis}, {"largest", p.args[3]}})[1];
  if (pads == Shape(2 * rank, 0)) return order;
  return e.Op("Slice", {order, e.Ints(Shape(rank, 0)), e.Ints(p.type().shape)},
              p.type());
}

Arg Scatter(Emitter& e, const Primitive& p) {
  const std::string_view reduce = p.args[4].text();
  const bool extreme = reduce == "max" || reduce == "min";
  const int needed = extreme ? 18 : reduce == "none" ? 11 : 16;
  if (e.opset() < needed)
    return p.NeedsOpset(needed,
                        "with the reduction '" + std::string(reduce) + "' ");
  Attributes attributes = {{"axis", p.args[1]}};
  if (reduce != "none") attributes.push_back({"reduction", reduce});
  const auto scatter = [&](Value* x, Value* values) {
    return e.Like("ScatterElements", {x, p.input(2), values}, attributes);
  };
  Value* result = scatter(p.input(), p.input(3));
  if (!extreme || !IsFloat(result->dtype())) return result;
  attributes.back().arg = "max";
  Value* marks = scatter(NaNMarks(e, p.input()), NaNMarks(e, p.input(3)));
  return e.Where(e.Cast(marks, DType::kBool), e.Scalar(NAN, result->dtype()),
                 result);
}

// Before opset 13, Softmax normalizes over its axis and all later ones at once.
Arg Softmax(Emitter& e, const Primitive& p) {
  if (p.flag(2) && p.type().dtype == DType::kF64) {
    // ONNX Runtime's own loses a NaN among f64.
    const Formula x(e, p.input()),
        shifted = x - x.Reduce("ReduceMax", {p.integer(1)}, true);
    return (shifted - shifted.Apply("Exp")
                          .Reduce("ReduceSum", {p.integer(1)}, true)
                          .Apply("Log"))
        .value();
  }
  const int64_t axis = p.integer(1),
                used = e.opset() >= 13 ? axis : p.type().rank() - 1;
  return e.SwapAxes(
      e.Like(p.flag(2) ? "LogSoftmax" : "Softmax",
             {e.SwapAxes(p.input(), axis, used)}, {{"axis", used}}),
      axis, used);
}

constexpr Lowering kLowerings[] = {
    {"ferry::arg_extreme", ArgExtreme},
    {"ferry::cumsum",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Like("CumSum", {p.input(), e.Int(p.integer(1))});
     }},
    {"ferry::gather",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op("GatherElements", {p.input(), p.input(2)}, p.type(),
                   {{"axis", p.args[1]}});
     }},
    {"ferry::gather_nd",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op("GatherND", {p.input(), p.input(1)}, p.type());
     }},
    {"ferry::nonzero",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op("NonZero", {e.Cast(p.input(), DType::kBool)}, p.type());
     }},
    {"ferry::order", Order},
    {"ferry::reduce", Reduce},
    {"ferry::scatter", Scatter},
    {"ferry::scatter_nd",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Multi("ScatterND", p.args, {p.type()})[0];
     }},
    {"ferry::softmax", Softmax},
    {"ferry::take",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op("Gather", {p.input(), p.input(2)}, p.type(),
                   {{"axis", p.args[1]}});
     }},
};

}  // namespace

std::span<const Lowering> SelectionLowerings() { return kLowerings; }

}  // namespace ferry::onnx_backend
