#ifndef FERRY_TOOLS_CLI_DESCRIBE_H_
#define FERRY_TOOLS_CLI_DESCRIBE_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/ferry.h"

namespace ferry::cli {

// One line for each input and output with its type, then the conditions on
// sizes. Unless `verbose`, ports that differ only in a number share a line, and
// long lists are cut short.
std::string DescribeSignature(const Program& program,
                              const std::vector<std::string>& output_names,
                              bool verbose = true);

// A line for each item, after `prefix`. Unless `verbose`, only the first few,
// each cut short if it is very long.
std::string Listed(std::string_view prefix, std::span<const std::string> items,
                   bool verbose);

// The weights by their bits, and the measured error. `verbose` lists each.
std::string DescribeQuantization(const Quantization& quantization,
                                 bool verbose);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_DESCRIBE_H_
