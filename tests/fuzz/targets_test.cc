#include "ferry/tests/fuzz/targets.h"

#include <algorithm>
#include <filesystem>
#include <random>

#include "ferry/tests/support/support.h"

namespace ferry::fuzz {
namespace {

class FuzzTarget : public testing::TestWithParam<size_t> {
 protected:
  const Target& target_ = Targets()[GetParam()];
};

TEST_P(FuzzTarget, AcceptsSeedsAndSurvivesTheirMutations) {
  const std::vector<std::string> seeds = target_.seeds();
  ASSERT_TRUE(std::ranges::any_of(seeds, target_.run));
  std::mt19937 random(GetParam());
  int refused = 0;
  for (int i = 0; i < 150; ++i) {
    std::string input = seeds[i % seeds.size()];
    const size_t at = random() % input.size();
    if (i % 3 == 0) input.resize(at);
    if (i % 3 == 1) input[at] = static_cast<char>(random());
    if (i % 3 == 2)
      input.insert(at, input.substr(random() % input.size(), random() % 16));
    refused += target_.run(input) ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(All, FuzzTarget,
                         testing::Range<size_t>(0, Targets().size()),
                         [](const auto& info) {
                           return std::string(Targets()[info.param].name);
                         });

// Each file is TARGET-WHAT, an input that once crashed that target or hung it.
TEST(Findings, EachEndsInAnAnswer) {
  for (const auto& entry :
       std::filesystem::directory_iterator("tests/fuzz/findings")) {
    const std::string name = entry.path().filename();
    const auto target = std::ranges::find(
        Targets(), name.substr(0, name.find('-')), &Target::name);
    ASSERT_NE(target, Targets().end()) << name;
    EXPECT_EXIT((target->run(test::ReadFile(entry.path())), _exit(0)),
                testing::ExitedWithCode(0), "")
        << name;
  }
}

}  // namespace
}  // namespace ferry::fuzz
