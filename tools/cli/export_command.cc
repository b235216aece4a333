#include <future>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "ferry/api/tooling.h"
#include "ferry/ferry.h"
#include "ferry/tools/cli/command.h"
#include "ferry/tools/cli/describe.h"
#include "ferry/tools/cli/export_flags.h"
#include "ferry/tools/cli/progress.h"
#include "ferry/tools/cli/report_flags.h"
#include "ferry/tools/cli/source_flags.h"
#include "ferry/tools/cli/verify_flags.h"

namespace ferry::cli {
namespace {

std::string Summary(const Exported& exported, const Exported::Saved& saved,
                    const std::string& output, std::string_view data_suffix,
                    bool verbose) {
  const OnnxProgram& onnx = exported.onnx();
  size_t nodes = 0;
  Walk(onnx.program.graph, [&](const Node& node) {
    nodes += node.arg(0).tensor() == nullptr ? 1 : 0;
  });
  return absl::StrCat(
      "Wrote ", output,
      saved.has_external_data ? absl::StrCat(" and ", output, data_suffix) : "",
      ": ", DescribeBytes(saved.bytes), ", ", Counted(nodes, "node"),
      onnx.opset != 0 ? absl::StrCat(", opset ", onnx.opset) : "", ", ",
      exported.backend(), " backend\n",
      DescribeSignature(onnx.program, OutputNames(onnx.program), verbose));
}

void PrintExport(const Exported& exported, const Exported::Saved& saved,
                 const std::string& output, std::string_view data_suffix,
                 const Arguments& arguments, Console console) {
  const bool verbose = arguments.Has("verbose");
  console.err << Listed("warning: ", exported.warnings(), verbose);
  console.out << Summary(exported, saved, output, data_suffix, verbose);
  if (exported.quantization() != nullptr)
    console.out << DescribeQuantization(*exported.quantization(), verbose);
  if (exported.verification() != nullptr)
    PrintVerification(*exported.verification(), arguments, console);
}

absl::Status ExportToFile(const Arguments& arguments, Console console,
                          Report* report) {
  const std::string output = arguments.Get("output");
  if (output.empty()) return UsageError("no output is given; add -o OUT.onnx");
  FERRY_RETURN_IF_ERROR(CheckNotAnInput(arguments, output));
  FERRY_RETURN_IF_ERROR(CheckNotAnInput(arguments, output + ".data"));
  Extensions extensions = *arguments.extensions;
  FERRY_ASSIGN_OR_RETURN(ExportOptions options,
                         ReadExportOptions(arguments, extensions));
  if (const FileBackend* backend =
          Overrides(&extensions).FindFileBackend(options.backend)) {
    for (const std::string& suffix : backend->companions())
      FERRY_RETURN_IF_ERROR(CheckNotAnInput(arguments, output + suffix));
  }

  const std::future<void> checker = std::async(PrepareChecker);
  Progress progress(console, "reading");
  options.report = report;
  options.progress = [&](std::string_view stage) { progress.Show(stage); };
  FERRY_ASSIGN_OR_RETURN(Program source, LoadSource(arguments));
  FERRY_ASSIGN_OR_RETURN(options.verification.expected,
                         ReadExpected(arguments, source));
  absl::StatusOr<Exported> converted =
      Exported::Convert(std::move(source), options);
  if (options.max_error && IsDifference(converted.status()))
    return DifferenceError(converted.status().message());
  FERRY_ASSIGN_OR_RETURN(Exported exported, std::move(converted));
  checker.wait();
  const absl::StatusOr<Exported::Saved> saved = exported.Save(output);
  progress.End();
  if (IsDifference(saved.status())) {
    PrintVerification(*exported.verification(), arguments, console);
    return DifferenceError(saved.status().message());
  }
  FERRY_RETURN_IF_ERROR(saved.status());
  PrintExport(exported, *saved, output, options.data_suffix, arguments,
              console);
  return absl::OkStatus();
}

absl::Status AssembleFromGraphs(const Arguments& arguments, Console console,
                                Report* report) {
  for (const auto& [flag, value] : arguments.flags) {
    if (!IsOneOf(flag,
                 {"graphs", "output", "task", "json", "report", "verbose"}))
      return UsageError(absl::StrCat("--", flag, " conflicts with --graphs"));
  }
  const std::string output = arguments.Get("output");
  FERRY_RETURN_IF_ERROR(
      AssembleFolder(arguments.operands[0], arguments.Get("graphs"), output));
  if (report != nullptr) report->output = output;
  console.out << "Wrote " << output << " around the graphs of "
              << arguments.Get("graphs") << ", which this does not verify\n";
  return absl::OkStatus();
}

absl::Status ExportToFolder(const Arguments& arguments, Console console,
                            Report* report) {
  const std::string output = arguments.Get("output");
  if (output.empty()) return UsageError("no output is given; add -o FOLDER");
  Extensions extensions = *arguments.extensions;
  FERRY_ASSIGN_OR_RETURN(ExportOptions options,
                         ReadExportOptions(arguments, extensions));
  if (const absl::Status status =
          CheckFolderOptions(arguments.operands[0], output, options);
      !status.ok())
    return UsageError(status.message());
  if (arguments.Has("graphs"))
    return AssembleFromGraphs(arguments, console, report);

  const std::future<void> checker = std::async(PrepareChecker);
  Progress progress(console, "reading");
  Report brief = {.detailed = false};
  options.report = report != nullptr ? report : &brief;
  options.progress = [&](std::string_view stage) { progress.Show(stage); };
  FERRY_ASSIGN_OR_RETURN(models::Checkpoint checkpoint,
                         LoadCheckpoint(arguments));
  FERRY_ASSIGN_OR_RETURN(options.verification.expected,
                         ReadExpected(arguments, checkpoint.graphs[0].program));
  // Nothing is said of a graph until the whole folder is in place.
  std::ostringstream out, err;
  err << Listed("warning: ", checkpoint.warnings, true);
  const std::string task = checkpoint.task;
  checker.wait();
  const absl::Status status =
      ExportFolder(std::move(checkpoint), output, options,
                   [&](const std::string& path, const Exported& exported,
                       const Exported::Saved& saved) {
                     PrintExport(exported, saved, path, folders::kDataSuffix,
                                 arguments, {out, err});
                   });
  progress.End();
  if (const auto& verification = options.report->verification;
      verification && verification->outcome() == Outcome::kDiffers) {
    PrintVerification(*verification, arguments, console);
    return DifferenceError(status.message());
  }
  if (const auto& quantization = options.report->quantization;
      quantization && quantization->misses_budget())
    return DifferenceError(status.message());
  FERRY_RETURN_IF_ERROR(status);
  console.err << err.str();
  console.out << out.str() << "The folder " << output << " is ready for "
              << task << "\n";
  return absl::OkStatus();
}

absl::Status RunExport(const Arguments& arguments, Console console,
                       Report* report) {
  if (NamesCheckpoint(arguments))
    return ExportToFolder(arguments, console, report);
  if (arguments.Has("graphs"))
    return UsageError("--graphs is only for a checkpoint's folder");
  return ExportToFile(arguments, console, report);
}

}  // namespace

Command ExportCommand() {
  return {
      .name = "export",
      .usage = "MODEL -o OUT.onnx [FLAGS]",
      .summary =
          "Exports a model or a checkpoint to ONNX, and verifies the result.",
      .operands = 1,
      .flags =
          Joined({ExportFlags(), SourceFlags(), VerifyFlags(), ReportFlags()}),
      .examples =
          "ferry export model.pt2 -o model.onnx\n"
          "ferry export model.pt2 -o model.onnx --opset 18 --dynamic "
          "tokens:0=batch\n"
          "ferry export CHECKPOINT_FOLDER -o FOLDER --precision int4",
      .run = [](const Arguments& arguments, Console console) {
        return RunReported(arguments, console, RunExport);
      }};
}

}  // namespace ferry::cli
