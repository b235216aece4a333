#ifndef FERRY_RUNTIME_VERIFY_SUMMARY_H_
#define FERRY_RUNTIME_VERIFY_SUMMARY_H_

// What verification found, in a few lines.

#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry::verify {

// The label of the trial that compares with `VerifyOptions::expected`.
inline constexpr std::string_view kExpectedTrial = "the example, as expected";

// "a, b, c and 57 more".
std::string Abridged(std::span<const std::string> items);

// The verdict and the worst error on each device.
std::string Summary(const Verification& verification);

// The error of strict verification, if anything was not checked.
absl::Status RequireAllChecked(const Verification& verification);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_SUMMARY_H_
