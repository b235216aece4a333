#ifndef FERRY_CORE_OPS_ATEN_RESAMPLING_H_
#define FERRY_CORE_OPS_ATEN_RESAMPLING_H_

#include "ferry/core/ops/call.h"

namespace ferry::ops {

// What a call of ferry::resize makes of `x`, as sums of its elements.
Val ResizedByAxes(const Call& resize, Val x);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_ATEN_RESAMPLING_H_
