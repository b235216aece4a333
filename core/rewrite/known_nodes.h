#ifndef FERRY_CORE_REWRITE_KNOWN_NODES_H_
#define FERRY_CORE_REWRITE_KNOWN_NODES_H_

#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ferry/core/ir/graph.h"

namespace ferry::rewrite {

// The nodes in scope, by what they compute, for merging common subexpressions.
class KnownNodes {
 public:
  explicit KnownNodes(bool (*is_shaped_by_type)(const Node&))
      : nodes_(0, Hash(), Equal{is_shaped_by_type}) {}

  // An earlier node that computes the same. If there is none, remembers this
  // one, which must then stay alive and unchanged, and returns null.
  const Node* FindOrAdd(const Node& node);
  // Remembers `node` in place of its `twin`, which is gone from the graph.
  void Supersede(const Node& twin, const Node& node);
  // Forgets all but the constants.
  void ForgetComputed();

  // Leaving a region forgets the nodes added since entering it.
  size_t EnterRegion() const { return added_.size(); }
  void LeaveRegion(size_t entered);

 private:
  struct Hash {
    size_t operator()(const Node* node) const;
  };
  struct Equal {
    bool operator()(const Node* a, const Node* b) const;

    bool (*is_shaped_by_type)(const Node&);
  };

  absl::flat_hash_set<const Node*, Hash, Equal> nodes_;
  std::vector<const Node*> added_;
};

}  // namespace ferry::rewrite

#endif  // FERRY_CORE_REWRITE_KNOWN_NODES_H_
