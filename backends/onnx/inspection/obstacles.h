#ifndef FERRY_BACKENDS_ONNX_INSPECTION_OBSTACLES_H_
#define FERRY_BACKENDS_ONNX_INSPECTION_OBSTACLES_H_

// Tries a target's rows on the graph of a file, as an export would, but without
// changing it.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ferry/backends/onnx/targets/target.h"

namespace ferry::onnx_backend {

// What one row says of one node.
enum class Finding : uint8_t {
  // The row applies, and an export would:
  kRewritten,           // write something else;
  kDeclared,            // declare the sizes for which the node is right;
  kRefused,             // fail;
  kRefusedOrRewritten,  // fail, unless a row that could not be tried applies.
  // The row could not be tried, for lack of:
  kNoType,        // an element type;
  kNoRank,        // a rank;
  kNoSize,        // a size that the file does not relate to its inputs;
  kNoDefinition,  // a definition of the node. This one has no row.
};

struct NodeFinding {
  const Node* node;
  const Workaround* row;
  Finding finding;
};

struct InspectedGraph {
  Program& program;  // In the form of a `TypedGraph`.
  int opset;
  const absl::flat_hash_map<const Node*, std::string>& undefined;
  // Null unless Ferry made the file. A row that keeps the operator it guards
  // cannot tell its own result from an unguarded node. It counts as applied if
  // this target has it too.
  const Target* made_for;
};

// In the order of the nodes.
std::vector<NodeFinding> FindObstacles(const Target& target,
                                       const InspectedGraph& graph);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_INSPECTION_OBSTACLES_H_
