#ifndef FERRY_CORE_REWRITE_USE_LISTS_H_
#define FERRY_CORE_REWRITE_USE_LISTS_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "ferry/core/ir/graph.h"

namespace ferry::rewrite {

// Who reads each value of a graph, at any depth. The lists are kept beside the
// graph, so a pass that edits nodes directly has nothing to keep up to date.
// While they live, the graph changes only through them, and no node is freed.
class UseLists {
 public:
  explicit UseLists(Block& graph) { Add(graph); }

  // Each operand counts, so Mul(x, x) uses x twice. So does each result.
  int Count(const Value* value) const;
  // The nodes that have it as an operand, each once.
  std::vector<Node*> Users(const Value* value) const;

  // Takes in new nodes, with their regions.
  void Add(Block& block);
  // Makes whatever reads `from` read `to`.
  void ReplaceAll(Value* from, Value* to);
  // If nothing reads the node and it has no effect, it no longer counts as a
  // user. The same then goes for the nodes that only it has read.
  void RetireIfUnused(Node& node, bool (*has_effect)(const Node&));
  bool IsRetired(const Node& node) const { return retired_.contains(&node); }

 private:
  struct Use {
    Node* user = nullptr;    // Null for the result of a block.
    Arg* operand = nullptr;  // The value itself, or a list that holds it.
    Value** result = nullptr;
  };
  struct List {
    // Those of retired nodes stay, since finding one would take linear time.
    absl::InlinedVector<Use, 1> uses;
    int count = 0;
  };

  void AddOperand(Node& user, Arg& operand);

  absl::flat_hash_map<const Value*, List> lists_;
  absl::flat_hash_set<const Node*> retired_;
};

}  // namespace ferry::rewrite

#endif  // FERRY_CORE_REWRITE_USE_LISTS_H_
