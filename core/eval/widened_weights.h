#ifndef FERRY_CORE_EVAL_WIDENED_WEIGHTS_H_
#define FERRY_CORE_EVAL_WIDENED_WEIGHTS_H_

// Finds the 16-bit weights whose f32 form need not be held whole.

#include <optional>

#include "ferry/core/ir/graph.h"

namespace ferry::eval {

// The 16-bit weight that this node converts to f32, if that is what it does. A
// primitive may also transpose such a weight.
std::optional<HostTensor> WeightWidenedBy(const Node* node);

// Whether the node only reads its operands, and may read a large weight.
bool IsProductOrLookup(const Node& node);

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_WIDENED_WEIGHTS_H_
