#ifndef FERRY_TOOLS_CLI_REPORT_FLAGS_H_
#define FERRY_TOOLS_CLI_REPORT_FLAGS_H_

#include <span>

#include "ferry/ferry.h"
#include "ferry/tools/cli/command.h"

namespace ferry::cli {

std::span<const Flag> ReportFlags();

// Runs a command, then gives its report as those flags ask, however it ended.
// `run` gets null if neither asks.
absl::Status RunReported(const Arguments& arguments, Console console,
                         absl::Status (*run)(const Arguments&, Console,
                                             Report*));

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_REPORT_FLAGS_H_
