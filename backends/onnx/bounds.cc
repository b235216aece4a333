#include "ferry/backends/onnx/bounds.h"

#include <algorithm>

#include "ferry/backends/onnx/dialect.h"

namespace ferry::onnx_backend {
namespace {

// No tensor that exists has more elements.
constexpr double kMostElements = 0x1p48;
// Up to here, a double holds every integer.
constexpr double kExactInDouble = 0x1p53;
// These keep each question cheap, however large the graph and its weights.
constexpr int kMaxVisits = 64;
constexpr int64_t kMaxScannedElements = 1 << 14;

Bounds BoundsOfType(DType dtype) {
  if (dtype == DType::kBool) return {0, 1, false};
  if (!IsInteger(dtype)) return {};
  if (SizeOf(dtype) == 8)
    return {IsUnsigned(dtype) ? 0 : -INFINITY, INFINITY, false};
  return {static_cast<double>(LowestInteger(dtype)),
          static_cast<double>(HighestInteger(dtype)), false};
}

Bounds Hull(const Bounds& a, const Bounds& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high),
          a.may_be_nan || b.may_be_nan};
}

bool IsFinite(const Bounds& bounds) {
  return std::isfinite(bounds.low) && std::isfinite(bounds.high);
}

// What becomes of exact results in this type: integers wrap around, and floats
// are rounded or overflow.
Bounds StoredAs(DType dtype, const Bounds& exact) {
  if (!IsFloat(dtype)) {
    const Bounds all = BoundsOfType(dtype);
    const bool fits = IsInteger(dtype) && !exact.may_be_nan &&
                      exact.IsWithin(all.low, all.high) &&
                      exact.IsWithin(1 - kExactInDouble, kExactInDouble - 1);
    return fits ? Bounds{std::floor(exact.low), std::ceil(exact.high), false}
                : all;
  }
  // Rounding keeps the order, and leaves small whole numbers as they are.
  const double exact_up_to = IsHalf(dtype) ? 0x1p8 : 0x1p24;
  return {
      exact.low < -exact_up_to ? -INFINITY
                               : std::min(std::floor(exact.low), exact_up_to),
      exact.high > exact_up_to ? INFINITY
                               : std::max(std::ceil(exact.high), -exact_up_to),
      exact.may_be_nan};
}

Bounds BoundsOfConstant(const HostTensor& tensor) {
  if (tensor.numel() == 0 || tensor.numel() > kMaxScannedElements)
    return BoundsOfType(tensor.dtype());
  Bounds bounds = {INFINITY, -INFINITY, false};
  for (const double x : tensor.ToDoubles()) {
    if (std::isnan(x)) return {};
    bounds = Hull(bounds, {x, x, false});
  }
  return IsFloat(tensor.dtype()) || tensor.dtype() == DType::kBool
             ? bounds
             : StoredAs(tensor.dtype(), bounds);
}

// Of Add, Sub, Mul or Div, which have their extremes at the corners.
Bounds BoundsOfArithmetic(const Node& node, const Bounds& a, const Bounds& b) {
  if (!IsFinite(a) || !IsFinite(b) || (node.Is(kDiv) && b.low <= 0)) return {};
  Bounds bounds = {INFINITY, -INFINITY, a.may_be_nan || b.may_be_nan};
  for (const double x : {a.low, a.high}) {
    for (const double y : {b.low, b.high}) {
      const double z = node.Is(kAdd)   ? x + y
                       : node.Is(kSub) ? x - y
                       : node.Is(kMul) ? x * y
                                       : x / y;
      bounds = Hull(bounds, {z, z, false});
    }
  }
  return bounds;
}

class BoundsFinder {
 public:
  explicit BoundsFinder(const ShapeEnv& sizes) : sizes_(sizes) {}

  Bounds Of(const Value* value) {
    const DType dtype = value->dtype();
    if (!IsArithmetic(dtype)) return {};
    if (value->constant() != nullptr)
      return BoundsOfConstant(*value->constant());
    if (value->producer == nullptr || ++visits_ > kMaxVisits)
      return BoundsOfType(dtype);
    const Node& node = *value->producer;
    constexpr OpName kMoves[] = {kExpandOp, kGather,    kGatherElements,
                                 kGatherND, kReshapeOp, kSlice,
                                 kSplit,    kTile,      kTranspose};
    if (node.op.IsAnyOf(kMoves) || (node.Is(kTopK) && value == node.output(0)))
      return Of(node.input());
    if (node.Is(kWhere)) return Hull(Of(node.input(1)), Of(node.input(2)));
    if (node.Is(kConcat) && node.args.size() <= kMaxVisits) {
      Bounds bounds = Of(node.input());
      for (size_t i = 1; i < node.args.size(); ++i)
        bounds = Hull(bounds, Of(node.input(i)));
      return bounds;
    }
    if ((node.Is(kMax) || node.Is(kMin)) && node.args.size() == 2 &&
        IsInteger(dtype)) {
      const Bounds a = Of(node.input(0)), b = Of(node.input(1));
      const auto choose = [&](double x, double y) {
        return node.Is(kMax) ? std::max(x, y) : std::min(x, y);
      };
      return {choose(a.low, b.low), choose(a.high, b.high), false};
    }
    return StoredAs(dtype, Exact(node));
  }

 private:
  double Longest(const Expr& length) const {
    return std::min(static_cast<double>(sizes_.Bounds(length).max),
                    kMostElements);
  }

  // Before the result is rounded to its type.
  Bounds Exact(const Node& node) {
    if (node.Is(kCast)) return Of(node.input());
    if (node.Is(kAdd) || node.Is(kSub) || node.Is(kMul) || node.Is(kDiv))
      return BoundsOfArithmetic(node, Of(node.input(0)), Of(node.input(1)));
    if (node.Is(kAbs)) {
      const Bounds x = Of(node.input());
      return {0, std::max(-x.low, x.high), x.may_be_nan};
    }
    if (node.Is(kArgMax) || node.Is(kArgMin) || node.Is(kTopK)) {
      const Value* x = node.input();
      const int64_t axis =
          node.attr("axis").AsInt().value_or(node.Is(kTopK) ? -1 : 0);
      const Expr& length = x->shape()[axis < 0 ? axis + x->rank() : axis];
      return {0, std::max(Longest(length) - 1, 0.0), false};
    }
    if (node.Is(kRange) && !IsFloat(node.output()->dtype())) {
      const Bounds start = Of(node.input(0)), step = Of(node.input(2));
      if (!IsFinite(start) || !IsFinite(step) || step.low < 0) return {};
      const double steps =
          std::max(Longest(node.output()->shape()[0]) - 1, 0.0);
      return {start.low, start.high + steps * step.high, false};
    }
    // The margins are for approximations, which may overshoot a little.
    if (node.Is(kSoftmax)) return {-1, 2, true};
    if (node.Is(kLogSoftmax)) return {-INFINITY, 1, true};
    if (node.Is(kSigmoid) || node.Is(kTanh))
      return {-2, 2, Of(node.input()).may_be_nan};
    return {};
  }

  const ShapeEnv& sizes_;
  int visits_ = 0;
};

}  // namespace

Bounds ElementBounds(const ShapeEnv& sizes, const Value* value) {
  return BoundsFinder(sizes).Of(value);
}

}  // namespace ferry::onnx_backend
