#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <sstream>

#include "ferry/tests/support/support.h"
#include "ferry/tools/cli/progress.h"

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
      {{"export", kCnn, "-o"}, "-o needs a value"},
      {{"export", kCnn, "-o", out, "--no-verify=1"}, "takes no value"},
      {{"export", kCnn, "-o", out, "--ops", "18"}, "has no flag --ops"},
      {{"export", kCnn, "-o" + out, "--output=other"}, "given twice"},
      {{"export", "-o", out, "--", kCnn, "--state"}, "1 file, not 2"},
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

TEST(Cli, InspectsAModelThatHasANameAndItsOwnOperator) {
  const CustomOperator twice = {
      "my::twice",
      [](const OperatorCall& call) -> Tensors { return {call.tensor(0) * 2}; }};
  Extensions extensions;
  extensions.AddOperator(twice);
  extensions.AddModel("doubler", [&](const std::string&) {
    return Trace([&](const Tensor& x) { return twice({x})[0]; },
                 Inputs(Zeros({2})));
  });
  const Exit exit = Ferry({"inspect", "doubler"}, extensions);
  EXPECT_THAT(exit.out, AllOf(Mentions({"a source model", "my::twice"}),
                              Not(Mentions({"not supported"}))))
      << exit.err;
}

TEST(Cli, AdviceAboutTorchExportIsOnlyForItsFiles) {
  const auto error = [](const std::string& path) {
    return Ferry({"export", path, "-o", NewPath()}).err;
  };
  EXPECT_THAT(error("tests/pt2/fixtures/2.13/unsupported.pt2"),
              Mentions({"run_decompositions"}));
  EXPECT_THAT(
      error(test::WriteFile(
          "model", "graph(%x: f32[2]) { %y = aten::odd(%x) return %y }")),
      AllOf(Mentions({"aten::odd"}), Not(Mentions({"run_decompositions"}))));
}

TEST(Cli, NamesWhatIsWrongWithAProgramInText) {
  const std::pair<std::string, std::string> cases[] = {
      {"graph(%x: f32[?]) { return %x }", "the input x is f32[?]"},
      {"graph(%x: f32[4294967296, 4294967296]) { return %x }", "too large"},
      {"graph(%x: f32[n=-1]) { return %x }", "a size is negative"},
      {"size n max 4 assume n > 9 graph() { return }", "cannot hold"},
      {"size n guard m > 1 graph() { return }", "m is not declared"},
      {"graph(%x: f32[2]) { prim::Assume(m > 1, True) return %x }",
       "m is not declared"},
      {R"(graph(%x: f32[1], %c: bool[]) {
            %y = prim::If(%c) region() {
              %z = aten::unsqueeze_(%x, 0)
              return %c
            } region() { return %c }
            return %x, %y
          })",
       "unsqueeze_ on a tensor from outside"},
  };
  for (const auto& [text, cause] : cases) {
    const Exit exit =
        Ferry({"export", test::WriteFile("model", text), "-o", NewPath()});
    EXPECT_EQ(exit.code, 1) << text;
    EXPECT_THAT(FirstLine(exit.err), Mentions({cause}));
  }
  EXPECT_THAT(
      Ferry({"verify",
             test::WriteFile("model", "graph() { %x = constant() return %x }"),
             NewPath()})
          .err,
      Mentions({"malformed"}));
}

// Lets a test wait until something is drawn.
class Terminal : public std::stringbuf {
 public:
  void WaitFor(const std::string& text) {
    std::unique_lock lock(mutex_);
    flushed_.wait(lock, [&] { return shown_.ends_with(text); });
  }

 private:
  int sync() override {
    const std::lock_guard lock(mutex_);
    shown_ = str();
    flushed_.notify_all();
    return 0;
  }

  std::mutex mutex_;
  std::condition_variable flushed_;
  std::string shown_;
};

TEST(Progress, ShowsEachStageOnOneLineAndErasesIt) {
  Terminal terminal;
  std::ostream stream(&terminal);
  cli::Progress progress(stream, "reading", std::chrono::milliseconds(1));
  terminal.WaitFor(" s] reading");
  progress.Show(std::string(200, 'w'));
  terminal.WaitFor(" s] " + std::string(64, 'w'));
  progress.End();
  EXPECT_THAT(terminal.str(),
              AllOf(testing::EndsWith("\r\033[K"), Not(Mentions({"\n"}))));
}

TEST(Progress, IsQuietAboutShortWork) {
  std::ostringstream terminal;
  cli::Progress(terminal, "reading", std::chrono::hours(1)).End();
  EXPECT_EQ(terminal.str(), "");
}

}  // namespace
}  // namespace ferry
