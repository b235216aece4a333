#ifndef FERRY_CORE_OPS_ATEN_TAPS_H_
#define FERRY_CORE_OPS_ATEN_TAPS_H_

#include "ferry/core/ops/val.h"

namespace ferry::ops {

// The elements of one axis that each point reads, along a last axis. Places are
// whole floats; one outside the axis reads as zero.
struct Taps {
  Val places;
  Val weights;
};

// Reads [image, channel, row, column] at points [image, ...], and gives
// [image, channel, ...].
Val SamplePlanes(const Val& x, const Taps& rows, const Taps& columns);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_ATEN_TAPS_H_
