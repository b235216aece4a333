#ifndef FERRY_CORE_IR_VERIFIER_H_
#define FERRY_CORE_IR_VERIFIER_H_

#include "absl/status/status.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// Checks what holds in every dialect: each value is defined before it is used
// and within scope, each symbol is declared, constants have their tensor's
// type, the inputs have possible shapes, and the signature matches the graph.
absl::Status Verify(const Program& program);

}  // namespace ferry

#endif  // FERRY_CORE_IR_VERIFIER_H_
