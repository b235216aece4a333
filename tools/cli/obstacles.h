#ifndef FERRY_TOOLS_CLI_OBSTACLES_H_
#define FERRY_TOOLS_CLI_OBSTACLES_H_

#include "ferry/tools/cli/command.h"

namespace ferry::cli {

// The flags of `ferry inspect --target`, the first of which is --target.
std::span<const Flag> ObstacleFlags();

// Prints what stands in the way of an ONNX file in the target's runtime.
absl::Status ListObstacles(const Arguments& arguments, Console console);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_OBSTACLES_H_
