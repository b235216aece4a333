#include "ferry/tools/cli/export_flags.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "ferry/api/tooling.h"
#include "ferry/tools/cli/choices.h"
#include "ferry/tools/cli/verify_flags.h"

namespace ferry::cli {
namespace {

// In the order of `SizeOblivious`.
constexpr std::string_view kSizeObliviousNames[] = {"auto", "off", "on",
                                                    "half"};

Words SizeObliviousChoices(const Extensions& /*extensions*/) {
  return {std::begin(kSizeObliviousNames), std::end(kSizeObliviousNames)};
}

constexpr Flag kExportFlags[] = {
    {"output", "PATH", "The ONNX file to write; for a checkpoint, the folder.",
     'o'},
    {.name = "backend",
     .value = "NAME",
     .help = "auto (default), dynamo or legacy.",
     .choices = BackendChoices},
    {.name = "target",
     .value = "NAME",
     .help = "portable (default), onnxruntime, openvino, tensorrt or web.",
     .choices = TargetChoices},
    {"opset", "N", "From 18 (dynamo) or 11 (legacy) to 25. Default: 20."},
    {.name = "outputs",
     .value = "NAME,...",
     .help = "Keeps only these outputs, and the inputs that they need.",
     .repeats = true},
    {"state", "",
     "Makes what the model changes in place inputs, with outputs next.NAME."},
    {.name = "size-oblivious",
     .value = "MODE",
     .help = "For example sizes of 0 and 1: auto (default), off, on or half.",
     .choices = SizeObliviousChoices},
    {"runtime-asserts", "", "Checks in the graph what cannot be proved."},
    {"aten-fallback", "", "Writes an unsupported operator as an ATen node."},
    {.name = "keep-module",
     .value = "MODULE",
     .help = "Keeps a submodule as an ONNX function. May be repeated.",
     .repeats = true},
    {.name = "custom-ops",
     .value = "FILE",
     .help = "ONNX functions, in ONNX's text syntax, that stand for operators.",
     .repeats = true},
    {.name = "precision",
     .value = "P",
     .help = "fp32 converts the model; fp16, int8 and int4 its weights and "
             "products.",
     .choices = PrecisionChoices},
    {"calibration", "FILE",
     "Samples as for --inputs, stacked, to quantize by and to measure on."},
    {"max-error", "X",
     "The most that the precision may cost; layers get more bits to meet it."},
    {"no-optimize", "", "Writes the graph as it is lowered."},
    {"dump-passes", "FOLDER", "Writes the graph after each pass there."},
    {"infer-shapes", "", "Adds what ONNX's own shape inference finds."},
    {"external-data", "", "Puts the weights in FILE.data, even below 2 GiB."},
    {"source-locations", "",
     "Records the author's file and line in each node."},
    {"graphs", "FOLDER",
     "For a checkpoint: takes the ONNX files from there, as they are."},
    {"no-verify", "", "Skips the comparison with the source."},
};

absl::StatusOr<SizeOblivious> ReadSizeOblivious(const std::string& text) {
  const auto* found = std::ranges::find(kSizeObliviousNames, text);
  if (found != std::end(kSizeObliviousNames))
    return static_cast<SizeOblivious>(found - kSizeObliviousNames);
  return UsageError(absl::StrCat(
      "--size-oblivious must be auto, off, on or half, not '", text, "'"));
}

}  // namespace

std::span<const Flag> ExportFlags() { return kExportFlags; }

absl::StatusOr<ExportOptions> ReadExportOptions(const Arguments& arguments,
                                                Extensions& extensions) {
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
  FERRY_ASSIGN_OR_RETURN(options.precision, ReadPrecision(arguments));
  if (arguments.Has("max-error") &&
      !absl::SimpleAtod(arguments.Get("max-error"),
                        &options.max_error.emplace())) {
    return UsageError(absl::StrCat("--max-error takes a number, not '",
                                   arguments.Get("max-error"), "'"));
  }
  // Wrong flags are reported before a file is read.
  if (arguments.Has("calibration")) options.calibration.emplace();
  for (const Flag& flag : VerifyFlags()) {
    if (!options.verify && arguments.Has(flag.name))
      return UsageError(
          absl::StrCat("--", flag.name, " conflicts with --no-verify"));
  }
  if (const absl::Status status = CheckOptions(options); !status.ok())
    return UsageError(status.message());
  if (options.calibration) {
    FERRY_ASSIGN_OR_RETURN(options.calibration,
                           ReadTensorFile(arguments.Get("calibration")));
  }
  for (const std::string& path : arguments.All("custom-ops")) {
    FERRY_ASSIGN_OR_RETURN(const Bytes text, MapFile(path));
    FERRY_RETURN_IF_ERROR(
        WithContext(extensions.AddFunctions(text.view()), path));
  }
  return options;
}

}  // namespace ferry::cli
