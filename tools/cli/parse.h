#ifndef FERRY_TOOLS_CLI_PARSE_H_
#define FERRY_TOOLS_CLI_PARSE_H_

// Reads the command line, and writes help, from the table of commands.

#include <span>
#include <string>

#include "ferry/tools/cli/command.h"

namespace ferry::cli {

// `words` follow the command's name.
absl::StatusOr<Arguments> ParseArguments(const Command& command,
                                         std::span<const std::string> words);

std::string HelpFor(const Command& command);
std::string Overview(std::span<const Command> commands);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_PARSE_H_
