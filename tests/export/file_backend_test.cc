#include <filesystem>

#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using test::Exit;
using test::Mentions;
using test::ReadFile;

// Writes each primitive with its type, and runs a file as if it held one Neg.
struct Listing : FileBackend {
  std::string_view name() const override { return "listing"; }
  std::vector<std::string> companions() const override { return {".extra"}; }
  absl::StatusOr<Primitives> Convert(
      const Program& source, const BackendOptions& options) const override {
    return Prepare(source, policy, options);
  }
  absl::Status Write(const Program& primitives,
                     OutputFiles& files) const override {
    for (const auto& node : primitives.graph.nodes)
      files.Append(node->op + " " + node->output()->type.ToString() + "\n");
    files.Append("of " + files.name(), suffix);
    return written;
  }
  absl::StatusOr<std::vector<HostTensor>> Run(
      const std::string& path,
      std::span<const HostTensor> inputs) const override {
    if (!runs) return FileBackend::Run(path, inputs);
    EXPECT_THAT(ReadFile(path + ".extra"), Mentions({"of model"}));
    return std::vector{(-Tensor(inputs[0])).data()};
  }

  SizePolicy policy = SizePolicy::kProve;
  std::string suffix = ".extra";
  absl::Status written;
  bool runs = false;
};

class OtherFormat : public testing::Test {
 protected:
  Exit ExportText(std::string_view body, std::vector<std::string> flags = {}) {
    Extensions extensions;
    extensions.AddBackend(std::make_shared<Listing>(backend_));
    extensions.AddModel("source", [&](const std::string&) {
      Program source = test::Parse(body);
      source.examples = {Randn({2, 3}).data()};
      return source;
    });
    flags.insert(flags.begin(),
                 {"export", "source", "--backend=listing", "-o", path_});
    return test::Ferry(flags, extensions);
  }

  void ExpectUntouched() const {
    EXPECT_EQ(ReadFile(path_), "older");
    EXPECT_EQ(std::ranges::distance(
                  fs::directory_iterator(fs::path(path_).parent_path())),
              1);
  }

  static constexpr std::string_view kNeg =
      "graph(%x: f32[2, 3]) { %y = aten::neg(%x) return %y }";
  Listing backend_;
  const std::string path_ = test::WriteFile("model", "older");
};

TEST_F(OtherFormat, GetsPrimitivesWithSymbolicShapesAndNoWrites) {
  const Exit exit = ExportText(
      "graph(%x: f32[n=2, 3]) { %y = aten::cat([%x, %x]) %dead = aten::sin(%x) "
      "%same = aten::relu_(%y) return %y }",
      {"--json"});
  ASSERT_EQ(exit.code, 0) << exit.err;
  EXPECT_EQ(ReadFile(path_),
            "ferry::cat f32[2*n, 3]\naten::relu f32[2*n, 3]\n");
  EXPECT_EQ(ReadFile(path_ + ".extra"), "of model");
  EXPECT_THAT(exit.out, Mentions({R"("backend":"listing","opset":null)",
                                  "cannot run what it writes"}));
}

TEST_F(OtherFormat, ChoosesItsSizePolicy) {
  constexpr std::string_view kSqueeze =
      "graph(%x: f32[n=2, 3]) { %a = aten::neg(%x) %y = aten::squeeze(%a, 0) "
      "return %y }";
  EXPECT_EQ(ExportText(kSqueeze).code, 1);
  ExpectUntouched();
  backend_.policy = SizePolicy::kFollowExample;
  const Exit exit = ExportText(kSqueeze);
  EXPECT_EQ(exit.code, 0);
  EXPECT_THAT(exit.err, Mentions({"right only where n"}));
}

TEST_F(OtherFormat, IsComparedWithTheSourceBeforeItIsPublished) {
  EXPECT_EQ(ExportText(kNeg, {"--strict"}).code, 1);
  backend_.runs = true;
  EXPECT_EQ(
      ExportText("graph(%x: f32[2, 3]) { %y = aten::abs(%x) return %y }").code,
      3);
  EXPECT_THAT(
      ExportText("graph(%x: f32[n=2, 3]) { %y = aten::neg(%x) return %y }",
                 {"--strict"})
          .err,
      Mentions({"other sizes than the example's"}));
  ExpectUntouched();
  const Exit exit = ExportText(kNeg, {"--strict"});
  EXPECT_EQ(exit.code, 0) << exit.err;
  EXPECT_THAT(exit.out, Mentions({"1 node, listing backend",
                                  "on listing, in 1 trial: passed"}));
}

TEST_F(OtherFormat, LeavesTheOlderFileAfterAnyFailure) {
  backend_.written = absl::UnknownError("out of ink");
  EXPECT_THAT(ExportText(kNeg).err, Mentions({"out of ink"}));
  backend_ = {};
  backend_.suffix = "/../other";
  EXPECT_THAT(ExportText(kNeg).err, Mentions({"not among its companions"}));
  backend_ = {};
  EXPECT_THAT(ExportText(kNeg, {"--precision=fp16"}).err,
              Mentions({"does not write ONNX, so it cannot take a precision"}));
  ExpectUntouched();

  fs::create_directory(path_ + ".extra");
  EXPECT_THAT(ExportText(kNeg).err, Mentions({"not a regular file"}));
  EXPECT_EQ(ReadFile(path_), "older");
}

TEST_F(OtherFormat, DoesNotReplaceAnInputWithACompanion) {
  fs::copy_file(path_, path_ + ".extra");
  EXPECT_THAT(ExportText(kNeg, {"--params", path_ + ".extra"}).err,
              Mentions({"would replace the input"}));
}

TEST(Primitives, AreListedWithTheNamesOfTheirArguments) {
  EXPECT_THAT(test::Ferry({"ops", "--primitives"}).out,
              Mentions({"ferry::softmax(Tensor self, int axis, bool log)\n"}));
  const auto primitives = Prepare(
      test::Parse(
          "graph(%x: f32[2, 3]) { %y = aten::softmax(%x, -1) return %y }"),
      SizePolicy::kProve);
  ASSERT_OK(primitives);
  const Node& softmax = *primitives->program.graph.results[0]->producer;
  EXPECT_EQ(ArgumentOf(softmax, "axis").AsInt(), 1);
  EXPECT_TRUE(ArgumentOf(softmax, "dim").is_none());
}

}  // namespace
}  // namespace ferry
