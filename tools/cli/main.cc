#include <cstdlib>
#include <iostream>

#include "ferry/tools/cli/cli.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const int status = ferry::cli::Main(argc, argv);
  std::cout.flush();
  // Destroying ONNX's tables would take a fifth of a small export's time.
  std::quick_exit(status);
}
