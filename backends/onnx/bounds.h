#ifndef FERRY_BACKENDS_ONNX_BOUNDS_H_
#define FERRY_BACKENDS_ONNX_BOUNDS_H_

#include <cmath>

#include "ferry/core/ir/graph.h"
#include "ferry/shapes/shape_env.h"

namespace ferry::onnx_backend {

// What the elements of a tensor can be, for every input of the declared sizes:
// a number from `low` to `high`, or NaN if `may_be_nan`.
struct Bounds {
  bool IsWithin(double least, double most) const {
    return least <= low && high <= most;
  }

  double low = -INFINITY, high = INFINITY;
  bool may_be_nan = true;
};

// Follows the nodes that compute `value` a short way back. The result is never
// too narrow, but is often as wide as the type.
Bounds ElementBounds(const ShapeEnv& sizes, const Value* value);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_BOUNDS_H_
