#ifndef FERRY_CORE_FRONTENDS_PT2_SREPR_H_
#define FERRY_CORE_FRONTENDS_PT2_SREPR_H_

#include <string_view>

#include "ferry/shapes/expr.h"

namespace ferry::pt2 {

// Reads an integer expression in the form of SymPy's `srepr`, such as
// "Add(Symbol('s0', integer=True), Integer(-3))". Gives the invalid expression
// for any other text, and where floats take part.
Expr ParseSrepr(std::string_view text);

}  // namespace ferry::pt2

#endif  // FERRY_CORE_FRONTENDS_PT2_SREPR_H_
