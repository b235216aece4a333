#include <cmath>
#include <limits>

#include "ferry/backends/onnx/bounds.h"
#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

// ONNX leaves NaN unspecified in maxima and sorts, where PyTorch makes it win.
Value* NaNMarks(Emitter& e, Value* x) {
  return e.Cast(e.Test(kIsNaN, {x}), DType::kI32);
}

// A sum of magnitudes is NaN only if one of them is.
Value* HasNaN(Emitter& e, Value* x, const Dims& axes, bool keep) {
  return e.Test(kIsNaN, {e.Reduce(kReduceL1, x, axes, keep)});
}

// NaN becomes the infinity that wins.
Value* WithoutNaN(Emitter& e, Value* x, bool largest) {
  return e.Where(e.Test(kIsNaN, {x}),
                 e.Scalar(largest ? INFINITY : -INFINITY, x->dtype()), x);
}

// Whether each row along `axis` has no NaN, or nothing else.
bool IsNaNByWholeRows(const Value* x, int64_t axis) {
  while (x->DefinedBy(kCast) && IsFloat(x->dtype())) x = x->producer->input();
  const Node* softmax = x->DefinedBy(kSoftmax);
  return softmax != nullptr && IsFloat(x->dtype()) && AxisOf(*softmax) == axis;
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
  if (!ElementBounds(e.sizes(), x).may_be_nan) return extreme;
  return e.Where(HasNaN(e, x, axes, keep), e.Scalar(NAN, x->dtype()), extreme);
}

Arg ArgExtreme(Emitter& e, const Primitive& p) {
  Value* x = p.self();
  const Attributes along = {{"axis", p.arg("axis")}, {"keepdims", 0}};
  const bool largest = p.flag("largest");
  const auto find = [&](Value* keys) {
    return e.Op(largest ? kArgMax : kArgMin, {keys}, p.type(), along);
  };
  const Bounds bounds = ElementBounds(e.sizes(), x);
  if (!bounds.may_be_nan) return find(x);
  if (std::isfinite(largest ? bounds.high : bounds.low))
    return find(WithoutNaN(e, x, largest));
  Value* index = find(x);
  return e.Where(HasNaN(e, x, {p.integer("axis")}, false),
                 e.Op(kArgMax, {NaNMarks(e, x)}, p.type(), along), index);
}

// Numbers in the order in which PyTorch sorts `x`.
Value* SortingKeys(Emitter& e, Value* x, int64_t axis, const Expr& k) {
  const Bounds bounds = ElementBounds(e.sizes(), x);
  // Only a whole sort can be asked to be stable, so any k of a row of NaN do.
  if (!bounds.may_be_nan ||
      (IsNaNByWholeRows(x, axis) && k.is_constant() && k != x->shape()[axis])) {
    return x;
  }
  if (std::isfinite(bounds.high)) return WithoutNaN(e, x, true);
  // Infinity steps down to the largest finite number, and NaN takes its place.
  const bool wide = x->dtype() == DType::kF64;
  x = wide ? x : e.Cast(x, DType::kF32);
  const double largest = wide ? std::numeric_limits<double>::max()
                              : std::numeric_limits<float>::max();
  return e.Where(e.Test(kIsNaN, {x}), e.Scalar(INFINITY, x->dtype()),
                 e.Like(kMin, {x, e.Scalar(largest, x->dtype())}));
}

Arg Order(Emitter& e, const Primitive& p) {
  const Expr k = e.sizes().Simplify(p.arg("k").expr());
  Value* keys = SortingKeys(e, p.self(), p.integer("axis"), k);
  return e.Multi(kTopK, {keys, e.Ints({k})},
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
