#include "ferry/core/ir/declared_sizes.h"

#include <algorithm>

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

}  // namespace

std::vector<std::string> OpenGuards(const Program& program) {
  ShapeEnv traced = program.sizes;
  for (const SymbolInfo& symbol : program.sizes.symbols()) {
    const Condition plural = Ge(Expr::Symbol(symbol.name), 2);
    if (!symbol.data_dependent && traced.Decide(plural) == Truth::kUnknown)
      traced.Assume(plural);
  }
  std::vector<std::string> open;
  for (const Condition& guard : program.guards) {
    const Condition simple = program.sizes.Simplify(guard);
    if (!traced.Proves(simple) && !RulesOutOne(simple))
      AddOnce(simple.ToString(), open);
  }
  for (const std::string& text : program.unread_guards) AddOnce(text, open);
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
    if (symbol.range.min > 0)
      conditions.push_back(absl::StrCat(symbol.name, " >= ", symbol.range.min));
    if (symbol.range.max < Range::kInfinity)
      conditions.push_back(absl::StrCat(symbol.name, " <= ", symbol.range.max));
  }
  for (const Condition& fact : sizes.facts()) {
    if (std::ranges::none_of(fact.Symbols(), [&](const std::string& name) {
          return sizes.Find(name) == nullptr ||
                 sizes.Find(name)->data_dependent;
        })) {
      AddOnce(fact.ToString(), conditions);
    }
  }
  for (std::string& guard : OpenGuards(program))
    AddOnce(std::move(guard), conditions);
  return conditions;
}

}  // namespace ferry
