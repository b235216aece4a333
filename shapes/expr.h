#ifndef FERRY_SHAPES_EXPR_H_
#define FERRY_SHAPES_EXPR_H_

#include <compare>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ferry {

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

// A coefficient times a sorted product of atoms; a power repeats its atom.
struct Term {
  int64_t coefficient = 0;
  std::vector<AtomPtr> factors;
};

// A symbolic integer: an immutable polynomial over atoms, in canonical form.
//
// `==` compares forms, not values: equal forms have equal values, but to learn
// whether two different forms agree, ask `ShapeEnv::Decide`. Constants allocate
// nothing and copies are cheap. Overflow, division by zero and runaway growth
// give the invalid expression, which every operation propagates.
class Expr {
 public:
  Expr() = default;
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Expr(T value)  // NOLINT(google-explicit-constructor): an integer is an Expr.
      : offset_(static_cast<int64_t>(value)) {}

  static Expr Symbol(std::string_view name);
  static Expr Invalid();
  static Expr FromAtom(AtomPtr atom);
  // The sum of `offset` and `terms`, which may be in any order.
  static Expr FromTerms(std::vector<Term> terms, int64_t offset = 0);

  bool valid() const;
  bool is_constant() const { return terms_ == nullptr; }
  std::optional<int64_t> AsInt() const {
    return is_constant() ? std::optional(offset_) : std::nullopt;
  }
  // The constant summand, and the others by falling degree.
  int64_t offset() const { return offset_; }
  std::span<const Term> terms() const {
    return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>();
  }
  // Null unless the whole expression is one atom, or one symbol.
  const Atom* AsAtom() const;
  const std::string* AsSymbol() const;

  // Python syntax, which `ParseExpr` reads back.
  std::string ToString() const;

  friend std::strong_ordering operator<=>(const Expr& a, const Expr& b);
  friend bool operator==(const Expr& a, const Expr& b) {
    return a.offset_ == b.offset_ && (a.terms_ == b.terms_ || (a <=> b) == 0);
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Expr& expr) {
    sink.Append(expr.ToString());
  }

 private:
  int64_t offset_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

// What a polynomial cannot express: a symbol, or a function of expressions.
struct Atom {
  enum class Kind : uint8_t {
    kSymbol,
    kFloorDiv,
    kMod,
    kMin,
    kMax,
    kBroadcast,
    kInvalid,
  };

  Kind kind = Kind::kSymbol;
  std::string name;
  std::vector<Expr> args;
  int64_t weight = 1;  // The size of the tree, which bounds the work on it.
};

std::ostream& operator<<(std::ostream& out, const Expr& expr);

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);

// Division and remainder round as Python's do.
Expr FloorDiv(const Expr& a, const Expr& b);
Expr CeilDiv(const Expr& a, const Expr& b);
Expr Mod(const Expr& a, const Expr& b);
Expr Min(const Expr& a, const Expr& b);
Expr Max(const Expr& a, const Expr& b);
Expr Pow(const Expr& base, const Expr& exponent);
// The size that two sizes broadcast to: whichever is not 1. Undefined where
// they differ and neither is 1.
Expr Broadcast(const Expr& a, const Expr& b);

// The quotient, if `b` divides `a` as a polynomial.
std::optional<Expr> DivideExactly(const Expr& a, const Expr& b);

// Appends the symbols of `expr` that `names` does not hold yet.
void CollectSymbols(const Expr& expr, std::vector<std::string>& names);

}  // namespace ferry

#endif  // FERRY_SHAPES_EXPR_H_
