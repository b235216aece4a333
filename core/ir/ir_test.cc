#include <thread>

#include "ferry/core/ir/dead_code.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/ir/parser.h"
#include "ferry/core/ir/printer.h"
#include "ferry/core/ir/verifier.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ferry {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kBranching = R"(
  graph(%x: f32[batch=4, 6], %flag: bool[]) {
    %unused = aten::cos(%x)
    %bias = constant(f32[3]{1, 2, 3})
    %y = prim::If(%flag) region() {
      %idle = aten::sin(%x)
      %a = aten::add(%x, %bias, alpha=2) loc("net.py":7, module="encoder")
      return %a
    } region() {
      return %x
    }
    return %y
  })";

std::vector<std::string> OperatorsOf(const Program& program) {
  std::vector<std::string> ops;
  Walk(program.graph, [&](const Node& node) { ops.push_back(node.op); });
  return ops;
}

TEST(OpName, AConstantEqualsTheSameTextReadAtRunTime) {
  constexpr OpName kConstant = "Transpose";
  const OpName read = std::string("Trans") + "pose";
  EXPECT_EQ(read, kConstant);
  EXPECT_EQ(read.hash(), kConstant.hash());
  EXPECT_NE(read, OpName("transpose"));
  EXPECT_EQ(OpName(std::string_view()), OpName());
}

TEST(OpName, StoresATextOnceForAllThreads) {
  const char* elsewhere = nullptr;
  std::thread other([&] {
    elsewhere = OpName(std::string("mylib::a_rather_long_name")).data();
  });
  const OpName here = std::string("mylib::a_rather_long_name");
  other.join();
  EXPECT_EQ(static_cast<const void*>(here.data()), elsewhere);
}

TEST(TextForm, ReadsWhatItPrints) {
  const std::string printed = Print(ParseProgram(kBranching).value());
  EXPECT_THAT(printed,
              HasSubstr(R"(aten::add(%x, %bias, alpha=2) loc("net.py":7)"));
  EXPECT_EQ(Print(ParseProgram(printed).value()), printed);
}

TEST(TextForm, NamesAValueThatIsNotDefined) {
  EXPECT_THAT(
      ParseProgram("graph(%x: f32[2]) { return %nothing }").status().message(),
      HasSubstr("nothing"));
}

TEST(Verifier, FindsAUseBeforeItsDefinition) {
  Program program = ParseProgram(kBranching).value();
  ASSERT_TRUE(Verify(program).ok());
  std::swap(program.graph.nodes[1], program.graph.nodes[2]);
  EXPECT_THAT(Verify(program).message(),
              HasSubstr("aten::add uses a value that is not defined there"));
}

TEST(Verifier, FindsAValueThatEscapesItsRegion) {
  Program program = ParseProgram(kBranching).value();
  program.graph.results[0] = program.graph.nodes[2]->regions[0].results[0];
  EXPECT_THAT(Verify(program).message(), HasSubstr("a return uses"));
}

TEST(Verifier, FindsASizeThatIsNotDeclared) {
  Program program = ParseProgram(kBranching).value();
  program.graph.params[0]->type.shape[1] = Expr::Symbol("width");
  EXPECT_THAT(Verify(program).message(), HasSubstr("width is not declared"));
}

TEST(DeadCode, IsRemovedInRegionsTooUnlessItIsKept) {
  Program program = ParseProgram(kBranching).value();
  EXPECT_TRUE(RemoveDeadCode(
      program.graph, [](const Node& node) { return node.Is("aten::cos"); }));
  EXPECT_THAT(OperatorsOf(program),
              ElementsAre("aten::cos", "constant", "prim::If", "aten::add"));
  EXPECT_TRUE(RemoveDeadCode(program.graph));
  EXPECT_FALSE(RemoveDeadCode(program.graph));
}

TEST(DeclaredSizes, LeaveOutWhatTheDataDecides) {
  Program program = ParseProgram(kBranching).value();
  const Expr batch = Expr::Symbol("batch"),
             found = program.sizes.AddSymbol(
                 {.name = "found", .data_dependent = true});
  program.sizes.Assume(Le(batch, 8));
  program.sizes.Assume(Le(found, batch));
  EXPECT_THAT(DeclaredSizes(program), ElementsAre("batch <= 8"));
}

}  // namespace
}  // namespace ferry
