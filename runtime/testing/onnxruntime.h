#ifndef FERRY_RUNTIME_TESTING_ONNXRUNTIME_H_
#define FERRY_RUNTIME_TESTING_ONNXRUNTIME_H_

#include "ferry/runtime/session.h"

namespace ferry::runtime {

// Selects the pinned ONNX Runtime among a test's runfiles:
//   Session::Open(path, PinnedOnnxRuntime())
SessionOptions PinnedOnnxRuntime();

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_TESTING_ONNXRUNTIME_H_
