#ifndef FERRY_TESTS_SUPPORT_SUPPORT_H_
#define FERRY_TESTS_SUPPORT_SUPPORT_H_

// What the end-to-end tests share.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/ferry.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ferry::test {

inline absl::Status StatusIn(const absl::Status& status) { return status; }
inline absl::Status StatusIn(const Tensor& tensor) { return tensor.status(); }
template <typename T>
absl::Status StatusIn(const absl::StatusOr<T>& result) {
  return result.status();
}

// The message of a failed Status, StatusOr or Tensor; "OK" for any other.
template <typename T>
std::string ErrorOf(const T& result) {
  return StatusIn(result).ok() ? "OK" : std::string(StatusIn(result).message());
}

#define ASSERT_OK(result) ASSERT_EQ(::ferry::test::ErrorOf(result), "OK")
#define EXPECT_OK(result) EXPECT_EQ(::ferry::test::ErrorOf(result), "OK")

// Matches a string that has every one of these parts.
testing::Matcher<std::string> Mentions(const std::vector<std::string>& parts);

// A path in a new, empty folder.
std::string NewPath(std::string_view name = "model.onnx");
std::string ReadFile(const std::string& path);
std::string WriteFile(std::string_view name, std::string_view content);

// A program in the text form. A malformed one fails the test.
Program Parse(std::string_view text);

struct Exit {
  int code;
  std::string out, err;
};
Exit Ferry(const std::vector<std::string>& words,
           const Extensions& extensions = {});

// How often each operator occurs, in regions too. Constants are left out.
std::map<std::string, int> OperatorsOf(const Exported& exported);

// The path of the pinned libonnxruntime.
std::string OnnxRuntimeLibrary();
absl::StatusOr<std::vector<HostTensor>> RunInOnnxRuntime(
    const std::string& path, const std::vector<HostTensor>& inputs);

std::vector<HostTensor> DataOf(const Tensors& tensors);
std::vector<double> Elements(const Tensor& tensor);
void ExpectClose(const std::vector<HostTensor>& actual,
                 const std::vector<HostTensor>& expected,
                 double tolerance = 1e-4);

// Compares the file in ONNX Runtime with `model`, run eagerly on `arguments`.
template <typename Model, typename... Arguments>
void ExpectRuns(const std::string& path, const Model& model,
                const Arguments&... arguments) {
  const auto actual = RunInOnnxRuntime(
      path, DataOf(trace::Flatten<true>(std::tuple(arguments...)).tensors));
  ASSERT_OK(actual);
  if constexpr (requires { model.forward(arguments...); }) {
    ExpectClose(*actual,
                DataOf(trace::Flatten(model.forward(arguments...)).tensors));
  } else {
    ExpectClose(*actual, DataOf(trace::Flatten(model(arguments...)).tensors));
  }
}

// The tensors PREFIX0, PREFIX1... of a fixture.
std::vector<HostTensor> Numbered(const std::string& path,
                                 const std::string& prefix);

}  // namespace ferry::test

#endif  // FERRY_TESTS_SUPPORT_SUPPORT_H_
