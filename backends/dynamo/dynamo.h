#ifndef FERRY_BACKENDS_DYNAMO_DYNAMO_H_
#define FERRY_BACKENDS_DYNAMO_DYNAMO_H_

// Keeps every dynamic size symbolic. It proves each condition on sizes that an
// operator's meaning depends on, or refuses.

#include "ferry/backends/stages.h"

namespace ferry::dynamo {

inline constexpr int kFirstOpset = 18;

// From a source to primitives. The backend goes on from there to ONNX.
backends::Stages Preparation();

}  // namespace ferry::dynamo

#endif  // FERRY_BACKENDS_DYNAMO_DYNAMO_H_
