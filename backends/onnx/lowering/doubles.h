#ifndef FERRY_BACKENDS_ONNX_LOWERING_DOUBLES_H_
#define FERRY_BACKENDS_ONNX_LOWERING_DOUBLES_H_

#include <string_view>

#include "ferry/backends/onnx/lowering/formula.h"

namespace ferry::onnx_backend {

// The ONNX function `op` of a tensor. Where ONNX Runtime has it only for f32,
// an f64 tensor keeps its precision through other operators.
Formula Function(std::string_view op, const Formula& x);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_LOWERING_DOUBLES_H_
