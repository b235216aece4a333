#ifndef FERRY_CORE_FRONTENDS_WRITES_OUTER_WRITES_H_
#define FERRY_CORE_FRONTENDS_WRITES_OUTER_WRITES_H_

#include "ferry/core/frontends/writes/shared_memory.h"
#include "ferry/core/ir/graph.h"

namespace ferry {

// Has a Loop carry one more value, for which its body already has a parameter.
// Gives the new result.
Value* Carry(Node& loop, const Arg& first, Value* next);

// Source code may write to a tensor from outside a branch or a loop, which
// ONNX cannot. Such a region now works on a copy and returns it, and the write
// follows the If or the Loop. A region that also reads that memory through
// another view is left as it is, for the backend to refuse.
void MoveWritesOutOfRegions(Block& graph, SharedMemory& memory);

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_WRITES_OUTER_WRITES_H_
