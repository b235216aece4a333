#ifndef FERRY_SHAPES_SHAPE_ENV_H_
#define FERRY_SHAPES_SHAPE_ENV_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/shapes/cond.h"
#include "ferry/shapes/expr.h"
#include "ferry/shapes/range.h"

namespace ferry {

enum class Truth : uint8_t { kFalse, kTrue, kUnknown };

struct SymbolInfo {
  std::string name;
  Range range = Range::AtLeast(0);
  // The value on the example input, if there is one.
  std::optional<int64_t> example;
  // Whether the value comes from the contents of a tensor, not from the sizes
  // of the inputs.
  bool data_dependent = false;
  // Whether the user chose the name. Of two equal symbols, such a one stays.
  bool user_named = false;
  // Set once the symbol is known to equal an expression of other symbols.
  std::optional<Expr> replacement;
  // Whether the size is only as dynamic as the model lets it be.
  bool automatic = false;
};

// What is known about the symbols of one program. A copy is independent, which
// is how the facts learned inside a branch are kept to it. Not thread-safe.
class ShapeEnv {
 public:
  // Declares a symbol. If the name is taken, a numbered one is used instead.
  Expr AddSymbol(SymbolInfo info);
  const SymbolInfo* Find(std::string_view name) const;
  // In order of declaration.
  const std::vector<SymbolInfo>& symbols() const { return symbols_; }
  // What was assumed and did not become a range or a replacement.
  const std::vector<Condition>& facts() const { return facts_; }

  // Never wrong, but may be kUnknown about a condition that always holds.
  Truth Decide(const Condition& cond) const;
  bool Proves(const Condition& cond) const {
    return Decide(cond) == Truth::kTrue;
  }

  // Whether the contents of a tensor, not only the inputs' sizes, decide
  // `cond`.
  bool DependsOnData(const Condition& cond) const;

  // An expression with the same value, given what is known.
  Expr Simplify(const Expr& expr) const;
  Condition Simplify(const Condition& cond) const;
  Range Bounds(const Expr& expr) const;

  // Gives a symbol the value that a run on the example has shown it to have.
  void SetExample(std::string_view name, int64_t value);
  std::optional<int64_t> Example(const Expr& expr) const;
  std::optional<bool> Example(const Condition& cond) const;

  // Takes `cond`, which must not be known false, as true from now on.
  void Assume(const Condition& cond);
  // Forgets what was assumed since `earlier` was copied, but keeps new symbols.
  void ForgetSince(const ShapeEnv& earlier);

  // The widest range of `symbol`, around its example, that proves `cond`.
  std::optional<Range> RangeThatProves(const Condition& cond,
                                       std::string_view symbol) const;

 private:
  SymbolInfo* FindMutable(std::string_view name);
  Expr SimplifyAtom(const AtomPtr& atom) const;
  Truth DecideTest(Condition::Kind kind, const Expr& expr) const;
  bool ProvesNonNegative(const Expr& expr) const;
  bool TryReplace(const Expr& zero);
  void Narrow(const Condition& cond, const std::string& symbol);
  // The farthest value from `from` towards `limit` such that `cond` is
  // `wanted` all the way there; nothing if it is not even at `from`.
  std::optional<int64_t> Reach(const Condition& cond, std::string_view symbol,
                               int64_t from, int64_t limit, Truth wanted) const;

  std::vector<SymbolInfo> symbols_;
  std::map<std::string, size_t, std::less<>> index_;
  std::vector<Condition> facts_;
  // Models ask the same few questions at every layer. Cleared by new facts.
  mutable std::map<Expr, Expr> simplified_;
  mutable std::map<Expr, bool> non_negative_;
};

}  // namespace ferry

#endif  // FERRY_SHAPES_SHAPE_ENV_H_
