#ifndef FERRY_CORE_PASSES_OVERLAPS_H_
#define FERRY_CORE_PASSES_OVERLAPS_H_

#include <span>

#include "ferry/core/ir/graph.h"
#include "ferry/shapes/shape_env.h"

namespace ferry {

// Whether, at the sizes where `given` holds, no element occurs twice in the
// last of `views`. Each is a view of the one before.
bool HasDistinctElements(const ShapeEnv& sizes, std::span<Value* const> views,
                         const Condition& given);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_OVERLAPS_H_
