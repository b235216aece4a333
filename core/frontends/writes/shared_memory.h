#ifndef FERRY_CORE_FRONTENDS_WRITES_SHARED_MEMORY_H_
#define FERRY_CORE_FRONTENDS_WRITES_SHARED_MEMORY_H_

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "ferry/core/frontends/writes/aliases.h"

namespace ferry {

// Which values of a finished graph may share memory in PyTorch, through views,
// branches and loops. It does not follow later edits of the graph.
//
// Some values are copies in the graph, but in PyTorch are the memory of their
// originals: what a Loop collects for a list, and the keys of `copies`.
class SharedMemory {
 public:
  SharedMemory(const Block& graph, const ValueEdges& copies);

  // Inside a loop, the answer is for one trip, and its parameters count as
  // tensors of their own.
  bool MayShare(const Value* a, const Value* b);
  bool MayHoldCopy(const Value* value);

  // Fails if a write would reach a copy or its original, but not both, before
  // the other is read.
  absl::Status CheckWritesToCopies();

 private:
  struct Access;

  // The values that the memory of `from` may come from, itself included. The
  // search ends at `stop`.
  ValueSet Search(const Value* from, const Value* stop = nullptr) const;
  const ValueSet& Origins(const Value* value);
  void AddRegions(const Node& node);
  bool ItemsMayOverlap(const Value& copy);
  absl::Status CheckCopy(const Value& copy, size_t made,
                         const std::vector<Access>& writes,
                         const std::vector<Access>& reads);

  const Block& graph_;
  ValueEdges sources_;
  ValueSet copies_;
  // The result of the Loop that has the final value of each parameter.
  absl::flat_hash_map<const Value*, const Value*> final_values_;
  absl::node_hash_map<const Value*, ValueSet> origins_;
};

}  // namespace ferry

#endif  // FERRY_CORE_FRONTENDS_WRITES_SHARED_MEMORY_H_
