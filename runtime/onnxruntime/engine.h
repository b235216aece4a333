#ifndef FERRY_RUNTIME_ONNXRUNTIME_ENGINE_H_
#define FERRY_RUNTIME_ONNXRUNTIME_ENGINE_H_

#include <memory>

#include "ferry/core/io/onnx_file.h"
#include "ferry/runtime/engine.h"

namespace ferry::runtime {

// Runs the model on the CPU provider of a libonnxruntime that is loaded now.
absl::StatusOr<std::unique_ptr<Engine>> OpenOnnxRuntime(
    const ModelFile& model, const SessionOptions& options);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_ONNXRUNTIME_ENGINE_H_
