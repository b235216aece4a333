#ifndef FERRY_CORE_PASSES_EXPLICIT_STATE_H_
#define FERRY_CORE_PASSES_EXPLICIT_STATE_H_

#include "absl/status/status.h"
#include "ferry/core/ir/program.h"

namespace ferry {

class OperatorOverrides;

// Makes each buffer that the model changes an input of its name, and adds the
// output next.NAME for each input that it changes, those included.
absl::Status ExposeState(Program& source, const OperatorOverrides* overrides);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_EXPLICIT_STATE_H_
