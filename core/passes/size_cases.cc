#include "ferry/core/passes/size_cases.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ferry/shapes/atoms.h"

namespace ferry {
namespace {

using CaseKind = Cases::Kind;

constexpr int kMaxCases = 600;

// a * b >= a * c is b >= c where a is positive.
Condition WithoutPositiveFactors(const ShapeEnv& sizes, const Condition& test) {
  if (test.expr().is_constant()) return test;
  const auto reduced = [&](const Expr& whole) {
    Expr rest = whole;
    for (const AtomPtr& atom : whole.terms()[0].factors) {
      const Expr factor = Expr::FromAtom(atom);
      const std::optional<Expr> quotient = DivideExactly(rest, factor);
      if (quotient && sizes.Proves(Ge(factor, 1))) rest = *quotient;
    }
    return rest;
  };
  if (test.kind() == Condition::Kind::kNonNegative &&
      test.expr().offset() == -1)
    return Gt(reduced(test.expr() + 1), 0);
  return Condition::Test(test.kind(), reduced(test.expr()));
}

bool SameWhere(const ShapeEnv& sizes, const Placement& a, const Placement& b) {
  const auto same = [&](const Expr& x, const Expr& y) {
    return x == y || sizes.Proves(Eq(x, y));
  };
  if (a.anchored != b.anchored || a.exact != b.exact ||
      a.is_copy != b.is_copy || a.strides.size() != b.strides.size() ||
      !same(a.offset, b.offset)) {
    return false;
  }
  for (size_t i = 0; i < a.strides.size(); ++i) {
    if (!same(a.strides[i], b.strides[i]) && (a.exact || !same(a.shape[i], 1)))
      return false;
  }
  return true;
}

class CaseExplorer {
 public:
  explicit CaseExplorer(absl::FunctionRef<Placement(SizeCase&)> rule)
      : rule_(rule) {}

  CasesPtr Explore(const ShapeEnv& sizes) {
    if (paths_.size() > kMaxCases || assumed_.size() > kMaxCases / 10)
      return Cases::Unknown();
    SizeCase run(sizes, assumed_);
    Placement placement = rule_(run);
    if (run.outcome() != CaseKind::kBranch) {
      auto leaf =
          std::make_shared<Cases>(Cases{run.outcome(), std::move(placement)});
      paths_.push_back({sizes, assumed_, leaf});
      return leaf;
    }
    const Condition& test = run.question();
    const size_t first = paths_.size();
    CasesPtr yes = Assuming(sizes, test);
    const size_t middle = paths_.size();
    CasesPtr no = Assuming(sizes, !test);
    if (Serves(*no, first, middle)) return no;
    if (Serves(*yes, middle, paths_.size())) return yes;
    return std::make_shared<Cases>(
        Cases{CaseKind::kBranch, {}, test, std::move(yes), std::move(no)});
  }

 private:
  struct Path {
    ShapeEnv sizes;
    std::vector<Condition> assumed;
    CasesPtr leaf;
  };

  CasesPtr Assuming(ShapeEnv sizes, const Condition& test) {
    sizes.Assume(test);
    assumed_.push_back(test);
    CasesPtr cases = Explore(sizes);
    assumed_.pop_back();
    return cases;
  }

  // Whether `cases` also gives the results of these paths.
  bool Serves(const Cases& cases, size_t first, size_t end) const {
    return paths_.size() <= kMaxCases && first < end &&
           std::all_of(
               paths_.begin() + first, paths_.begin() + end,
               [&](const Path& path) { return Serves(cases, path); });
  }

  static bool Serves(const Cases& cases, const Path& path) {
    if (path.leaf->kind == CaseKind::kImpossible) return true;
    if (cases.kind == CaseKind::kBranch) {
      SizeCase run(path.sizes, path.assumed);
      const bool holds = run.Holds(cases.test);
      if (run.outcome() == CaseKind::kKnown)
        return Serves(holds ? *cases.yes : *cases.no, path);
      return Serves(*cases.yes, path) && Serves(*cases.no, path);
    }
    return cases.kind == path.leaf->kind &&
           (cases.kind != CaseKind::kKnown ||
            SameWhere(path.sizes, cases.placement, path.leaf->placement));
  }

  absl::FunctionRef<Placement(SizeCase&)> rule_;
  std::vector<Condition> assumed_;
  std::vector<Path> paths_;
};

// 1 where the test holds, and otherwise 0.
Expr Indicator(const Condition& test) {
  const Expr& x = test.expr();
  if (test.kind() == Condition::Kind::kNonNegative)
    return Min(Max(x + 1, 0), 1);
  return 1 - Min(Max(x, -x), 1);
}

// The answers of SizeByCases and WhereTrue are held as offsets.
template <typename Answer, typename Leaf, typename Join>
std::optional<Answer> FoldCases(const Cases& cases, const Leaf& leaf,
                                const Join& join) {
  if (cases.kind == CaseKind::kUnknown) return std::nullopt;
  if (cases.kind != CaseKind::kBranch) return leaf(cases.placement.offset);
  const auto yes = FoldCases<Answer>(*cases.yes, leaf, join),
             no = FoldCases<Answer>(*cases.no, leaf, join);
  if (!yes || !no) return std::nullopt;
  return join(cases.test, *yes, *no);
}

}  // namespace

CasesPtr Cases::Known(Placement placement) {
  return std::make_shared<Cases>(Cases{Kind::kKnown, std::move(placement)});
}

CasesPtr Cases::Unknown() { return std::make_shared<Cases>(); }

bool SizeCase::Holds(const Condition& cond) {
  if (const std::optional<bool> answer = cond.AsBool()) return *answer;
  if (outcome_ != CaseKind::kKnown) return false;
  if (!cond.is_test()) {
    const auto holds = [&](const Condition& part) { return Holds(part); };
    return cond.kind() == Condition::Kind::kAnd
               ? std::ranges::all_of(cond.parts(), holds)
               : std::ranges::any_of(cond.parts(), holds);
  }
  if (cond.kind() == Condition::Kind::kNonZero) return !Holds(!cond);
  const Condition test = WithoutPositiveFactors(sizes_, sizes_.Simplify(cond));
  if (const Truth truth = sizes_.Decide(test); truth != Truth::kUnknown)
    return truth == Truth::kTrue;
  // The prover does not always see what it has been told.
  for (const Condition& fact : assumed_) {
    if (fact == test || fact == !test) return fact == test;
  }
  question_ = test;
  End(test.expr().valid() ? CaseKind::kBranch : CaseKind::kUnknown);
  return false;
}

Expr SizeCase::Resolve(const Expr& size) {
  return MapAtoms(sizes_.Simplify(size), [&](const AtomPtr& atom) {
    const bool is_min = atom->kind == Atom::Kind::kMin;
    if (!is_min && atom->kind != Atom::Kind::kMax) return Expr::FromAtom(atom);
    Expr best = Resolve(atom->args[0]);
    for (const Expr& arg : std::span(atom->args).subspan(1)) {
      const Expr other = Resolve(arg);
      if (Holds(is_min ? Lt(other, best) : Gt(other, best))) best = other;
    }
    return best;
  });
}

Placement SizeCase::Pick(const Cases& cases, const Shape& shape) {
  const Cases* at = &cases;
  while (at->kind == CaseKind::kBranch)
    at = (Holds(at->test) ? at->yes : at->no).get();
  if (at->kind != CaseKind::kKnown) {
    End(at->kind);
    return {shape, Shape(shape.size(), 1)};
  }
  return at->placement;
}

bool SizeCase::Recover() {
  if (outcome_ != CaseKind::kUnknown) return false;
  outcome_ = CaseKind::kKnown;
  return true;
}

CasesPtr ByCases(const ShapeEnv& sizes, const Shape& filled,
                 absl::FunctionRef<Placement(SizeCase&)> rule) {
  // Most rules have no open question, and assuming is slow.
  SizeCase run(sizes, {});
  Placement placement = rule(run);
  if (run.outcome() != CaseKind::kBranch)
    return std::make_shared<Cases>(Cases{run.outcome(), std::move(placement)});
  ShapeEnv assumed = sizes;
  for (const Expr& size : filled) assumed.Assume(Ge(size, 1));
  return CaseExplorer(rule).Explore(assumed);
}

std::optional<Expr> SizeByCases(const ShapeEnv& sizes, const Shape& filled,
                                absl::FunctionRef<Expr(SizeCase&)> rule) {
  std::optional<Expr> size = FoldCases<Expr>(
      *ByCases(sizes, filled,
               [&](SizeCase& c) { return Placement{.offset = rule(c)}; }),
      [](const Expr& answer) { return answer; },
      [](const Condition& test, const Expr& yes, const Expr& no) {
        return no + Indicator(test) * (yes - no);
      });
  if (size && !size->valid()) size.reset();
  return size;
}

std::optional<Condition> WhereTrue(const ShapeEnv& sizes, const Shape& filled,
                                   absl::FunctionRef<bool(SizeCase&)> rule) {
  return FoldCases<Condition>(
      *ByCases(
          sizes, filled,
          [&](SizeCase& c) { return Placement{.offset = rule(c) ? 1 : 0}; }),
      [](const Expr& answer) { return Condition(answer == 1); },
      [](const Condition& test, const Condition& yes, const Condition& no) {
        if (yes.AsBool() == true) return test || no;
        if (no.AsBool() == true) return !test || yes;
        return (test && yes) || (!test && no);
      });
}

}  // namespace ferry
