#ifndef FERRY_TOOLS_CLI_VERIFY_FLAGS_H_
#define FERRY_TOOLS_CLI_VERIFY_FLAGS_H_

#include <span>

#include "absl/status/statusor.h"
#include "ferry/runtime/verify/verification.h"
#include "ferry/tools/cli/command.h"

namespace ferry::cli {

// The flags that `export` and `verify` share for verification.
std::span<const Flag> VerifyFlags();

// A usage error unless `name` is a value of --device.
absl::Status CheckDeviceName(std::string_view name);
absl::StatusOr<VerifyOptions> ReadVerifyFlags(const Arguments& arguments);

// Prints the trials, and a warning for each thing that was not checked.
void PrintVerification(const Verification& verification, Console console);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_VERIFY_FLAGS_H_
