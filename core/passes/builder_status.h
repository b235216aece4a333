#ifndef FERRY_CORE_PASSES_BUILDER_STATUS_H_
#define FERRY_CORE_PASSES_BUILDER_STATUS_H_

#include "absl/status/status.h"
#include "ferry/core/ops/builder.h"

namespace ferry {

// The builder's failure, with its location and remedy. Unless PyTorch would
// raise an error too, it has a `Cause`.
absl::Status StatusOf(const ops::Builder& builder);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_BUILDER_STATUS_H_
