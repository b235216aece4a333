#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_SIDE_BY_SIDE_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_SIDE_BY_SIDE_H_

#include <cstddef>
#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "ferry/backends/onnx/quantize/samples.h"
#include "ferry/core/eval/stepper.h"

namespace ferry::quantize {

// Runs of one program on many batches, which advance together. Only one is in
// memory at a time.
class SideBySide {
 public:
  // Both arguments must outlive this.
  SideBySide(const Program& program, const std::vector<Batch>& batches)
      : program_(program), batches_(batches), stepper_(program) {}

  // Brings each run to the node at `end`, and shows `value` as dense f32,
  // unless no later node reads it. `end` must not fall from call to call.
  absl::Status Visit(size_t end, const Value* value,
                     const std::function<void(const HostTensor&)>& see);

 private:
  const Program& program_;
  const std::vector<Batch>& batches_;
  eval::Stepper stepper_;
  std::vector<eval::PausedRun> runs_;
};

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_SIDE_BY_SIDE_H_
