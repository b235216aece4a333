#include <memory>

#include "ferry/examples/c_backend/c_backend.h"
#include "ferry/tools/cli/cli.h"

int main(int argc, char** argv) {
  ferry::Extensions extensions;
  extensions.AddBackend(std::make_shared<ferry::examples::CBackend>());
  return ferry::cli::Main(argc, argv, extensions);
}
