
#include "ferry/examples/extensions/target.h"

#include "ferry/tests/support/support.h"

namespace ferry::examples {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(Target, RewritesWhatItsRuntimeLacks) {
  const Extensions extensions = TinyExtensions();
  const auto model = [](const Tensor& x) {
    return x.relu().relu().call("hardswish", {});
  };
  const std::string path = test::NewPath();
  const auto tiny = Export(model, Inputs(Randn({2, 3})), path,
                           {.extensions = &extensions, .target = "tiny"});
  ASSERT_OK(tiny);
  EXPECT_THAT(
      test::OperatorsOf(*tiny),
      ElementsAre(Pair("HardSigmoid", 1), Pair("Mul", 1), Pair("Relu", 1)));
  test::ExpectRuns(path, model, Randn({2, 3}));

  const auto portable =
      Export(model, Inputs(Randn({2, 3})), "", {.extensions = &extensions});
  ASSERT_OK(portable);
  EXPECT_THAT(test::OperatorsOf(*portable),
              ElementsAre(Pair("HardSwish", 1), Pair("Relu", 1)));
}

TEST(Target, RefusesWithTheReasonAndTheLine) {
  const test::Exit exit =
      test::Ferry({"export", "tests/pt2/fixtures/2.13/branch.pt2", "-o",
                   test::NewPath(), "--target", "tiny"},
                  TinyExtensions());
  EXPECT_EQ(exit.code, 1);
  EXPECT_THAT(exit.err, test::Mentions({"the target tiny refuses If: it has no "
                                        "control flow (seen in tiny 2.1)",
                                        "\n  at "}));
}

}  // namespace
}  // namespace ferry::examples
