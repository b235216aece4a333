#ifndef FERRY_CORE_PASSES_INDEX_BOUNDS_H_
#define FERRY_CORE_PASSES_INDEX_BOUNDS_H_

#include "ferry/core/ir/program.h"

namespace ferry {

// Declares that indices which count up to a size stay within their axis: with
// 64 positions, `positions(arange(past, past + length))` needs
// past + length <= 64. The program must be elaborated, and have no writes.
// Returns whether it found such indices.
bool DeclareIndexBounds(Program& program);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_INDEX_BOUNDS_H_
