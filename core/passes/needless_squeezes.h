#ifndef FERRY_CORE_PASSES_NEEDLESS_SQUEEZES_H_
#define FERRY_CORE_PASSES_NEEDLESS_SQUEEZES_H_

#include "absl/container/flat_hash_set.h"
#include "ferry/core/ir/graph.h"

namespace ferry {

// The rank after `squeeze` depends on the sizes, but a result such as
// x.squeeze().abs().sum() does not. Gives the squeezes of a source graph whose
// rank nothing can observe, so that leaving them out asks no question of sizes.
absl::flat_hash_set<const Node*> NeedlessSqueezes(const Block& graph);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_NEEDLESS_SQUEEZES_H_
