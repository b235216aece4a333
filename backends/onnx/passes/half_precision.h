#ifndef FERRY_BACKENDS_ONNX_PASSES_HALF_PRECISION_H_
#define FERRY_BACKENDS_ONNX_PASSES_HALF_PRECISION_H_

#include <functional>
#include <string>

#include "ferry/backends/onnx_program.h"

namespace ferry::onnx_backend {

// Makes products, convolutions and lookups in large tables work on f16, and
// also the plain arithmetic and data movement between them. Every other
// operator, such as a normalization, softmax, reduction or exponential, stays
// in f32, and so do the model's inputs and outputs.
// A node stays in f32 if it reads a weight for which `stays` is true.
using WeightTest =
    std::function<bool(const std::string& name, const HostTensor& elements)>;
void ConvertToHalf(OnnxProgram& onnx, const WeightTest& stays);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PASSES_HALF_PRECISION_H_
