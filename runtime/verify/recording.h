#ifndef FERRY_RUNTIME_VERIFY_RECORDING_H_
#define FERRY_RUNTIME_VERIFY_RECORDING_H_

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/runtime/options.h"

namespace ferry::verify {

// One run of one ONNX node that has outputs.
struct Step {
  std::string name, op;
  std::vector<std::string> input_names, output_names;
  std::vector<std::optional<HostTensor>> outputs;
};

// Every value that an ONNX model computed on one input, but for large weights
// that it has dequantized.
struct Recording {
  static Recording Of(ModelFile& file, std::span<const HostTensor> inputs,
                      const runtime::SessionOptions& options);

  // The last step before `before` that gives this value.
  std::optional<size_t> Producer(const std::string& value,
                                 size_t before = SIZE_MAX) const;
  // What that step gave, or else the model's input of this name. Null if none.
  const HostTensor* Find(const std::string& value,
                         size_t before = SIZE_MAX) const;

  std::vector<Step> steps;
  std::map<std::string, std::vector<size_t>> producers;
  std::map<std::string, HostTensor> inputs;
  // If the run failed, the last step is the node that did, without outputs.
  absl::Status status;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_RECORDING_H_
