// The models that generate_gradients.py and generate_nested.py save.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/tests/support/saved_cases.h"
#include "ferry/tests/support/support.h"

namespace ferry::test {
namespace {

constexpr char kGradients[] = "tests/torchscript/fixtures/gradients";
constexpr char kNestedTensors[] = "tests/torchscript/fixtures/nested_tensors";

std::string RefusalOfMethod(const char* folder, const char* method) {
  return Refusal(absl::StrCat(folder, "/refused.pt"),
                 {absl::StrCat("--method=", method), "--input=x=f32[n=4,3]"});
}

class AtEverySize : public testing::TestWithParam<SavedCase> {};

// The dynamo backend assumes nothing about sizes.
TEST_P(AtEverySize, GivesPyTorchsResults) {
  std::vector<std::string> flags = GetParam().flags;
  flags.emplace_back("--backend=dynamo");
  ExpectSavedResults(ExportFile(GetParam().stem + ".pt", flags),
                     GetParam().stem);
}

INSTANTIATE_TEST_SUITE_P(Gradients, AtEverySize,
                         testing::ValuesIn(SavedCases(kGradients)),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(NestedTensors, AtEverySize,
                         testing::ValuesIn(SavedCases(kNestedTensors)),
                         testing::PrintToStringParamName());

TEST(Gradients, NameTheLineThatCannotBeDifferentiated) {
  EXPECT_THAT(RefusalOfMethod(kGradients, "operator"),
              Mentions({"differentiating aten::lgamma",
                        "gradient_models.py:", "torch.lgamma(x)", "detach()"}));
  EXPECT_THAT(RefusalOfMethod(kGradients, "dropout"),
              Mentions({"draws numbers", "torch.dropout(x"}));
  EXPECT_THAT(RefusalOfMethod(kGradients, "shared"),
              Mentions({"may or may not have changed", "mul_(3)"}));
  EXPECT_THAT(RefusalOfMethod(kGradients, "reshaped"),
              Mentions({"in-place change of shape", "t_()"}));
  EXPECT_THAT(RefusalOfMethod(kGradients, "carried"),
              Mentions({"the earlier trips", "gradient_models.py:"}));
}

TEST(Gradients, RaiseForAnInputThatIsNotUsed) {
  EXPECT_THAT(RefusalOfMethod(kGradients, "unused"),
              Mentions({"the model raises", "depends on an input"}));
}

TEST(NestedTensors, AreRefusedAsResultsAndByOtherOperators) {
  EXPECT_THAT(RefusalOfMethod(kNestedTensors, "returned"),
              Mentions({"returning a nested tensor"}));
  EXPECT_THAT(RefusalOfMethod(kNestedTensors, "operator"),
              Mentions({"aten::narrow of a nested tensor", "to_padded_tensor",
                        "generate_nested.py:"}));
}

}  // namespace
}  // namespace ferry::test
