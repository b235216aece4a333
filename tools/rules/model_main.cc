// The `ferry` program for the `library` of an `onnx_export`.

#include "ferry/tools/cli/cli.h"
#include "ferry/tools/rules/model.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  ferry::Extensions extensions;
  extensions.AddModel("library", ferry::DefineModel);
  return ferry::cli::Main(argc, argv, extensions);
}
