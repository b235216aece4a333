#ifndef FERRY_TOOLS_CLI_CLI_H_
#define FERRY_TOOLS_CLI_CLI_H_

#include <ostream>
#include <string>
#include <vector>

#include "ferry/ferry.h"

namespace ferry::cli {

// The `ferry` program. Call it from `main` to build one with your own backends,
// operators and passes. Returns the exit status.
int Main(int argc, char** argv, const Extensions& extensions = {});

// The same, given the words after the program's name.
int Execute(const std::vector<std::string>& words, const Extensions& extensions,
            std::ostream& out, std::ostream& err);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_CLI_H_
