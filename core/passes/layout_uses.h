#ifndef FERRY_CORE_PASSES_LAYOUT_USES_H_
#define FERRY_CORE_PASSES_LAYOUT_USES_H_

#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "ferry/core/ir/graph.h"

namespace ferry {

// The first argument of a source node, be it positional or not.
const Arg& SelfOf(const Node& node);

// Whether its results may be views of that argument, or the argument itself.
bool SharesMemory(const Node& node);

// Whether the result of the operator depends on where its operand lies in
// memory, as those of `as_strided` and `stride` do.
bool ReadsLayout(std::string_view op);

// Where a source graph depends on strides. Most do not at all, and then nothing
// needs to follow them.
class LayoutUses {
 public:
  LayoutUses() = default;
  explicit LayoutUses(const Block& source);

  bool Needs(const Value* value) const { return needed_.contains(value); }
  // Whether the node reads a layout, or makes one that is needed.
  bool Follows(const Node& node) const { return followed_.contains(&node); }
  // Whether it gives a view or a copy, and a later write may tell which.
  bool MustDecide(const Node& node) const { return decided_.contains(&node); }

 private:
  absl::flat_hash_set<const Value*> needed_;
  absl::flat_hash_set<const Node*> followed_, decided_;
};

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_LAYOUT_USES_H_
