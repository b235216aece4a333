#ifndef FERRY_CORE_OPS_BUILDER_H_
#define FERRY_CORE_OPS_BUILDER_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ferry/core/ir/program.h"
#include "ferry/core/ops/failure.h"
#include "ferry/core/ops/size_policy.h"
#include "ferry/core/ops/val.h"

namespace ferry::ops {

struct Operator;

// Appends operators to a program, as primitives with inferred types. The first
// failure sticks: later calls add nothing and return placeholders.
class Builder {
 public:
  // `program` must outlive the builder.
  explicit Builder(Program& program)
      : program_(program), policy_(program), block_(&program.graph) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  // Calls any operator, by a name that `FindOperator` knows. Gives a value, a
  // number, a list of them, or None. Unless the operator is a view, its results
  // share memory with nothing.
  Arg Apply(std::string_view op, std::span<const Arg> args,
            std::span<const NamedArg> keywords = {});
  Val Call(std::string_view op, std::initializer_list<Arg> args);
  // The tensor that `results` is, or has at `index`.
  Val Result(const Arg& results, size_t index = 0);

  Val Constant(const HostTensor& tensor, std::string name = "");
  // A number or a value as a tensor of this type.
  Val Tensor(const Arg& arg, DType dtype);
  // A value as it is, or a number as a value that still promotes as a number.
  Val ValueOf(const Arg& arg);
  Val Full(const Shape& shape, const Arg& fill, DType dtype);
  // 0, 1, ..., count - 1.
  Val Iota(const Expr& count, DType dtype = DType::kI64);

  // A size that only the data determines.
  Expr NewSize(std::string_view stem, Range range = Range::AtLeast(0));
  // The one element of an integer tensor, as a size.
  Expr SizeFrom(const Val& integer, std::string_view stem = "item",
                Range range = {});
  Expr Simplify(const Expr& expr) const { return sizes().Simplify(expr); }
  // For shortcuts: false only means "not proved".
  bool Knows(const Condition& cond) const { return sizes().Proves(cond); }
  // These two are explained in size_policy.h. `problem` words the error.
  void Require(const Condition& cond, std::string_view problem);
  bool Choose(const Condition& cond);
  bool AssumeIfGuarded(const Condition& cond) {
    return policy_.AssumeIfGuarded(cond);
  }
  // A size that the graph's structure depends on, such as that of a kernel.
  int64_t Fix(const Expr& size);
  // The number of results that an operator gives. A graph has a fixed number.
  int64_t FixCount(const Expr& count);

  void RequireEqual(const Shape& a, const Shape& b, std::string_view what);
  Shape Broadcast(const Shape& a, const Shape& b);
  // `axis` as an index from the front; 0 after an error.
  int64_t Axis(int64_t axis, int64_t rank);

  // Returns `holds`, and fails with `problem` if it does not.
  bool Check(bool holds, std::string_view problem);
  Val Fail(std::string_view problem);
  Val Unsupported(std::string_view variant);
  void Fail(Failure failure);
  bool ok() const { return !failure_; }
  // Its cause names the outermost operator.
  const std::optional<Failure>& failure() const { return failure_; }
  Val Placeholder() { return {this, &placeholder_}; }

  Program& program() const { return program_; }
  ShapeEnv& sizes() const { return program_.sizes; }
  Block& block() const { return *block_; }
  // Appends to `block` from now on. Returns the block that it replaces.
  Block* SwitchTo(Block* block) { return std::exchange(block_, block); }
  const LocationPtr& location() const { return location_; }
  void set_location(LocationPtr location) { location_ = std::move(location); }

 private:
  Arg Run(const Operator& row, std::vector<Arg> args);
  Arg Emit(const Operator& row, std::vector<Arg> args);
  Arg WriteBack(const Arg& self, const Arg& result);
  Arg Unshared(const Arg& results, size_t first_new_node);
  Val Flag(const Condition& cond);
  void CheckAtRunTime(const Condition& cond);

  Program& program_;
  SizePolicy policy_;
  Block* block_;
  LocationPtr location_;
  std::string_view outermost_;  // Empty between calls.
  std::optional<Failure> failure_;
  Value placeholder_{.type = {DType::kF32}};
};

// Whether the outputs of this primitive may share memory with its first
// operand.
bool IsView(const Node& node);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_BUILDER_H_
