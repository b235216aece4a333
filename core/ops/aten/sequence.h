#ifndef FERRY_CORE_OPS_ATEN_SEQUENCE_H_
#define FERRY_CORE_OPS_ATEN_SEQUENCE_H_

#include "ferry/core/ops/val.h"

namespace ferry::ops {

// Relates [time, batch, ...] to packed data, which holds for each time the
// first batch_sizes[time] sequences.
class Packing {
 public:
  Packing(const Val& batch_sizes, const Expr& batch);

  Val Lengths() const;
  Val Padded(const Val& data, const Arg& fill) const;
  Val Packed(const Val& padded) const;

 private:
  Val present_;  // bool[time, batch].
};

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_ATEN_SEQUENCE_H_
