// The `ferry` command, with extensions.

#include "ferry/examples/extensions/extensions.h"
#include "ferry/tools/cli/cli.h"

int main(int argc, char** argv) {
  return ferry::cli::Main(argc, argv, ferry::examples::MyExtensions());
}
