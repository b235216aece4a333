#include <filesystem>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "ferry/tests/support/saved_cases.h"
#include "ferry/tests/support/support.h"

namespace ferry::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr char kFolder[] = "tests/linear_algebra/fixtures";

// Verification has no part in these.
std::string RefusalOf(std::string_view name) {
  return Refusal(absl::StrCat(kFolder, "/", name, ".pt"),
                 {"--input=f32[7,4]", "--no-verify"});
}

class SavedModel : public testing::TestWithParam<SavedCase> {};

TEST_P(SavedModel, GivesPyTorchsResults) {
  const std::string& stem = GetParam().stem;
  ExpectSavedResults(ExportFile(stem + ".pt", GetParam().flags), stem);
  if (std::filesystem::exists(stem + ".pt2"))
    ExpectSavedResults(ExportFile(stem + ".pt2", {}), stem, /*runs=*/1);
}

INSTANTIATE_TEST_SUITE_P(Fixtures, SavedModel,
                         testing::ValuesIn(SavedCases(kFolder)),
                         testing::PrintToStringParamName());

TEST(ArbitraryBases, NamesTheDecompositionWhoseSignsMatter) {
  EXPECT_THAT(RefusalOf("scores"),
              AllOf(HasSubstr("depends on the signs"),
                    HasSubstr("linalg.eigh(covariance_of(x))"),
                    HasSubstr("Fix the signs")));
}

TEST(ArbitraryBases, RefusesTheColumnsThatOnlyFillASquareMatrix) {
  EXPECT_THAT(RefusalOf("extra_columns"), HasSubstr("full_matrices=False"));
}

TEST(ArbitraryBases, RefusesTheVectorsOfEqualValues) {
  EXPECT_THAT(RefusalOf("equal_values"), HasSubstr("equal or zero values"));
}

TEST(ArbitraryBases, RefusesVectorsInABranchThatNoInputTook) {
  EXPECT_THAT(
      RefusalOf("rare_branch"),
      AllOf(HasSubstr("both sides of this branch"), HasSubstr("12345")));
}

TEST(SparseTensors, CannotBeOutputs) {
  EXPECT_THAT(
      RefusalOf("sparse_output"),
      AllOf(HasSubstr("cannot be an output"), HasSubstr("x.to_sparse()")));
}

TEST(SparseTensors, AnUnsupportedCallNamesAWayRound) {
  EXPECT_THAT(
      RefusalOf("sparse_square"),
      AllOf(HasSubstr("of two sparse tensors"), HasSubstr("to_dense()")));
}

}  // namespace
}  // namespace ferry::test
