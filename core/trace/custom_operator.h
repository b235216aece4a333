#ifndef FERRY_CORE_TRACE_CUSTOM_OPERATOR_H_
#define FERRY_CORE_TRACE_CUSTOM_OPERATOR_H_

// Operators and lowerings that users write with the Tensor API.

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ferry/core/trace/tensor.h"

namespace ferry {

// The arguments of one call. An accessor that finds another kind of argument
// fails the call.
class OperatorCall {
 public:
  // Finds an argument by position, or by name. A built-in operator's arguments
  // have both, with their defaults filled in.
  struct Key {
    // NOLINTBEGIN(google-explicit-constructor)
    Key(int position) : position(position) {}
    Key(const char* name) : name(name) {}
    // NOLINTEND(google-explicit-constructor)
    Key(int position, std::string_view name) : position(position), name(name) {}

    int position = -1;
    std::string_view name;
  };

  OperatorCall(std::string op, std::vector<Operand> args,
               std::vector<Keyword> keywords)
      : op_(std::move(op)),
        args_(std::move(args)),
        keywords_(std::move(keywords)) {}

  // None if there is no such argument.
  Operand operand(const Key& key) const;
  bool has(const Key& key) const { return operand(key).traced() != nullptr; }

  Tensor tensor(const Key& key, Here here = {}) const;  // Undefined for None.
  Tensors tensors(const Key& key, Here here = {}) const;
  SymInt size(const Key& key, Here here = {}) const;
  // These need a value that is known at export.
  double number(const Key& key, Here here = {}) const;
  std::string text(const Key& key, Here here = {}) const;

  // For a replacement lowering: the results of the operator as Ferry builds it.
  // They serve as `like` of OnnxOp, or to decline a variant.
  Tensors builtin(Here here = {}) const;

  // For Ferry's own use.
  void set_builtin(std::function<Tensors()> builtin) {
    builtin_ = std::move(builtin);
  }

 private:
  Tensor WrongKind(const Key& key, std::string_view wanted, Here here) const;

  std::string op_;
  std::vector<Operand> args_;
  std::vector<Keyword> keywords_;
  std::function<Tensors()> builtin_;
};

// It may be called with tensors that have types but no values.
using OperatorRule = std::function<Tensors(const OperatorCall&)>;

// An operator such as mylib::swish. `compute` is what it means: verification
// runs it, and the export is made of it unless a lowering replaces that.
struct CustomOperator {
  // In a traced model, this is one node.
  Tensors operator()(const std::vector<Operand>& args,
                     const std::vector<Keyword>& keywords = {},
                     Here here = {}) const;

  std::string name;
  OperatorRule compute;
};

// For lowerings only: one ONNX node, "Softmax" or "com.microsoft::Gelu",
// written as it is given. Its outputs have the types and shapes of `like`.
Tensors OnnxOp(std::string_view op, const Tensors& inputs, const Tensors& like,
               const std::vector<Keyword>& attributes = {}, Here here = {});

}  // namespace ferry

#endif  // FERRY_CORE_TRACE_CUSTOM_OPERATOR_H_
