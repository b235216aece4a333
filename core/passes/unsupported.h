#ifndef FERRY_CORE_PASSES_UNSUPPORTED_H_
#define FERRY_CORE_PASSES_UNSUPPORTED_H_

#include <functional>

#include "absl/status/status.h"
#include "ferry/core/ir/graph.h"

namespace ferry {

// Whether the operator of a source node is one that Ferry knows.
bool IsSupported(const Node& node);

// An error that lists every operator of the graph that the table lacks, and
// that is not otherwise `handled`, each with its count and where it is used.
absl::Status CheckSupported(
    const Block& graph,
    const std::function<bool(const Node&)>& handled = nullptr);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_UNSUPPORTED_H_
