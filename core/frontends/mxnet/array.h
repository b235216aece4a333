#ifndef FERRY_CORE_FRONTENDS_MXNET_ARRAY_H_
#define FERRY_CORE_FRONTENDS_MXNET_ARRAY_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "ferry/core/frontends/source_builder.h"

namespace ferry::mxnet {

class Array;

// Builds ATen nodes whose types are all known. The first error sticks.
class Emitter {
 public:
  explicit Emitter(Program& program) : builder_(program) {}

  SourceBuilder& builder() { return builder_; }
  // `op` is a name in the namespace aten.
  Arg Emit(std::string_view op, std::vector<Arg> args,
           std::vector<NamedArg> keywords = {});
  Array Call(std::string_view op, std::vector<Arg> args,
             std::vector<NamedArg> keywords = {});
  Array Full(const Shape& shape, const Arg& fill, DType dtype);
  Array Constant(const std::vector<double>& vector, DType dtype);
  // 0, 1, ..., count - 1.
  Array Iota(const Expr& count, DType dtype = DType::kI64);
  // For a condition on sizes without which MXNet raises an error.
  void Require(const Condition& cond, std::string_view problem);

  // These cite the current node, and give an array that is safe to go on with.
  Array Fail(std::string_view problem);
  Array Unsupported(std::string_view what);
  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

 private:
  SourceBuilder builder_;
  absl::Status status_;
};

// A tensor in the graph, with PyTorch's operators and promotion. Axes may be
// negative.
class Array {
 public:
  Array(Emitter& emitter, Arg arg) : emitter_(&emitter), arg_(std::move(arg)) {}
  operator Arg() const { return arg_; }  // NOLINT(google-explicit-constructor)

  Emitter& emitter() const { return *emitter_; }
  Value* value() const { return arg_.value(); }
  DType dtype() const { return type().dtype; }
  Shape shape() const { return type().shape; }
  int64_t rank() const { return type().rank(); }
  // As an index from the front; 0 after an error.
  int64_t Axis(int64_t axis) const;
  Expr size(int64_t axis) const;

  Array Call(std::string_view op, std::vector<Arg> rest = {},
             std::vector<NamedArg> keywords = {}) const;
  // For an operator with several results.
  std::vector<Array> Parts(std::string_view op, std::vector<Arg> rest = {},
                           std::vector<NamedArg> keywords = {}) const;

  Array To(DType dtype) const;
  Array Reshape(const Shape& shape) const;
  Array Permute(const Dims& order) const { return Call("permute", {order}); }
  Array MoveAxis(int64_t from, int64_t to) const;
  Array Unsqueeze(int64_t axis) const { return Call("unsqueeze", {axis}); }
  // A vector that varies along `axis` of an array of `rank` axes.
  Array Along(int64_t axis, int64_t rank) const;
  Array Select(int64_t axis, const Arg& index) const {
    return Call("select", {axis, index});
  }
  Array Slice(int64_t axis, const Arg& start, const Arg& end,
              const Arg& step = 1) const {
    return Call("slice", {axis, start, end, step});
  }
  // Unlike a slice, this must fit.
  Array Narrow(int64_t axis, const Expr& start, const Expr& length) const {
    return Call("narrow", {axis, start, length});
  }
  Array Where(const Arg& then, const Arg& otherwise) const {
    return Call("where", {then, otherwise});
  }

  Array operator-() const { return Call("neg"); }
  Array operator~() const { return Call("logical_not"); }
  Array operator+(const Arg& other) const { return Call("add", {other}); }
  Array operator-(const Arg& other) const { return Call("sub", {other}); }
  Array operator*(const Arg& other) const { return Call("mul", {other}); }
  Array operator/(const Arg& other) const { return Call("div", {other}); }
  Array operator<(const Arg& other) const { return Call("lt", {other}); }
  Array operator<=(const Arg& other) const { return Call("le", {other}); }
  Array operator>(const Arg& other) const { return Call("gt", {other}); }
  Array operator>=(const Arg& other) const { return Call("ge", {other}); }
  Array operator&(const Arg& other) const {
    return Call("logical_and", {other});
  }
  Array operator|(const Arg& other) const {
    return Call("logical_or", {other});
  }

 private:
  Type type() const { return emitter_->builder().TypeOf(arg_); }

  Emitter* emitter_;
  Arg arg_;
};

// As a matrix with one row for each item of the batch.
Array Flattened(const Array& x);
// Outside the NumPy interface, an operator that drops axes always leaves one.
Array WithAnAxis(const Array& x);
// `parts` is not empty.
Array Cat(const std::vector<Array>& parts, int64_t axis);

}  // namespace ferry::mxnet

#endif  // FERRY_CORE_FRONTENDS_MXNET_ARRAY_H_
