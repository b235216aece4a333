#ifndef FERRY_CORE_FRONTENDS_PT2_SIGNATURE_H_
#define FERRY_CORE_FRONTENDS_PT2_SIGNATURE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/io/json.h"
#include "ferry/core/ir/program.h"

namespace ferry::pt2 {

// How the user's values nest. Every leaf is still a kLeaf, None included.
struct Signature {
  Tree inputs;  // A dict of the arguments by name.
  Tree outputs;
};

absl::StatusOr<Signature> ReadSignature(const Json& graph_module);

// Depth first.
std::vector<Tree*> LeavesOf(Tree& tree);

}  // namespace ferry::pt2

#endif  // FERRY_CORE_FRONTENDS_PT2_SIGNATURE_H_
