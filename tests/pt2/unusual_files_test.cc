// What torch.export.save writes besides ordinary graphs and plain samples.

#include "ferry/tests/fuzz/archives.h"
#include "ferry/tests/support/saved_cases.h"
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using testing::ElementsAre;

std::string NewestFixture(const std::string& name) {
  return "tests/pt2/fixtures/2.13/" + name + ".pt2";
}

std::string Repacked(const fuzz::Entries& entries) {
  return test::WriteFile("model.pt2", fuzz::Zip(entries));
}

TEST(Pt2Samples, TensorsAreFoundInClassesThatFerryDoesNotKnow) {
  const auto source = LoadModel(NewestFixture("annotated_samples"));
  ASSERT_OK(source);
  ASSERT_EQ(source->examples.size(), 3);
  EXPECT_THAT(source->examples[0].ToInts(), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(source->examples[1].ToInts(), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(source->examples[2].ToInts(), ElementsAre(1, 1, 1, 1));
}

TEST(Pt2Samples, OnesThatCannotBeReadAreMadeUp) {
  fuzz::Entries entries = fuzz::Unzip(NewestFixture("cnn"));
  entries.at("cnn/data/sample_inputs/model.pt") = "not a pickle";
  for (const std::string& path :
       {Repacked(entries), NewestFixture("fake_cuda")}) {
    const test::Exit exit =
        test::Ferry({"export", path, "-o", test::NewPath()});
    EXPECT_EQ(exit.code, 0) << exit.err;
    EXPECT_THAT(exit.out, test::Mentions({"passed", "inputs are made up"}));
  }
}

TEST(Pt2Archive, WithoutAGraphIsDescribedByWhatItHolds) {
  fuzz::Entries entries = fuzz::Unzip(NewestFixture("cnn"));
  ASSERT_EQ(entries.erase("cnn/models/model.json"), 1);
  const std::string error = test::ErrorOf(LoadModel(Repacked(entries)));
  EXPECT_THAT(error, test::Mentions({"no graph", "raises an error"}));
  EXPECT_THAT(error, testing::Not(testing::HasSubstr("AOTInductor")));
  entries["cnn/data/aotinductor/model/kernel.so"] = "code";
  EXPECT_THAT(test::ErrorOf(LoadModel(Repacked(entries))),
              test::Mentions({"no graph", "AOTInductor"}));
}

TEST(Pt2Outputs, StringsAreLeftOutAndNumbersStay) {
  const auto source = LoadModel(NewestFixture("constants"));
  ASSERT_OK(source);
  EXPECT_THAT(OutputNames(*source), ElementsAre("y", "count", "sum"));
}

TEST(Pt2Outputs, GradientsAreNamedAfterTheirParameters) {
  const std::string model = NewestFixture("gradients");
  EXPECT_THAT(OutputNames(LoadModel(model).value()),
              ElementsAre("output", "grad.gain"));
  const Tensor x = Randn({2, 3});
  const auto outputs =
      test::RunInOnnxRuntime(test::ExportFile(model, {}), test::DataOf({x}));
  ASSERT_OK(outputs);
  test::ExpectClose(*outputs,
                    test::DataOf({(x * x).sum(), (x * x).sum(0) * 2}));
}

TEST(Pt2Operators, ACustomOneThatWritesIsNamed) {
  EXPECT_THAT(test::Refusal(NewestFixture("mutating")),
              test::Mentions({"mylib::increment writes", "increment(y)",
                              "mutates_args=()"}));
}

TEST(Pt2Operators, AChangeOfShapeAfterAConversionThatMayNotCopyIsRefused) {
  EXPECT_THAT(test::Refusal(NewestFixture("same_or_copy")),
              test::Mentions({"to(memory_format=...)", "rows.transpose_(0, 1)",
                              "copy=True"}));
}

TEST(Pt2Operators, ForwardModeNeedsDecompositions) {
  EXPECT_THAT(test::Refusal(NewestFixture("jvp")),
              test::Mentions(
                  {"forward-mode", "run_decompositions()", "torch.func.jvp("}));
}

TEST(Pt2Vmap, ExamplesShareRandomNumbersOnlyIfAsked) {
  const auto outputs =
      test::RunInOnnxRuntime(test::ExportFile(NewestFixture("vmap_random"), {}),
                             test::DataOf({Randn({2, 4})}));
  ASSERT_OK(outputs);
  const auto row = [&](size_t output, int64_t i) {
    return (*outputs)[output].Slice(0, i, 1).ToDoubles();
  };
  EXPECT_EQ(row(0, 0), row(0, 1));
  EXPECT_NE(row(1, 0), row(1, 1));
}

}  // namespace
}  // namespace ferry
