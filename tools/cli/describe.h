#ifndef FERRY_TOOLS_CLI_DESCRIBE_H_
#define FERRY_TOOLS_CLI_DESCRIBE_H_

#include <string>
#include <vector>

#include "ferry/core/ir/program.h"

namespace ferry::cli {

// One line for each input and output with its type, then the conditions on
// sizes.
std::string DescribeSignature(const Program& program,
                              const std::vector<std::string>& output_names);

// "12 B", "4.2 GB".
std::string DescribeBytes(int64_t bytes);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_DESCRIBE_H_
