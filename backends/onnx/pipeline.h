#ifndef FERRY_BACKENDS_ONNX_PIPELINE_H_
#define FERRY_BACKENDS_ONNX_PIPELINE_H_

#include <string_view>

#include "ferry/backends/stages.h"

namespace ferry::onnx_backend {

// An error unless `opset` lies between `first` and the last that Ferry writes.
absl::Status CheckOpset(std::string_view backend, int first, int opset);

// `preparation`, and then the passes from primitives to a graph that can be
// written for this target. Null stands for `portable`. The target must outlive
// the list.
backends::Stages ThenToOnnx(backends::Stages preparation, const Target* target);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PIPELINE_H_
