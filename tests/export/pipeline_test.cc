#include <filesystem>
#include <fstream>

#include "ferry/rewrite.h"
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
namespace ob = onnx_backend;
using test::ErrorOf;
using test::Exit;
using test::Ferry;
using test::Mentions;
using test::NewPath;
using test::ReadFile;
using testing::AllOf;
using testing::ElementsAre;
using testing::Not;

constexpr char kCnn[] = "tests/pt2/fixtures/2.13/cnn.pt2";

absl::Status Idle(OnnxProgram&) { return absl::OkStatus(); }

absl::Status SinBecomesCos(OnnxProgram& model) {
  Walk(model.program.graph, [](Node& node) {
    if (node.Is("Sin")) node.op = "Cos";
    if (node.Is("aten::sin")) node.op = "aten::cos";
  });
  return absl::OkStatus();
}

// The passes that a differing export of a small model is blamed on.
std::vector<std::string> Blamed(const Extensions& extensions,
                                const std::string& target = "portable") {
  const auto model = [](const Tensor& x) {
    return (x.t().t() * 1).sin() + x.call("erf", {});
  };
  Report report;
  const auto exported =
      Export(model, Inputs(Randn({2, 3})), NewPath(),
             {.extensions = &extensions, .report = &report, .target = target});
  EXPECT_TRUE(IsDifference(exported.status())) << exported.status();
  if (!report.verification) return {};
  for (const std::string& pass : report.verification->passes_at_fault) {
    EXPECT_THAT(ErrorOf(exported), Mentions({"\n  pass    ", pass}));
    EXPECT_THAT(report.ToJson(),
                Mentions({"\"passes_at_fault\":[", "\"" + pass + "\""}));
  }
  return report.verification->passes_at_fault;
}

TEST(Blame, NamesTheFirstPassThatCausesADifference) {
  for (const PassPlace& place : {PassPlace{.before = "lower"},
                                 {.after = "simplify"},
                                 {.after = "materialize-sizes"},
                                 {}}) {
    Extensions extensions;
    extensions.AddPass("harmless", Idle, {.after = "elaborate"});
    extensions.AddPass("culprit", SinBecomesCos, place);
    extensions.AddPass("accomplice", SinBecomesCos);
    EXPECT_THAT(Blamed(extensions), ElementsAre("culprit"));
  }
}

TEST(Blame, NamesTheWorkaroundsForAWrongRow) {
  ob::Target target = ob::PortableTarget();
  target.name = "wrong";
  target.workarounds.push_back(
      {.pattern = ob::Op(ob::kSin, {"x"}),
       .rewrite = [](ob::Emitter&, const ob::Match& m) { return m["x"]; }});
  Extensions extensions;
  extensions.AddTarget(target);
  EXPECT_THAT(Blamed(extensions, "wrong"), ElementsAre("workarounds"));
}

TEST(Blame, NamesElaborationForAWrongDecomposition) {
  Extensions extensions;
  extensions.ReplaceLowering("aten::sin",
                             [](const OperatorCall& call) -> Tensors {
                               return {call.tensor("self").cos()};
                             });
  EXPECT_THAT(Blamed(extensions), ElementsAre("elaborate"));
}

TEST(Blame, ListsTheRequiredPassesThatItCannotTellApart) {
  Extensions extensions;
  extensions.ReplaceLowering("aten::sin", [](const OperatorCall& call) {
    return OnnxOp("Cos", {call.tensor("self")}, {call.tensor("self")});
  });
  EXPECT_THAT(Blamed(extensions), AllOf(testing::Contains("elaborate"),
                                        Not(testing::Contains("simplify"))));
}

TEST(Passes, APlaceThatDoesNotExistIsAUsageErrorThatListsTheOthers) {
  for (const auto& [place, cause] :
       std::vector<std::pair<PassPlace, std::string>>{
           {{.after = "simplfy"},
            "beside 'simplfy'; the passes are: elaborate, functionalize"},
           {{.after = "mine"}, "beside 'mine'"},
           {{.before = "elaborate"}, "cannot run before elaborate"},
           {{.before = "lower", .after = "simplify"}, "names two places"}}) {
    Extensions extensions;
    extensions.AddPass("mine", Idle, place);
    const Exit exit = Ferry({"export", kCnn, "-o", NewPath()}, extensions);
    EXPECT_EQ(exit.code, 2);
    EXPECT_THAT(exit.err, Mentions({cause}));
  }
}

TEST(Targets, AnUnknownOrRepeatedNameIsAUsageError) {
  EXPECT_THAT(Ferry({"export", kCnn, "-o", NewPath(), "--target=tpu"}).err,
              Mentions({"no target 'tpu'; the targets are: portable"}));
  Extensions extensions;
  extensions.AddTarget(ob::PortableTarget());
  const Exit exit = Ferry({"export", kCnn, "-o", NewPath()}, extensions);
  EXPECT_EQ(exit.code, 2);
  EXPECT_THAT(exit.err, Mentions({"'portable' is taken"}));
}

TEST(DumpPasses, WritesTheGraphAfterEachAndReplacesOnlyItsOwnFiles) {
  const fs::path folder = NewPath("new/passes");
  ASSERT_EQ(
      Ferry({"export", kCnn, "-o", NewPath(), "--dump-passes", folder}).code,
      0);
  EXPECT_THAT(ReadFile(folder / "00-source.txt"), Mentions({"aten::conv2d("}));
  EXPECT_THAT(ReadFile(folder / "01-elaborate.txt"),
              Mentions({"ferry::conv("}));
  EXPECT_THAT(ReadFile(folder / "08-simplify.txt"), Mentions({" Conv("}));
  EXPECT_THAT(
      ReadFile(folder / "passes.txt"),
      testing::ContainsRegex("outline-modules.txt +[0-9]+ nodes, unchanged"));

  std::ofstream(folder / "99-notes.txt") << "mine";
  ASSERT_EQ(Ferry({"export", kCnn, "-o", NewPath(), "--no-optimize",
                   "--dump-passes", folder})
                .code,
            0);
  EXPECT_FALSE(fs::exists(folder / "08-simplify.txt"));
  EXPECT_EQ(ReadFile(folder / "99-notes.txt"), "mine");
}

TEST(DumpPasses, KeepsWhatCameBeforeAFailureAndTakesAnyName) {
  Extensions extensions;
  extensions.AddPass("../up and away", Idle, {.after = "lower"});
  extensions.AddPass("refuse",
                     [](OnnxProgram&) { return absl::UnknownError("no"); },
                     {.before = "simplify"});
  const fs::path folder = NewPath("passes");
  EXPECT_EQ(Ferry({"export", kCnn, "-o", NewPath(), "--dump-passes", folder},
                  extensions)
                .code,
            1);
  EXPECT_TRUE(fs::exists(folder / "06----up-and-away.txt"));
}

TEST(DumpPasses, RefusesAFolderWhoseIndexIsTheUsers) {
  const fs::path index = test::WriteFile("passes.txt", "passes.txt is mine");
  EXPECT_THAT(Ferry({"export", kCnn, "-o", NewPath(), "--dump-passes",
                     index.parent_path()})
                  .err,
              Mentions({"is not from an earlier dump"}));
  EXPECT_THAT(
      Ferry({"export", kCnn, "-o", NewPath(), "--dump-passes", index}).err,
      Mentions({"cannot make the folder"}));
  EXPECT_EQ(ReadFile(index), "passes.txt is mine");
}

}  // namespace
}  // namespace ferry
