#ifndef FERRY_BACKENDS_ONNX_EMITTER_H_
#define FERRY_BACKENDS_ONNX_EMITTER_H_

#include <functional>
#include <initializer_list>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ferry/backends/onnx/dialect.h"
#include "ferry/shapes/shape_env.h"

namespace ferry::onnx_backend {

using Attributes = std::vector<NamedArg>;
using Inputs = std::initializer_list<Arg>;

// A copy in which the attribute `name` is `value`. None leaves it out.
Attributes WithAttribute(Attributes attributes, std::string name, Arg value);

// Appends typed nodes of the ONNX dialect to a block.
class Emitter {
 public:
  Emitter(const ShapeEnv& sizes, int opset) : sizes_(sizes), opset_(opset) {}

  int opset() const { return opset_; }
  const ShapeEnv& sizes() const { return sizes_; }
  bool Knows(const Condition& cond) const { return sizes_.Proves(cond); }

  // Has the export declare that none of these sizes is 0. Returns whether it
  // could: not if the example has a 0 there, or if the data decides the size.
  bool DeclareNotEmpty(const Shape& sizes);
  const std::vector<Condition>& declared() const { return declared_; }
  // Has the export warn of a loss, such as "Conv on f64 in f32".
  void NoteLostPrecision(std::string what) { losses_.insert(std::move(what)); }
  const std::set<std::string>& losses() const { return losses_; }

  Block& block() const { return *block_; }
  // Returns the block that it replaces.
  Block* SwitchTo(Block* block) { return std::exchange(block_, block); }
  void set_location(LocationPtr location) { location_ = std::move(location); }

  Node* Append(const OpName& op, std::vector<Arg> inputs,
               const std::vector<Type>& types, Attributes attributes = {});
  // The same, giving the outputs.
  std::vector<Value*> Multi(const OpName& op, std::vector<Arg> inputs,
                            const std::vector<Type>& types,
                            Attributes attributes = {});
  Value* Op(const OpName& op, Inputs inputs, const Type& type,
            Attributes attributes = {});
  // For an operator whose result has the type of its first input.
  Value* Like(const OpName& op, Inputs inputs, Attributes attributes = {});
  // For one whose result has that shape, and is bool.
  Value* Test(const OpName& op, Inputs inputs);
  // The operands of these three broadcast. `op` is arithmetic, logic, Less or
  // Equal for the first, and Max or Min for the second.
  Value* Zip(const OpName& op, Value* a, Value* b);
  Value* Extreme(const OpName& op, Value* a, Value* b);
  // The same without Max and Min.
  Value* ExtremeByComparing(const OpName& op, Value* a, Value* b);
  Value* Where(Value* condition, Value* a, Value* b);
  Shape Broadcast(const Shape& a, const Shape& b) const;

  Value* Constant(const HostTensor& tensor);
  Value* Scalar(double value, DType dtype);
  // These may be symbolic: i64[] and i64[n].
  Value* Int(const Expr& value);
  Value* Ints(const Shape& values);

  // A copy of `x`, which must have an axis, that no runtime fuses across.
  Value* Apart(Value* x);
  Value* Cast(Value* x, DType dtype);
  Value* Reshape(Value* x, const Shape& shape);
  Value* Expand(Value* x, const Shape& shape);
  Value* Transpose(Value* x, const Dims& order);
  Value* SwapAxes(Value* x, int64_t a, int64_t b);
  // ONNX's own Reshape, in a form that takes a size of 0 literally. `vector`
  // computes sizes as an i64[n].
  Value* ReshapeNode(Value* x, const Shape& shape,
                     const std::function<Value*(const Shape&)>& vector);
  // 0, step, 2 * step, ...: `count` numbers.
  Value* Range(const Expr& count, const Expr& step = 1);
  // These two pass axes as an input or as an attribute, as the opset requires.
  Value* Reduce(const OpName& op, Value* x, const Dims& axes, bool keep);
  Value* WithAxes(const OpName& op, Value* x, const Dims& axes,
                  const Type& type, Attributes attributes = {});
  Value* Slice(Value* x, int64_t axis, const Expr& start, const Expr& end,
               const Expr& step, const Expr& count);
  std::vector<Value*> Split(Value* x, int64_t axis, const Shape& sizes);

 private:
  const ShapeEnv& sizes_;
  int opset_;
  Block* block_ = nullptr;
  LocationPtr location_;
  std::vector<Condition> declared_;
  std::set<std::string> losses_;
};

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_EMITTER_H_
