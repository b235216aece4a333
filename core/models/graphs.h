#ifndef FERRY_CORE_MODELS_GRAPHS_H_
#define FERRY_CORE_MODELS_GRAPHS_H_

// The graphs of an exported folder, with the names that its loaders expect.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/models/architecture.h"
#include "ferry/core/models/checkpoint.h"
#include "ferry/core/models/weights.h"

namespace ferry::models {

// Builds the model for a task from `weights`, checks that it fits them, and
// traces it. The first of `heads` is the task's own. `ignored` is for
// `Weights::Check`.
absl::StatusOr<std::vector<Graph>> TraceGraphs(
    const Architecture& model, Task task, std::span<const HeadSpec> heads,
    Weights& weights, std::span<const std::string> ignored);

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_GRAPHS_H_
