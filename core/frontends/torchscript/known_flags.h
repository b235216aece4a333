#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_KNOWN_FLAGS_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_KNOWN_FLAGS_H_

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/ir/graph.h"

namespace ferry::torchscript {

// What the branches around the current line tell about flags of the graph. It
// sees through `not`, `and` and `or`.
class KnownFlags {
 public:
  void Learn(const Arg& flag, bool answer, int depth = 0);
  std::optional<bool> Find(const Arg& flag, int depth = 0) const;
  size_t size() const { return answers_.size(); }

 private:
  absl::flat_hash_map<const Value*, bool> answers_;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_KNOWN_FLAGS_H_
