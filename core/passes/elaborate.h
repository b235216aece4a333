#ifndef FERRY_CORE_PASSES_ELABORATE_H_
#define FERRY_CORE_PASSES_ELABORATE_H_

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// Rewrites a source program in primitives, with a type on every value and sizes
// as expressions. Views and writes stay. Types that the source records are only
// compared with the inferred ones. builder_status.h lists the errors.
absl::StatusOr<Program> Elaborate(const Program& source);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_ELABORATE_H_
