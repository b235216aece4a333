#include "ferry/shapes/cond.h"

#include <algorithm>

#include "ferry/shapes/atoms.h"

namespace ferry {

Condition Condition::Test(Kind kind, const Expr& expr) {
  if (expr.is_constant()) {
    const int64_t value = expr.offset();
    return Condition(kind == Kind::kNonNegative
                         ? value >= 0
                         : (value == 0) == (kind == Kind::kZero));
  }
  // Dividing by the common coefficient gives equivalent tests one form.
  int64_t divisor = CommonCoefficient(expr);
  if (kind != Kind::kNonNegative) {
    if (expr.offset() % divisor != 0) return Condition(kind == Kind::kNonZero);
    if (expr.terms()[0].coefficient < 0) divisor = -divisor;
  }
  Condition test;
  test.kind_ = kind;
  test.expr_ = divisor == 1 ? expr : FloorDiv(expr, divisor);
  return test;
}

Condition Condition::Join(Kind kind, const std::vector<Condition>& parts) {
  const bool neutral = kind == Kind::kAnd;
  Condition joined;
  joined.kind_ = kind;
  for (const Condition& part : parts) {
    if (part.AsBool() == !neutral) return part;
    if (part.AsBool() == neutral) continue;
    for (const Condition& leaf :
         part.kind_ == kind ? part.parts_ : std::vector<Condition>{part}) {
      if (std::ranges::count(joined.parts_, leaf) == 0) {
        joined.parts_.push_back(leaf);
      }
    }
  }
  if (joined.parts_.empty()) return Condition(neutral);
  return joined.parts_.size() == 1 ? joined.parts_[0] : joined;
}

std::optional<bool> Condition::AsBool() const {
  if (!is_test() || !expr_.is_constant()) return std::nullopt;
  return expr_.offset() >= 0;
}

Condition Condition::Map(const std::function<Expr(const Expr&)>& change) const {
  if (is_test()) return Test(kind_, change(expr_));
  std::vector<Condition> parts = parts_;
  for (Condition& part : parts) part = part.Map(change);
  return Join(kind_, parts);
}

std::vector<std::string> Condition::Symbols() const {
  std::vector<std::string> names;
  Map([&](const Expr& expr) {
    CollectSymbols(expr, names);
    return expr;
  });
  return names;
}

// These three compare constants directly, as their difference may overflow.
Condition Eq(const Expr& a, const Expr& b) {
  if (a.is_constant() && b.is_constant()) return Condition(a == b);
  return Condition::Test(Condition::Kind::kZero, a - b);
}

Condition Ne(const Expr& a, const Expr& b) {
  if (a.is_constant() && b.is_constant()) return Condition(a != b);
  return Condition::Test(Condition::Kind::kNonZero, a - b);
}

Condition Ge(const Expr& a, const Expr& b) {
  if (a.is_constant() && b.is_constant())
    return Condition(a.offset() >= b.offset());
  return Condition::Test(Condition::Kind::kNonNegative, a - b);
}

Condition operator!(const Condition& cond) {
  using Kind = Condition::Kind;
  if (cond.kind() == Kind::kZero) return Ne(cond.expr(), 0);
  if (cond.kind() == Kind::kNonZero) return Eq(cond.expr(), 0);
  if (cond.kind() == Kind::kNonNegative) return Lt(cond.expr(), 0);
  std::vector<Condition> parts = cond.parts();
  for (Condition& part : parts) part = !part;
  return Condition::Join(cond.kind() == Kind::kAnd ? Kind::kOr : Kind::kAnd,
                         parts);
}

Condition operator&&(const Condition& a, const Condition& b) {
  return Condition::Join(Condition::Kind::kAnd, {a, b});
}

Condition operator||(const Condition& a, const Condition& b) {
  return Condition::Join(Condition::Kind::kOr, {a, b});
}

}  // namespace ferry
