#include "ferry/core/ir/declared_sizes.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/lists.h"

namespace ferry {
namespace {

// `size != 1` for a size such as (h + 31) // 32, in canonical form.
bool RulesOutOne(const Condition& cond) {
  if (cond.kind() != Condition::Kind::kNonZero) return false;
  return std::ranges::all_of(
             cond.expr().terms(),
             [](const Term& term) {
               return term.coefficient > 0 &&
                      std::ranges::any_of(
                          term.factors, [](const AtomPtr& atom) {
                            return atom->kind != Atom::Kind::kSymbol &&
                                   atom->kind != Atom::Kind::kMod;
                          });
             }) &&
         cond.expr().offset() >= -1;
}

std::vector<Condition> OpenConditions(const Program& program) {
  ShapeEnv traced = program.sizes;
  for (const SymbolInfo& symbol : program.sizes.symbols()) {
    const Condition plural = Ge(Expr::Symbol(symbol.name), 2);
    if (!symbol.data_dependent && traced.Decide(plural) == Truth::kUnknown)
      traced.Assume(plural);
  }
  std::vector<Condition> open;
  for (const Condition& guard : program.guards) {
    const Condition simple = program.sizes.Simplify(guard);
    const bool asked = simple.kind() == Condition::Kind::kNonNegative &&
                       (simple.expr() + 2).AsSymbol() != nullptr &&
                       !program.sizes.Proves(simple);
    if (asked || (!traced.Proves(simple) && !RulesOutOne(simple)))
      open.push_back(simple);
  }
  return open;
}

// Appends the text of each condition once, and then the unread guards.
void AppendTexts(const std::vector<Condition>& conditions,
                 const Program& program, std::vector<std::string>& texts) {
  for (const Condition& cond : WithEqualities(conditions))
    AddOnce(cond.ToString(), texts);
  for (const std::string& text : program.unread_guards) AddOnce(text, texts);
}

}  // namespace

std::vector<Condition> WithEqualities(
    const std::vector<Condition>& conditions) {
  std::vector<Condition> merged;
  for (const Condition& cond : conditions) {
    const bool pinched = cond.kind() == Condition::Kind::kNonNegative &&
                         std::ranges::count(conditions, Le(cond.expr(), 0)) > 0;
    AddOnce(pinched ? Eq(cond.expr(), 0) : cond, merged);
  }
  return merged;
}

void AdmitSizeOne(const Expr& size, Program& program) {
  const Condition plural = program.sizes.Simplify(Ge(size, 2));
  if (std::erase_if(program.guards, [&](const Condition& guard) {
        return program.sizes.Simplify(guard) == plural;
      }) > 0) {
    program.assumptions.push_back({absl::StrCat(
        "the model does the same at ", size, " == 1 as at larger sizes")});
  }
}

std::vector<std::string> OpenGuards(const Program& program) {
  std::vector<std::string> open;
  AppendTexts(OpenConditions(program), program, open);
  return open;
}

std::vector<std::string> DeclaredSizes(const Program& program) {
  const ShapeEnv& sizes = program.sizes;
  std::vector<std::string> conditions;
  for (const SymbolInfo& symbol : sizes.symbols()) {
    if (symbol.data_dependent) continue;
    if (symbol.replacement) {
      if (symbol.user_named)
        conditions.push_back(absl::StrCat(
            symbol.name, " == ", sizes.Simplify(*symbol.replacement)));
      continue;
    }
    if (symbol.range.is_point()) {
      conditions.push_back(absl::StrCat(symbol.name, " == ", symbol.range.min));
      continue;
    }
    // Unlike the length of an axis, an integer input could be negative.
    const bool is_input =
        std::ranges::any_of(program.graph.params, [&](const auto& input) {
          return input->name == symbol.name && input->rank() == 0;
        });
    if (symbol.range.min > 0 || (is_input && symbol.range.min == 0))
      conditions.push_back(absl::StrCat(symbol.name, " >= ", symbol.range.min));
    if (symbol.range.max < Range::kInfinity)
      conditions.push_back(absl::StrCat(symbol.name, " <= ", symbol.range.max));
  }
  std::vector<Condition> others;
  for (const Condition& fact : sizes.facts()) {
    if (!sizes.DependsOnData(fact)) others.push_back(fact);
  }
  std::ranges::move(OpenConditions(program), std::back_inserter(others));
  AppendTexts(others, program, conditions);
  return conditions;
}

}  // namespace ferry
