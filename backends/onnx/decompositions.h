#ifndef FERRY_BACKENDS_ONNX_DECOMPOSITIONS_H_
#define FERRY_BACKENDS_ONNX_DECOMPOSITIONS_H_

// Operators spelled out in simpler ones, for an opset or a runtime that lacks
// them.

#include <cstdint>

#include "ferry/backends/onnx/formula.h"

namespace ferry::onnx_backend {

Value* SpellOutGelu(Emitter& e, Value* x, bool by_tanh);
// Normalizes over `axis` and all later axes. `bias` may be null.
Value* SpellOutNormalization(Emitter& e, Value* x, int64_t axis, Value* weight,
                             Value* bias, double epsilon);
// Raises integers to a power that is not negative.
Value* PowerBySquaring(Emitter& e, Value* x, int64_t exponent);
// 1, 0 or -1; and 0 for NaN.
Value* SignByComparing(Emitter& e, Value* x);
// Zeroes one side of a diagonal of the last two axes.
Value* Triangle(Emitter& e, Value* x, const Expr& diagonal, bool upper);
// The mask, of the shape [queries, keys], that hides from each query the keys
// after it.
Value* CausalMask(Emitter& e, const Shape& shape, DType dtype);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_DECOMPOSITIONS_H_
