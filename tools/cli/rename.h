#ifndef FERRY_TOOLS_CLI_RENAME_H_
#define FERRY_TOOLS_CLI_RENAME_H_

#include <span>
#include <string>

#include "absl/status/status.h"
#include "ferry/ferry.h"

namespace ferry::cli {

// Give `names` to the first inputs or outputs, in order. The rest keep theirs.
absl::Status RenameInputs(std::span<const std::string> names, Program& program);
absl::Status RenameOutputs(std::span<const std::string> names,
                           Program& program);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_RENAME_H_
