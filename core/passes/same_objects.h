#ifndef FERRY_CORE_PASSES_SAME_OBJECTS_H_
#define FERRY_CORE_PASSES_SAME_OBJECTS_H_

#include <functional>

#include "absl/status/status.h"
#include "ferry/core/ir/graph.h"

namespace ferry {

using MayGiveOperand = std::function<bool(const Node&)>;

// `y.contiguous()` is the very tensor `y` if that is contiguous, so an in-place
// change of shape, such as `t_`, may reach both. This spells that out in a
// source graph, as an If on `is_contiguous`, for the calls within each block.
//
// `may_give_operand` picks the calls of `to` for which the sizes decide that. A
// change of shape that may reach across one of them is refused.
absl::Status ShareChangesOfShape(
    Block& source, const MayGiveOperand& may_give_operand = nullptr);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_SAME_OBJECTS_H_
