#include "ferry/core/ops/size_policy.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"

namespace ferry::ops {
namespace {

// batch * seq == 4 * seq holds at seq == 0, but what it means is batch == 4.
Condition WithoutCommonFactors(const Condition& cond) {
  if (cond.kind() != Condition::Kind::kZero || cond.expr().terms().size() < 2) {
    return cond;
  }
  Expr rest = cond.expr();
  for (const AtomPtr& atom : cond.expr().terms()[0].factors) {
    rest = DivideExactly(rest, Expr::FromAtom(atom)).value_or(rest);
  }
  return Eq(rest, 0);
}

// Whether a sum of products of sizes is held equal to a number.
bool HoldsTotalFixed(const Condition& cond) {
  if (cond.kind() != Condition::Kind::kZero || cond.expr().is_constant())
    return false;
  const bool positive = cond.expr().terms()[0].coefficient > 0;
  return std::ranges::all_of(cond.expr().terms(), [&](const Term& term) {
    return (term.coefficient > 0) == positive &&
           std::ranges::all_of(term.factors, [](const AtomPtr& atom) {
             return atom->kind == Atom::Kind::kSymbol;
           });
  });
}

std::string RangeText(const std::string& name, const Range& range) {
  if (range.max == Range::kInfinity)
    return absl::StrCat(name, " >= ", range.min);
  return absl::StrCat(range.min, " <= ", name, " <= ", range.max);
}

}  // namespace

std::string SizePolicy::AxisOf(const std::string& symbol) const {
  for (const auto& input : program_.graph.params) {
    for (int axis = 0; axis < input->rank(); ++axis) {
      std::vector<std::string> names;
      CollectSymbols(program_.sizes.Simplify(input->shape()[axis]), names);
      if (std::ranges::count(names, symbol) > 0) {
        return absl::StrCat(input->name, ":", axis);
      }
    }
  }
  return symbol;
}

std::optional<Failure> SizePolicy::Fixes(const Condition& cond) const {
  const ShapeEnv& sizes = program_.sizes;
  const std::vector<std::string> names = cond.Symbols();
  if (std::ranges::any_of(names, [&](const std::string& name) {
        return !sizes.Find(name) || sizes.Find(name)->data_dependent;
      })) {
    return std::nullopt;
  }
  ShapeEnv after = sizes;
  after.Assume(cond);
  for (const std::string& name : names) {
    if (sizes.Find(name)->automatic) continue;
    const Expr now = after.Simplify(Expr::Symbol(name));
    if (now.is_constant() || HoldsTotalFixed(cond)) {
      const auto value =
          now.is_constant() ? now.AsInt() : sizes.Find(name)->example;
      return Failure{
          Failure::Kind::kDisproved,
          absl::StrCat(name, " is declared dynamic, but the model needs ",
                       cond),
          absl::StrCat("Declare ", AxisOf(name), " static",
                       value ? absl::StrCat(", with size ", *value) : "",
                       ", or take the size from the tensor on this line.")};
    }
    const std::string* other = now.AsSymbol();
    if (other != nullptr && *other != name && sizes.Find(name)->user_named &&
        sizes.Find(*other)->user_named) {
      return Failure{
          Failure::Kind::kDisproved,
          absl::StrCat(*other, " and ", name,
                       " are declared independent, but the model needs ", cond),
          absl::StrCat("Give them one name: --dynamic ", AxisOf(name), "=",
                       *other)};
    }
  }
  return std::nullopt;
}

std::optional<Failure> SizePolicy::Require(const Condition& cond) {
  const Condition simple = program_.sizes.Simplify(cond);
  const Condition meant = WithoutCommonFactors(simple);
  if (auto failure = Fixes(meant)) return failure;
  program_.sizes.Assume(program_.sizes.Example(meant) == true ? meant : simple);
  return std::nullopt;
}

bool SizePolicy::AssumeIfGuarded(const Condition& cond) {
  ShapeEnv guarded = program_.sizes;
  for (const Condition& guard : program_.guards) guarded.Assume(guard);
  if (!guarded.Proves(cond)) return false;
  program_.sizes.Assume(cond);
  return true;
}

std::optional<Failure> SizePolicy::Choose(const Condition& cond,
                                          const LocationPtr& location,
                                          bool& answer) {
  const ShapeEnv& sizes = program_.sizes;
  const Condition simple = sizes.Simplify(cond);
  answer = AssumeIfGuarded(simple);
  if (answer || AssumeIfGuarded(!simple)) return std::nullopt;

  Failure failure{
      Failure::Kind::kUndecided,
      absl::StrCat("what the model does depends on whether ", simple)};
  const std::optional<bool> example = sizes.Example(simple);
  if (!example) {
    failure.remedy =
        "Only the data can tell; state the answer with torch._check, or use "
        "Cond.";
    return failure;
  }
  const Condition taken = *example ? simple : !simple;
  if (auto fixed = Fixes(WithoutCommonFactors(taken))) return fixed;
  const bool automatic =
      std::ranges::all_of(taken.Symbols(), [&](const std::string& name) {
        const SymbolInfo* info = sizes.Find(name);
        return info != nullptr && info->automatic;
      });
  if (automatic || program_.rules.follow_sizes) {
    answer = *example;
    if (!automatic)
      program_.assumptions.push_back({taken.ToString(), location});
    program_.sizes.Assume(taken);
    return std::nullopt;
  }
  for (const std::string& name : taken.Symbols()) {
    const std::optional<Range> range = sizes.RangeThatProves(taken, name);
    if (!range) continue;
    failure.remedy =
        range->is_point()
            ? absl::StrCat("Declare ", AxisOf(name), " static, with size ",
                           range->min, ".")
            : absl::StrCat("Declare ", AxisOf(name), " with the range ",
                           RangeText(name, *range), ": --range ", name, "=",
                           range->min, ":",
                           range->max == Range::kInfinity
                               ? ""
                               : absl::StrCat(range->max));
    if (!range->is_point()) break;
  }
  return failure;
}

}  // namespace ferry::ops
