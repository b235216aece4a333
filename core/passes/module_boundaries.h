#ifndef FERRY_CORE_PASSES_MODULE_BOUNDARIES_H_
#define FERRY_CORE_PASSES_MODULE_BOUNDARIES_H_

#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "ferry/core/ops/builder.h"

namespace ferry {

// What each value of a source stands for in its elaborated program.
using Meanings = absl::flat_hash_map<const Value*, Arg>;

// Passes the tensors that enter and leave each call of the chosen modules
// through ferry::boundary, across which nothing is optimized. A call is a run
// of nodes in that module. Its tensors are in the order of the module's
// signature where the source records that, and otherwise in the order of their
// first use.
class ModuleBoundaries {
 public:
  ModuleBoundaries(const Program& source, std::span<const std::string> paths);

  // To be called around the elaboration of each node.
  void Before(const Node& node, ops::Builder& builder, Meanings& meanings);
  void After(const Node& node, ops::Builder& builder, Meanings& meanings);

  // An error that lists the modules if a path matched none.
  absl::Status CheckAllFound() const;

 private:
  struct Call {
    ModuleCall signature;
    const Node* first = nullptr;
    const Node* last = nullptr;
    std::vector<Arg> outer;  // What the inputs stood for before the call.
  };

  void FindCalls(const Block& block, const std::string& path);
  void AddCall(const Block& block, const std::string& path, size_t begin,
               size_t end);

  const Program& source_;
  std::vector<Call> calls_;  // An inner module's after an outer one's.
  std::vector<std::string> missing_;
};

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_MODULE_BOUNDARIES_H_
