#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/ir/printer.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/tests/support/saved_cases.h"
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using test::ErrorOf;
using test::Ferry;
using test::Mentions;
using test::NewPath;
using testing::ElementsAre;

std::string Fixture(const std::string& name) {
  return "tests/pt2/fixtures/" + name;
}

std::vector<std::string> AllCases() {
  std::vector<std::string> cases;
  for (const std::string version : {"2.6/", "2.8/", "2.13/"}) {
    for (const char* name :
         {"branch", "cnn", "derived", "nested", "tied", "writes"})
      cases.push_back(version + name);
  }
  for (const std::string name :
       {"autocast", "backward", "cached", "counter", "gated", "map", "memory",
        "scan", "selected", "strides", "view_or_copy", "while_loop"})
    cases.push_back("2.13/" + name);
  for (const std::string name :
       {"associative_scan", "constants", "effects", "foreach", "jvp_decomposed",
        "stacking_while", "vmap_axes", "vmap_ensemble", "vmap_in_branch",
        "vmap_mask", "wrappers", "writing_regions"})
    cases.push_back("2.13/" + name);
  return cases;
}

class Pt2Case : public testing::TestWithParam<std::string> {
 protected:
  static void ExpectMatchesPyTorch(const ExportOptions& options) {
    auto source = LoadModel(Fixture(GetParam() + ".pt2"));
    ASSERT_OK(source);
    const std::string path = NewPath(), results = Fixture(GetParam() + ".npz");
    const auto exported = Export(*std::move(source), path, options);
    ASSERT_OK(exported);
    EXPECT_EQ(exported->verification()->outcome(), Outcome::kPassed)
        << exported->verification()->ToString();
    for (const std::string run : {"0", "1", "2"}) {
      const auto outputs =
          test::RunInOnnxRuntime(path, test::Numbered(results, run + ".in."));
      ASSERT_OK(outputs);
      test::ExpectClose(*outputs, test::Numbered(results, run + ".out."));
    }
  }
};

TEST_P(Pt2Case, MatchesPyTorchWithDynamo) {
  ExpectMatchesPyTorch({.backend = "dynamo",
                        .verification = {.devices = {"cpu", "cuda-emulated"}}});
}

TEST_P(Pt2Case, MatchesPyTorchUnoptimizedWithExternalData) {
  ExpectMatchesPyTorch({.optimize = false, .external_data = true});
}

TEST_P(Pt2Case, MatchesPyTorchWithLegacy) {
  ExpectMatchesPyTorch({.backend = "legacy", .opset = 13});
}

TEST_P(Pt2Case, TextFormReadsBack) {
  const auto source = LoadModel(Fixture(GetParam() + ".pt2"));
  ASSERT_OK(source);
  const PrintOptions whole = {.max_elements = INT64_MAX};
  const std::string text = Print(*source, whole);
  EXPECT_EQ(Print(test::Parse(text), whole), text);
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Pt2Case, testing::ValuesIn(AllCases()),
                         [](const auto& info) {
                           return AsSizeName(info.param);
                         });

TEST(Pt2, NestedInputsAndOutputsAreNamedByPath) {
  const auto source = LoadModel(Fixture("2.6/nested.pt2"));
  ASSERT_OK(source);
  EXPECT_THAT(
      source->inputs.LeafPaths(),
      ElementsAre("pair.0", "pair.1", "extra.gate", "extra.ids", "unused"));
  EXPECT_THAT(OutputNames(*source), ElementsAre("total", "parts.0", "parts.1"));
}

TEST(Pt2, DynamicNamesAnAxisAndThoseDerivedFromIt) {
  const test::Exit exit = Ferry({"export", Fixture("2.13/derived.pt2"), "-o",
                                 NewPath(), "--dynamic", "short:0=n"});
  EXPECT_THAT(exit.out, Mentions({"f32[n]", "f32[2*n + 1]", "n <= 64"}));
}

std::vector<std::string> SizesOf(const std::string& name,
                                 const DeclaredShapes& shapes = {}) {
  auto source = LoadModel(Fixture("2.13/" + name + ".pt2"));
  EXPECT_OK(source);
  EXPECT_OK(DeclareDynamic(shapes, source.value()));
  return DeclaredSizes(
      Exported::Convert(*std::move(source), {}).value().onnx().program);
}

TEST(Pt2, ACacheMayBeEmpty) {
  EXPECT_THAT(SizesOf("cached"), ElementsAre("past_dim0 + x_dim0 <= 32"));
  EXPECT_THAT(
      SizesOf("cached", {.axes = {{"mask", 0, Expr::Symbol("total")}}}),
      ElementsAre("total == past_dim0 + x_dim0", "past_dim0 + x_dim0 <= 32"));
}

TEST(Pt2, RuntimeAssertsCheckSizesThatAreTied) {
  const std::string path =
      test::ExportFile(Fixture("2.13/cached.pt2"), {"--runtime-asserts"});
  const auto run = [&](int64_t mask) {
    return ErrorOf(test::RunInOnnxRuntime(
        path, test::DataOf({Randn({1, 4}), Randn({mask}), Randn({0, 4})})));
  };
  EXPECT_EQ(run(1), "OK");
  EXPECT_THAT(run(2), Mentions({"assert: mask_dim0 == past_dim0 + x_dim0"}));
}

TEST(Pt2, AViewOrCopyLeavesSizeOneDeclared) {
  EXPECT_THAT(SizesOf("view_or_copy"), ElementsAre("x_dim0 <= 64"));
}

TEST(Pt2, TheModelsOwnQuestionsAboutSmallSizesAreDeclared) {
  EXPECT_THAT(SizesOf("asks"), ElementsAre("y_dim0 >= 4", "x_dim0 >= 2"));
  EXPECT_THAT(Ferry({"export", Fixture("2.13/asks.pt2"), "-o", NewPath(),
                     "--range", "x_dim0=1:8"})
                  .err,
              Mentions({"only where the model does the same at x_dim0 == 1"}));
}

TEST(Pt2, StorageWithGapsCannotBeRead) {
  EXPECT_THAT(test::Refusal(Fixture("2.13/gaps.pt2")),
              Mentions({"memory that the tensor skips", "as_strided"}));
}

TEST(Pt2, AChangeToATransposedInputIsKept) {
  const std::string path =
      test::ExportFile(Fixture("2.13/strides.pt2"), {"--state"});
  const std::string results = Fixture("2.13/strides.npz");
  const auto outputs =
      test::RunInOnnxRuntime(path, test::Numbered(results, "2.in."));
  ASSERT_OK(outputs);
  std::vector<HostTensor> expected = test::Numbered(results, "2.out.");
  expected.push_back(expected.back());
  test::ExpectClose(*outputs, expected);
}

TEST(Pt2, UnsupportedOperatorsAreListedAtOnce) {
  const test::Exit exit =
      Ferry({"export", Fixture("2.13/unsupported.pt2"), "-o", NewPath()});
  EXPECT_EQ(exit.code, 1);
  EXPECT_THAT(exit.err, testing::StartsWith(
                            "error: 2 unsupported operators: "
                            "aten::rrelu_with_noise_backward, mylib::swish\n"));
  EXPECT_THAT(
      exit.err,
      Mentions({"mylib::swish, 2 uses", "in module inner",
                "return torch.ops.aten.rrelu_with_noise_backward(x, x, x"}));
}

TEST(Pt2, FixedSizeCannotBeDeclaredDynamic) {
  const test::Exit exit = Ferry({"export", Fixture("2.13/fixed.pt2"), "-o",
                                 NewPath(), "--dynamic", "x:0=batch"});
  EXPECT_EQ(exit.code, 1);
  EXPECT_THAT(exit.err, Mentions({"batch == 3", "return x.view(12)",
                                  "Declare x:0 static"}));
}

TEST(Pt2, MutationThatIsNotKeptIsNamed) {
  EXPECT_THAT(
      Ferry({"export", Fixture("2.13/counter.pt2"), "-o", NewPath()}).err,
      Mentions({"warning", "x, total in place"}));
}

TEST(Pt2, MutatedStateCanBecomeInputsAndOutputs) {
  const std::string path = NewPath();
  const test::Exit exit =
      Ferry({"export", Fixture("2.13/counter.pt2"), "-o", path, "--state"});
  EXPECT_EQ(exit.err, "");
  EXPECT_THAT(exit.out, Mentions({"input   total", "next.x", "next.total"}));
  const Tensor x = Randn({2, 4}), total = Randn({4}),
               next_total = total + x.sum(0);
  const auto outputs = test::RunInOnnxRuntime(path, test::DataOf({x, total}));
  ASSERT_OK(outputs);
  test::ExpectClose(*outputs,
                    test::DataOf({x * 2 + next_total, x * 2, next_total}));
}

TEST(Pt2, FilesThatAreNoModelAreNamedForWhatTheyAre) {
  const auto error_for = [](std::string_view content) {
    return ErrorOf(LoadModel(test::WriteFile("model.pt2", content)));
  };
  const std::string whole = test::ReadFile(Fixture("2.13/cnn.pt2"));
  EXPECT_THAT(ErrorOf(LoadModel(Fixture("2.13/state_dict.pt"))),
              Mentions({"state dict", "torch.export.save"}));
  EXPECT_THAT(ErrorOf(LoadModel(Fixture("2.13/without_data.pt2"))),
              Mentions({"weights have no data", "meta device"}));
  EXPECT_THAT(ErrorOf(LoadModel(Fixture("2.13/cnn.npz"))), Mentions({".npz"}));
  EXPECT_THAT(ErrorOf(LoadModel("tests/nn/fixtures/modules.safetensors")),
              Mentions({"safetensors"}));
  EXPECT_THAT(error_for(whole.substr(0, whole.size() / 2)),
              Mentions({"truncated"}));
  EXPECT_THAT(error_for(""), Mentions({"empty"}));
  EXPECT_THAT(error_for("version https://git-lfs.github.com/spec/v1\n"),
              Mentions({"git lfs pull"}));
}

TEST(Pt2, KeptModuleHasItsCallSignature) {
  auto source = LoadModel(Fixture("2.13/gated.pt2"));
  ASSERT_OK(source);
  const std::string path = NewPath(), results = Fixture("2.13/gated.npz");
  const auto exported =
      Export(*std::move(source), path, {.keep_modules = {"block"}});
  ASSERT_OK(exported);
  ASSERT_EQ(exported->onnx().functions.size(), 1);
  // The body uses `value` first, but the signature is (gate, value).
  const std::string& op = exported->onnx().functions[0].op;
  const auto& nodes = exported->onnx().program.graph.nodes;
  const auto call = std::ranges::find(nodes, op, &Node::op);
  ASSERT_NE(call, nodes.end());
  EXPECT_EQ((*call)->input(0)->producer->op, "Sin");
  EXPECT_EQ((*call)->input(1)->producer->op, "Cos");
  const auto outputs =
      test::RunInOnnxRuntime(path, test::Numbered(results, "2.in."));
  ASSERT_OK(outputs);
  test::ExpectClose(*outputs, test::Numbered(results, "2.out."));

  EXPECT_THAT(Ferry({"export", Fixture("2.13/gated.pt2"), "-o", path,
                     "--keep-module", "blok"})
                  .err,
              Mentions({"no module 'blok'", "block"}));
}

}  // namespace
}  // namespace ferry
