#include "ferry/core/frontends/mxnet/array.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace ferry::mxnet {

Arg Emitter::Emit(std::string_view op, std::vector<Arg> args,
                  std::vector<NamedArg> keywords) {
  if (!ok()) return {};
  Arg result = builder_.Call(absl::StrCat("aten::", op), std::move(args),
                             std::move(keywords));
  status_ = builder_.WhyUnknown(result);
  return result;
}

Array Emitter::Call(std::string_view op, std::vector<Arg> args,
                    std::vector<NamedArg> keywords) {
  return {*this, Emit(op, std::move(args), std::move(keywords))};
}

Array Emitter::Full(const Shape& shape, const Arg& fill, DType dtype) {
  return Call("full", {shape, fill}, {{"dtype", dtype}});
}

Array Emitter::Constant(const std::vector<double>& vector, DType dtype) {
  if (!ok()) return {*this, {}};
  return {*this,
          builder_.Constant(
              HostTensor::FromDoubles(DType::kF64, {std::ssize(vector)}, vector)
                  .Cast(dtype),
              "")};
}

Array Emitter::Iota(const Expr& count, DType dtype) {
  return Call("arange", {count}, {{"dtype", dtype}});
}

void Emitter::Require(const Condition& cond, std::string_view problem) {
  const Truth truth = builder_.sizes().Decide(cond);
  if (truth == Truth::kFalse) Fail(problem);
  if (truth == Truth::kUnknown) Emit("_assert_scalar", {cond, problem});
}

Array Emitter::Fail(std::string_view problem) {
  status_.Update(absl::InvalidArgumentError(
      absl::StrCat(problem, Cite(builder_.location()))));
  return {*this, {}};
}

Array Emitter::Unsupported(std::string_view what) {
  status_.Update(absl::UnimplementedError(
      absl::StrCat(what, " is not supported", Cite(builder_.location()))));
  return {*this, {}};
}

int64_t Array::Axis(int64_t axis) const {
  const int64_t count = rank();
  if (axis >= -count && axis < count) return axis < 0 ? axis + count : axis;
  emitter_->Fail(absl::StrCat("an array of type ", type().ToString(),
                              " has no axis ", axis));
  return 0;
}

Expr Array::size(int64_t axis) const {
  const int64_t index = Axis(axis);
  return index < rank() ? shape()[index] : Expr(1);
}

Array Array::Call(std::string_view op, std::vector<Arg> rest,
                  std::vector<NamedArg> keywords) const {
  rest.insert(rest.begin(), arg_);
  return emitter_->Call(op, std::move(rest), std::move(keywords));
}

std::vector<Array> Array::Parts(std::string_view op, std::vector<Arg> rest,
                                std::vector<NamedArg> keywords) const {
  const Arg results = Call(op, std::move(rest), std::move(keywords));
  std::vector<Array> parts;
  for (const Arg& part : results.items()) parts.emplace_back(*emitter_, part);
  // After an error, as many as any rule reads.
  if (!emitter_->ok()) parts.resize(4, {*emitter_, {}});
  return parts;
}

Array Array::To(DType dtype) const {
  return dtype == this->dtype() ? *this : Call("to", {dtype});
}

Array Array::Reshape(const Shape& shape) const {
  return shape == this->shape() ? *this : Call("reshape", {shape});
}

Array Array::MoveAxis(int64_t from, int64_t to) const {
  return Axis(from) == Axis(to) ? *this : Call("movedim", {from, to});
}

Array Array::Along(int64_t axis, int64_t rank) const {
  return Reshape(WithSize(Shape(rank, 1), axis, Product(shape())));
}

Array Flattened(const Array& x) {
  return x.Reshape({x.size(0), Product(SubShape(x.shape(), 1))});
}

Array WithAnAxis(const Array& x) { return x.rank() == 0 ? x.Reshape({1}) : x; }

Array Cat(const std::vector<Array>& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0]
                           : parts[0].emitter().Call("cat", {parts, axis});
}

}  // namespace ferry::mxnet
