#ifndef FERRY_CORE_PASSES_VIEW_EDITS_H_
#define FERRY_CORE_PASSES_VIEW_EDITS_H_

#include <cstddef>

#include "ferry/core/ops/builder.h"

namespace ferry {

// One step from a tensor to a view of it: an output of a view primitive.
struct ViewStep {
  static ViewStep Of(const Value& view);

  // The same view of another tensor of the same shape.
  Value* Replay(Block& block, Value* base) const;
  // Whether `Undo` can be used: no element occurs twice, and it is cheap.
  bool is_invertible() const;
  // `base`, with the elements in the view replaced by `values`.
  ops::Val Undo(const ops::Val& base, const ops::Val& values) const;

  const Node* node = nullptr;
  size_t output = 0;
};

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_VIEW_EDITS_H_
