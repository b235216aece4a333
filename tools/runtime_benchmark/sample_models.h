#ifndef FERRY_TOOLS_RUNTIME_BENCHMARK_SAMPLE_MODELS_H_
#define FERRY_TOOLS_RUNTIME_BENCHMARK_SAMPLE_MODELS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace ferry::benchmark {

// Writes a transformer encoder and a residual convolutional network, with
// random weights, into `folder`, and returns their paths. They are for a host
// to which real models are too large to carry.
absl::StatusOr<std::vector<std::string>> WriteSampleModels(
    const std::string& folder);

}  // namespace ferry::benchmark

#endif  // FERRY_TOOLS_RUNTIME_BENCHMARK_SAMPLE_MODELS_H_
