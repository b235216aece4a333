#include <filesystem>

#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using test::ErrorOf;
using test::Mentions;
using test::NewPath;
using test::OperatorsOf;
using testing::ElementsAre;
using testing::Pair;

TEST(Exported, CanBePrintedOptimizedRunAndSaved) {
  const auto model = [](const Tensor& x) { return x.t().t() + 1; };
  auto exported = Export(model, Inputs(Zeros({1, 2})), "",
                         {.optimize = false, .verify = false});
  ASSERT_OK(exported);
  EXPECT_EQ(exported->verification(), nullptr);
  EXPECT_THAT(exported->ToString(), Mentions({"Transpose"}));
  ASSERT_OK(exported->Optimize());
  EXPECT_THAT(OperatorsOf(*exported), ElementsAre(Pair("Add", 1)));
  EXPECT_THAT(
      exported->Run({{Floats({1, 2}, {1, 2}).data()}})->at(0).ToDoubles(),
      ElementsAre(2, 3));
  ASSERT_OK(exported->Verify());
  EXPECT_EQ(exported->verification()->outcome(), Outcome::kPassed);
  const std::string path = NewPath();
  const auto saved = exported->Save(path);
  ASSERT_OK(saved);
  EXPECT_EQ(saved->bytes, std::filesystem::file_size(path));
}

TEST(Export, OptionsThatConflictAreAnError) {
  const auto error_with = [](const ExportOptions& options) {
    return ErrorOf(Export(nn::ReLU(), Inputs(Zeros({2})), "", options));
  };
  EXPECT_THAT(error_with({.dynamic_shapes = Sizes{kNone},
                          .dynamic_axes = {{"input", {{0, "n"}}}}}),
              Mentions({"both given"}));
  EXPECT_THAT(error_with({.backend = "dynamo", .opset = 17}),
              Mentions({"opsets 18 to 25, not 17"}));
  EXPECT_THAT(error_with({.verify = false, .verification = {.rtol = 1}}),
              Mentions({"verification is off"}));
}

TEST(Export, AutoUsesLegacyForAnOldOpset) {
  const auto exported =
      Export(nn::ReLU(), Inputs(Zeros({2})), "", {.opset = 11});
  ASSERT_OK(exported);
  EXPECT_EQ(exported->backend(), "legacy");
  EXPECT_THAT(exported->warnings(),
              ElementsAre(Mentions({"dynamo failed", "not 11"})));
}

TEST(Export, ShowsBothReasonsIfBothBackendsFail) {
  const Extensions extensions = [] {
    Extensions with;
    with.ReplaceLowering("aten::relu", [](const OperatorCall&) -> Tensors {
      return {Fail("no relu here")};
    });
    return with;
  }();
  const auto model = [](const Tensor& x) { return x.sum() > 0 ? x.relu() : x; };
  EXPECT_THAT(
      ErrorOf(
          Export(model, Inputs(Ones({2})), "", {.extensions = &extensions})),
      Mentions({"no relu here", "dynamo failed", "branches on the value"}));
}

TEST(Export, OnnxShapeInferenceAgreesWithFerrys) {
  const auto model = [](const Tensor& x) { return x.sin().cos(); };
  const auto exported =
      Export(model, Inputs(Ones({2})), NewPath(), {.infer_shapes = true});
  ASSERT_OK(exported);
  EXPECT_THAT(exported->warnings(), testing::IsEmpty());
}

struct Twice : nn::Module {
  nn::Child<nn::Sequential> block =
      Add("block", nn::Sequential(nn::Linear(4, 4), nn::Tanh()));

  Tensor forward(const Tensor& x) const {
    return block(block(x).view({-1, 4}).sin());
  }
};

TEST(Export, KeepsASubmoduleAsAFunction) {
  const Twice model;
  const std::string path = NewPath();
  const auto exported = Export(
      model, Inputs(Randn({2, 3, 4})), path,
      {.dynamic_shapes = Sizes{kNone, kNone, 4}, .keep_modules = {"block"}});
  ASSERT_OK(exported);
  EXPECT_EQ(exported->onnx().functions.size(), 2);
  EXPECT_FALSE(OperatorsOf(*exported).contains("Tanh"));
  test::ExpectRuns(path, model, Randn({3, 5, 4}));
}

TEST(Writer, StoresTiedWeightsOnce) {
  const nn::Embedding table(1000, 8);
  const nn::Linear project(table.weight);
  const std::string path = NewPath();
  ASSERT_OK(Export(
      [&](const Tensor& ids) { return project.forward(table.forward(ids)); },
      Inputs(Ints({1, 2}, {3, 4})), path));
  EXPECT_LT(std::filesystem::file_size(path), 33'000);
}

TEST(Writer, MovesWeightsToADataFileOnRequest) {
  const nn::Linear model(64, 64);
  const std::string path = NewPath();
  ASSERT_OK(
      Export(model, Inputs(Randn({1, 64})), path, {.external_data = true}));
  EXPECT_LT(std::filesystem::file_size(path), 2000);
  EXPECT_GE(std::filesystem::file_size(path + ".data"), 64 * 64 * 4);
  test::ExpectRuns(path, model, Randn({1, 64}));
}

TEST(Writer, RecordsSourceFilesOnlyOnRequest) {
  const auto model = [](const Tensor& x) { return x.sin(); };
  for (const bool asked : {false, true}) {
    const std::string path = NewPath();
    ASSERT_OK(
        Export(model, Inputs(Ones({2})), path, {.source_locations = asked}));
    EXPECT_EQ(test::ReadFile(path).find("export_test.cc") != std::string::npos,
              asked);
  }
}

}  // namespace
}  // namespace ferry
