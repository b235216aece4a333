// What the operators of ONNX Runtime's domain com.microsoft share.
#ifndef FERRY_RUNTIME_OPS_CONTRIB_H_
#define FERRY_RUNTIME_OPS_CONTRIB_H_

#include <cstdint>

#include "ferry/runtime/ops/call.h"

namespace ferry::runtime {

// `x` plus a vector along its last axis, if there is one.
Tensor WithBias(Compute& c, const Tensor& x, const Tensor& bias);

// Turns pairs among the first elements of each head of `x`, which is
// [batch, head, position, size]. `positions` is [batch or 1, position], and
// picks rows of the two tables, which have a column for each pair.
Tensor Rotate(Compute& c, const Tensor& x, const Tensor& positions,
              const Tensor& cosines, const Tensor& sines, bool interleaved);
// `first`, `first` + 1, ... as [1, count].
Tensor PositionsFrom(Compute& c, int64_t first, int64_t count);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_CONTRIB_H_
