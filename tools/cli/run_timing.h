// What `ferry run --repeat` measures and prints.
#ifndef FERRY_TOOLS_CLI_RUN_TIMING_H_
#define FERRY_TOOLS_CLI_RUN_TIMING_H_

#include <ostream>
#include <span>

#include "ferry/ferry.h"

namespace ferry::cli {

inline constexpr int kMaxRepeats = 1'000'000;

// Times `repeats` runs of a session that has run once, and then profiles it.
absl::Status PrintTimings(runtime::Session& session,
                          std::span<const HostValue> inputs, int repeats,
                          std::ostream& out);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_RUN_TIMING_H_
