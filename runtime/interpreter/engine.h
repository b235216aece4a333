#ifndef FERRY_RUNTIME_INTERPRETER_ENGINE_H_
#define FERRY_RUNTIME_INTERPRETER_ENGINE_H_

#include <memory>

#include "ferry/core/io/onnx_file.h"
#include "ferry/runtime/engine.h"

namespace ferry::runtime {

// Runs the model node by node on "cpu", "cuda" or "cuda-emulated".
absl::StatusOr<std::unique_ptr<Engine>> OpenInterpreter(
    ModelFile model, const SessionOptions& options);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_INTERPRETER_ENGINE_H_
