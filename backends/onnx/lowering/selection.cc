#include <cmath>
#include <limits>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

// ONNX leaves NaN unspecified in maxima and sorts, where PyTorch makes it win.
Value* NaNMarks(Emitter& e, Value* x) {
  return e.Cast(e.Test(kIsNaN, {x}), DType::kI32);
}

Value* HasNaN(Emitter& e, Value* x, const Dims& axes, bool keep) {
  return e.Cast(e.Reduce(kReduceMax, NaNMarks(e, x), axes, keep), DType::kBool);
}

Value* Mean(Emitter& e, Value* x, const Dims& axes, bool keep) {
  const Expr count = Product(Permuted(x->shape(), axes));
  if (!e.Knows(Gt(count, 0))) {
    // The mean of nothing is NaN, which ReduceMean does not promise.
    Value* wide = IsHalf(x->dtype()) ? e.Cast(x, DType::kF32) : x;
    Value* sum = e.Reduce(kReduceSum, wide, axes, keep);
    return e.Cast(e.Like(kDiv, {sum, e.Cast(e.Int(count), wide->dtype())}),
                  x->dtype());
  }
  if (!keep || x->rank() < 4 || axes != AxisRange(2, x->rank())) {
    return e.Reduce(kReduceMean, x, axes, keep);
  }
  return e.Op(
      kGlobalAveragePool, {x},
      {x->dtype(), Joined(SubShape(x->shape(), 0, 2), Shape(axes.size(), 1))});
}

Arg Reduce(Emitter& e, const Primitive& p) {
  Value* x = p.self();
  const std::string_view kind = p.arg("kind").text();
  const Dims axes = p.arg("axes").ints();
  const bool keep = p.flag("keep");
  if (kind == "mean") return Mean(e, x, axes, keep);
  if (kind == "sum" || kind == "prod")
    return e.Reduce(kind == "sum" ? kReduceSum : kReduceProd, x, axes, keep);
  Value* extreme =
      e.Reduce(kind == "max" ? kReduceMax : kReduceMin, x, axes, keep);
  if (!IsFloat(x->dtype())) return extreme;
  return e.Where(HasNaN(e, x, axes, keep), e.Scalar(NAN, x->dtype()), extreme);
}

Arg ArgExtreme(Emitter& e, const Primitive& p) {
  Value* x = p.self();
  const Attributes along = {{"axis", p.arg("axis")}, {"keepdims", 0}};
  Value* index =
      e.Op(p.flag("largest") ? kArgMax : kArgMin, {x}, p.type(), along);
  if (!IsFloat(x->dtype())) return index;
  return e.Where(HasNaN(e, x, {p.integer("axis")}, false),
                 e.Op(kArgMax, {NaNMarks(e, x)}, p.type(), along), index);
}

Arg Order(Emitter& e, const Primitive& p) {
  Value* keys = p.self();
  if (IsFloat(keys->dtype())) {
    // Infinity steps down to the largest finite number, and NaN takes its
    // place.
    const bool wide = keys->dtype() == DType::kF64;
    keys = wide ? keys : e.Cast(keys, DType::kF32);
    const double largest = wide ? std::numeric_limits<double>::max()
                                : std::numeric_limits<float>::max();
    keys = e.Where(e.Test(kIsNaN, {keys}), e.Scalar(INFINITY, keys->dtype()),
                   e.Like(kMin, {keys, e.Scalar(largest, keys->dtype())}));
  }
  return e.Multi(kTopK, {keys, e.Ints({p.arg("k").expr()})},
                 {{keys->dtype(), p.type().shape}, p.type()},
                 {{"axis", p.arg("axis")}, {"largest", p.arg("largest")}})[1];
}

Arg Scatter(Emitter& e, const Primitive& p) {
  const std::string_view reduce = p.arg("reduce").text();
  const bool extreme = reduce == "max" || reduce == "min";
  const int needed = extreme ? 18 : reduce == "none" ? 11 : 16;
  if (e.opset() < needed)
    return p.NeedsOpset(needed,
                        "with the reduction '" + std::string(reduce) + "' ");
  Attributes attributes = {{"axis", p.arg("axis")}};
  if (reduce != "none") attributes.push_back({"reduction", reduce});
  const auto scatter = [&](Value* x, Value* values) {
    return e.Like(kScatterElements, {x, p.tensor("index"), values}, attributes);
  };
  Value* result = scatter(p.self(), p.tensor("values"));
  if (!extreme || !IsFloat(result->dtype())) return result;
  attributes.back().arg = "max";
  Value* marks =
      scatter(NaNMarks(e, p.self()), NaNMarks(e, p.tensor("values")));
  return e.Where(e.Cast(marks, DType::kBool), e.Scalar(NAN, result->dtype()),
                 result);
}

// Before opset 13, Softmax normalizes over its axis and all later ones at once.
Arg Softmax(Emitter& e, const Primitive& p) {
  const int64_t axis = p.integer("axis"),
                used = e.opset() >= 13 ? axis : p.type().rank() - 1;
  return e.SwapAxes(
      e.Like(p.flag("log") ? kLogSoftmax : kSoftmax,
             {e.SwapAxes(p.self(), axis, used)}, {{"axis", used}}),
      axis, used);
}

constexpr Lowering kSelectionLowerings[] = {
    {"ferry::arg_extreme", ArgExtreme},
    {"ferry::cumsum",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Like(kCumSum, {p.self(), e.Int(p.integer("axis"))});
     }},
    {"ferry::gather",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op(kGatherElements, {p.self(), p.tensor("index")}, p.type(),
                   {{"axis", p.arg("axis")}});
     }},
    {"ferry::gather_nd",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op(kGatherND, {p.self(), p.tensor("index")}, p.type());
     }},
    {"ferry::nonzero",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op(kNonZero, {e.Cast(p.self(), DType::kBool)}, p.type());
     }},
    {"ferry::order", Order},
    {"ferry::reduce", Reduce},
    {"ferry::scatter", Scatter},
    {"ferry::scatter_nd",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Multi(kScatterND, p.args, {p.type()})[0];
     }},
    {"ferry::softmax", Softmax},
    {"ferry::take",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op(kGather, {p.self(), p.tensor("index")}, p.type(),
                   {{"axis", p.arg("axis")}});
     }},
};

}  // namespace

std::span<const Lowering> SelectionLowerings() { return kSelectionLowerings; }

}  // namespace ferry::onnx_backend
