#include <ostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/writer/writer.h"
#include "ferry/backends/registry.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/frontends/load.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/tools/cli/command.h"
#include "ferry/tools/cli/describe.h"

namespace ferry::cli {
namespace {

constexpr Flag kFlags[] = {
    {"output", "FILE", "The ONNX file to write.", 'o'},
    {"backend", "NAME", "auto (default) or dynamo."},
    {"opset", "N", "The ONNX opset, from 18 to 25 (default 20)."},
    {.name = "dynamic",
     .value = "INPUT:AXIS=NAME",
     .help = "Names a dynamic axis. May be repeated.",
     .repeats = true},
    {"no-optimize", "", "Writes the graph as it is lowered."},
    {"no-verify", "", "Skips the comparison with the source."},
    {"external-data", "", "Puts the weights in FILE.data, even below 2 GiB."},
    {"source-locations", "",
     "Records the author's file and line in each node."},
};

absl::StatusOr<Program> LoadWithAxes(const Arguments& arguments) {
  std::vector<DynamicAxis> axes;
  for (const std::string& text : arguments.All("dynamic")) {
    absl::StatusOr<DynamicAxis> axis = DynamicAxis::Parse(text);
    if (!axis.ok())
      return UsageError(absl::StrCat("--dynamic: ", axis.status().message()));
    axes.push_back(*std::move(axis));
  }
  FERRY_ASSIGN_OR_RETURN(Program source, LoadModel(arguments.operands[0]));
  const absl::Status declared = DeclareDynamic(axes, source);
  if (absl::IsInvalidArgument(declared))
    return UsageError(absl::StrCat("--dynamic: ", declared.message()));
  FERRY_RETURN_IF_ERROR(declared);
  return source;
}

absl::Status Export(const Arguments& arguments, Console console) {
  const std::string output = arguments.Get("output");
  if (output.empty()) return UsageError("no output is given; add -o OUT.onnx");
  if (IsSameFile(output, arguments.operands[0]) ||
      IsSameFile(output + ".data", arguments.operands[0])) {
    return UsageError(
        absl::StrCat("writing ", output, " would replace the source model"));
  }
  const BackendRegistry registry = BackendRegistry::Builtin();
  const absl::StatusOr<const Backend*> backend =
      registry.Find(arguments.Get("backend", "auto"));
  if (!backend.ok()) return UsageError(backend.status().message());
  BackendOptions options = {.optimize = !arguments.Has("no-optimize")};
  FERRY_ASSIGN_OR_RETURN(options.opset,
                         arguments.Integer("opset", options.opset));

  FERRY_ASSIGN_OR_RETURN(const Program source, LoadWithAxes(arguments));
  FERRY_ASSIGN_OR_RETURN(const OnnxProgram exported,
                         (*backend)->Export(source, options));
  FERRY_ASSIGN_OR_RETURN(
      StagedModel staged,
      StagedModel::Write(
          exported, output,
          {.external_data = arguments.Has("external-data"),
           .source_locations = arguments.Has("source-locations")}));
  FERRY_RETURN_IF_ERROR(staged.Publish());

  for (const std::string& warning : exported.warnings)
    console.err << "warning: " << warning << "\n";
  size_t nodes = 0;
  Walk(exported.program.graph, [&](const Node& node) {
    nodes += node.arg(0).tensor() == nullptr ? 1 : 0;
  });
  console.out << "Wrote " << output
              << (staged.has_external_data() ? " and " + output + ".data" : "")
              << ": " << DescribeBytes(staged.byte_size()) << ", "
              << Counted(nodes, "node") << ", opset " << exported.opset << "\n"
              << DescribeSignature(exported.program,
                                   OutputNames(exported.program));
  return absl::OkStatus();
}

}  // namespace

Command ExportCommand() {
  return {.name = "export",
          .usage = "MODEL -o OUT.onnx [FLAGS]",
          .summary = "Exports a model to ONNX.",
          .operands = 1,
          .flags = kFlags,
          .examples =
              "ferry export model.pt2 -o model.onnx\n"
              "ferry export model.pt2 -o model.onnx --opset 18 --dynamic "
              "tokens:0=batch",
          .run = Export};
}

}  // namespace ferry::cli
