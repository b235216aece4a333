#ifndef FERRY_CORE_PASSES_RECORDED_TYPES_H_
#define FERRY_CORE_PASSES_RECORDED_TYPES_H_

#include <algorithm>

#include "ferry/core/ir/graph.h"

namespace ferry {

// Whether a source gives the types of the tensors that it computes. Only one
// from torch.export does, so only for such a one is advice about that of use.
inline bool RecordsTypes(const Block& source) {
  return std::ranges::any_of(source.nodes, [](const auto& node) {
    return !node->Is(kConstantOp) && !node->outputs.empty() &&
           node->output()->type.known() && !node->output()->type.number;
  });
}

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_RECORDED_TYPES_H_
