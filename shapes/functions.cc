// The canonical forms of division, remainder, minimum, maximum and broadcast.
#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "ferry/shapes/atoms.h"
#include "ferry/shapes/expr.h"

namespace ferry {
namespace {

using Kind = Atom::Kind;

constexpr int64_t kMaxWeight = 1000;
constexpr int64_t kMaxExponent = 64;

Expr MakeAtom(Kind kind, std::vector<Expr> args) {
  int64_t weight = 1;
  for (const Expr& arg : args) {
    if (!arg.valid()) return arg;
    for (const Term& term : arg.terms()) {
      for (const AtomPtr& atom : term.factors) weight += atom->weight;
    }
  }
  if (weight > kMaxWeight) return Expr::Invalid();
  return Expr::FromAtom(
      std::make_shared<Atom>(Atom{kind, "", std::move(args), weight}));
}

// expr == divisor * whole + rest, with every number in rest in [0, divisor).
struct Split {
  Expr whole;
  Expr rest;
};

Split SplitMultiples(const Expr& expr, int64_t divisor) {
  std::vector<Term> whole, rest;
  const auto add = [&](int64_t number, const std::vector<AtomPtr>& factors) {
    const int64_t remainder = number % divisor;
    whole.push_back({number / divisor - (remainder < 0 ? 1 : 0), factors});
    rest.push_back({remainder < 0 ? remainder + divisor : remainder, factors});
  };
  for (const Term& term : expr.terms()) add(term.coefficient, term.factors);
  add(expr.offset(), {});
  return {Expr::FromTerms(std::move(whole)), Expr::FromTerms(std::move(rest))};
}

// (x // k + rest) // d == (x + k * rest) // (k * d), which keeps the sizes
// after a chain of strided layers flat.
std::optional<Expr> FlattenNestedDivision(const Expr& sum, int64_t divisor) {
  for (const Term& term : sum.terms()) {
    const AtomPtr& inner = term.factors[0];
    if (term.coefficient != 1 || term.factors.size() != 1 ||
        inner->kind != Kind::kFloorDiv || !inner->args[1].is_constant()) {
      continue;
    }
    const Expr rest = sum - Expr::FromAtom(inner);
    Expr flat = FloorDiv(inner->args[0] + inner->args[1] * rest,
                         inner->args[1] * divisor);
    if (flat.valid()) return flat;
  }
  return std::nullopt;
}

Expr DivideByPositive(const Expr& a, int64_t divisor) {
  const auto [whole, rest] = SplitMultiples(a, divisor);
  if (rest.is_constant()) return whole;
  const int64_t common = std::gcd(CommonCoefficient(rest), divisor);
  if (common > 1) {
    return whole + DivideByPositive(SplitMultiples(rest, common).whole,
                                    divisor / common);
  }
  if (auto flat = FlattenNestedDivision(rest, divisor)) return whole + *flat;
  return whole + MakeAtom(Kind::kFloorDiv, {rest, divisor});
}

// The greatest monomial that divides every term of both. Its atoms are not
// zero wherever a / b is defined.
Expr CommonFactor(const Expr& a, const Expr& b) {
  Expr common = 1;
  const auto try_factor = [&](const Expr& factor) {
    const Expr next = common * factor;
    if (DivideExactly(a, next) && DivideExactly(b, next)) common = next;
  };
  for (const AtomPtr& atom : b.terms()[0].factors) {
    try_factor(Expr::FromAtom(atom));
  }
  try_factor(std::gcd(CommonCoefficient(a), CommonCoefficient(b)));
  return common;
}

// The arguments of a variadic function of `a` and `b`: flat, sorted, distinct.
std::vector<Expr> Operands(Kind kind, const Expr& a, const Expr& b) {
  std::vector<Expr> args;
  for (const Expr* side : {&a, &b}) {
    const Atom* atom = side->AsAtom();
    if (atom != nullptr && atom->kind == kind) {
      args.insert(args.end(), atom->args.begin(), atom->args.end());
    } else {
      args.push_back(*side);
    }
  }
  std::sort(args.begin(), args.end());
  args.erase(std::unique(args.begin(), args.end()), args.end());
  return args;
}

Expr Extremum(Kind kind, const Expr& a, const Expr& b) {
  if (!a.valid() || !b.valid()) return Expr::Invalid();
  // Sorting puts operands that differ only in their offset side by side.
  std::vector<Expr> kept;
  for (const Expr& arg : Operands(kind, a, b)) {
    const bool same_terms =
        !kept.empty() &&
        (arg.is_constant() ? kept.back().is_constant()
                           : (arg - kept.back()).is_constant());
    if (!same_terms) {
      kept.push_back(arg);
    } else if (kind == Kind::kMax) {
      kept.back() = arg;
    }
  }
  return kept.size() == 1 ? kept[0] : MakeAtom(kind, std::move(kept));
}

}  // namespace

Expr FloorDiv(const Expr& a, const Expr& b) {
  if (!a.valid() || !b.valid() || b == 0) return Expr::Invalid();
  if (b.is_constant()) {
    return b.offset() < 0 ? FloorDiv(-a, -b) : DivideByPositive(a, b.offset());
  }
  if (auto quotient = DivideExactly(a, b)) return *quotient;
  const Expr common = a.is_constant() ? Expr(1) : CommonFactor(a, b);
  if (common == 1) return MakeAtom(Kind::kFloorDiv, {a, b});
  return FloorDiv(DivideExactly(a, common).value_or(Expr::Invalid()),
                  DivideExactly(b, common).value_or(Expr::Invalid()));
}

Expr CeilDiv(const Expr& a, const Expr& b) {
  const bool positive = b.is_constant() && b.offset() > 0;
  return positive ? FloorDiv(a + (b - 1), b) : -FloorDiv(-a, b);
}

Expr Mod(const Expr& a, const Expr& b) {
  if (!a.valid() || !b.valid() || b == 0) return Expr::Invalid();
  if (!b.is_constant()) {
    return DivideExactly(a, b) ? Expr(0) : MakeAtom(Kind::kMod, {a, b});
  }
  const int64_t divisor = b.offset();
  if (divisor < 0) return -Mod(-a, -b);
  Expr rest = SplitMultiples(a, divisor).rest;
  if (rest.is_constant()) return rest;
  const int64_t common = std::gcd(CommonCoefficient(rest), divisor);
  if (common == 1) return MakeAtom(Kind::kMod, {rest, divisor});
  const Split reduced = SplitMultiples(rest, common);
  return common * Mod(reduced.whole, divisor / common) + reduced.rest;
}

Expr Min(const Expr& a, const Expr& b) { return Extremum(Kind::kMin, a, b); }
Expr Max(const Expr& a, const Expr& b) { return Extremum(Kind::kMax, a, b); }

Expr Pow(const Expr& base, const Expr& exponent) {
  const int64_t count = exponent.AsInt().value_or(-1);
  if (count < 0 || count > kMaxExponent) return Expr::Invalid();
  Expr power = 1;
  for (int64_t i = 0; i < count; ++i) power = power * base;
  return power;
}

Expr Broadcast(const Expr& a, const Expr& b) {
  if (!a.valid() || !b.valid()) return Expr::Invalid();
  if (a == 1 || a == b) return b;
  if (b == 1 || a.is_constant()) return a;
  if (b.is_constant()) return b;
  return MakeAtom(Kind::kBroadcast, Operands(Kind::kBroadcast, a, b));
}

Expr Apply(Atom::Kind kind, std::span<const Expr> args) {
  Expr (*function)(const Expr&, const Expr&) = nullptr;
  switch (kind) {
    case Kind::kFloorDiv:
      function = FloorDiv;
      break;
    case Kind::kMod:
      function = Mod;
      break;
    case Kind::kMin:
      function = Min;
      break;
    case Kind::kMax:
      function = Max;
      break;
    case Kind::kBroadcast:
      function = Broadcast;
      break;
    case Kind::kSymbol:
    case Kind::kInvalid:
      break;
  }
  if (function == nullptr || args.empty()) return Expr::Invalid();
  return std::accumulate(args.begin() + 1, args.end(), args[0], function);
}

}  // namespace ferry
