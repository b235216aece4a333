#ifndef FERRY_TOOLS_CLI_EXPORT_FLAGS_H_
#define FERRY_TOOLS_CLI_EXPORT_FLAGS_H_

#include <span>

#include "ferry/ferry.h"
#include "ferry/tools/cli/command.h"

namespace ferry::cli {

std::span<const Flag> ExportFlags();

// Adds the functions of --custom-ops to `extensions`, which the options refer
// to.
absl::StatusOr<ExportOptions> ReadExportOptions(const Arguments& arguments,
                                                Extensions& extensions);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_EXPORT_FLAGS_H_
