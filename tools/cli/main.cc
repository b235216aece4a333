#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <system_error>

#include "ferry/tools/cli/cli.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  // `bazel run` starts in the runfiles, but relative paths are the caller's.
  std::error_code error;
  const char* caller = std::getenv("BUILD_WORKING_DIRECTORY");
  if (caller != nullptr && std::filesystem::current_path(error).string().find(
                               ".runfiles") != std::string::npos) {
    std::filesystem::current_path(caller, error);
  }
  return ferry::cli::Main({argv + 1, argv + argc}, std::cout, std::cerr);
}
