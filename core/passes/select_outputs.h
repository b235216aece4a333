#ifndef FERRY_CORE_PASSES_SELECT_OUTPUTS_H_
#define FERRY_CORE_PASSES_SELECT_OUTPUTS_H_

#include <span>
#include <string>

#include "absl/status/status.h"
#include "ferry/core/ir/program.h"

namespace ferry {

// Keeps only the outputs with these names, or under these paths, and only the
// nodes and inputs that they depend on. The outputs keep their names.
absl::Status SelectOutputs(std::span<const std::string> names, Program& source);

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_SELECT_OUTPUTS_H_
