#include "ferry/tools/cli/run_timing.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "ferry/api/tooling.h"

namespace ferry::cli {
namespace {

// ONNX Runtime's profiler keeps a record for each node of each run.
constexpr int kMaxProfiledRuns = 10;

void PrintProfile(std::span<const runtime::OperatorTime> profile, int runs,
                  std::ostream& out) {
  int width = 8;
  double total = 0;
  std::vector<std::string> names;
  for (const runtime::OperatorTime& row : profile) {
    names.push_back(absl::Utf8SafeCEscape(row.op_type));
    width = std::max<int>(width, names.back().size());
    total += row.seconds;
  }
  out << "Time by operator, as the mean of " << Counted(runs, "more run")
      << ":\n"
      << absl::StrFormat("  %-*s %7s %10s %6s\n", width, "operator", "nodes",
                         "ms", "share");
  for (size_t i = 0; i < profile.size(); ++i) {
    const runtime::OperatorTime& row = profile[i];
    out << absl::StrFormat("  %-*s %7.0f %10.3f %5.1f%%\n", width, names[i],
                           row.nodes, 1e3 * row.seconds,
                           total > 0 ? 100 * row.seconds / total : 0);
  }
}

}  // namespace

absl::Status PrintTimings(runtime::Session& session,
                          std::span<const HostValue> inputs, int repeats,
                          std::ostream& out) {
  // The CPU packs its weights in the second run.
  FERRY_RETURN_IF_ERROR(session.RunValues(inputs).status());
  std::vector<double> times;
  for (int i = 0; i < repeats; ++i) {
    const auto start = std::chrono::steady_clock::now();
    FERRY_RETURN_IF_ERROR(session.RunValues(inputs).status());
    times.push_back(std::chrono::duration<double, std::milli>(
                        std::chrono::steady_clock::now() - start)
                        .count());
  }
  std::ranges::sort(times);
  out << absl::StrFormat(
      "Timed %s: median %.3f ms, fastest %.3f ms, slowest %.3f ms\n",
      Counted(repeats, "run"),
      (times[(repeats - 1) / 2] + times[repeats / 2]) / 2, times.front(),
      times.back());
  const int runs = std::min(repeats, kMaxProfiledRuns);
  FERRY_ASSIGN_OR_RETURN(const auto profile, session.Profile(inputs, runs));
  PrintProfile(profile, runs, out);
  return absl::OkStatus();
}

}  // namespace ferry::cli
