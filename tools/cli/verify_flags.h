#ifndef FERRY_TOOLS_CLI_VERIFY_FLAGS_H_
#define FERRY_TOOLS_CLI_VERIFY_FLAGS_H_

#include <span>

#include "absl/status/statusor.h"
#include "ferry/ferry.h"
#include "ferry/tools/cli/command.h"

namespace ferry::cli {

// The flags that `export` and `verify` share for verification.
std::span<const Flag> VerifyFlags();

// A usage error unless `name` is a value of --device.
absl::Status CheckDeviceName(std::string_view name);
absl::StatusOr<VerifyOptions> ReadVerifyFlags(const Arguments& arguments);

// The outputs that --expected names, in the order of the source's.
absl::StatusOr<std::vector<HostTensor>> ReadExpected(const Arguments& arguments,
                                                     const Program& source);

// The type that --precision names, f16 or f32, or kUnknown without that flag.
absl::StatusOr<Precision> ReadPrecision(const Arguments& arguments);
Words PrecisionChoices(const Extensions& extensions);

// Prints the verdict, or with --verbose every trial, and a warning for each
// reason that something was not checked.
void PrintVerification(const Verification& verification,
                       const Arguments& arguments, Console console);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_VERIFY_FLAGS_H_
