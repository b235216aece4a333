#ifndef FERRY_CORE_FRONTENDS_PT2_REGION_WRITES_H_
#define FERRY_CORE_FRONTENDS_PT2_REGION_WRITES_H_

#include "ferry/core/ir/graph.h"

namespace ferry::pt2 {

// Without gradients, `cond` and `while_loop` may write to their operands, as
// scripted code does. They get the treatment of writes/outer_writes.h.
void HoistWritesToOperands(Block& graph);

}  // namespace ferry::pt2

#endif  // FERRY_CORE_FRONTENDS_PT2_REGION_WRITES_H_
