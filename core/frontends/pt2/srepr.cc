#include "ferry/core/frontends/pt2/srepr.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace ferry::pt2 {
namespace {

constexpr int kMaxDepth = 100;

Expr Sum(const Expr& a, const Expr& b) { return a + b; }
Expr Times(const Expr& a, const Expr& b) { return a * b; }

// Each is folded over its arguments, so it gives a single one unchanged.
constexpr std::pair<std::string_view, Expr (*)(const Expr&, const Expr&)>
    kFunctions[] = {
        {"Add", Sum},         {"Mul", Times},         {"Max", Max},
        {"Min", Min},         {"FloorDiv", FloorDiv}, {"CleanDiv", FloorDiv},
        {"CeilDiv", CeilDiv}, {"Mod", Mod},           {"PythonMod", Mod},
        {"Pow", Pow},         {"PowByNatural", Pow},  {"Identity", Sum}};

// Removes the text up to and including `end`, and returns what came before it.
std::string_view TakeUntil(std::string_view& text, char end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

Expr Consume(std::string_view& text, int depth) {
  const std::string_view head = TakeUntil(text, '(');
  if (head == "Integer") {
    int64_t value = 0;
    return absl::SimpleAtoi(TakeUntil(text, ')'), &value) ? value
                                                          : Expr::Invalid();
  }
  if (head == "Symbol" && absl::ConsumePrefix(&text, "'")) {
    const std::string_view name = TakeUntil(text, '\'');
    TakeUntil(text, ')');
    return Expr::Symbol(name);
  }
  for (const auto& [name, function] : kFunctions) {
    if (name != head || depth > kMaxDepth) continue;
    Expr result = Consume(text, depth + 1);
    while (result.valid() && absl::ConsumePrefix(&text, ", ")) {
      result = function(result, Consume(text, depth + 1));
    }
    return absl::ConsumePrefix(&text, ")") ? result : Expr::Invalid();
  }
  return Expr::Invalid();
}

}  // namespace

Expr ParseSrepr(std::string_view text) {
  const Expr expr = Consume(text, 0);
  return text.empty() ? expr : Expr::Invalid();
}

}  // namespace ferry::pt2
