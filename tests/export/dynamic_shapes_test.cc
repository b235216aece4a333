#include "ferry/core/ir/declared_sizes.h"
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using test::ErrorOf;
using test::Mentions;
using test::NewPath;
using testing::ElementsAre;

auto Example() {
  return Inputs(Named("x", Zeros({3, 32})),
                Named("past", Tensors{Zeros({3, 7}), Zeros({3, 7})}));
}

// The types of the inputs, or the error.
std::string Declared(const DynamicShapes& shapes) {
  const auto source = Trace([](const Tensor& x, const Tensors&) { return x; },
                            Example(), shapes);
  if (!source.ok()) return ErrorOf(source);
  std::string types;
  for (const auto& input : source->graph.params)
    types += ToString(input->shape());
  return types;
}

TEST(DynamicShapes, TreeMirrorsTheInputs) {
  const Dim n("n");
  EXPECT_EQ(Declared({}), "[3, 32][3, 7][3, 7]");
  EXPECT_EQ(Declared({{"x", Sizes{kNone, 32}}}), "[x_dim0, 32][3, 7][3, 7]");
  EXPECT_EQ(Declared({{"past", Sizes{n, 2 * n + 1}}}),
            "[3, 32][n, 2*n + 1][n, 2*n + 1]");
  EXPECT_EQ(Declared({{"past.1", Axes{{-1, n}}}}), "[3, 32][3, 7][3, n]");
  EXPECT_EQ(
      Declared(ShapeList{Sizes{n, Dim::Static()}, ShapeList{{}, Axes{{0, n}}}}),
      "[n, 32][3, 7][n, 7]");
  EXPECT_EQ(Declared(DynamicShapes(DynamicAxes{{"past.0", {{1, "seq"}}}})),
            "[3, 32][3, seq][3, 7]");
}

TEST(DynamicShapes, MistakesAreNamed) {
  const Dim n("n");
  EXPECT_THAT(Declared({{"y", Axes{{0, n}}}}),
              Mentions({"no input named 'y'", "x, past.0, past.1"}));
  EXPECT_THAT(Declared({{"x", Axes{{2, n}}}}), Mentions({"no axis 2"}));
  EXPECT_THAT(Declared({{"x", Sizes{n}}}), Mentions({"declared with 1 size"}));
  EXPECT_THAT(Declared({{"x", Sizes{n, 16}}}), Mentions({"x:1 cannot be 16"}));
  EXPECT_THAT(Declared({{"x", Sizes{n, n}}}),
              Mentions({"x:1 cannot be n", "n is 3"}));
  EXPECT_THAT(Declared({{"x", Axes{{0, 2 * n}}}}),
              Mentions({"no n makes 2*n"}));
  EXPECT_THAT(Declared({{"x", Axes{{0, Dim("n", 4, 8)}}}}),
              Mentions({"outside its range"}));
  EXPECT_THAT(Declared({{"x", Axes{{0, Dim("batch size")}}}}),
              Mentions({"'batch size'"}));
  EXPECT_THAT(Declared(ShapeList{Axes{{0, n}}}),
              Mentions({"1 shape", "2 items"}));
}

TEST(DynamicShapes, AreInferredFromExamples) {
  const auto other =
      Inputs(Named("x", Zeros({5, 32})),
             Named("past", Tensors{Zeros({5, 2}), Zeros({5, 7})}));
  const auto shapes = InferShapes(Example(), other);
  ASSERT_OK(shapes);
  EXPECT_EQ(Declared(*shapes), "[x_dim0, 32][x_dim0, past_0_dim1][x_dim0, 7]");
  EXPECT_THAT(ErrorOf(InferShapes(Inputs(Zeros({2})), Inputs(Zeros({2, 2})))),
              Mentions({"type or rank of input"}));
}

TEST(DynamicShapes, AutoIsAsDynamicAsTheModelAllows) {
  const auto exported =
      Export(nn::Linear(4, 2), Inputs(Zeros({3, 4})), "",
             {.dynamic_shapes = Sizes{Dim::Auto(), Dim::Auto()}});
  ASSERT_OK(exported);
  EXPECT_EQ(ToString(exported->onnx().program.graph.params[0]->shape()),
            "[input_dim0, 4]");
}

TEST(DynamicShapes, DisprovedDeclarationNeverFallsBack) {
  const auto model = [](const Tensor& x) { return x.view({24}); };
  for (const std::string backend : {"auto", "dynamo", "legacy"}) {
    EXPECT_THAT(
        ErrorOf(Export(
            model, Inputs(Zeros({4, 6})), "",
            {.backend = backend, .dynamic_shapes = Sizes{Dim("batch"), 6}})),
        Mentions({"batch == 4",
                  "dynamic_shapes_test.cc:", "Declare input:0 static"}));
  }
}

TEST(DynamicShapes, PlainValueOfADynamicSizeIsRefused) {
  const auto model = [](const Tensor& x) {
    return x * x.size(0).value() * x.size(1).value();
  };
  EXPECT_OK(Export(model, Inputs(Zeros({4, 6})), "", {.backend = "dynamo"}));
  EXPECT_THAT(ErrorOf(Export(model, Inputs(Zeros({4, 6})), "",
                             {.dynamic_shapes = Sizes{Dim("n"), 6}})),
              Mentions({"n == 4"}));
}

Tensor Clipped(const Tensor& x) {
  return x.size(0) > 8 ? x[Slice({}, 8)] : x + 1;
}

TEST(SizeConditions, DynamoProvesOrSuggestsARange) {
  const Inputs example(Zeros({4}));
  EXPECT_THAT(
      ErrorOf(Export(Clipped, example, "",
                     {.backend = "dynamo", .dynamic_shapes = Sizes{Dim("n")}})),
      Mentions({"--range n=0:8"}));
  const auto exported =
      Export(Clipped, example, "",
             {.backend = "dynamo", .dynamic_shapes = Sizes{Dim("n", 0, 8)}});
  ASSERT_OK(exported);
  EXPECT_THAT(DeclaredSizes(exported->onnx().program), ElementsAre("n <= 8"));
}

TEST(SizeConditions, LegacyRecordsItsAssumption) {
  const auto exported =
      Export(Clipped, Inputs(Zeros({4})), "",
             {.backend = "legacy", .dynamic_axes = {{"input", {{0, "n"}}}}});
  ASSERT_OK(exported);
  ASSERT_EQ(exported->assumptions().size(), 1);
  EXPECT_EQ(exported->assumptions()[0].text, "n <= 8");
  EXPECT_THAT(exported->assumptions()[0].location->file,
              Mentions({"dynamic_shapes_test.cc"}));
}

TEST(SizeConditions, RuntimeAssertFailsInsteadOfGivingAWrongResult) {
  for (const bool asked : {true, false}) {
    const std::string path = NewPath();
    const auto exported =
        Export(Clipped, Inputs(Zeros({4})), path,
               {.dynamic_shapes = Sizes{Dim("n")}, .runtime_asserts = asked});
    ASSERT_OK(exported);
    EXPECT_EQ(exported->backend(), asked ? "dynamo" : "legacy");
    test::ExpectRuns(path, Clipped, Randn({8}));
    EXPECT_THAT(ErrorOf(test::RunInOnnxRuntime(path, {Randn({9}).data()})),
                Mentions({"n <= 8"}));
  }
}

TEST(SizeConditions, RuntimeAssertGuardsABranchOnValues) {
  const auto model = [](const Tensor& x) {
    return x.sum() > 0 ? x * 2 : x * 3;
  };
  const std::string path = NewPath();
  ASSERT_OK(Export(model, Inputs(Ones({2})), path, {.runtime_asserts = true}));
  test::ExpectRuns(path, model, Full({2}, 4));
  EXPECT_THAT(ErrorOf(test::RunInOnnxRuntime(path, {Full({2}, -1).data()})),
              Mentions({"assert"}));
}

TEST(SizeConditions, HalfKeepsAnOptionalAnswerThatIsProved) {
  const auto model = [](const Tensor& x) {
    return (x.size(0) > 1).Or(true) ? x.exp() : x.sin();
  };
  const auto operators_with = [&](const Dim& size) {
    const auto exported = Export(model, Inputs(Zeros({1})), "",
                                 {.dynamic_shapes = Sizes{size},
                                  .size_oblivious = SizeOblivious::kHalf});
    return exported.ok() ? test::OperatorsOf(*exported).begin()->first
                         : ErrorOf(exported);
  };
  EXPECT_EQ(operators_with(Dim("n")), "Exp");
  EXPECT_EQ(operators_with(Dim("n", 0, 1)), "Sin");
}

TEST(Features, IdsStayWithinTheirVocabulary) {
  const auto inputs =
      InputsFor({Feature::Sparse("id", 3), Feature::Sequence("tags", 2, "n"),
                 Feature::Sparse("id", 3)},
                50);
  ASSERT_OK(inputs);
  EXPECT_EQ(inputs->example.size(), 2);
  EXPECT_EQ(inputs->example["id"].amax().item(), 2);
  EXPECT_EQ(inputs->example["tags"].amax().item(), 1);
  EXPECT_THAT(
      ErrorOf(InputsFor({Feature::Sparse("id", 3), Feature::Dense("id")})),
      Mentions({"two different features"}));
  EXPECT_THAT(ErrorOf(InputsFor({Feature::Sparse("id", 0)})),
              Mentions({"'id'", "vocabulary"}));
}

TEST(DynamicShapes, ASqueezeAsksAboutSizesOnlyIfItsRankShows) {
  const auto error_after = [](const std::string& rest) {
    return test::ErrorOf(Export(
        test::Parse("graph(%x: f32[a=2, b=3]) { %y = aten::squeeze(%x) " +
                    rest + " }"),
        "", {.backend = "dynamo"}));
  };
  EXPECT_EQ(error_after("%z = aten::exp(%y) %r = aten::mean(%z) return %r"),
            "OK");
  EXPECT_EQ(error_after("%r = aten::reshape(%y, [-1]) return %r"), "OK");
  for (const char* shows :
       {"%z = aten::exp(%y) return %z", "%r = aten::sum(%y, [0]) return %r",
        "%z = aten::add(%y, %x) %r = aten::sum(%z) return %r"})
    EXPECT_THAT(error_after(shows), test::Mentions({"a == 1"}));
}

}  // namespace
}  // namespace ferry
