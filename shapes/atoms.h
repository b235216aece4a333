#ifndef FERRY_SHAPES_ATOMS_H_
#define FERRY_SHAPES_ATOMS_H_

// For code that takes expressions apart.

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "ferry/shapes/expr.h"
#include "ferry/shapes/range.h"

namespace ferry {

std::strong_ordering Compare(const Atom& a, const Atom& b);

// The function of an atom of this kind, on other arguments.
Expr Apply(Atom::Kind kind, std::span<const Expr> args);

// The greatest common divisor of the coefficients, without the offset.
int64_t CommonCoefficient(const Expr& expr);

// Rebuilds `expr` with each outermost atom replaced by `replace(atom)`.
Expr MapAtoms(const Expr& expr,
              const std::function<Expr(const AtomPtr&)>& replace);
// Replaces each symbol, at any depth, for which `lookup` has an answer.
using SymbolLookup = std::function<std::optional<Expr>(const std::string&)>;
Expr Substitute(const Expr& expr, const SymbolLookup& lookup);

// The range of an atom of this kind, given the ranges of its arguments.
Range RangeOfFunction(Atom::Kind kind, std::span<const Range> args);

}  // namespace ferry

#endif  // FERRY_SHAPES_ATOMS_H_
