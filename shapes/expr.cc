// Polynomial arithmetic. The functions that make atoms are in functions.cc.
#include "ferry/shapes/expr.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "ferry/shapes/atoms.h"

namespace ferry {
namespace {

// Far above what real models need, and low enough to keep every step quick.
constexpr size_t kMaxTerms = 256;
constexpr size_t kMaxDegree = 64;
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

bool AtomLess(const AtomPtr& a, const AtomPtr& b) {
  return Compare(*a, *b) < 0;
}

// Higher degrees come first, then lexicographic order. Multiplication preserves
// this order, which exact division relies on.
std::strong_ordering CompareFactors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) {
    return b.factors.size() <=> a.factors.size();
  }
  for (size_t i = 0; i < a.factors.size(); ++i) {
    const auto order = Compare(*a.factors[i], *b.factors[i]);
    if (order != 0) return order;
  }
  return std::strong_ordering::equal;
}

// The terms with the offset as one more, if it is not zero.
std::vector<Term> AllTerms(const Expr& expr) {
  std::vector<Term> terms(expr.terms().begin(), expr.terms().end());
  if (expr.offset() != 0) terms.push_back({expr.offset(), {}});
  return terms;
}

std::optional<Term> DivideTerm(const Term& a, const Term& b) {
  if (a.coefficient == kLowest || a.coefficient % b.coefficient != 0 ||
      !std::includes(a.factors.begin(), a.factors.end(), b.factors.begin(),
                     b.factors.end(), AtomLess)) {
    return std::nullopt;
  }
  Term quotient{a.coefficient / b.coefficient, {}};
  std::set_difference(a.factors.begin(), a.factors.end(), b.factors.begin(),
                      b.factors.end(), std::back_inserter(quotient.factors),
                      AtomLess);
  return quotient;
}

std::optional<Expr> DivideEachTerm(const Expr& a, const Term& b) {
  std::vector<Term> terms = AllTerms(a);
  for (Term& term : terms) {
    std::optional<Term> quotient = DivideTerm(term, b);
    if (!quotient) return std::nullopt;
    term = *std::move(quotient);
  }
  return Expr::FromTerms(std::move(terms));
}

}  // namespace

Expr Expr::Symbol(std::string_view name) {
  return FromAtom(std::make_shared<Atom>(Atom{.name = std::string(name)}));
}

Expr Expr::Invalid() {
  return FromAtom(std::make_shared<Atom>(Atom{.kind = Atom::Kind::kInvalid}));
}

Expr Expr::FromAtom(AtomPtr atom) {
  Expr expr;
  expr.terms_ =
      std::make_shared<const std::vector<Term>>(1, Term{1, {std::move(atom)}});
  return expr;
}

Expr Expr::FromTerms(std::vector<Term> terms, int64_t offset) {
  std::sort(terms.begin(), terms.end(), [](const Term& a, const Term& b) {
    return CompareFactors(a, b) < 0;
  });
  std::vector<Term> merged;
  for (Term& term : terms) {
    int64_t* sum = &offset;
    const int64_t summand = term.coefficient;
    if (!term.factors.empty()) {
      if (merged.empty() || CompareFactors(merged.back(), term) != 0) {
        merged.push_back({0, std::move(term.factors)});
      }
      sum = &merged.back().coefficient;
    }
    if (__builtin_add_overflow(*sum, summand, sum)) return Invalid();
  }
  std::erase_if(merged, [](const Term& t) { return t.coefficient == 0; });
  if (merged.empty()) return offset;
  if (merged.size() > kMaxTerms || merged[0].factors.size() > kMaxDegree) {
    return Invalid();
  }
  // The lowest integer has no negation, so it may only stand alone.
  if (offset == kLowest ||
      std::ranges::count(merged, kLowest, &Term::coefficient) > 0) {
    return Invalid();
  }
  Expr expr = offset;
  expr.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return expr;
}

bool Expr::valid() const {
  return is_constant() || terms()[0].factors[0]->kind != Atom::Kind::kInvalid;
}

const Atom* Expr::AsAtom() const {
  if (offset_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms()[0];
  if (term.coefficient != 1 || term.factors.size() != 1) return nullptr;
  return term.factors[0].get();
}

const std::string* Expr::AsSymbol() const {
  const Atom* atom = AsAtom();
  return atom && atom->kind == Atom::Kind::kSymbol ? &atom->name : nullptr;
}

std::strong_ordering Compare(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.kind == Atom::Kind::kSymbol) return a.name <=> b.name;
  return a.args <=> b.args;
}

std::strong_ordering operator<=>(const Expr& a, const Expr& b) {
  if (a.terms_ != b.terms_) {
    const std::span<const Term> left = a.terms(), right = b.terms();
    if (left.size() != right.size()) return left.size() <=> right.size();
    for (size_t i = 0; i < left.size(); ++i) {
      auto order = CompareFactors(left[i], right[i]);
      if (order == 0) order = left[i].coefficient <=> right[i].coefficient;
      if (order != 0) return order;
    }
  }
  return a.offset_ <=> b.offset_;
}

Expr operator+(const Expr& a, const Expr& b) {
  int64_t offset = 0;
  if (!a.valid() || !b.valid() ||
      __builtin_add_overflow(a.offset(), b.offset(), &offset)) {
    return Expr::Invalid();
  }
  if (a.is_constant() && b.is_constant()) return offset;
  if (a == 0) return b;
  if (b == 0) return a;
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return Expr::FromTerms(std::move(terms), offset);
}

Expr operator-(const Expr& a) { return a * -1; }

Expr operator-(const Expr& a, const Expr& b) {
  return a == b && a.valid() ? Expr(0) : a + -b;
}

Expr operator*(const Expr& a, const Expr& b) {
  if (!a.valid() || !b.valid()) return Expr::Invalid();
  if (a == 1) return b;
  if (b == 1) return a;
  if (a.is_constant() && b.is_constant()) {
    int64_t product = 0;
    return __builtin_mul_overflow(a.offset(), b.offset(), &product)
               ? Expr::Invalid()
               : product;
  }
  const std::vector<Term> right = AllTerms(b);
  std::vector<Term> products;
  for (const Term& x : AllTerms(a)) {
    for (const Term& y : right) {
      Term& product = products.emplace_back();
      if (__builtin_mul_overflow(x.coefficient, y.coefficient,
                                 &product.coefficient)) {
        return Expr::Invalid();
      }
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(),
                 y.factors.end(), std::back_inserter(product.factors),
                 AtomLess);
    }
  }
  return Expr::FromTerms(std::move(products));
}

std::optional<Expr> DivideExactly(const Expr& a, const Expr& b) {
  if (b == 0 || !a.valid() || !b.valid()) return std::nullopt;
  const std::vector<Term> divisor = AllTerms(b);
  const Term& leading = divisor[0];
  // Long division would take quadratic time for this common case.
  if (divisor.size() == 1) return DivideEachTerm(a, leading);
  Expr quotient = 0, rest = a;
  for (size_t step = 0; step <= kMaxTerms && rest.valid(); ++step) {
    if (rest == 0) return quotient;
    std::optional<Term> next = DivideTerm(AllTerms(rest)[0], leading);
    if (!next) break;
    const Expr part = Expr::FromTerms({*std::move(next)});
    quotient = quotient + part;
    rest = rest - part * b;
  }
  return std::nullopt;
}

int64_t CommonCoefficient(const Expr& expr) {
  int64_t common = 0;
  for (const Term& term : expr.terms()) {
    common = std::gcd(common, term.coefficient);
  }
  return common;
}

Expr MapAtoms(const Expr& expr,
              const std::function<Expr(const AtomPtr&)>& replace) {
  if (!expr.valid()) return expr;
  Expr sum = expr.offset();
  for (const Term& term : expr.terms()) {
    Expr product = term.coefficient;
    for (const AtomPtr& atom : term.factors) product = product * replace(atom);
    sum = sum + product;
  }
  return sum;
}

Expr Substitute(const Expr& expr, const SymbolLookup& lookup) {
  if (expr.is_constant()) return expr;
  return MapAtoms(expr, [&](const AtomPtr& atom) {
    if (atom->kind == Atom::Kind::kSymbol) {
      std::optional<Expr> value = lookup(atom->name);
      return value ? *std::move(value) : Expr::FromAtom(atom);
    }
    std::vector<Expr> args = atom->args;
    for (Expr& arg : args) arg = Substitute(arg, lookup);
    return args == atom->args ? Expr::FromAtom(atom) : Apply(atom->kind, args);
  });
}

void CollectSymbols(const Expr& expr, std::vector<std::string>& names) {
  for (const Term& term : expr.terms()) {
    for (const AtomPtr& atom : term.factors) {
      for (const Expr& arg : atom->args) CollectSymbols(arg, names);
      if (atom->kind == Atom::Kind::kSymbol &&
          std::ranges::count(names, atom->name) == 0) {
        names.push_back(atom->name);
      }
    }
  }
}

}  // namespace ferry
