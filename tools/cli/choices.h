#ifndef FERRY_TOOLS_CLI_CHOICES_H_
#define FERRY_TOOLS_CLI_CHOICES_H_

// The values of flags, from the lists that the flags are checked against.

#include "ferry/tools/cli/command.h"

namespace ferry::cli {

Words BackendChoices(const Extensions& extensions);
Words DeviceChoices(const Extensions& extensions);
Words TargetChoices(const Extensions& extensions);
Words TaskChoices(const Extensions& extensions);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_CHOICES_H_
