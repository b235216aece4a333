#include "ferry/backends/onnx/passes/mask_bounds.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend {
namespace {

// Limits on the work for one question.
constexpr int kMaxVisits = 256;
constexpr int64_t kMaxScanned = 1 << 12, kMaxScannedInRegion = 1 << 24;

// The index along an axis is that of the query or of the key, plus a shift.
struct ScoreAxis {
  enum class Role : uint8_t { kNone, kQuery, kKey };

  Role role = Role::kNone;
  Expr shift;
};
using ScoreAxes = std::vector<ScoreAxis>;

// Integers of the form by_query * query + by_key * key + [low, high].
struct IndexForm {
  int64_t by_query = 0, by_key = 0;
  Expr low, high;
};

IndexForm operator+(const IndexForm& a, const IndexForm& b) {
  return {a.by_query + b.by_query, a.by_key + b.by_key, a.low + b.low,
          a.high + b.high};
}
IndexForm operator-(const IndexForm& a) {
  return {-a.by_query, -a.by_key, -a.high, -a.low};
}

// The one integer that a constant or a size holds.
std::optional<Expr> OnlyInteger(const Value* value) {
  if (value == nullptr || value->dtype() != DType::kI64) return std::nullopt;
  if (const HostTensor* tensor = value->constant())
    return tensor->numel() == 1 ? std::optional<Expr>(tensor->ToInts()[0])
                                : std::nullopt;
  const Node* sizes = value->DefinedBy(kSizesOp);
  if (sizes == nullptr) return std::nullopt;
  if (!sizes->arg(0).is_list()) return sizes->arg(0).expr();
  const Shape items = sizes->arg(0).exprs();
  return items.size() == 1 ? std::optional(items[0]) : std::nullopt;
}

class MaskAnalysis {
 public:
  MaskAnalysis(const Emitter& e, const ScoreRegion& region)
      : e_(e), region_(region), past_(region.key_count - region.query_count) {}

  ScoreAxes AxesOfMask(const Value* mask) const {
    ScoreAxes axes(mask->rank());
    if (region_.keys == ScoreRegion::Keys::kAll) return axes;
    if (mask->rank() > 0 && mask->shape().back() == region_.key_count)
      axes.back().role = ScoreAxis::Role::kKey;
    if (mask->rank() > 1 && mask->shape().end()[-2] == region_.query_count)
      axes.end()[-2].role = ScoreAxis::Role::kQuery;
    return axes;
  }

  Interval Bounds(const Value* value, const ScoreAxes& axes) {
    const Interval found = value->producer != nullptr && ++visits_ < kMaxVisits
                               ? BoundsByOperator(*value->producer, axes)
                               : Interval();
    if (value->dtype() == DType::kBool)
      return {std::max(found.low, 0.0), std::min(found.high, 1.0)};
    return found.low <= found.high ? found : Interval();
  }

  Value* Restricted(Emitter& e, Value* value, const ScoreAxes& axes) {
    constexpr OpName kParts[] = {kAdd, kAnd,   kExpandOp, kNot,
                                 kOr,  kWhere, kReshapeOp};
    const Node* node = value->producer;
    if (node == nullptr || value->constant() != nullptr ||
        ++rebuilt_ > kMaxVisits / 8)
      return value;
    visits_ = 0;
    if (const Interval bounds = Bounds(value, axes); bounds.IsOneNumber())
      return e.Expand(e.Scalar(bounds.low, value->dtype()), value->shape());
    if (!node->op.IsAnyOf(kParts)) return value;
    std::vector<Arg> operands;
    operands.reserve(node->args.size());
    for (size_t i = 0; i < node->args.size(); ++i)
      operands.emplace_back(
          Restricted(e, node->input(i), AxesOfOperand(*node, i, axes)));
    return operands == node->args
               ? value
               : e.Multi(node->op, operands, {value->type})[0];
  }

 private:
  // For a reshape, a Slice, and an operator that broadcasts.
  ScoreAxes AxesOfOperand(const Node& node, size_t index,
                          const ScoreAxes& axes) const {
    const Shape &from = node.input(index)->shape(),
                &to = node.output()->shape();
    if (node.Is(kSlice)) return AxesBeforeSlice(node, axes);
    ScoreAxes found(from.size());
    const bool reshapes = node.Is(kReshapeOp);
    for (int64_t i = std::ssize(from) - 1, j = std::ssize(to) - 1;
         i >= 0 && j >= 0;) {
      if (from[i] == to[j]) {
        found[i--] = axes[j--];
      } else if (!reshapes) {
        --i, --j;
      } else if (from[i] == 1 || to[j] == 1) {
        --(from[i] == 1 ? i : j);
      } else {
        break;
      }
    }
    return found;
  }

  ScoreAxes AxesBeforeSlice(const Node& slice, ScoreAxes axes) const {
    const std::optional<Expr> start = OnlyInteger(slice.input(1)),
                              axis = OnlyInteger(slice.input(3));
    if (!start || !axis || axis->AsInt().value_or(-1) < 0 ||
        slice.input(4) != nullptr || !e_.Knows(Ge(*start, 0)))
      return ScoreAxes(axes.size());
    Expr& shift = axes[axis->offset()].shift;
    shift = shift + *start;
    return axes;
  }

  // Bounds on key - query - past in the region.
  std::pair<Expr, Expr> Distances() const {
    using enum ScoreRegion::Keys;
    if (region_.keys == kLater) return {1, region_.query_count - 1};
    return {region_.keys == kOwn ? 0 : 1 - region_.key_count, 0};
  }

  Interval BoundsByOperator(const Node& node, const ScoreAxes& axes) {
    const auto operand = [&](size_t i) {
      return Bounds(node.input(i), AxesOfOperand(node, i, axes));
    };
    const DType dtype = node.output()->dtype();
    if (node.Is(kConstantOp)) return Scan(*node.arg(0).tensor(), axes);
    if (node.Is(kReshapeOp) || node.Is(kExpandOp) || node.Is(kSlice))
      return operand(0);
    if (node.Is(kGather) || node.Is(kTranspose) || node.Is(kTile))
      return Bounds(node.input(), ScoreAxes(node.input()->rank()));
    if (node.Is(kWhere)) return Choose(operand(0), operand(1), operand(2));
    if (node.Is(kTrilu))
      return Choose(InTriangle(node, axes), operand(0), {0, 0});
    if (node.Is(kNot)) return Choose(operand(0), {0, 0}, {1, 1});
    if (node.Is(kAnd)) return Choose(operand(0), operand(1), {0, 0});
    if (node.Is(kOr)) return Choose(operand(0), {1, 1}, operand(1));
    if (node.Is(kCast) && node.input()->dtype() == DType::kBool)
      return operand(0);
    if (node.Is(kCast) && dtype == DType::kBool) return IsNotZero(operand(0));
    if (node.Is(kReduceSum) && dtype == DType::kI64) return Count(node);
    if (node.Is(kAdd) && dtype == DType::kF32)
      return Sum(operand(0), operand(1));
    if (node.Is(kEqual) && IsFloat(node.input()->dtype()))
      return AreEqual(operand(0), operand(1));
    if (node.Is(kLess) || node.Is(kLessOrEqual) || node.Is(kGreater))
      return Compare(node, axes);
    return {};
  }

  static Interval Choose(Interval flag, Interval a, Interval b) {
    if (flag.IsOneNumber()) return flag.low != 0 ? a : b;
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }

  static Interval IsNotZero(Interval x) {
    if (x.low > 0 || x.high < 0) return {1, 1};
    return {0, x.IsOneNumber() ? 0.0 : 1.0};
  }

  static Interval AreEqual(Interval a, Interval b) {
    if (a.high < b.low || b.high < a.low) return {0, 0};
    return {a.IsOneNumber() && b.IsOneNumber() ? 1.0 : 0.0, 1};
  }

  // Of a sum of flags, as when attention asks whether a query sees any key.
  Interval Count(const Node& sum) {
    const Value* flags = sum.input();
    const Dims axes = ReducedAxes(sum);
    const Interval each = Filling(flags) == 1
                              ? Interval{1, 1}
                              : Bounds(flags, ScoreAxes(flags->rank()));
    if (each.low != 1 || each.high != 1 || axes.empty() ||
        std::ranges::min(axes) < 0 ||
        !e_.Knows(Gt(Product(Permuted(flags->shape(), axes)), 0)))
      return {};
    return {1, INFINITY};
  }

  // Rounding keeps order, so it may be applied to the bounds.
  static Interval Sum(Interval a, Interval b) {
    if (a.high == INFINITY || b.high == INFINITY) return {};
    return {static_cast<float>(a.low) + static_cast<float>(b.low),
            static_cast<float>(a.high) + static_cast<float>(b.high)};
  }

  // The elements of a constant that the region can reach.
  Interval Scan(const HostTensor& tensor, const ScoreAxes& axes) const {
    const int64_t rank = std::ssize(axes);
    std::optional<int64_t> diagonal;
    if (rank > 1 && axes[rank - 2].role == ScoreAxis::Role::kQuery &&
        axes[rank - 1].role == ScoreAxis::Role::kKey)
      diagonal =
          e_.sizes()
              .Simplify(past_ + axes[rank - 1].shift - axes[rank - 2].shift)
              .AsInt();
    // Doubles cannot hold every i64.
    if (tensor.numel() > (diagonal ? kMaxScannedInRegion : kMaxScanned) ||
        (!IsFloat(tensor.dtype()) && SizeOf(tensor.dtype()) > 4) ||
        (!IsArithmetic(tensor.dtype()) && tensor.dtype() != DType::kBool))
      return {};
    const std::vector<double> elements = tensor.ToDoubles();
    Interval found = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < tensor.numel(); ++i) {
      if (diagonal) {
        const int64_t columns = tensor.shape()[rank - 1],
                      row = i / columns % tensor.shape()[rank - 2];
        if (!Reaches(i % columns - row - *diagonal)) continue;
      }
      if (std::isnan(elements[i])) return {};
      found = {std::min(found.low, elements[i]),
               std::max(found.high, elements[i])};
    }
    return found.low <= found.high ? found : Interval();
  }

  bool Reaches(int64_t distance) const {
    using enum ScoreRegion::Keys;
    return region_.keys == kLater ? distance > 0
           : region_.keys == kOwn ? distance == 0
                                  : distance <= 0;
  }

  static IndexForm IndexAlong(const ScoreAxis& axis, const Expr& size) {
    if (axis.role == ScoreAxis::Role::kNone) return {0, 0, 0, size - 1};
    const bool is_key = axis.role == ScoreAxis::Role::kKey;
    return {is_key ? 0 : 1, is_key ? 1 : 0, axis.shift, axis.shift};
  }

  std::optional<IndexForm> FormOf(const Value* value, const ScoreAxes& axes) {
    const Node* node = value->producer;
    if (node == nullptr || value->dtype() != DType::kI64 ||
        ++visits_ >= kMaxVisits)
      return std::nullopt;
    if (const std::optional<Expr> only = OnlyInteger(value))
      return IndexForm{0, 0, *only, *only};
    if (node->Is(kRange) || node->Is(kConstantOp))
      return FormOfRun(*node, axes);
    const auto operand = [&](size_t i) {
      return FormOf(node->input(i), AxesOfOperand(*node, i, axes));
    };
    if (node->Is(kReshapeOp) || node->Is(kExpandOp) || node->Is(kSlice))
      return operand(0);
    if (!node->Is(kAdd) && !node->Is(kSub)) return std::nullopt;
    const std::optional<IndexForm> a = operand(0), b = operand(1);
    if (!a || !b) return std::nullopt;
    return *a + (node->Is(kAdd) ? *b : -*b);
  }

  // Consecutive integers along one axis.
  static std::optional<IndexForm> FormOfRun(const Node& node,
                                            const ScoreAxes& axes) {
    const Shape& shape = node.output()->shape();
    const size_t axis =
        std::ranges::find(shape, Product(shape)) - shape.begin();
    if (axis == shape.size()) return std::nullopt;
    std::optional<Expr> first;
    if (node.Is(kRange)) {
      if (OnlyInteger(node.input(2)) == 1) first = OnlyInteger(node.input(0));
    } else if (const HostTensor& tensor = *node.arg(0).tensor();
               tensor.numel() > 0 && tensor.numel() <= kMaxScanned) {
      const Dims run = tensor.ToInts();
      if (run[0] < INT32_MAX &&
          run == AxisRange(run[0], run[0] + tensor.numel()))
        first = run[0];
    }
    if (!first) return std::nullopt;
    return IndexAlong(axes[axis], shape[axis]) +
           IndexForm{0, 0, *first, *first};
  }

  Interval IsAtLeast(const IndexForm& form, int64_t least) const {
    Expr low = form.low, high = form.high;
    const auto add = [&](int64_t factor, const Expr& from, const Expr& to) {
      low = low + factor * (factor > 0 ? from : to);
      high = high + factor * (factor > 0 ? to : from);
    };
    if (form.by_key == -form.by_query) {
      const auto [nearest, farthest] = Distances();
      add(form.by_key, nearest + past_, farthest + past_);
    } else {
      add(form.by_query, 0, region_.query_count - 1);
      add(form.by_key, 0, region_.key_count - 1);
    }
    // Integers that wrap around in the graph must not pass for ordered.
    constexpr int64_t kFar = int64_t{1} << 62;
    if (!low.valid() || !high.valid() || low.offset() < -kFar ||
        high.offset() > kFar)
      return {0, 1};
    if (e_.Knows(Ge(low, least))) return {1, 1};
    return {0, e_.Knows(Lt(high, least)) ? 0.0 : 1.0};
  }

  Interval Compare(const Node& node, const ScoreAxes& axes) {
    const size_t lesser = node.Is(kGreater) ? 1 : 0;
    const std::optional<IndexForm> a = FormOf(
                                       node.input(lesser),
                                       AxesOfOperand(node, lesser, axes)),
                                   b = FormOf(
                                       node.input(1 - lesser),
                                       AxesOfOperand(node, 1 - lesser, axes));
    return a && b ? IsAtLeast(*b + -*a, node.Is(kLessOrEqual) ? 0 : 1)
                  : Interval();
  }

  Interval InTriangle(const Node& trilu, const ScoreAxes& axes) const {
    const std::optional<Expr> diagonal =
        trilu.input(1) != nullptr ? OnlyInteger(trilu.input(1)) : Expr(0);
    if (!diagonal) return {0, 1};
    const Shape& shape = trilu.output()->shape();
    const IndexForm above = IndexAlong(axes.back(), shape.back()) +
                            -IndexAlong(axes.end()[-2], shape.end()[-2]) +
                            -IndexForm{0, 0, *diagonal, *diagonal};
    return IsAtLeast(trilu.attr("upper").AsInt() != 0 ? above : -above, 0);
  }

  const Emitter& e_;
  const ScoreRegion& region_;
  const Expr past_;
  int visits_ = 0, rebuilt_ = 0;
};

}  // namespace

Interval BoundsOf(const Emitter& e, const Value* mask,
                  const ScoreRegion& region) {
  MaskAnalysis analysis(e, region);
  return analysis.Bounds(mask, analysis.AxesOfMask(mask));
}

Value* RestrictedTo(Emitter& e, Value* mask, const ScoreRegion& region) {
  MaskAnalysis analysis(e, region);
  return analysis.Restricted(e, mask, analysis.AxesOfMask(mask));
}

}  // namespace ferry::onnx_backend
