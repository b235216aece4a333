// Random formulas, compared with plain evaluation at every point of a box.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "ferry/shapes/atoms.h"
#include "ferry/shapes/parse.h"
#include "ferry/shapes/shape_env.h"

namespace ferry {
namespace {

using Point = std::array<int64_t, 3>;
// NaN where a formula divides by zero. The values are small, so exact.
using Plain = std::function<double(const Point&)>;
constexpr std::array<const char*, 3> kNames = {"a", "b", "c"};

struct Sample {
  Expr expr;
  Plain plain;
};

class Generator {
 public:
  explicit Generator(int seed) : random_(seed) {
    for (size_t i = 0; i < kNames.size(); ++i) {
      const int min = Pick(0, 2);
      box_[i] = {min, min + Pick(1, 5)};
      // An unbounded symbol is still tried inside the box only.
      env.AddSymbol({.name = kNames[i],
                     .range = Pick(0, 1) ? box_[i] : Range::AtLeast(min)});
    }
    for (int64_t a = box_[0].min; a <= box_[0].max; ++a) {
      for (int64_t b = box_[1].min; b <= box_[1].max; ++b) {
        for (int64_t c = box_[2].min; c <= box_[2].max; ++c) {
          points.push_back({a, b, c});
        }
      }
    }
  }

  Sample Formula(int depth) {
    if (depth == 0 || Pick(0, 5) == 0) return Leaf();
    const int op = Pick(0, 6);
    const Sample x = Formula(depth - 1);
    const Sample y = Formula(op == 3 || op == 4 ? Pick(0, 1) : depth - 1);
    const Expr exprs[] = {x.expr + y.expr,     x.expr - y.expr,
                          x.expr * y.expr,     FloorDiv(x.expr, y.expr),
                          Mod(x.expr, y.expr), Min(x.expr, y.expr),
                          Max(x.expr, y.expr)};
    return {
        exprs[op], [op, f = x.plain, g = y.plain](const Point& at) {
          const double u = f(at), v = g(at);
          const double quotient = v == 0 ? NAN : std::floor(u / v);
          const double values[] = {
              u + v,          u - v,         u * v, quotient, u - v * quotient,
              std::min(u, v), std::max(u, v)};
          return std::isnan(u + v) ? NAN : values[op];
        }};
  }

  // A comparison whose plain value is 0 or 1.
  std::pair<Condition, Plain> Comparison(int depth) {
    const Sample x = Formula(depth), y = Formula(depth);
    const int op = Pick(0, 2);
    const Condition conds[] = {Eq(x.expr, y.expr), Ne(x.expr, y.expr),
                               Le(x.expr, y.expr)};
    return {conds[op], [op, x, y](const Point& at) -> double {
              const double u = x.plain(at), v = y.plain(at);
              const bool values[] = {u == v, u != v, u <= v};
              return std::isnan(u + v) ? NAN : values[op];
            }};
  }

  ShapeEnv env;
  std::vector<Point> points;

 private:
  int Pick(int min, int max) {
    return min + static_cast<int>(random_() % (max - min + 1));
  }

  Sample Leaf() {
    const int value = Pick(-3, 6), i = Pick(0, 4);
    if (i > 2) return {value, [value](const Point&) { return value; }};
    return {Expr::Symbol(kNames[i]),
            [i](const Point& at) { return static_cast<double>(at[i]); }};
  }

  std::mt19937 random_;
  std::array<Range, 3> box_;
};

Expr At(const Expr& expr, const Point& at) {
  return Substitute(
      expr, [&](const std::string& name) { return Expr(at[name[0] - 'a']); });
}

TEST(Property, FormsBoundsAndTextKeepTheValue) {
  for (int seed = 0; seed < 1500; ++seed) {
    Generator generator(seed);
    const Sample sample = generator.Formula(3);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ": " << sample.expr);
    const Expr simple = generator.env.Simplify(sample.expr);
    const Range bounds = generator.env.Bounds(sample.expr);
    ASSERT_EQ(ParseExpr(sample.expr.ToString()), sample.expr);
    for (const Point& at : generator.points) {
      if (std::isnan(sample.plain(at))) continue;
      const auto want = static_cast<int64_t>(sample.plain(at));
      ASSERT_EQ(At(sample.expr, at), want);
      ASSERT_EQ(At(simple, at), want);
      ASSERT_TRUE(bounds.Contains(want));
    }
  }
}

TEST(Property, DecisionsHoldWhereverTheAssumptionsDo) {
  int decided = 0;
  for (int seed = 0; seed < 3000; ++seed) {
    Generator generator(seed);
    for (int i = 0; i < seed % 3; ++i) {
      const auto [fact, holds] = generator.Comparison(1);
      if (generator.env.Decide(fact) == Truth::kFalse) continue;
      generator.env.Assume(fact);
      std::erase_if(generator.points,
                    [&](const Point& at) { return holds(at) != 1; });
    }
    const auto [cond, plain] = generator.Comparison(2);
    const Truth truth = generator.env.Decide(cond);
    if (truth == Truth::kUnknown) continue;
    ++decided;
    for (const Point& at : generator.points) {
      if (std::isnan(plain(at))) continue;
      ASSERT_EQ(plain(at) == 1, truth == Truth::kTrue)
          << "seed " << seed << ": " << cond;
    }
  }
  EXPECT_GT(decided, 750);  // Answering "unknown" every time would pass above.
}

}  // namespace
}  // namespace ferry
