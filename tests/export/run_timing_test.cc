// `ferry run --repeat`.

#include <string>

#include "ferry/core/io/value_files.h"
#include "ferry/runtime/testing/models.h"
#include "ferry/runtime/testing/onnxruntime.h"
#include "ferry/runtime/testing/openvino.h"
#include "ferry/tests/support/support.h"

namespace ferry::test {
namespace {

using ::testing::ContainsRegex;

auto RunDenseLayer(const std::vector<std::string>& flags) {
  const std::string inputs = NewPath() + ".npz";
  const std::vector<ValueInfo> names = {{"x"}};
  const std::vector<HostValue> values = {runtime::Floats({1, 2}, {1, 2})};
  EXPECT_OK(WriteValues(inputs, names, values));
  std::vector<std::string> words = {
      "run",
      runtime::WriteModel(R"((float[1,2] x) => (float[1,2] y)
          <float[2,2] w = {1, 2, 3, 4}> { p = MatMul(x, w)  y = Relu(p) })",
                          21),
      "--inputs", inputs};
  words.insert(words.end(), flags.begin(), flags.end());
  return Ferry(words);
}

TEST(Repeat, PrintsTimesAndAProfileOnEachDevice) {
  const std::pair<std::vector<std::string>, std::string> cases[] = {
      {{"--device=cpu"}, "MatMul\\+Relu"},
      {{"--device=cuda-emulated"}, "Relu"},
      {{"--device=onnxruntime", "--onnxruntime",
        runtime::PinnedOnnxRuntime().onnxruntime_library},
       "MatMul"},
      {{"--device=openvino", "--openvino",
        runtime::PinnedOpenVino().openvino_library},
       "[A-Za-z]+"}};
  for (auto [flags, row] : cases) {
    flags.emplace_back("--repeat=12");
    const auto result = RunDenseLayer(flags);
    EXPECT_EQ(result.code, 0) << result.err;
    EXPECT_THAT(result.out, Mentions({"y: f32[1,2]", "Timed 12 runs: median ",
                                      "as the mean of 10 more runs"}));
    EXPECT_THAT(result.out,
                ContainsRegex("\n  " + row + " +1 +[0-9.]+ +[0-9.]+%\n"));
  }
}

TEST(Repeat, IsOffUnlessGivenAndNeedsARun) {
  EXPECT_THAT(RunDenseLayer({}).out, testing::Not(Mentions({"Timed"})));
  for (const char* flag : {"--repeat=0", "--repeat=1000001"}) {
    const auto result = RunDenseLayer({flag});
    EXPECT_EQ(result.code, 2);
    EXPECT_THAT(result.err, Mentions({"--repeat must be from 1 to 1000000"}));
  }
}

}  // namespace
}  // namespace ferry::test
