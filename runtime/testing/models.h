// Small models in ONNX's text syntax, for tests.
#ifndef FERRY_RUNTIME_TESTING_MODELS_H_
#define FERRY_RUNTIME_TESTING_MODELS_H_

#include <string>
#include <string_view>
#include <vector>

#include "ferry/runtime/session.h"

namespace ferry::runtime {

// A fresh path in the test's temporary folder.
std::string TemporaryPath(std::string_view suffix = "");

// Writes a model whose text starts at the graph's signature, and may end with
// functions of the domain "local".
std::string WriteModel(std::string_view graph, int opset = 23);

absl::StatusOr<std::vector<HostTensor>> RunModel(
    std::string_view graph, const std::vector<HostTensor>& inputs,
    const SessionOptions& options, const RunOptions& run = {});

HostTensor Floats(const Dims& shape, const std::vector<double>& values);
HostTensor Ints(const Dims& shape, const Dims& values);
// Repeatable numbers in [-2, 2].
HostTensor Noise(DType dtype, const Dims& shape, int seed = 0);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_TESTING_MODELS_H_
