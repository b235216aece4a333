#ifndef FERRY_CORE_OPS_BATCHING_RULES_H_
#define FERRY_CORE_OPS_BATCHING_RULES_H_

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/ops/builder.h"

namespace ferry::ops {

// The examples of a vmap.
struct Batch {
  // `x` of all examples, along a new first axis.
  Val Stacked(const Val& x) const;

  Expr size;
  // The stacked form of each value that varies between examples.
  absl::flat_hash_map<const Value*, Value*> tensors;
};

// Computes `node`, a primitive of one example, for all of them at once, and
// gives its stacked results. Nothing if no rule serves these operands.
std::optional<Arg> ApplyBatchingRule(Builder& builder, const Batch& batch,
                                     const Node& node);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_BATCHING_RULES_H_
