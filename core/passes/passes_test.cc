
#include "ferry/core/base/cause.h"
#include "ferry/core/ir/dead_code.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/ir/parser.h"
#include "ferry/core/passes/elaborate.h"
#include "ferry/core/passes/functionalize.h"
#include "ferry/core/passes/index_bounds.h"
#include "ferry/core/passes/select_outputs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ferry {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

absl::StatusOr<Program> Elaborated(std::string_view text,
                                   const SizeRules& rules = {}) {
  return Elaborate(ParseProgram(text).value(), {.rules = rules});
}

std::vector<std::string> OperatorsOf(const Program& program) {
  std::vector<std::string> ops;
  Walk(program.graph, [&](const Node& node) { ops.push_back(node.op); });
  return ops;
}

TEST(Elaborate, GivesPrimitivesWithSymbolicSizes) {
  const Program program = Elaborated(R"(graph(%x: f32[n=4, 6]) {
    %y = aten::silu(%x) %z = aten::cat([%y, %x]) return %z })")
                              .value();
  EXPECT_THAT(OperatorsOf(program),
              ElementsAre("aten::sigmoid", "aten::mul", "ferry::cat"));
  EXPECT_EQ(program.graph.results[0]->shape(),
            (Shape{2 * Expr::Symbol("n"), 6}));
}

TEST(Elaborate, TellsAContradictionFromAnOpenChoice) {
  const absl::Status fixed =
      Elaborated(
          R"(graph(%x: f32[n=4, 6]) { %y = aten::view(%x, [24]) loc("net.py":7) return %y })")
          .status();
  EXPECT_TRUE(HasCause(fixed, Cause::kContradictsDeclaredSizes)) << fixed;
  EXPECT_THAT(fixed.message(), HasSubstr("net.py:7"));

  constexpr std::string_view kSqueeze =
      "graph(%x: f32[n=4, 6]) { %y = aten::squeeze(%x, 0) return %y }";
  EXPECT_TRUE(
      HasCause(Elaborated(kSqueeze).status(), Cause::kSizesLeaveAChoiceOpen));
  const Program followed = Elaborated(kSqueeze, {.follow_sizes = true}).value();
  EXPECT_EQ(followed.graph.results[0]->rank(), 2);
  EXPECT_EQ(followed.assumptions.size(), 1);
}

TEST(Elaborate, ListsEveryOperatorThatItLacks) {
  const absl::Status status = Elaborated(
                                  "graph(%x: f32[2]) { %a = my::first(%x) %b = "
                                  "my::second(%a) return %b }")
                                  .status();
  EXPECT_THAT(status.message(),
              AllOf(HasSubstr("my::first"), HasSubstr("my::second")));
}

TEST(Functionalize, CarriesAWriteThroughAViewToItsBase) {
  Program program = Elaborated(R"(graph(%x: f32[2, 3]) {
    %y = aten::exp(%x) %turned = aten::t(%y) %same = aten::neg_(%turned) return %y })")
                        .value();
  EXPECT_THAT(Functionalize(program).value(), ElementsAre());
  RemoveDeadCode(program.graph);
  EXPECT_THAT(OperatorsOf(program),
              AllOf(Contains("aten::neg"), Not(Contains("ferry::write"))));
}

TEST(Functionalize, NamesAnInputWhoseChangeIsLost) {
  Program program = Elaborated(
                        "graph(%x: f32[2]) { %same = aten::neg_(%x) %y = "
                        "aten::exp(%x) return %y }")
                        .value();
  EXPECT_THAT(Functionalize(program).value(), ElementsAre(HasSubstr("x")));
}

TEST(IndexBounds, LimitALengthToItsTableOfPositions) {
  Program program = Elaborated(R"(graph(%x: f32[n=4], %table: f32[64, 2]) {
    %positions = aten::arange(n) %y = aten::embedding(%table, %positions) return %y })")
                        .value();
  EXPECT_TRUE(DeclareIndexBounds(program));
  EXPECT_THAT(DeclaredSizes(program), ElementsAre("n <= 64"));
  EXPECT_FALSE(DeclareIndexBounds(program));
}

TEST(SelectOutputs, DropsTheInputsThatOnlyOthersNeed) {
  Program program = ParseProgram(
                        "graph(%a: f32[2], %b: f32[2]) { %p = aten::neg(%a) %q "
                        "= aten::neg(%b) return %p, %q }")
                        .value();
  const std::vector<std::string> second = {OutputNames(program)[1]};
  ASSERT_EQ(SelectOutputs(second, program), absl::OkStatus());
  ASSERT_EQ(program.graph.params.size(), 1);
  EXPECT_EQ(program.graph.params[0]->name, "b");
}

}  // namespace
}  // namespace ferry
