#ifndef FERRY_BACKENDS_LEGACY_LEGACY_H_
#define FERRY_BACKENDS_LEGACY_LEGACY_H_

// Takes the example's answer to whatever cannot be proved, and records it.

#include "ferry/backends/stages.h"

namespace ferry::legacy {

inline constexpr int kFirstOpset = 11;

// From a source to primitives. The backend goes on from there to ONNX.
backends::Stages Preparation();

}  // namespace ferry::legacy

#endif  // FERRY_BACKENDS_LEGACY_LEGACY_H_
