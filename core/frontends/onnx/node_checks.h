#ifndef FERRY_CORE_FRONTENDS_ONNX_NODE_CHECKS_H_
#define FERRY_CORE_FRONTENDS_ONNX_NODE_CHECKS_H_

// Whether nodes fit their operators' definitions. Code that reads a node which
// does may rely on the number, ranks and attributes of its operands.

#include <functional>

#include "onnx/defs/schema.h"
#include "onnx/onnx_pb.h"

namespace ferry {

// Judges the node's inputs, outputs and attributes, without their types.
bool FitsSchema(const onnx::NodeProto& node, const onnx::OpSchema& schema);

// Calls `reject` for each node that contradicts the types which the graph has
// for its values. ONNX's own inference overlooks these once it has met an
// operator that it does not know. `schema_of` may give null.
void FindMistypedNodes(
    onnx::GraphProto& graph,
    const std::function<const onnx::OpSchema*(const onnx::NodeProto&)>&
        schema_of,
    const std::function<void(onnx::NodeProto&)>& reject);

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_ONNX_NODE_CHECKS_H_
