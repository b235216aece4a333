#ifndef FERRY_CORE_PASSES_UNSUPPORTED_H_
#define FERRY_CORE_PASSES_UNSUPPORTED_H_

#include "absl/status/status.h"
#include "ferry/core/ir/graph.h"

namespace ferry {

// Whether the operator of a source node is one that Ferry knows.
bool IsSupported(const Node& node);

// An error that lists every operator of the graph that the table lacks, each
// with its count and the places where it is used.
absl::Status CheckSupported(const Block& graph);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_UNSUPPORTED_H_
