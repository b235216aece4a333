// Symbols, and how assumptions change them. Proofs are in decide.cc.
#include "ferry/shapes/shape_env.h"

#include <algorithm>
#include <utility>

#include "ferry/shapes/atoms.h"

namespace ferry {

Expr ShapeEnv::AddSymbol(SymbolInfo info) {
  const std::string stem = info.name;
  for (size_t n = 2; index_.contains(info.name); ++n) {
    // Skipping ahead keeps a program with many symbols of one stem linear.
    info.name = stem + "_" + std::to_string(n < 10 ? n : n + symbols_.size());
  }
  index_.emplace(info.name, symbols_.size());
  symbols_.push_back(std::move(info));
  return Expr::Symbol(symbols_.back().name);
}

const SymbolInfo* ShapeEnv::Find(std::string_view name) const {
  const auto found = index_.find(name);
  return found == index_.end() ? nullptr : &symbols_[found->second];
}

SymbolInfo* ShapeEnv::FindMutable(std::string_view name) {
  simplified_.clear();
  non_negative_.clear();
  const auto found = index_.find(name);
  return found == index_.end() ? nullptr : &symbols_[found->second];
}

bool ShapeEnv::DependsOnData(const Condition& cond) const {
  return std::ranges::any_of(cond.Symbols(), [&](const std::string& name) {
    return Find(name) == nullptr || Find(name)->data_dependent;
  });
}

void ShapeEnv::SetExample(std::string_view name, int64_t value) {
  if (SymbolInfo* info = FindMutable(name)) info->example = value;
}

std::optional<int64_t> ShapeEnv::Example(const Expr& expr) const {
  return Substitute(expr,
                    [&](const std::string& name) -> std::optional<Expr> {
                      const SymbolInfo* info = Find(name);
                      if (info == nullptr || !info->example)
                        return std::nullopt;
                      return *info->example;
                    })
      .AsInt();
}

std::optional<bool> ShapeEnv::Example(const Condition& cond) const {
  return cond
      .Map([&](const Expr& expr) {
        const std::optional<int64_t> value = Example(expr);
        return value ? Expr(*value) : expr;
      })
      .AsBool();
}

void ShapeEnv::Assume(const Condition& cond) {
  const Condition fact = Simplify(cond);
  if (Decide(fact) != Truth::kUnknown) return;
  if (fact.kind() == Condition::Kind::kAnd) {
    for (const Condition& part : fact.parts()) Assume(part);
    return;
  }
  if (fact.kind() == Condition::Kind::kZero && TryReplace(fact.expr())) return;
  const std::vector<std::string> names = fact.Symbols();
  if (names.size() == 1) Narrow(fact, names[0]);
  if (Proves(fact) || (fact.is_test() && !fact.expr().valid())) return;
  facts_.push_back(fact);
  simplified_.clear();
  non_negative_.clear();
}

bool ShapeEnv::TryReplace(const Expr& zero) {
  std::vector<std::string> names;
  CollectSymbols(zero, names);
  if (!std::ranges::all_of(names, [&](auto& name) { return Find(name); })) {
    return false;
  }
  std::ranges::sort(names, std::greater(),
                    [&](const std::string& name) { return Find(name); });
  // A data-dependent symbol exists only from the node that makes it, so only
  // the newest symbol may give way. Input sizes all exist from the start.
  if (std::ranges::any_of(
          names, [&](auto& name) { return Find(name)->data_dependent; })) {
    names.resize(1);
  }
  std::ranges::stable_sort(names, {}, [&](const std::string& name) {
    return Find(name)->user_named;
  });
  std::optional<std::pair<std::string, Expr>> best;
  for (const std::string& name : names) {
    const Expr symbol = Expr::Symbol(name);
    for (const Expr& value : {symbol - zero, symbol + zero}) {
      std::vector<std::string> used;
      CollectSymbols(value, used);
      if (!value.valid() || std::ranges::count(used, name) > 0) continue;
      // Prefer total = a + b to a = total - b: its sign needs no further fact.
      if (!best || (Bounds(best->second).min < 0 && Bounds(value).min >= 0)) {
        best.emplace(name, value);
      }
    }
  }
  if (!best) return false;
  SymbolInfo& replaced = *FindMutable(best->first);
  replaced.replacement = best->second;
  const Range range = replaced.range;
  for (const Condition& fact : std::exchange(facts_, {})) Assume(fact);
  if (range.min > -Range::kInfinity) Assume(Ge(best->second, range.min));
  if (range.max < Range::kInfinity) Assume(Le(best->second, range.max));
  return true;
}

void ShapeEnv::Narrow(const Condition& cond, const std::string& symbol) {
  const SymbolInfo* info = Find(symbol);
  if (info == nullptr) return;
  Range range = info->range;
  const auto low = Reach(cond, symbol, range.min, range.max, Truth::kFalse);
  const auto high = Reach(cond, symbol, range.max, range.min, Truth::kFalse);
  if (low && *low < range.max) range.min = *low + 1;
  if (high && *high > range.min) range.max = *high - 1;
  FindMutable(symbol)->range = range;
}

std::optional<int64_t> ShapeEnv::Reach(const Condition& cond,
                                       std::string_view symbol, int64_t from,
                                       int64_t limit, Truth wanted) const {
  ShapeEnv trial;
  for (const std::string& name : cond.Symbols()) {
    if (const SymbolInfo* info = Find(name)) trial.AddSymbol(*info);
  }
  if (trial.Find(symbol) == nullptr) return std::nullopt;
  const auto holds_up_to = [&](int64_t end) {
    trial.FindMutable(symbol)->range = {std::min(from, end),
                                        std::max(from, end)};
    return trial.Decide(cond) == wanted;
  };
  // Near the ends of int64, arithmetic overflows and nothing is decided.
  constexpr int64_t kFar = int64_t{1} << 40;
  int64_t good = from;
  if (from == Range::kInfinity || from == -Range::kInfinity) {
    good = from > 0 ? std::max(kFar, limit) : std::min(-kFar, limit);
  }
  if (!holds_up_to(good)) return std::nullopt;
  if (holds_up_to(limit)) return limit;
  int64_t bad = limit;
  while (true) {
    const auto middle = static_cast<int64_t>((__int128{good} + bad) / 2);
    if (middle == good || middle == bad) return good;
    (holds_up_to(middle) ? good : bad) = middle;
  }
}

std::optional<Range> ShapeEnv::RangeThatProves(const Condition& cond,
                                               std::string_view symbol) const {
  const SymbolInfo* info = Find(symbol);
  if (info == nullptr || !info->example) return std::nullopt;
  const Condition simple = Simplify(cond);
  const int64_t example = *info->example;
  const auto min =
      Reach(simple, symbol, example, info->range.min, Truth::kTrue);
  const auto max =
      Reach(simple, symbol, example, info->range.max, Truth::kTrue);
  if (!min || !max) return std::nullopt;
  return Range{*min, *max};
}

void ShapeEnv::ForgetSince(const ShapeEnv& earlier) {
  std::ranges::copy(earlier.symbols_, symbols_.begin());
  facts_ = earlier.facts_;
  simplified_.clear();
  non_negative_.clear();
}

}  // namespace ferry
