#include "ferry/tests/support/support.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/value_files.h"
#include "ferry/core/ir/parser.h"
#include "ferry/runtime/testing/onnxruntime.h"
#include "ferry/tools/cli/cli.h"

namespace ferry::test {

testing::Matcher<std::string> Mentions(const std::vector<std::string>& parts) {
  std::vector<testing::Matcher<std::string>> each;
  each.reserve(parts.size());
  for (const std::string& part : parts)
    each.emplace_back(testing::HasSubstr(part));
  return testing::AllOfArray(each);
}

std::string NewPath(std::string_view name) {
  static std::atomic<int> count = 0;
  const std::filesystem::path folder =
      absl::StrCat(testing::TempDir(), "/case", count++);
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  return folder / name;
}

std::string ReadFile(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

std::string WriteFile(std::string_view name, std::string_view content) {
  std::string path = NewPath(name);
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

Program Parse(std::string_view text) {
  absl::StatusOr<Program> program = ParseProgram(text);
  EXPECT_OK(program);
  return program.ok() ? *std::move(program) : Program();
}

Exit Ferry(const std::vector<std::string>& words,
           const Extensions& extensions) {
  std::ostringstream out, err;
  const int code = cli::Execute(words, extensions, out, err);
  return {code, out.str(), err.str()};
}

std::map<std::string, int> OperatorsOf(const Exported& exported) {
  std::map<std::string, int> counts;
  Walk(exported.onnx().program.graph, [&](const Node& node) {
    if (node.arg(0).tensor() == nullptr) ++counts[node.op];
  });
  return counts;
}

std::string OnnxRuntimeLibrary() {
  return runtime::PinnedOnnxRuntime().onnxruntime_library;
}

absl::StatusOr<std::vector<HostTensor>> RunInOnnxRuntime(
    const std::string& path, const std::vector<HostTensor>& inputs) {
  FERRY_ASSIGN_OR_RETURN(
      const auto session,
      runtime::Session::Open(path, runtime::PinnedOnnxRuntime()));
  return session->Run(inputs);
}

std::vector<HostTensor> DataOf(const Tensors& tensors) {
  std::vector<HostTensor> data;
  for (const Tensor& tensor : tensors) {
    EXPECT_OK(tensor);
    data.push_back(tensor.data());
  }
  return data;
}

std::vector<double> Elements(const Tensor& tensor) {
  return DataOf({tensor})[0].ToDoubles();
}

void ExpectClose(const std::vector<HostTensor>& actual,
                 const std::vector<HostTensor>& expected, double tolerance) {
  ASSERT_FALSE(expected.empty());
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_EQ(Type::Of(actual[i]).ToString(), Type::Of(expected[i]).ToString())
        << "output " << i;
    const std::vector<double> got = actual[i].ToDoubles(),
                              wanted = expected[i].ToDoubles();
    for (size_t k = 0; k < got.size(); ++k) {
      if (got[k] == wanted[k]) continue;
      ASSERT_NEAR(got[k], wanted[k], tolerance)
          << "output " << i << ", element " << k;
    }
  }
}

std::vector<HostTensor> Numbered(const std::string& path,
                                 const std::string& prefix) {
  const absl::StatusOr<TensorFile> file = ReadTensorFile(path);
  EXPECT_OK(file);
  std::vector<HostTensor> tensors;
  while (file.ok()) {
    const auto found =
        std::ranges::find(file->tensors, absl::StrCat(prefix, tensors.size()),
                          &NamedTensor::name);
    if (found == file->tensors.end()) break;
    tensors.push_back(found->tensor);
  }
  return tensors;
}

}  // namespace ferry::test
