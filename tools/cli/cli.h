#ifndef FERRY_TOOLS_CLI_CLI_H_
#define FERRY_TOOLS_CLI_CLI_H_

#include <iosfwd>
#include <string>
#include <vector>

namespace ferry::cli {

// Runs the `ferry` command on the words after its name, and gives the exit
// code.
int Main(const std::vector<std::string>& words, std::ostream& out,
         std::ostream& err);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_CLI_H_
