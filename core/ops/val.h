#ifndef FERRY_CORE_OPS_VAL_H_
#define FERRY_CORE_OPS_VAL_H_

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string_view>
#include <vector>

#include "ferry/core/ir/graph.h"

namespace ferry::ops {

class Builder;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
// As the end of a slice: up to the end of the axis.
inline constexpr int64_t kToEnd = std::numeric_limits<int64_t>::max();

// A tensor in a graph under construction, or an optional one that is absent.
// Operations append nodes through its builder, and promote as PyTorch does.
// Axes may be negative. After an error they return placeholders, so that a rule
// can run to its end without checking.
class Val {
 public:
  Val() = default;
  Val(Builder* builder, Value* value) : builder_(builder), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  // NOLINTNEXTLINE(google-explicit-constructor)
  operator Arg() const { return value_; }
  Builder& builder() const { return *builder_; }
  Value* value() const { return value_; }

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int64_t rank() const { return type().rank(); }
  // 1 for an axis that does not exist.
  Expr size(int64_t axis) const;
  Expr numel() const { return Product(shape()); }
  // `axis` as an index from the front. A 0-d tensor counts as having one axis.
  int64_t Axis(int64_t axis) const;

  // Calls an operator with this as its first argument.
  Val Call(std::string_view op, std::initializer_list<Arg> rest = {}) const;
  // The same, for an operator with several results.
  Arg Apply(std::string_view op, std::initializer_list<Arg> rest = {}) const;

  Val To(DType dtype) const;
  // As f32 if this is a 16-bit float.
  Val Widened() const;

  Val View(const Shape& shape) const;
  Val Flatten() const { return View({numel()}); }
  Val Unsqueeze(int64_t axis) const;
  Val Squeeze(int64_t axis) const;
  // Appends axes of size 1.
  Val WithTrailingAxes(int64_t count) const;
  Val Expand(const Shape& shape) const;
  Val Permute(const Dims& order) const;
  Val Transpose(int64_t a, int64_t b) const;
  Val MoveAxis(int64_t from, int64_t to) const;
  Val Slice(int64_t axis, const Expr& start, const Expr& end = kToEnd,
            const Expr& step = 1) const;
  Val Select(int64_t axis, const Expr& index) const;
  // Equal parts; there are always `count` of them.
  std::vector<Val> Chunks(int64_t axis, int64_t count) const;

  // Replaces `axis` by the axes of `index`.
  Val Take(int64_t axis, const Val& index) const;
  Val Gather(int64_t axis, const Val& index) const;
  Val Scatter(int64_t axis, const Val& index, const Val& values,
              std::string_view reduce = "none") const;

  // `kind` is sum, mean, prod, max or min. No axes means no reduction.
  Val Reduce(std::string_view kind, Dims axes, bool keep = false) const;
  Val Sum(const Dims& axes, bool keep = false) const;
  Val Mean(const Dims& axes, bool keep = false) const;
  Val Any(const Dims& axes, bool keep = false) const;
  Dims AllAxes() const { return AxisRange(0, rank()); }

 private:
  Builder* builder_ = nullptr;
  Value* value_ = nullptr;
};

#define FERRY_BINARY(function)              \
  Val function(const Val& a, const Val& b); \
  Val function(const Val& a, const Arg& b); \
  Val function(const Arg& a, const Val& b)
FERRY_BINARY(operator+);
FERRY_BINARY(operator-);
FERRY_BINARY(operator*);
FERRY_BINARY(operator/);  // True division.
FERRY_BINARY(operator<);
FERRY_BINARY(operator<=);
FERRY_BINARY(operator>);
FERRY_BINARY(operator>=);
FERRY_BINARY(operator&);
FERRY_BINARY(operator|);
FERRY_BINARY(Equal);
FERRY_BINARY(Maximum);
FERRY_BINARY(Minimum);
FERRY_BINARY(Power);
FERRY_BINARY(Quotient);  // Integer division that rounds towards zero.
#undef FERRY_BINARY

Val operator-(const Val& x);
Val operator~(const Val& x);
Val Abs(const Val& x);
Val Exp(const Val& x);
Val Floor(const Val& x);
Val IsInf(const Val& x);
Val IsNaN(const Val& x);
Val Log(const Val& x);
Val Sigmoid(const Val& x);
Val Sqrt(const Val& x);
Val Tanh(const Val& x);
// Either bound may be None.
Val Clamp(const Val& x, const Arg& min, const Arg& max);
Val Where(const Val& condition, const Arg& a, const Arg& b);
Val MatMul(const Val& a, const Val& b);
// `parts` is not empty.
Val Cat(const std::vector<Val>& parts, int64_t axis);
Val Stack(std::vector<Val> parts, int64_t axis);

// The results of an operator that has several.
Arg Tuple(std::initializer_list<Arg> results);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_VAL_H_
