#ifndef FERRY_TOOLS_CLI_SOURCE_FLAGS_H_
#define FERRY_TOOLS_CLI_SOURCE_FLAGS_H_

#include <span>

#include "absl/status/statusor.h"
#include "ferry/api/tooling.h"
#include "ferry/ferry.h"
#include "ferry/tools/cli/command.h"

namespace ferry::cli {

// The flags that say how to read a source model.
std::span<const Flag> SourceFlags();

// Reads the first operand, and applies those flags.
absl::StatusOr<Program> LoadSource(const Arguments& arguments);
// The same, for its content.
absl::StatusOr<Program> ParseSource(const Bytes& content,
                                    const Arguments& arguments);

// Whether the first operand is a folder, which `LoadCheckpoint` then reads.
bool NamesCheckpoint(const Arguments& arguments);
absl::StatusOr<models::Checkpoint> LoadCheckpoint(const Arguments& arguments);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_SOURCE_FLAGS_H_
