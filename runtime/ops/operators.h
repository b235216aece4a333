// The operators that have an implementation here. The interpreter runs control
// flow itself, and other operators by the function bodies that define them.
#ifndef FERRY_RUNTIME_OPS_OPERATORS_H_
#define FERRY_RUNTIME_OPS_OPERATORS_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "ferry/runtime/ops/call.h"

namespace ferry::runtime {

// Where an operator runs when the device is not the host.
enum class Placement : uint8_t {
  kDevice,
  kSizesOnHost,  // On the host if its inputs are short vectors that are there.
  kHost,         // It has no kernels, which the run's report says.
};

// What the interpreter may do with an operator on the CPU.
enum class Trait : uint8_t {
  kNone,
  kProduct,      // Offer it an epilogue.
  kElementwise,  // Let its one kernel overwrite an input.
};

struct Operator {
  std::string_view name;
  Values (*run)(Call&);
  Placement placement = Placement::kDevice;
  Trait trait = Trait::kNone;
  // If it says so, the node is left to the operator's function body.
  bool (*declines)(const Node&) = nullptr;
};

// Null if there is none. Outside ONNX's default domain, the name is
// "DOMAIN::Op".
const Operator* FindOperator(std::string_view name);

// One table for each file.
using Operators = std::span<const Operator>;
Operators AttentionOperators();
Operators ContribAttentionOperators();
Operators ContribLayerOperators();
Operators ContribQuantizedOperators();
Operators ConvolutionOperators();
Operators DetectionOperators();
Operators ElementwiseOperators();
Operators GeneratorOperators();
Operators HostOperators();
Operators IndexingOperators();
Operators MatrixOperators();
Operators NormalizationOperators();
Operators PoolingOperators();
Operators QuantizationOperators();
Operators RearrangingOperators();
Operators RecurrentOperators();
Operators ReductionOperators();
Operators ResizingOperators();
Operators SequenceOperators();
Operators ShapeOperators();
Operators SignalOperators();

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_OPERATORS_H_
