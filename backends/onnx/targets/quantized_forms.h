#ifndef FERRY_BACKENDS_ONNX_TARGETS_QUANTIZED_FORMS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_QUANTIZED_FORMS_H_

// What the rows about quantization ask of a node, and the other forms that they
// give it. None changes a code's distance from its zero point.

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend {

// A DequantizeLinear of constant codes, named "weight", with the operands
// "codes", "scale" and "zero".
Pattern DequantizedWeight();
// `weight`, or a Transpose of it named "turned".
Pattern MaybeTransposed(const Pattern& weight);
// A copy of the root with `weight` in the place of that of the two patterns.
Value* WithWeight(Emitter& e, const Match& m, Value* weight);

// Whether `x` is a DequantizeLinear, perhaps behind nodes that runtimes move
// such a one across.
bool IsDequantized(const Value& x);
// Whether these are signed bytes of which two products with unsigned ones can
// exceed 16 bits. Without VNNI, x86 saturates that sum.
bool MaySaturate(const Value& codes);
// The bytes of a constant, each plus `offset`, as `dtype`.
Value* ShiftedCodes(Emitter& e, const Value* constant, int offset, DType dtype);

// A scale or a zero point of a QuantizeLinear or a DequantizeLinear, as f32 in
// a shape that broadcasts against its first input.
Formula SpreadParameter(Emitter& e, const Node& node, Value* parameter);
// The node's result by plain arithmetic.
Value* QuantizeByArithmetic(Emitter& e, const Node& node);
Value* DequantizeByArithmetic(Emitter& e, const Node& node);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_TARGETS_QUANTIZED_FORMS_H_
