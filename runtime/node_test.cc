// Runs the node tests that ONNX publishes, on each device under test.
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>

#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/value_files.h"
#include "ferry/runtime/session.h"
#include "ferry/runtime/testing/devices.h"
#include "gtest/gtest.h"

namespace ferry::runtime {
namespace {

namespace fs = std::filesystem;

// They must be refused as unsupported, never answered wrongly.
constexpr std::string_view kUnsupported[] = {
    // Strings.
    "test_equal_string",
    "test_regex_full_match",
    "test_string",
    "test_strnormalizer",
    // Operators on text and encoded images.
    "test_image_decoder",
    "test_tfidfvectorizer",
    // The domains for classical machine learning and for training.
    "test_ai_onnx_ml",
    "test_adagrad",
    "test_adam",
    "test_momentum",
    "test_nesterov",
    // Operators, or forms of them, that opset 11 no longer has.
    "test_scan9",
    "test_scan_sum",
    "test_scatter_with",
    "test_upsample",
};

// What they expect is one draw of NumPy's generator.
constexpr std::string_view kRandom[] = {"test_bernoulli",
                                        "test_training_dropout"};

bool IsAmong(std::span<const std::string_view> prefixes,
             std::string_view name) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) {
    return name.starts_with(prefix);
  });
}

// FERRY_NODE_TEST names the model of any one of them.
std::vector<fs::path> NodeTests() {
  const char* const sample = std::getenv("FERRY_NODE_TEST");
  if (sample == nullptr) return {};
  std::vector<fs::path> tests(
      fs::directory_iterator(fs::path(sample).parent_path().parent_path()), {});
  std::erase_if(tests, [](const fs::path& test) {
    return IsAmong(kRandom, test.filename().string());
  });
  std::ranges::sort(tests);
  return tests;
}

absl::Status RunNodeTest(const fs::path& test, const std::string& device) {
  FERRY_ASSIGN_OR_RETURN(
      const auto session,
      Session::Open(test / "model.onnx", {.device = device, .threads = 1}));
  const fs::path data = test / "test_data_set_0";
  FERRY_ASSIGN_OR_RETURN(const auto inputs,
                         ReadValues(data, session->inputs()));
  FERRY_ASSIGN_OR_RETURN(const auto got, session->RunValues(inputs));
  FERRY_ASSIGN_OR_RETURN(const auto want,
                         ReadValues(data, session->outputs(), "output"));
  for (size_t i = 0; i < want.size(); ++i) {
    const double relative = IsHalf(session->outputs()[i].dtype) ? 0x1p-6 : 1e-3;
    const std::string difference = Difference(got[i], want[i], relative, 1e-5);
    if (!difference.empty())
      return absl::DataLossError(session->outputs()[i].name + ": " +
                                 difference);
  }
  return absl::OkStatus();
}

TEST(NodeTests, PassOrAreRefusedForAKnownReason) {
  const std::vector<fs::path> tests = NodeTests();
  ASSERT_GT(tests.size(), 1700);
  for (const std::string& device : DevicesUnderTest()) {
    int passed = 0;
    for (const fs::path& test : tests) {
      const absl::Status status = RunNodeTest(test, device);
      ASSERT_FALSE(absl::IsUnavailable(status)) << status;
      const std::string name = test.filename();
      if (IsAmong(kUnsupported, name) ? !absl::IsUnimplemented(status)
                                      : !status.ok()) {
        ADD_FAILURE() << name << " on " << device << ": " << status;
      }
      if (status.ok()) ++passed;
    }
    std::cout << device << " passes " << passed << " of " << tests.size()
              << " node tests\n";
  }
}

}  // namespace
}  // namespace ferry::runtime
