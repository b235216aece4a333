#include <malloc.h>

#include <cstdlib>
#include <iostream>

#include "ferry/tools/cli/cli.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  // By default glibc hands each freed tensor back to the system, and the next
  // layer's page faults take a tenth of a verified export.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  const int status = ferry::cli::Main(argc, argv);
  std::cout.flush();
  // Destroying ONNX's tables would take a fifth of a small export's time.
  std::quick_exit(status);
}
