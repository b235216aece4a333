#include "ferry/core/ops/val.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/ops/builder.h"

namespace ferry::ops {

const Type& Val::type() const {
  return (value_ != nullptr ? value_ : builder_->Placeholder().value())->type;
}

Expr Val::size(int64_t axis) const {
  if (axis < 0) axis += rank();
  return axis >= 0 && axis < rank() ? builder_->Simplify(shape()[axis]) : 1;
}

int64_t Val::Axis(int64_t axis) const {
  return builder_->Axis(axis, std::max<int64_t>(rank(), 1));
}

Arg Val::Apply(std::string_view op, std::initializer_list<Arg> rest) const {
  std::vector<Arg> args;
  args.reserve(rest.size() + 1);
  args.emplace_back(value_);
  args.insert(args.end(), rest);
  return builder_->Apply(op, args);
}

Val Val::Call(std::string_view op, std::initializer_list<Arg> rest) const {
  return builder_->Result(Apply(op, rest));
}

Val Val::To(DType dtype) const {
  if (dtype == this->dtype() && !type().number) return *this;
  return Call("ferry::cast", {dtype});
}

Val Val::Widened() const {
  return value_ != nullptr && IsHalf(dtype()) ? To(DType::kF32) : *this;
}

Val Val::View(const Shape& shape) const {
  return shape == this->shape() ? *this : Call("ferry::view", {shape});
}

Val Val::Unsqueeze(int64_t axis) const {
  return View(WithAxis(shape(), builder_->Axis(axis, rank() + 1), 1));
}

Val Val::Squeeze(int64_t axis) const {
  return View(WithoutAxis(shape(), Axis(axis)));
}

Val Val::WithTrailingAxes(int64_t count) const {
  return View(Joined(shape(), Shape(std::max<int64_t>(count, 0), 1)));
}

Val Val::Expand(const Shape& shape) const {
  return shape == this->shape() ? *this : Call("ferry::expand", {shape});
}

Val Val::Permute(const Dims& order) const {
  return order == AllAxes() ? *this : Call("ferry::permute", {order});
}

Val Val::Transpose(int64_t a, int64_t b) const {
  const int64_t first = Axis(a), second = Axis(b);
  if (first == second) return *this;
  Dims order = AllAxes();
  std::swap(order[first], order[second]);
  return Permute(order);
}

Val Val::MoveAxis(int64_t from, int64_t to) const {
  const int64_t source = Axis(from), target = Axis(to);
  if (source == target) return *this;
  Dims order = AllAxes();
  order.erase(order.begin() + source);
  order.insert(order.begin() + target, source);
  return Permute(order);
}

Val Val::Slice(int64_t axis, const Expr& start, const Expr& end,
               const Expr& step) const {
  // No axis is this long, and arithmetic on such a step would overflow.
  constexpr int64_t kEndlessStep = int64_t{1} << 40;
  if (step.is_constant() && step.offset() >= kEndlessStep)
    return Slice(axis, start, end).Slice(axis, 0, 1);
  const bool to_end = end == kToEnd || builder_->Knows(Ge(end, size(axis)));
  if (start == 0 && to_end && step == 1 && rank() > 0) return *this;
  return Call("ferry::slice", {Axis(axis), start, to_end ? kToEnd : end, step});
}

Val Val::Select(int64_t axis, const Expr& index) const {
  return Call("ferry::select", {Axis(axis), index});
}

std::vector<Val> Val::Chunks(int64_t axis, int64_t count) const {
  const Shape sizes(count, FloorDiv(size(axis), count));
  const Arg parts = Apply("ferry::split", {Axis(axis), sizes});
  std::vector<Val> chunks(count);
  for (int64_t i = 0; i < count; ++i) chunks[i] = builder_->Result(parts, i);
  return chunks;
}

Val Val::Take(int64_t axis, const Val& index) const {
  return Call("ferry::take", {Axis(axis), index});
}

Val Val::Gather(int64_t axis, const Val& index) const {
  return Call("ferry::gather", {Axis(axis), index});
}

Val Val::Scatter(int64_t axis, const Val& index, const Val& values,
                 std::string_view reduce) const {
  return Call("ferry::scatter", {Axis(axis), index, values, reduce});
}

Val Val::Reduce(std::string_view kind, Dims axes, bool keep) const {
  for (int64_t& axis : axes) axis = Axis(axis);
  if (rank() == 0 || axes.empty()) return *this;
  std::ranges::sort(axes);
  return Call("ferry::reduce", {kind, axes, keep});
}

Val Val::Sum(const Dims& axes, bool keep) const {
  return Reduce("sum", axes, keep);
}

Val Val::Mean(const Dims& axes, bool keep) const {
  return Reduce("mean", axes, keep);
}

Val Val::Any(const Dims& axes, bool keep) const {
  // A sum, because a maximum of no elements is not defined.
  return To(DType::kBool).To(DType::kI64).Sum(axes, keep).To(DType::kBool);
}

#define FERRY_BINARY(function, op, left, right) \
  Val function(const Val& a, const Val& b) {    \
    return a.builder().Call(op, {left, right}); \
  }                                             \
  Val function(const Val& a, const Arg& b) {    \
    return a.builder().Call(op, {left, right}); \
  }                                             \
  Val function(const Arg& a, const Val& b) {    \
    return b.builder().Call(op, {left, right}); \
  }
FERRY_BINARY(operator+, "ferry::add", a, b)
FERRY_BINARY(operator-, "ferry::sub", a, b)
FERRY_BINARY(operator*, "mul", a, b)
FERRY_BINARY(operator/, "ferry::div", a, b)
FERRY_BINARY(operator<, "lt", a, b)
FERRY_BINARY(operator<=, "le", a, b)
FERRY_BINARY(operator>, "lt", b, a)
FERRY_BINARY(operator>=, "le", b, a)
FERRY_BINARY(operator&, "bitwise_and", a, b)
FERRY_BINARY(operator|, "bitwise_or", a, b)
FERRY_BINARY(Equal, "eq", a, b)
FERRY_BINARY(Maximum, "maximum", a, b)
FERRY_BINARY(Minimum, "minimum", a, b)
FERRY_BINARY(Power, "pow", a, b)
FERRY_BINARY(Quotient, "ferry::quotient", a, b)
#undef FERRY_BINARY

Val operator-(const Val& x) { return x.Call("neg"); }
Val operator~(const Val& x) { return x.Call("bitwise_not"); }
Val Abs(const Val& x) { return x.Call("abs"); }
Val Exp(const Val& x) { return x.Call("exp"); }
Val Floor(const Val& x) { return x.Call("floor"); }
Val IsInf(const Val& x) { return x.Call("isinf"); }
Val IsNaN(const Val& x) { return x.Call("isnan"); }
Val Log(const Val& x) { return x.Call("log"); }
Val Sigmoid(const Val& x) { return x.Call("sigmoid"); }
Val Sqrt(const Val& x) { return x.Call("sqrt"); }
Val Tanh(const Val& x) { return x.Call("tanh"); }

Val Clamp(const Val& x, const Arg& min, const Arg& max) {
  return x.Call("clamp", {min, max});
}

Val Where(const Val& condition, const Arg& a, const Arg& b) {
  return condition.Call("where", {a, b});
}

Val MatMul(const Val& a, const Val& b) { return a.Call("ferry::matmul", {b}); }

Val Cat(const std::vector<Val>& parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  return parts[0].builder().Call("ferry::cat", {parts, parts[0].Axis(axis)});
}

Val Stack(std::vector<Val> parts, int64_t axis) {
  for (Val& part : parts) part = part.Unsqueeze(axis);
  return Cat(parts, axis);
}

Arg Tuple(std::initializer_list<Arg> results) {
  return std::vector<Arg>(results.begin(), results.end());
}

}  // namespace ferry::ops
