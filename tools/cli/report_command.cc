#include "ferry/api/tooling.h"
#include "ferry/ferry.h"
#include "ferry/tools/cli/command.h"

namespace ferry::cli {
namespace {

constexpr Flag kReportCommandFlags[] = {
    {"output", "FILE", "The report to write: .html, .md or .json.", 'o'},
};

absl::Status ConvertReport(const Arguments& arguments, Console) {
  const std::string output = arguments.Get("output");
  if (output.empty())
    return UsageError("no output is given; add -o REPORT.html");
  if (const absl::Status status = CheckReportPath(output); !status.ok())
    return UsageError(status.message());
  FERRY_RETURN_IF_ERROR(CheckNotAnInput(arguments, output));
  FERRY_ASSIGN_OR_RETURN(const Bytes json, MapFile(arguments.operands[0]));
  const absl::Status status = WriteReport(json.view(), output);
  return absl::IsInvalidArgument(status)
             ? WithContext(status, arguments.operands[0])
             : status;
}

}  // namespace

Command ReportCommand() {
  return {.name = "report",
          .usage = "REPORT.json -o REPORT.html",
          .summary = "Turns the JSON of a report into HTML or Markdown.",
          .operands = 1,
          .flags = Joined({kReportCommandFlags}),
          .examples = "ferry report report.json -o report.html",
          .run = ConvertReport};
}

}  // namespace ferry::cli
