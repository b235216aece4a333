#include <gtest/gtest.h>

#include <string>

#include "ferry/shapes/parse.h"
#include "ferry/shapes/shape_env.h"

namespace ferry {
namespace {

Expr E(const std::string& text) {
  return ParseExpr(text).value_or(Expr::Symbol("unparsed"));
}
Condition C(const std::string& text) {
  return ParseCond(text).value_or(Eq(Expr::Symbol("unparsed"), 0));
}

ShapeEnv Sizes() {
  ShapeEnv env;
  env.AddSymbol({.name = "a", .example = 4});
  env.AddSymbol({.name = "b", .range = {1, 64}, .example = 5});
  env.AddSymbol({.name = "c", .example = 9});
  return env;
}

TEST(Expr, EqualValuesShareAForm) {
  EXPECT_EQ(E("(a + b)*(a - b)"), E("a**2 - b*b"));
  EXPECT_EQ(E("(a - 1)//2 + 1"), E("(a + 1)//2"));
  EXPECT_EQ(E("((a + 1)//2 + 1)//2"), E("(a + 3)//4"));
  EXPECT_EQ(E("(32*a*b + 32*a*c)//(b + c)"), E("32*a"));
  EXPECT_EQ(E("(6*a*b)//(4*b)"), E("(3*a)//2"));
  EXPECT_EQ(E("(c*(a + b + 1)**21)//c"), E("(a + b + 1)**21"));
  EXPECT_EQ(E("(4*a + 3) % 2"), 1);
  EXPECT_EQ(E("max(a, max(a + 1, b))"), E("max(b, a + 1)"));
}

TEST(Expr, RoundsAsPythonDoes) {
  EXPECT_EQ(FloorDiv(-7, 2), -4);
  EXPECT_EQ(FloorDiv(7, -2), -4);
  EXPECT_EQ(Mod(-7, 3), 2);
  EXPECT_EQ(Mod(7, -3), -2);
  EXPECT_EQ(CeilDiv(7, 2), 4);
}

TEST(Expr, OverflowAndDivisionByZeroAreInvalidAndUndecidable) {
  const Expr overflow = Expr(INT64_MAX) + 1;
  EXPECT_FALSE(overflow.valid());
  EXPECT_FALSE((overflow * 0).valid());
  EXPECT_FALSE(E("a // 0").valid());
  EXPECT_FALSE(FloorDiv(INT64_MIN, -1).valid());
  EXPECT_EQ(ShapeEnv().Decide(Eq(overflow, overflow)), Truth::kUnknown);
}

TEST(Parse, RefusesOtherText) {
  for (const char* text : {"", "a +", "a / 2", "(a", "f(a)", "1.5", "a < b"}) {
    EXPECT_FALSE(ParseExpr(text)) << text;
  }
  EXPECT_FALSE(ParseExpr(std::string(100000, '(')));
  EXPECT_FALSE(ParseCond("a and b"));
}

TEST(Condition, PrintsAsAPersonWouldWriteIt) {
  EXPECT_EQ(C("24 == 6*a").ToString(), "a == 4");
  EXPECT_EQ(C("not a > 64").ToString(), "a <= 64");
  EXPECT_EQ(C("a == 1 or b > c").ToString(), "a == 1 or b >= c + 1");
}

TEST(ShapeEnv, DecidesFromRanges) {
  const ShapeEnv env = Sizes();
  for (const char* text :
       {"a*b >= a", "a//2 <= a", "a % b < b", "min(a, c) <= max(a, b)",
        "2*(a//2) + a % 2 == a", "3*(a//3) < a + 1", "b != 0"}) {
    EXPECT_EQ(env.Decide(C(text)), Truth::kTrue) << text;
    EXPECT_EQ(env.Decide(!C(text)), Truth::kFalse) << text;
  }
  EXPECT_EQ(env.Decide(C("a == 1")), Truth::kUnknown);
  EXPECT_EQ(env.Simplify(E("min(b, 512) + max(b - 1, 0)")), E("2*b - 1"));
}

TEST(ShapeEnv, AssumptionsBecomeRangesReplacementsOrFacts) {
  ShapeEnv env = Sizes();
  env.Assume(C("(a - 1)//2 >= 3"));
  EXPECT_EQ(env.Find("a")->range, Range::AtLeast(7));
  env.Assume(C("c - b == a"));
  EXPECT_EQ(env.Simplify(E("c")), E("a + b"));
  env.Assume(C("a % 4 == 0"));
  EXPECT_EQ(env.facts().size(), 1U);
  EXPECT_TRUE(env.Proves(C("a % 4 == 0")));
}

TEST(ShapeEnv, ADataDependentSizeNeverReplacesAnOlderOne) {
  ShapeEnv env = Sizes();
  const Expr kept = env.AddSymbol({.name = "kept", .data_dependent = true});
  EXPECT_EQ(env.Example(kept), std::nullopt);
  env.Assume(Eq(E("a"), 2 * kept));
  EXPECT_EQ(env.Simplify(E("a")), E("a"));
  env.Assume(Eq(E("c"), kept));
  EXPECT_EQ(env.Simplify(kept), E("c"));
}

TEST(ShapeEnv, ForgetsWhatABranchAssumed) {
  ShapeEnv env = Sizes();
  const ShapeEnv before = env;
  env.Assume(C("a == c"));
  env.ForgetSince(before);
  EXPECT_EQ(env.Decide(C("a == c")), Truth::kUnknown);
}

TEST(ShapeEnv, SuggestsTheRangeAroundTheExample) {
  EXPECT_EQ(Sizes().RangeThatProves(C("a != 1"), "a"), Range::AtLeast(2));
  EXPECT_EQ(Sizes().RangeThatProves(C("c//2 == 4"), "c"), (Range{8, 9}));
}

}  // namespace
}  // namespace ferry
