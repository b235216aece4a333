// A model, prepared for running: names are slots, and operators are looked up.
#ifndef FERRY_RUNTIME_INTERPRETER_PLAN_H_
#define FERRY_RUNTIME_INTERPRETER_PLAN_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ferry/core/tensor/value_info.h"
#include "ferry/runtime/ops/epilogue.h"
#include "ferry/runtime/ops/operators.h"

namespace onnx {
class FunctionProto;
class NodeProto;
class OpSchema;
}  // namespace onnx

namespace ferry::runtime {

// The place of a value in the frame of its routine.
using Slot = int;
inline constexpr Slot kOmitted = -1;

// How deeply subgraphs and function calls may nest.
inline constexpr int kMaxDepth = 64;

struct Step;
class TypeRules;

struct Graph {
  std::vector<Slot> inputs, outputs;
  std::vector<ValueInfo> declared_outputs;
  std::vector<std::pair<Slot, Tensor>> constants;
  std::vector<Step> steps;
  std::vector<Slot> leftovers;  // What it defines and no step releases.
};

// The main graph or a function body. Subgraphs share the frame of their
// routine.
struct Routine {
  Graph graph;
  int frame_size = 0;
  std::shared_ptr<const onnx::FunctionProto> source;  // Steps point into it.
};

// The steps right after a product, of which each alone reads the one before:
// an Add for each addend, and then the activation.
struct Followers {
  std::vector<Slot> addends;
  std::optional<kernels::UnaryFunction> activation;
};

struct Step {
  enum class Kind : uint8_t {
    kOperator,
    kIf,
    kLoop,
    kScan,
    kStandardFunction,
    kLocalFunction
  };

  Kind kind = Kind::kOperator;
  Node node;
  std::vector<Slot> inputs, outputs;
  std::vector<Slot> releases;  // The values that no later step reads.
  std::vector<Slot> reusable;  // Those of them that it may overwrite.
  Followers followers;
  std::map<std::string, Graph> subgraphs;
  const Operator* op = nullptr;
  const TypeRules* type_rules = nullptr;

  // What a function's body is made from, when the step first runs.
  const onnx::NodeProto* proto = nullptr;
  const onnx::OpSchema* schema = nullptr;
  int opset = 0;
  // A standard function's body may depend on the types and shapes of its
  // inputs, which `body_key` spells out.
  std::unique_ptr<Routine> body;
  Dims body_key;
};

// "node 'name' (OpType)".
std::string LabelOf(const Node& node);
// Its name or, if it has none, that of its first output.
const std::string& NameOf(const Node& node);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_INTERPRETER_PLAN_H_
