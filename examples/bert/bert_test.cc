#include "ferry/examples/bert/bert.h"

#include <cstdlib>

#include "ferry/tests/support/support.h"

namespace ferry::examples {
namespace {

void ExpectMatchesPyTorch(const BertConfig& config,
                          const std::string& checkpoint,
                          const std::string& results) {
  const std::string path = test::NewPath();
  const auto exported = ExportBert(config, checkpoint, path);
  ASSERT_OK(exported);
  EXPECT_EQ(exported->backend(), "dynamo");
  EXPECT_EQ(exported->verification()->outcome(), Outcome::kPassed);
  for (const std::string run : {"0", "1"}) {
    const auto outputs =
        test::RunInOnnxRuntime(path, test::Numbered(results, run + ".in."));
    ASSERT_OK(outputs);
    test::ExpectClose(*outputs, test::Numbered(results, run + ".out."), 1e-4);
  }
}

TEST(Bert, MatchesPyTorch) {
  ExpectMatchesPyTorch({.vocabulary = 50,
                        .positions = 20,
                        .width = 8,
                        .heads = 2,
                        .inner_width = 12,
                        .layers = 2},
                       "examples/bert/tiny_weights.safetensors",
                       "examples/bert/tiny.safetensors");
}

// test_pretrained.sh downloads the weights, and runs this.
TEST(Bert, MatchesPretrainedMiniLm) {
  const char* checkpoint = std::getenv("FERRY_MINILM");
  if (checkpoint == nullptr) GTEST_SKIP() << "FERRY_MINILM is not set";
  ExpectMatchesPyTorch({}, checkpoint, "examples/bert/minilm.safetensors");
}

}  // namespace
}  // namespace ferry::examples
