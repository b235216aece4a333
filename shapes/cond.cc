#include "ferry/shapes/cond.h"

#include <algorithm>

namespace ferry {

Cond Cond::Test(Kind kind, const Expr& expr) {
  if (expr.is_constant()) {
    const int64_t value = expr.offset();
    return Cond(kind == Kind::kNonNegative
                    ? value >= 0
                    : (value == 0) == (kind == Kind::kZero));
  }
  // Dividing by the common coefficient gives equivalent tests one form.
  int64_t divisor = CommonCoefficient(expr);
  if (kind != Kind::kNonNegative) {
    if (expr.offset() % divisor != 0) return Cond(kind == Kind::kNonZero);
    if (expr.terms()[0].coefficient < 0) divisor = -divisor;
  }
  Cond test;
  test.kind_ = kind;
  test.expr_ = divisor == 1 ? expr : FloorDiv(expr, divisor);
  return test;
}

Cond Cond::Join(Kind kind, const std::vector<Cond>& parts) {
  const bool neutral = kind == Kind::kAnd;
  Cond joined;
  joined.kind_ = kind;
  for (const Cond& part : parts) {
    if (part.AsBool() == !neutral) return part;
    if (part.AsBool() == neutral) continue;
    for (const Cond& leaf :
         part.kind_ == kind ? part.parts_ : std::vector<Cond>{part}) {
      if (std::ranges::count(joined.parts_, leaf) == 0) {
        joined.parts_.push_back(leaf);
      }
    }
  }
  if (joined.parts_.empty()) return Cond(neutral);
  return joined.parts_.size() == 1 ? joined.parts_[0] : joined;
}

std::optional<bool> Cond::AsBool() const {
  if (!is_test() || !expr_.is_constant()) return std::nullopt;
  return expr_.offset() >= 0;
}

Cond Cond::Map(const std::function<Expr(const Expr&)>& change) const {
  if (is_test()) return Test(kind_, change(expr_));
  std::vector<Cond> parts = parts_;
  for (Cond& part : parts) part = part.Map(change);
  return Join(kind_, parts);
}

std::vector<std::string> Cond::Symbols() const {
  std::vector<std::string> names;
  Map([&](const Expr& expr) {
    CollectSymbols(expr, names);
    return expr;
  });
  return names;
}

Cond Eq(const Expr& a, const Expr& b) {
  return Cond::Test(Cond::Kind::kZero, a - b);
}

Cond Ne(const Expr& a, const Expr& b) {
  return Cond::Test(Cond::Kind::kNonZero, a - b);
}

Cond Ge(const Expr& a, const Expr& b) {
  // Constants are compared directly, as their difference may overflow.
  if (a.is_constant() && b.is_constant()) return Cond(a.offset() >= b.offset());
  return Cond::Test(Cond::Kind::kNonNegative, a - b);
}

Cond operator!(const Cond& cond) {
  using Kind = Cond::Kind;
  if (cond.kind() == Kind::kZero) return Ne(cond.expr(), 0);
  if (cond.kind() == Kind::kNonZero) return Eq(cond.expr(), 0);
  if (cond.kind() == Kind::kNonNegative) return Lt(cond.expr(), 0);
  std::vector<Cond> parts = cond.parts();
  for (Cond& part : parts) part = !part;
  return Cond::Join(cond.kind() == Kind::kAnd ? Kind::kOr : Kind::kAnd, parts);
}

Cond operator&&(const Cond& a, const Cond& b) {
  return Cond::Join(Cond::Kind::kAnd, {a, b});
}

Cond operator||(const Cond& a, const Cond& b) {
  return Cond::Join(Cond::Kind::kOr, {a, b});
}

}  // namespace ferry
