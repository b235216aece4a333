#ifndef FERRY_BACKENDS_ONNX_PASSES_MASK_BOUNDS_H_
#define FERRY_BACKENDS_ONNX_PASSES_MASK_BOUNDS_H_

// What can be proved about the elements of a mask, from how it is computed.

#include <cmath>
#include <cstdint>

#include "ferry/backends/onnx/emitter.h"

namespace ferry::onnx_backend {

// Bounds on elements, with 0 and 1 for flags. Unless they are the default, no
// element is NaN.
struct Interval {
  bool IsOneNumber() const { return low == high; }

  double low = -INFINITY, high = INFINITY;
};

// A part of the scores of attention, whose last two axes are the queries and
// the keys. The queries belong to the last of the keys.
struct ScoreRegion {
  enum class Keys : uint8_t {
    kAll,
    kOwn,    // The key of the query's own token.
    kSoFar,  // That one, and those before it.
    kLater,
  };

  Keys keys = Keys::kAll;
  Expr query_count, key_count;
};

// Of `mask`, which broadcasts to the scores.
Interval BoundsOf(const Emitter& e, const Value* mask,
                  const ScoreRegion& region = {});

// A mask that equals this one in the region, and spares the comparisons that
// are decided there.
Value* RestrictedTo(Emitter& e, Value* mask, const ScoreRegion& region);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PASSES_MASK_BOUNDS_H_
