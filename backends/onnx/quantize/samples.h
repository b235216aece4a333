#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_SAMPLES_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_SAMPLES_H_

// Turns a file of calibration samples into inputs of a program.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/io/tensor_file.h"
#include "ferry/core/ir/program.h"

namespace ferry::quantize {

// The inputs of one run. They stay in their file, in its types.
struct Batch {
  // In memory, and in the program's types.
  std::vector<HostTensor> Load(const Program& program) const;

  std::vector<HostTensor> stored;
  int64_t samples = 1;
};

int64_t CountSamples(const std::vector<Batch>& batches);

// Each tensor holds one input's samples along the input's own first axis, or
// whole inputs along one more. Each error names the input. `warnings` gets the
// tensors that the program does not take.
absl::StatusOr<std::vector<Batch>> SplitSamples(
    const TensorFile& file, const Program& program,
    std::vector<std::string>& warnings);

// Moves evenly spread batches, one in `one_in` but at least one, to the result.
// A single batch stays, and the result is empty.
std::vector<Batch> HoldOut(size_t one_in, std::vector<Batch>& batches);

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_SAMPLES_H_
