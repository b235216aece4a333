#ifndef FERRY_RUNTIME_OPENVINO_ENGINE_H_
#define FERRY_RUNTIME_OPENVINO_ENGINE_H_

#include <memory>

#include "ferry/core/io/onnx_file.h"
#include "ferry/runtime/engine.h"

namespace ferry::runtime {

// Runs the model in f32 on the CPU plugin of an OpenVINO that is loaded now.
absl::StatusOr<std::unique_ptr<Engine>> OpenOpenVino(
    const ModelFile& model, const SessionOptions& options);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPENVINO_ENGINE_H_
