#include <algorithm>
#include <future>

#include "absl/strings/str_cat.h"
#include "ferry/api/tooling.h"
#include "ferry/ferry.h"
#include "ferry/tools/cli/command.h"
#include "ferry/tools/cli/describe.h"
#include "ferry/tools/cli/interruption.h"
#include "ferry/tools/cli/progress.h"
#include "ferry/tools/cli/report_flags.h"
#include "ferry/tools/cli/source_flags.h"
#include "ferry/tools/cli/verify_flags.h"

namespace ferry::cli {
namespace {

constexpr Flag kExportFlags[] = {
    {"output", "FILE", "The ONNX file to write.", 'o'},
    {"backend", "NAME", "auto (default), dynamo or legacy."},
    {"target", "NAME", "The runtimes to write for. Default: portable."},
    {"opset", "N", "From 18 (dynamo) or 11 (legacy) to 25. Default: 20."},
    {.name = "outputs",
     .value = "NAME,...",
     .help = "Keeps only these outputs, and the inputs that they need.",
     .repeats = true},
    {"state", "",
     "Makes what the model changes in place inputs, with outputs next.NAME."},
    {"size-oblivious", "MODE",
     "For example sizes of 0 and 1: auto (default), off, on or half."},
    {"runtime-asserts", "", "Checks in the graph what cannot be proved."},
    {"aten-fallback", "", "Writes an unsupported operator as an ATen node."},
    {.name = "keep-module",
     .value = "PATH",
     .help = "Keeps a submodule as an ONNX function. May be repeated.",
     .repeats = true},
    {.name = "custom-ops",
     .value = "FILE",
     .help = "ONNX functions, in ONNX's text syntax, that stand for operators.",
     .repeats = true},
    {"precision", "fp16", "Converts weights and products to float16."},
    {"no-optimize", "", "Writes the graph as it is lowered."},
    {"dump-passes", "FOLDER", "Writes the graph after each pass there."},
    {"infer-shapes", "", "Adds what ONNX's own shape inference finds."},
    {"external-data", "", "Puts the weights in FILE.data, even below 2 GiB."},
    {"source-locations", "",
     "Records the author's file and line in each node."},
    {"no-verify", "", "Skips the comparison with the source."},
};

absl::StatusOr<SizeOblivious> ReadSizeOblivious(const std::string& text) {
  constexpr std::string_view kNames[] = {"auto", "off", "on", "half"};
  const auto* found = std::ranges::find(kNames, text);
  if (found != std::end(kNames))
    return static_cast<SizeOblivious>(found - kNames);
  return UsageError(absl::StrCat(
      "--size-oblivious must be auto, off, on or half, not '", text, "'"));
}

absl::StatusOr<ExportOptions> ReadExportOptions(const Arguments& arguments,
                                                const Extensions& extensions) {
  ExportOptions options = {
      .backend = arguments.Get("backend", "auto"),
      .optimize = !arguments.Has("no-optimize"),
      .runtime_asserts = arguments.Has("runtime-asserts"),
      .outputs = arguments.List("outputs"),
      .explicit_state = arguments.Has("state"),
      .aten_fallback = arguments.Has("aten-fallback"),
      .keep_modules = arguments.All("keep-module"),
      .extensions = &extensions,
      .external_data = arguments.Has("external-data"),
      .source_locations = arguments.Has("source-locations"),
      .infer_shapes = arguments.Has("infer-shapes"),
      .verify = !arguments.Has("no-verify"),
      .target = arguments.Get("target", "portable"),
      .dump_passes = arguments.Get("dump-passes")};
  if (arguments.Has("dump-passes") && options.dump_passes.empty())
    return UsageError("--dump-passes needs a folder");
  FERRY_ASSIGN_OR_RETURN(options.opset,
                         arguments.Integer("opset", options.opset));
  FERRY_ASSIGN_OR_RETURN(
      options.size_oblivious,
      ReadSizeOblivious(arguments.Get("size-oblivious", "auto")));
  FERRY_ASSIGN_OR_RETURN(options.verification, ReadVerifyFlags(arguments));
  if (arguments.Has("precision")) {
    if (NamedPrecision(arguments) != DType::kF16) {
      return UsageError(absl::StrCat("--precision can only be fp16, not '",
                                     arguments.Get("precision"), "'"));
    }
    options.precision = Precision::kFp16;
  }
  for (const Flag& flag : VerifyFlags()) {
    if (!options.verify && arguments.Has(flag.name))
      return UsageError(
          absl::StrCat("--", flag.name, " conflicts with --no-verify"));
  }
  if (const absl::Status status = CheckOptions(options); !status.ok())
    return UsageError(status.message());
  return options;
}

std::string Summary(const Exported& exported, const Exported::Saved& saved,
                    const std::string& output, bool verbose) {
  const OnnxProgram& onnx = exported.onnx();
  size_t nodes = 0;
  Walk(onnx.program.graph, [&](const Node& node) {
    nodes += node.arg(0).tensor() == nullptr ? 1 : 0;
  });
  return absl::StrCat(
      "Wrote ", output,
      saved.has_external_data ? " and " + output + ".data" : "", ": ",
      DescribeBytes(saved.bytes), ", ", Counted(nodes, "node"),
      onnx.opset != 0 ? absl::StrCat(", opset ", onnx.opset) : "", ", ",
      exported.backend(), " backend\n",
      DescribeSignature(onnx.program, OutputNames(onnx.program), verbose));
}

absl::Status RunExport(const Arguments& arguments, Console console,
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
  for (const std::string& path : arguments.All("custom-ops")) {
    FERRY_ASSIGN_OR_RETURN(const Bytes text, MapFile(path));
    FERRY_RETURN_IF_ERROR(
        WithContext(extensions.AddFunctions(text.view()), path));
  }

  const Interruption interruption(console, output);
  const std::future<void> checker = std::async(PrepareChecker);
  Progress progress(console, "reading");
  options.report = report;
  options.progress = [&](std::string_view stage) { progress.Show(stage); };
  FERRY_ASSIGN_OR_RETURN(Program source, LoadSource(arguments));
  FERRY_ASSIGN_OR_RETURN(options.verification.expected,
                         ReadExpected(arguments, source));
  FERRY_ASSIGN_OR_RETURN(Exported exported,
                         Exported::Convert(std::move(source), options));
  checker.wait();
  const absl::StatusOr<Exported::Saved> saved = exported.Save(output);
  progress.End();
  if (IsDifference(saved.status())) {
    PrintVerification(*exported.verification(), arguments, console);
    return DifferenceError(saved.status().message());
  }
  FERRY_RETURN_IF_ERROR(saved.status());
  const bool verbose = arguments.Has("verbose");
  console.err << Listed("warning: ", exported.warnings(), verbose);
  console.out << Summary(exported, *saved, output, verbose);
  if (exported.verification() != nullptr)
    PrintVerification(*exported.verification(), arguments, console);
  return absl::OkStatus();
}

}  // namespace

Command ExportCommand() {
  return {.name = "export",
          .usage = "MODEL -o OUT.onnx [FLAGS]",
          .summary = "Exports a model to ONNX, and verifies the result.",
          .operands = 1,
          .flags = Joined(
              {kExportFlags, SourceFlags(), VerifyFlags(), ReportFlags()}),
          .examples =
              "ferry export model.pt2 -o model.onnx\n"
              "ferry export model.pt2 -o model.onnx --opset 18 --dynamic "
              "tokens:0=batch",
          .run = [](const Arguments& arguments, Console console) {
            return RunReported(arguments, console, RunExport);
          }};
}

}  // namespace ferry::cli
