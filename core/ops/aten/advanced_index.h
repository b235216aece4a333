#ifndef FERRY_CORE_OPS_ATEN_ADVANCED_INDEX_H_
#define FERRY_CORE_OPS_ATEN_ADVANCED_INDEX_H_

#include <cstdint>
#include <vector>

#include "ferry/core/ops/val.h"

namespace ferry::ops {

// The tensors in `x[i, :, mask]`, for reading or writing through them.
class AdvancedIndex {
 public:
  // An absent item stands for a colon.
  AdvancedIndex(const Val& x, const std::vector<Val>& items);

  Val Read() const;
  Val Written(const Val& values, bool accumulate) const;

 private:
  // The indices, broadcast, along a new last axis.
  Val Coordinates() const;
  // From [indices..., other axes...] to the order of the result's axes.
  Dims ResultOrder() const;

  Val x_;
  std::vector<Val> indices_;  // A mask has become one for each of its axes.
  Dims order_;                // The indexed axes of x, then the others.
  Shape shape_;               // What the indices broadcast to.
  int64_t place_ = 0;         // Where that shape stands in the result.
};

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_ATEN_ADVANCED_INDEX_H_
