#ifndef FERRY_TOOLS_CLI_COMPLETION_SCRIPTS_H_
#define FERRY_TOOLS_CLI_COMPLETION_SCRIPTS_H_

// Writes each shell's completions from the table that the parser is made from.

#include <span>
#include <string>

#include "ferry/tools/cli/command.h"

namespace ferry::cli {

std::string BashScript(std::span<const Command> commands,
                       const Extensions& extensions);
std::string FishScript(std::span<const Command> commands,
                       const Extensions& extensions);
std::string ZshScript(std::span<const Command> commands,
                      const Extensions& extensions);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_COMPLETION_SCRIPTS_H_
