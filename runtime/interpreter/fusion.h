// Finds the nodes that a product can compute along with its own result.
#ifndef FERRY_RUNTIME_INTERPRETER_FUSION_H_
#define FERRY_RUNTIME_INTERPRETER_FUSION_H_

#include "ferry/runtime/interpreter/plan.h"

namespace ferry::runtime {

// Sets `Step::followers` and `Step::reusable`, given `Step::releases`.
void PlanFusion(Graph& graph);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_INTERPRETER_FUSION_H_
