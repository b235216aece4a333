// Bounds, simplification and proofs under what a ShapeEnv knows.
#include <algorithm>
#include <vector>

#include "ferry/shapes/atoms.h"
#include "ferry/shapes/shape_env.h"

namespace ferry {
namespace {

using Kind = Atom::Kind;

Truth AmongFacts(const std::vector<Condition>& facts, const Condition& cond) {
  if (facts.empty()) return Truth::kUnknown;
  if (std::ranges::count(facts, cond) > 0) return Truth::kTrue;
  return std::ranges::count(facts, !cond) > 0 ? Truth::kFalse : Truth::kUnknown;
}

// Shows that an expression is never negative, by bounding one atom at a time.
// The search gives up after a fixed number of steps.
class SignProof {
 public:
  explicit SignProof(const ShapeEnv& env) : env_(env) {}

  bool NonNegative(const Expr& expr) {
    if (!expr.valid() || --steps_left_ < 0) return false;
    const Range bounds = env_.Bounds(expr);
    if (bounds.min >= 0 || bounds.max < 0) return bounds.min >= 0;
    if (ByShifting(expr) || ByFacts(expr)) return true;
    for (const Term& term : expr.terms()) {
      for (const AtomPtr& atom : term.factors) {
        if (atom->kind != Kind::kSymbol && ByBounding(expr, term, atom)) {
          return true;
        }
      }
    }
    return false;
  }

 private:
  // Writes each atom as its least value plus something non-negative, which
  // shows b*s - s >= 0 for b >= 1.
  bool ByShifting(const Expr& expr) const {
    const Expr shifted = MapAtoms(expr, [&](const AtomPtr& atom) {
      const Expr self = Expr::FromAtom(atom);
      const int64_t min = env_.Bounds(self).min;
      return min > -Range::kInfinity ? self + min : Expr::Invalid();
    });
    return shifted.valid() && shifted.offset() >= 0 &&
           std::ranges::all_of(shifted.terms(), [](const Term& term) {
             return term.coefficient > 0;
           });
  }

  bool ByFacts(const Expr& expr) const {
    return std::ranges::any_of(env_.facts(), [&](const Condition& fact) {
      const bool zero = fact.kind() == Condition::Kind::kZero;
      if (!zero && fact.kind() != Condition::Kind::kNonNegative) return false;
      return env_.Bounds(expr - fact.expr()).min >= 0 ||
             (zero && env_.Bounds(expr + fact.expr()).min >= 0);
    });
  }

  bool ByBounding(const Expr& expr, const Term& term, const AtomPtr& atom) {
    const auto with = [&](const Expr& value) {
      return NonNegative(MapAtoms(expr, [&](const AtomPtr& other) {
        return Compare(*other, *atom) == 0 ? value : Expr::FromAtom(other);
      }));
    };
    const bool linear = term.factors.size() == 1;
    const int64_t scale = term.coefficient;
    const Expr rest = expr - Expr::FromTerms({term});
    const std::vector<Expr>& args = atom->args;
    if (atom->kind == Kind::kMod) {
      if (linear && scale < 0 && env_.Bounds(args[1]).min >= 0 &&
          NonNegative(rest + scale * (args[1] - 1))) {
        return true;
      }
      return with(args[0] - args[1] * FloorDiv(args[0], args[1]));
    }
    if (atom->kind == Kind::kFloorDiv) {
      if (!linear || !args[1].is_constant()) return false;
      // n - d + 1 <= d * (n // d) <= n, and an integer above -1 is at least 0.
      const Expr scaled = scale > 0 ? args[0] - args[1] + 1 : args[0];
      return NonNegative(args[1] * rest + scale * scaled + args[1] - 1);
    }
    // A maximum is at least each argument; any of these is one of them.
    if (linear && atom->kind == (scale > 0 ? Kind::kMax : Kind::kMin) &&
        std::ranges::any_of(args, [&](const Expr& arg) {
          return NonNegative(rest + scale * arg);
        })) {
      return true;
    }
    return std::ranges::all_of(args, with);
  }

  const ShapeEnv& env_;
  int steps_left_ = 100;
};

}  // namespace

Range ShapeEnv::Bounds(const Expr& expr) const {
  Range sum = {expr.offset(), expr.offset()};
  for (const Term& term : expr.terms()) {
    Range product = {term.coefficient, term.coefficient};
    for (const AtomPtr& atom : term.factors) {
      std::vector<Range> args;
      args.reserve(atom->args.size());
      for (const Expr& arg : atom->args) args.push_back(Bounds(arg));
      const SymbolInfo* info =
          atom->kind == Kind::kSymbol ? Find(atom->name) : nullptr;
      product =
          product * (info ? info->range : RangeOfFunction(atom->kind, args));
    }
    sum = sum + product;
  }
  return sum;
}

Expr ShapeEnv::Simplify(const Expr& expr) const {
  if (expr.is_constant()) return expr;
  const auto found = simplified_.find(expr);
  if (found != simplified_.end()) return found->second;
  Expr simple =
      MapAtoms(expr, [&](const AtomPtr& atom) { return SimplifyAtom(atom); });
  simplified_.emplace(expr, simple);
  return simple;
}

Condition ShapeEnv::Simplify(const Condition& cond) const {
  if (cond.is_test())
    return Condition::Test(cond.kind(), Simplify(cond.expr()));
  std::vector<Condition> parts = cond.parts();
  for (Condition& part : parts) {
    // Deciding a compound part would simplify it again, which doubles the work
    // at each level.
    const Condition simple = Simplify(part);
    const Truth truth =
        simple.is_test() ? Decide(simple) : AmongFacts(facts_, simple);
    part = truth == Truth::kUnknown ? simple : Condition(truth == Truth::kTrue);
  }
  return Condition::Join(cond.kind(), parts);
}

Expr ShapeEnv::SimplifyAtom(const AtomPtr& atom) const {
  Expr result = Expr::FromAtom(atom);
  std::vector<Expr> args = atom->args;
  for (Expr& arg : args) arg = Simplify(arg);
  if (atom->kind == Kind::kSymbol) {
    const SymbolInfo* info = Find(atom->name);
    if (info && info->replacement) return Simplify(*info->replacement);
  } else if (atom->kind == Kind::kFloorDiv || atom->kind == Kind::kMod) {
    if (ProvesNonNegative(args[0]) &&
        ProvesNonNegative(args[1] - args[0] - 1)) {
      return atom->kind == Kind::kMod ? args[0] : Expr(0);
    }
    result = Apply(atom->kind, args);
  } else {
    const auto makes_redundant = [&](const Expr& kept, const Expr& other) {
      if (atom->kind == Kind::kMax) return ProvesNonNegative(kept - other);
      if (atom->kind == Kind::kMin) return ProvesNonNegative(other - kept);
      return Proves(Eq(kept, other)) || Proves(Ne(kept, 1));
    };
    // From the back, so that the simplest of equal arguments stays.
    for (size_t i = args.size(); i-- > 0;) {
      if (std::ranges::any_of(args, [&](const Expr& kept) {
            return &kept != &args[i] && makes_redundant(kept, args[i]);
          })) {
        args.erase(args.begin() + static_cast<ptrdiff_t>(i));
      }
    }
    result = Apply(atom->kind, args);
  }
  const Range bounds = Bounds(result);
  return bounds.is_point() ? Expr(bounds.min) : result;
}

bool ShapeEnv::ProvesNonNegative(const Expr& expr) const {
  if (expr.is_constant()) return expr.offset() >= 0;
  const auto [entry, added] = non_negative_.try_emplace(expr);
  if (added) entry->second = SignProof(*this).NonNegative(expr);
  return entry->second;
}

Truth ShapeEnv::DecideTest(Condition::Kind kind, const Expr& expr) const {
  if (ProvesNonNegative(-expr - 1)) {
    return kind == Condition::Kind::kNonZero ? Truth::kTrue : Truth::kFalse;
  }
  if (kind == Condition::Kind::kNonNegative) {
    return ProvesNonNegative(expr) ? Truth::kTrue : Truth::kUnknown;
  }
  const bool non_zero = ProvesNonNegative(expr - 1);
  if (!non_zero && !(ProvesNonNegative(expr) && ProvesNonNegative(-expr))) {
    return Truth::kUnknown;
  }
  return non_zero == (kind == Condition::Kind::kNonZero) ? Truth::kTrue
                                                         : Truth::kFalse;
}

Truth ShapeEnv::Decide(const Condition& cond) const {
  const Condition simple = cond.AsBool() ? cond : Simplify(cond);
  if (const std::optional<bool> value = simple.AsBool()) {
    return *value ? Truth::kTrue : Truth::kFalse;
  }
  const Truth known = AmongFacts(facts_, simple);
  if (known != Truth::kUnknown || !simple.is_test()) return known;
  return DecideTest(simple.kind(), simple.expr());
}

}  // namespace ferry
