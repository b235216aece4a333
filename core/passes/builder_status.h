#ifndef FERRY_CORE_PASSES_BUILDER_STATUS_H_
#define FERRY_CORE_PASSES_BUILDER_STATUS_H_

#include "absl/status/status.h"
#include "ferry/core/ops/builder.h"

namespace ferry {

// The builder's failure, with its location and remedy, as one of:
//   kInvalidArgument     PyTorch would raise an error too;
//   kUnimplemented       Ferry or ONNX cannot express an operator;
//   kFailedPrecondition  the model contradicts how its sizes were declared;
//   kAborted             the declared sizes leave a choice open.
absl::Status StatusOf(const ops::Builder& builder);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_BUILDER_STATUS_H_
