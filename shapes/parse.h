#ifndef FERRY_SHAPES_PARSE_H_
#define FERRY_SHAPES_PARSE_H_

#include <optional>
#include <string_view>
#include <variant>

#include "ferry/shapes/cond.h"
#include "ferry/shapes/expr.h"

namespace ferry {

// These read Python's syntax for integers and conditions: names, integers,
// + - * // % **, min, max, broadcast, comparisons, and, or, not. `?` is the
// invalid expression. They return nothing for any other text.
std::optional<Expr> ParseExpr(std::string_view text);
std::optional<Condition> ParseCond(std::string_view text);

// Reads the expression or condition that `text` starts with, and removes it.
using Formula = std::variant<Expr, Condition>;
std::optional<Formula> ConsumeFormula(std::string_view& text);

// Whether `c` can be part of a symbol's name. Bytes beyond ASCII can.
bool IsNameCharacter(char c);

}  // namespace ferry

#endif  // FERRY_SHAPES_PARSE_H_
