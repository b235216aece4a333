#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_IDENTITIES_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_IDENTITIES_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "ferry/core/frontends/torchscript/aliases.h"

namespace ferry::torchscript {

// Which values of the graph may be one tensor object in PyTorch, as `y` and
// `y.contiguous()` may. That is more than sharing memory: it decides `is`, and
// who sees an in-place change of shape such as `t_`.
class Identities {
 public:
  // Notes that `value` may turn out to be the very tensor `other`.
  void MayBe(const Value* value, const Value* other);
  // `value`, and all that it may be.
  ValueSet Candidates(const Value* value) const;
  bool MayBeSame(const Value* a, const Value* b) const;

  // Notes that the shape of `value` changed in place. Any other value that may
  // be the same tensor has an unknown shape from now on.
  void Reshape(const Value* value, const LocationPtr& location);
  // Fails if `arg` holds such a value.
  absl::Status CheckShapeKnown(const Arg& arg, const LocationPtr& reader) const;

 private:
  ValueEdges may_be_, may_have_become_;
  absl::flat_hash_map<const Value*, LocationPtr> maybe_reshaped_;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_IDENTITIES_H_
