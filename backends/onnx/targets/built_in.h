#ifndef FERRY_BACKENDS_ONNX_TARGETS_BUILT_IN_H_
#define FERRY_BACKENDS_ONNX_TARGETS_BUILT_IN_H_

// The targets besides `portable`. Each is in the folder of its name.

#include "ferry/backends/onnx/targets/target.h"

namespace ferry::onnx_backend {

const Target& OnnxRuntimeTarget();
const Target& OpenVinoTarget();
const Target& TensorRtTarget();
const Target& WebTarget();

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_TARGETS_BUILT_IN_H_
