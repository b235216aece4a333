#ifndef FERRY_CORE_IR_GRAPH_H_
#define FERRY_CORE_IR_GRAPH_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/core/ir/arg.h"
#include "ferry/core/ir/op_name.h"
#include "ferry/core/ir/type.h"

namespace ferry {

// The one operator that every dialect has. Its argument is a tensor.
inline constexpr OpName kConstantOp = "constant";

// Control flow in the ATen dialect.
//   If(condition) has two regions without parameters.
//   Loop(trips, condition, carried...) runs its region until either limit,
//   which may be None, is reached. The region takes (counter, carried...) and
//   returns (condition, carried..., collected...). Collected values are
//   stacked.
inline constexpr OpName kIfOp = "prim::If";
inline constexpr OpName kLoopOp = "prim::Loop";
// Assume(condition, answer): the capture followed a plain `if` on this number
// or tensor, so the rest of the graph is the model only for the same answer.
inline constexpr OpName kAssumeOp = "prim::Assume";

// In an elaborated program:
//   check(condition) must fail at run time unless its condition on sizes, or
//   its 0-d bool tensor, is true;
//   "onnx::DOMAIN::Op" is an ONNX node, to be written as it is.
inline constexpr OpName kCheckOp = "ferry::check";
inline constexpr std::string_view kVerbatimPrefix = "onnx::";

// Where in the author's model a node comes from. Any part may be missing.
struct Location {
  // "net.py:7, in module encoder.0"; empty if nothing is known.
  std::string ToString() const;
  bool operator==(const Location&) const = default;

  std::string file;
  int line = 0;
  std::string code;    // The text of that line.
  std::string module;  // A dotted path from the root module.
};
using LocationPtr = std::shared_ptr<const Location>;

// ToString, then the line's text, each indented on a line of its own; ready to
// append to the first line of an error.
std::string Cite(const LocationPtr& location);

struct Node;

// An SSA value: an output of a node, or a parameter of a block.
struct Value {
  DType dtype() const { return type.dtype; }
  const Shape& shape() const { return type.shape; }
  int rank() const { return type.rank(); }
  // The producer, if it is a node with this operator.
  Node* DefinedBy(const auto& op) const;
  // The contents, if the producer is a constant.
  const HostTensor* constant() const;

  Type type;
  std::string name;  // A hint: printers and writers make it unique.
  Node* producer = nullptr;
};

// A sequence of nodes in execution order. As the region of a node, it may also
// read the values that enclosing blocks define before that node.
struct Block {
  Value* AddParam(Type type, std::string name = "");
  Node* Append(const OpName& op, std::vector<Arg> args,
               const std::vector<Type>& outputs,
               LocationPtr location = nullptr);
  Value* AppendConstant(const HostTensor& tensor, std::string name = "");

  std::vector<std::unique_ptr<Value>> params;
  std::vector<std::unique_ptr<Node>> nodes;
  std::vector<Value*> results;
};

// One operation, of any dialect. ATen nodes have positional and keyword
// arguments; in ONNX nodes these are the inputs and the attributes.
struct Node {
  // `name` is an OpName, or any text.
  bool Is(const auto& name) const { return op == name; }
  Value* output(size_t i = 0) const { return outputs[i].get(); }
  Value* AddOutput(Type type, std::string name = "");
  // None for an argument that is absent.
  const Arg& arg(size_t i) const;
  const Arg& attr(std::string_view name) const;
  Value* input(size_t i = 0) const { return arg(i).value(); }

  // These cover both kinds of argument, but not regions.
  void ForEachLeaf(const std::function<void(const Arg&)>& visit) const;
  void ForEachOperand(const std::function<void(Value*)>& visit) const;
  void ReplaceOperands(const std::function<Value*(Value*)>& replace);

  OpName op;
  std::vector<Arg> args;
  std::vector<NamedArg> attrs;
  std::vector<std::unique_ptr<Value>> outputs;
  std::vector<Block> regions;
  LocationPtr location;
};

Node* Value::DefinedBy(const auto& op) const {
  return producer != nullptr && producer->Is(op) ? producer : nullptr;
}

// Visits the operands of a node, and all that its regions read or return.
void ForEachRead(const Node& node, const std::function<void(Value*)>& visit);

// Visits each node, then the nodes of its regions.
void Walk(const Block& block, const std::function<void(Node&)>& visit);

}  // namespace ferry

#endif  // FERRY_CORE_IR_GRAPH_H_
