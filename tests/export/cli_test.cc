#include <filesystem>

#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using test::Exit;
using test::Ferry;
using test::Mentions;
using test::NewPath;
using test::ReadFile;

constexpr char kCnn[] = "tests/pt2/fixtures/2.13/cnn.pt2";
constexpr char kNested[] = "tests/pt2/fixtures/2.13/nested.pt2";

std::string FirstLine(const std::string& text) {
  return text.substr(0, text.find('\n'));
}

TEST(Cli, WrongUsageExitsWithTwo) {
  const std::string out = NewPath();
  const std::pair<std::vector<std::string>, std::string> cases[] = {
      {{}, "no command"},
      {{"exprot"}, "no command 'exprot'"},
      {{"export", kCnn}, "-o OUT.onnx"},
      {{"export", kCnn, "-o", out, "--opest", "18"}, "--opset"},
      {{"export", kCnn, "-o", out, "--opset=new"}, "'new'"},
      {{"export", kCnn, "-o", out, "--opset=99"}, "not 99"},
      {{"export", kCnn, "-o", out, "--dynamic", "image"}, "INPUT:AXIS=NAME"},
      {{"export", kCnn, "-o", out, "--dynamic", "img:0=n"},
       "the inputs are: image"},
      {{"export", kCnn, "-o", out, "--no-verify", "--device", "cpu"},
       "conflicts with --no-verify"},
      {{"export", kCnn, "-o", out, "--device", "tpu"}, "tpu"},
      {{"export", kCnn, "-o", out, "--input-name=a", "--input-name=b"},
       "2 names for 1 input"},
      {{"export", kCnn, "-o", out, "--output-name", "image"},
       "would be named 'image'"},
      {{"export", kCnn, "-o", kCnn}, "would replace the input"},
  };
  for (const auto& [words, cause] : cases) {
    const Exit exit = Ferry(words);
    EXPECT_EQ(exit.code, 2) << cause;
    EXPECT_THAT(FirstLine(exit.err), Mentions({cause}));
  }
  EXPECT_TRUE(fs::is_empty(fs::path(out).parent_path()));
}

TEST(Cli, GivesTheSameBytesEveryTime) {
  const std::string first = NewPath(), second = NewPath("other name.onnx");
  ASSERT_EQ(Ferry({"export", kCnn, "-o", first}).code, 0);
  ASSERT_EQ(Ferry({"export", "--output=" + second, "--no-verify", kCnn}).code,
            0);
  EXPECT_EQ(ReadFile(first), ReadFile(second));
}

TEST(Cli, RenamesInputsBeforeTheirAxesAreDeclared) {
  const std::string out = NewPath();
  const Exit exit = Ferry({"export", kCnn, "-o", out, "--input-name", "pixels",
                           "--output-name", "a,b", "--dynamic", "pixels:0=n"});
  ASSERT_EQ(exit.code, 0) << exit.err;
  EXPECT_THAT(Ferry({"inspect", out, "--no-graph"}).out,
              Mentions({"input   pixels  f32[n,", "output  a,b "}));
}

TEST(Cli, FailureKeepsTheOlderOutput) {
  const std::string out = test::WriteFile("model.onnx", "older");
  EXPECT_EQ(
      Ferry({"export", "tests/pt2/fixtures/2.13/unsupported.pt2", "-o", out})
          .code,
      1);
  const Exit exit =
      Ferry({"export", kCnn, "-o", out, "--rtol", "0", "--atol", "0"});
  EXPECT_EQ(exit.code, 3) << exit.out;
  EXPECT_EQ(ReadFile(out), "older");
  EXPECT_EQ(std::ranges::distance(
                fs::directory_iterator(fs::path(out).parent_path())),
            1);
}

TEST(Cli, OutputsKeepsOnlyTheInputsThatTheyNeed) {
  const Exit exit =
      Ferry({"export", kNested, "-o", NewPath(), "--outputs", "parts.1"});
  EXPECT_THAT(exit.out, AllOf(Mentions({"extra.ids", "parts.1"}),
                              Not(Mentions({"input   pair.0"}))));
  EXPECT_THAT(
      Ferry({"export", kNested, "-o", NewPath(), "--outputs", "sum"}).err,
      Mentions({"'sum'", "total"}));
}

TEST(Cli, VerifyComparesSeveralDevices) {
  const std::string out = NewPath();
  ASSERT_EQ(Ferry({"export", kCnn, "-o", out, "--no-verify"}).code, 0);
  const Exit exit =
      Ferry({"verify", kCnn, out, "--device", "cpu,cuda-emulated,onnxruntime",
             "--onnxruntime", test::OnnxRuntimeLibrary()});
  EXPECT_EQ(exit.code, 0) << exit.err;
  EXPECT_THAT(exit.out,
              Mentions({"on cpu", "on cuda-emulated", "on onnxruntime",
                        "image_dim0=1", "abs", "rel"}));
}

TEST(Cli, VerifyFindsThatAFileIsAnotherModel) {
  const std::string out = NewPath();
  ASSERT_EQ(
      Ferry({"export", "tests/pt2/fixtures/2.13/gated.pt2", "-o", out}).code,
      0);
  EXPECT_EQ(Ferry({"verify", "tests/pt2/fixtures/2.13/branch.pt2", out}).code,
            3);
}

TEST(Cli, InspectsSourcesAndExports) {
  const std::string out = NewPath();
  ASSERT_EQ(Ferry({"export", kCnn, "-o", out}).code, 0);
  EXPECT_THAT(Ferry({"inspect", kCnn}).out,
              Mentions({"image", "aten::batch_norm"}));
  EXPECT_THAT(Ferry({"inspect", out}).out, Mentions({"image", "Conv"}));
  EXPECT_THAT(Ferry({"ops"}).out, Mentions({"conv2d"}));
}

}  // namespace
}  // namespace ferry
