#include "ferry/tools/cli/cli.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  return ferry::cli::Main(argc, argv);
}
