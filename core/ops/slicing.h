#ifndef FERRY_CORE_OPS_SLICING_H_
#define FERRY_CORE_OPS_SLICING_H_

#include <vector>

#include "ferry/shapes/shape_env.h"

namespace ferry::ops {

// What the Python slice start:end:step, with step > 0, takes from an axis.
struct SliceExtent {
  Expr first;  // It may lie past the axis when the slice is empty.
  Expr count;
};
SliceExtent ExtentOfSlice(const ShapeEnv& sizes, const Expr& size,
                          const Expr& start, const Expr& end, const Expr& step);

// Whether this is the length of a slice that a short axis cuts short.
bool IsClamped(const Expr& size);

// Where this holds, no two elements of a view have one place in memory.
Condition HasNoOverlap(const ShapeEnv& sizes, const std::vector<Expr>& shape,
                       const std::vector<Expr>& strides);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_SLICING_H_
