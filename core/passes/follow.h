#ifndef FERRY_CORE_PASSES_FOLLOW_H_
#define FERRY_CORE_PASSES_FOLLOW_H_

#include "ferry/core/ops/builder.h"

namespace ferry {

// Settles a plain `if` that the capture followed, by the program's rules: it is
// proved, refused, or recorded as an assumption.
void Follow(ops::Builder& builder, const Arg& condition, bool answer);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_FOLLOW_H_
