#include "ferry/runtime/testing/models.h"

#include <unistd.h>

#include <fstream>
#include <random>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "gtest/gtest.h"
#include "onnx/defs/parser.h"

namespace ferry::runtime {

std::string TemporaryPath(std::string_view suffix) {
  static int count = 0;
  return absl::StrCat(testing::TempDir(), "ferry-", getpid(), "-", count++,
                      suffix);
}

std::string WriteModel(std::string_view graph, int opset) {
  const std::string text = absl::StrCat(
      R"(<ir_version: 11, opset_import: ["local": 1, "com.microsoft": 1, "": )",
      opset, "]> test ", graph);
  onnx::ModelProto model;
  const auto parsed = onnx::OnnxParser::Parse(model, text.c_str());
  EXPECT_TRUE(parsed.IsOK()) << parsed.ErrorMessage();
  std::string path = TemporaryPath(".onnx");
  std::ofstream(path) << model.SerializeAsString();
  return path;
}

absl::StatusOr<std::vector<HostTensor>> RunModel(
    std::string_view graph, const std::vector<HostTensor>& inputs,
    const SessionOptions& options, const RunOptions& run) {
  FERRY_ASSIGN_OR_RETURN(const auto session,
                         Session::Open(WriteModel(graph), options));
  return session->Run(inputs, run);
}

HostTensor Floats(const Dims& shape, const std::vector<double>& values) {
  return HostTensor::FromDoubles(DType::kF32, shape, values);
}
HostTensor Ints(const Dims& shape, const Dims& values) {
  return HostTensor::FromInts(DType::kI64, shape, values);
}

HostTensor Noise(DType dtype, const Dims& shape, int seed) {
  std::mt19937 random(seed);
  std::vector<double> values(CountElements(shape).value_or(0));
  for (double& value : values) value = random() * 0x1p-30 - 2;
  return HostTensor::FromDoubles(dtype, shape, values);
}

}  // namespace ferry::runtime
