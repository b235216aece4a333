#ifndef FERRY_CORE_IR_DEAD_CODE_H_
#define FERRY_CORE_IR_DEAD_CODE_H_

#include <functional>

#include "ferry/core/ir/graph.h"

namespace ferry {

// Removes, at any depth, the nodes that no result depends on and for which
// `keep` is false. The graph must not mutate tensors. Returns whether it did.
bool RemoveDeadCode(Block& graph,
                    const std::function<bool(const Node&)>& keep = nullptr);

}  // namespace ferry

#endif  // FERRY_CORE_IR_DEAD_CODE_H_
