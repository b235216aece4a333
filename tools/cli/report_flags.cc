#include "ferry/tools/cli/report_flags.h"

#include <filesystem>
#include <ostream>
#include <sstream>

namespace ferry::cli {
namespace {

constexpr Flag kReportFlags[] = {
    {"report", "FILE",
     "Writes a report, also on failure: .html, .md or .json."},
    {"verbose", "", "Prints every input, output, trial and warning in full."},
    {"json", "", "Prints the result as JSON, also on failure."},
};

absl::Status CheckPath(const Arguments& arguments) {
  if (!arguments.Has("report")) return absl::OkStatus();
  const std::string path = arguments.Get("report");
  if (const absl::Status status = CheckReportPath(path); !status.ok())
    return UsageError(status.message());
  std::error_code ignored;
  if (std::filesystem::weakly_canonical(
          std::filesystem::absolute(path, ignored), ignored) ==
      std::filesystem::weakly_canonical(
          std::filesystem::absolute(arguments.Get("output"), ignored),
          ignored)) {
    return UsageError("--report and -o name one file");
  }
  return CheckNotAnInput(arguments, path);
}

}  // namespace

std::span<const Flag> ReportFlags() { return kReportFlags; }

absl::Status RunReported(const Arguments& arguments, Console console,
                         absl::Status (*run)(const Arguments&, Console,
                                             Report*)) {
  const bool json = arguments.Has("json");
  if (!json && !arguments.Has("report"))
    return run(arguments, console, nullptr);
  absl::Status status = CheckPath(arguments);
  Report report = {.detailed = arguments.Has("report") && status.ok(),
                   .source = arguments.operands[0]};
  std::ostringstream unused;
  if (status.ok())
    status = run(arguments,
                 {json ? unused : console.out, console.err, console.is_process},
                 &report);
  report.status = status;
  report.exit_code = ExitCode(status);
  const absl::Status written = report.detailed
                                   ? report.Write(arguments.Get("report"))
                                   : absl::OkStatus();
  // The model is in place, so the command has not failed.
  if (!written.ok() && status.ok())
    console.err << "warning: " << written.message() << "\n";
  if (json) console.out << report.ToJson();
  return status;
}

}  // namespace ferry::cli
