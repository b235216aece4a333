#ifndef FERRY_RUNTIME_ONNXRUNTIME_TRACE_H_
#define FERRY_RUNTIME_ONNXRUNTIME_TRACE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/runtime/engine.h"

namespace ferry::runtime {

// Sums up the JSON of ONNX Runtime's profiler, without the first run. The time
// of a Loop or an If leaves out that of the nodes inside.
absl::StatusOr<OperatorTotals> ReadTrace(std::string_view text);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_ONNXRUNTIME_TRACE_H_
