#include <algorithm>
#include <filesystem>
#include <sstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/api/tooling.h"
#include "ferry/ferry.h"
#include "ferry/tools/cli/command.h"
#include "ferry/tools/cli/progress.h"
#include "ferry/tools/cli/report_flags.h"
#include "ferry/tools/cli/source_flags.h"
#include "ferry/tools/cli/verify_flags.h"

namespace ferry::cli {
namespace {

constexpr Flag kVerifyCommandFlags[] = {
    {.name = "precision",
     .value = "P",
     .help =
         "fp32, fp16, int8 or int4: less precision that the export may have.",
     .choices = PrecisionChoices},
};

// Random outputs count, since their types and shapes were compared.
bool ComparedAnything(const Verification& verification) {
  return std::ranges::any_of(verification.trials, [](const Trial& trial) {
    return !trial.outputs.empty() || trial.outcome == Outcome::kDiffers;
  });
}

// A file that cannot be listed has still been compared.
void DescribeFile(const Program& source, const std::string& path,
                  Report& report) {
  if (!report.detailed) return;
  absl::StatusOr<ModelFile> file = ModelFile::Open(path);
  if (!file.ok()) return;
  if (const absl::StatusOr<Program> graph = ReadOnnxGraph(*file); graph.ok())
    DescribeContents(source, *graph, report);
}

absl::Status VerifyGraph(Program& source, const std::string& path,
                         VerifyOptions options, const Arguments& arguments,
                         Console console, Report* report) {
  FERRY_RETURN_IF_ERROR(CheckNotAPipe(path));
  // That is done here, once the trials have been reported.
  const bool strict = std::exchange(options.strict, false);
  Progress progress(console, "reading");
  options.progress = [&](std::string_view inputs) {
    progress.Show(absl::StrCat("verifying at ", inputs));
  };
  options.profile = report != nullptr && report->detailed;
  FERRY_ASSIGN_OR_RETURN(options.expected, ReadExpected(arguments, source));
  FollowFp32Export(path, source, options);
  FERRY_ASSIGN_OR_RETURN(const Verification verification,
                         Verify(source, path, options, arguments.extensions));
  progress.End();
  if (report != nullptr) {
    const Overrides overrides(arguments.extensions);
    DescribeSource(source, &overrides, *report);
    report->verification = verification;
    DescribeFile(source, path, *report);
  }
  if (!ComparedAnything(verification)) {
    return absl::UnimplementedError(absl::StrCat(
        "nothing could be checked: ", verification.trials[0].detail));
  }
  PrintVerification(verification, arguments, console);
  if (verification.outcome() == Outcome::kDiffers)
    return DifferenceError(verification.DescribeDifference());
  return strict ? verify::RequireAllChecked(verification) : absl::OkStatus();
}

absl::Status VerifyFolder(const VerifyOptions& options,
                          const Arguments& arguments, Console console,
                          Report* report) {
  FERRY_ASSIGN_OR_RETURN(models::Checkpoint checkpoint,
                         LoadCheckpoint(arguments));
  const std::filesystem::path exported = arguments.operands[1];
  std::error_code ignored;
  const bool is_file = checkpoint.graphs.size() == 1 &&
                       !std::filesystem::is_directory(exported, ignored);
  // The cause of a failure must be the first line there.
  std::ostringstream err;
  FERRY_RETURN_IF_ERROR(
      ForEachGraph(checkpoint, report, [&](models::Graph& graph, Report* own) {
        const std::string path = is_file ? exported : exported / graph.file;
        console.out << path << "\n";
        return VerifyGraph(graph.program, path, options, arguments,
                           {console.out, err}, own);
      }));
  console.err << err.str();
  return absl::OkStatus();
}

absl::Status RunVerify(const Arguments& arguments, Console console,
                       Report* report) {
  FERRY_ASSIGN_OR_RETURN(VerifyOptions options, ReadVerifyFlags(arguments));
  FERRY_ASSIGN_OR_RETURN(const Precision precision, ReadPrecision(arguments));
  constexpr DType kTypes[] = {DType::kUnknown, DType::kF16, DType::kF32,
                              DType::kI8, DType::kI4};
  options.precision = kTypes[static_cast<int>(precision)];
  if (NamesCheckpoint(arguments))
    return VerifyFolder(options, arguments, console, report);
  Progress progress(console, "reading");
  FERRY_ASSIGN_OR_RETURN(Program source, LoadSource(arguments));
  progress.End();
  return VerifyGraph(source, arguments.operands[1], options, arguments, console,
                     report);
}

}  // namespace

Command VerifyCommand() {
  return {.name = "verify",
          .usage = "MODEL OUT.onnx [FLAGS]",
          .summary = "Compares an export, from any exporter, with its source.",
          .operands = 2,
          .flags = Joined({kVerifyCommandFlags, SourceFlags(), VerifyFlags(),
                           ReportFlags()}),
          .examples =
              "ferry verify model.pt2 model.onnx\n"
              "ferry verify model.pt2 model.onnx --device cpu,onnxruntime "
              "--cut-out fault\n"
              "ferry verify CHECKPOINT_FOLDER FOLDER",
          .run = [](const Arguments& arguments, Console console) {
            return RunReported(arguments, console, RunVerify);
          }};
}

}  // namespace ferry::cli
