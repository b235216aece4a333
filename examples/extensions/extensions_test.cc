#include "ferry/examples/extensions/extensions.h"

#include "ferry/tests/support/support.h"

namespace ferry::examples {
namespace {

using test::ErrorOf;
using test::Ferry;
using test::Mentions;
using testing::Contains;
using testing::ElementsAre;
using testing::Key;
using testing::Pair;

constexpr char kCustom[] = "tests/pt2/fixtures/2.13/custom.pt2";

void ExpectComputesSwish(const std::string& path) {
  const std::string results = "tests/pt2/fixtures/2.13/custom.npz";
  for (const std::string run : {"0", "1", "2"}) {
    const auto outputs =
        test::RunInOnnxRuntime(path, test::Numbered(results, run + ".in."));
    ASSERT_OK(outputs);
    test::ExpectClose(*outputs, test::Numbered(results, run + ".out."));
  }
}

TEST(Extensions, CustomOperatorOfAFileIsExportedAndVerified) {
  const std::string path = test::NewPath();
  const test::Exit exit =
      Ferry({"export", kCustom, "-o", path}, MyExtensions());
  ASSERT_EQ(exit.code, 0) << exit.err;
  EXPECT_THAT(exit.out,
              AllOf(Mentions({"passed"}), Not(Mentions({"ot checked"}))));
  ExpectComputesSwish(path);
}

TEST(Extensions, FunctionInTextStandsForAnOperator) {
  const std::string path = test::NewPath();
  const test::Exit exit = Ferry({"export", kCustom, "-o", path, "--custom-ops",
                                 "examples/extensions/swish.onnxtxt"});
  ASSERT_EQ(exit.code, 0) << exit.err;
  EXPECT_THAT(exit.out + exit.err,
              AllOf(Mentions({"ot checked", "mylib::swish"}),
                    Not(Mentions({"passed"}))));
  ExpectComputesSwish(path);
}

TEST(Extensions, FunctionInTextGetsItsTypesFromOnnxIfTheSourceHasNone) {
  Extensions extensions;
  ASSERT_OK(extensions.AddFunctions(
      "\xEF\xBB\xBF" + test::ReadFile("examples/extensions/swish.onnxtxt")));
  const auto model = [](const Tensor& x) { return Swish()({x, 2})[0].sum(1); };
  const std::string path = test::NewPath();
  ASSERT_OK(
      Export(model, Inputs(Randn({2, 3})), path,
             {.dynamic_shapes = Sizes{kNone, 3}, .extensions = &extensions}));
  test::ExpectRuns(path, model, Randn({5, 3}));
}

TEST(Extensions, MalformedFunctionsAreRefused) {
  Extensions extensions;
  EXPECT_THAT(
      ErrorOf(extensions.AddFunctions("<domain: \"a\">\nf (x) => (y) { y = }")),
      Mentions({"line: 2"}));
  EXPECT_THAT(ErrorOf(extensions.AddFunctions("f (x) => (y) { y = Neg(x) }")),
              Mentions({"domain"}));
  EXPECT_THAT(ErrorOf(extensions.AddFunctions(" \n")),
              Mentions({"no function"}));
  EXPECT_THAT(ErrorOf(extensions.AddFunctions(std::string(1000, '('))),
              Mentions({"brackets nest"}));
}

TEST(Extensions, CustomOperatorOfATracedModelCanHaveItsOwnNode) {
  Extensions extensions = MyExtensions();
  extensions.ReplaceLowering("mylib::swish", [](const OperatorCall& call) {
    return OnnxOp("com.microsoft::QuickGelu", {call.tensor(0)}, call.builtin(),
                  {{"alpha", call.number(1)}});
  });
  const auto model = [](const Tensor& x) { return Swish()({x + 1, 1.5})[0]; };
  const auto exported = Export(
      model, Inputs(Randn({2, 3})), "",
      {.dynamic_shapes = Sizes{kNone, 3},
       .extensions = &extensions,
       .verification = {.devices = {"onnxruntime"},
                        .onnxruntime_library = test::OnnxRuntimeLibrary()}});
  ASSERT_OK(exported);
  EXPECT_THAT(test::OperatorsOf(*exported),
              ElementsAre(Pair("Add", 1), Pair("com.microsoft::QuickGelu", 1)));
  EXPECT_EQ(exported->verification()->outcome(), Outcome::kPassed);
}

TEST(Extensions, ReplacedLoweringMayUseAnotherDomainOrDecline) {
  const Extensions extensions = MyExtensions();
  const nn::Sequential model(nn::GELU("tanh"), nn::GELU("none"));
  const std::string path = test::NewPath();
  const auto exported =
      Export(model, Inputs(Randn({2, 4})), path,
             {.dynamic_shapes = Sizes{kNone, 4}, .extensions = &extensions});
  ASSERT_OK(exported);
  EXPECT_THAT(test::OperatorsOf(*exported),
              ElementsAre(Pair("Gelu", 1), Pair("com.microsoft::FastGelu", 1)));
  // Ferry's own runtime lacks that domain.
  EXPECT_EQ(exported->verification()->outcome(), Outcome::kNotChecked);
  test::ExpectRuns(path, model, Randn({5, 4}));
}

TEST(Extensions, RuleThatReadsValuesOrArgumentsWronglyIsRefused) {
  const auto error_with = [](const OperatorRule& rule) {
    Extensions extensions;
    extensions.ReplaceLowering("aten::relu", rule);
    return ErrorOf(Export(nn::ReLU(), Inputs(Randn({2})), "",
                          {.extensions = &extensions}));
  };
  EXPECT_THAT(error_with([](const OperatorCall& call) -> Tensors {
                return {call.tensor(0) * call.tensor(0).sum().item()};
              }),
              Mentions({"cannot read the values", "extensions_test.cc"}));
  EXPECT_THAT(error_with([](const OperatorCall& call) -> Tensors {
                return {call.tensor(0) * call.number("slope")};
              }),
              Mentions({"aten::relu: the argument slope"}));
}

TEST(Extensions, PassCanRefuseAModel) {
  const test::Exit exit = Ferry(
      {"export", "tests/pt2/fixtures/2.13/scan.pt2", "-o", test::NewPath()},
      MyExtensions());
  EXPECT_EQ(exit.code, 1);
  EXPECT_THAT(exit.err,
              Mentions({"the pass forbid-loops: loops are not served"}));
}

TEST(Extensions, BackendIsChosenByName) {
  const std::string path = test::NewPath();
  const test::Exit exit = Ferry(
      {"export", kCustom, "-o", path, "--backend", "edge"}, MyExtensions());
  ASSERT_EQ(exit.code, 0) << exit.err;
  EXPECT_THAT(exit.out, Mentions({"opset 13, edge backend"}));
  ExpectComputesSwish(path);
  EXPECT_THAT(Ferry({"export", kCustom, "-o", path, "--backend", "egde"},
                    MyExtensions())
                  .err,
              Mentions({"auto, dynamo, legacy, edge"}));
}

TEST(Extensions, AtenFallbackWritesPyTorchsNode) {
  const Extensions extensions = MyExtensions();
  auto source = LoadModel("tests/pt2/fixtures/2.13/unsupported.pt2");
  ASSERT_OK(source);
  const auto exported =
      Export(*std::move(source), test::NewPath(),
             {.aten_fallback = true, .extensions = &extensions});
  ASSERT_OK(exported);
  EXPECT_THAT(test::OperatorsOf(*exported),
              Contains(Key("org.pytorch.aten::ATen")));
  EXPECT_THAT(exported->ToString(),
              Mentions({"operator=\"rrelu_with_noise_backward\"",
                        "overload_name=\"\""}));
  EXPECT_THAT(
      exported->warnings(),
      Contains(Mentions({"ATen nodes", "aten::rrelu_with_noise_backward"})));
  EXPECT_EQ(exported->verification()->outcome(), Outcome::kNotChecked);
}

}  // namespace
}  // namespace ferry::examples
