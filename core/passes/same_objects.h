#ifndef FERRY_CORE_PASSES_SAME_OBJECTS_H_
#define FERRY_CORE_PASSES_SAME_OBJECTS_H_

#include "ferry/core/ir/graph.h"

namespace ferry {

// `y.contiguous()` is the very tensor `y` if that is contiguous, so an in-place
// change of shape, such as `t_`, may reach both. This spells that out in a
// source graph, as an If on `is_contiguous`, for the calls within each block.
void ShareChangesOfShape(Block& source);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_SAME_OBJECTS_H_
