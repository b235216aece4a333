#ifndef FERRY_BACKENDS_ONNX_KERNEL_TYPES_H_
#define FERRY_BACKENDS_ONNX_KERNEL_TYPES_H_

#include <string_view>

#include "ferry/core/tensor/dtype.h"

namespace ferry::onnx_backend {

// The type in which to run `op` on tensors of `dtype`: that type itself if ONNX
// allows it and ONNX Runtime's CPU provider runs it, or else the nearest such.
DType KernelType(std::string_view op, DType dtype);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_KERNEL_TYPES_H_
