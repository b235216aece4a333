#ifndef FERRY_SHAPES_COND_H_
#define FERRY_SHAPES_COND_H_

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "ferry/shapes/expr.h"

namespace ferry {

// A condition on symbolic integers: an expression compared with zero, or a
// conjunction or disjunction of conditions. Negations are pushed to the leaves.
class Condition {
 public:
  enum class Kind : uint8_t { kZero, kNonZero, kNonNegative, kAnd, kOr };

  explicit Condition(bool value = true) : expr_(value ? 0 : -1) {}
  // Compares `expr` with zero. `kind` is one of the first three.
  static Condition Test(Kind kind, const Expr& expr);
  // `kind` is kAnd or kOr.
  static Condition Join(Kind kind, const std::vector<Condition>& parts);

  Kind kind() const { return kind_; }
  bool is_test() const { return parts_.empty(); }
  const Expr& expr() const { return expr_; }
  const std::vector<Condition>& parts() const { return parts_; }
  // The answer, if the form alone gives it.
  std::optional<bool> AsBool() const;

  // The same condition on `change(expr)` in place of each expression.
  Condition Map(const std::function<Expr(const Expr&)>& change) const;
  std::vector<std::string> Symbols() const;
  // Python syntax, which `ParseCond` reads back.
  std::string ToString() const;

  bool operator==(const Condition& other) const = default;
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Condition& cond) {
    sink.Append(cond.ToString());
  }

 private:
  Kind kind_ = Kind::kNonNegative;
  Expr expr_;
  std::vector<Condition> parts_;
};

Condition Eq(const Expr& a, const Expr& b);
Condition Ne(const Expr& a, const Expr& b);
Condition Ge(const Expr& a, const Expr& b);
inline Condition Le(const Expr& a, const Expr& b) { return Ge(b, a); }
inline Condition Gt(const Expr& a, const Expr& b) { return Ge(a, b + 1); }
inline Condition Lt(const Expr& a, const Expr& b) { return Gt(b, a); }
Condition operator!(const Condition& cond);
Condition operator&&(const Condition& a, const Condition& b);
Condition operator||(const Condition& a, const Condition& b);
std::ostream& operator<<(std::ostream& out, const Condition& cond);

}  // namespace ferry

#endif  // FERRY_SHAPES_COND_H_
