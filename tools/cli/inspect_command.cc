#include <algorithm>
#include <map>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "ferry/api/tooling.h"
#include "ferry/tools/cli/command.h"
#include "ferry/tools/cli/describe.h"
#include "ferry/tools/cli/obstacles.h"
#include "ferry/tools/cli/source_flags.h"

namespace ferry::cli {
namespace {

constexpr Flag kInspectFlags[] = {
    {"no-graph", "", "Leaves out the graph."},
    {"source-locations", "",
     "Shows the author's file, line and module beside each node."},
};

// `overrides` is null for an ONNX model, of which any operator will do.
std::string DescribeContents(const Block& graph, const Overrides* overrides) {
  // Weights may share their bytes, so their total has no natural bound.
  constexpr int64_t kMostBytes = int64_t{1} << 62;
  struct Uses {
    size_t count = 0;
    bool supported = true;
  };
  std::map<std::string, Uses> operators;
  size_t weights = 0;
  int64_t bytes = 0;
  Walk(graph, [&](const Node& node) {
    if (const HostTensor* tensor =
            node.Is(kConstantOp) ? node.arg(0).tensor() : nullptr) {
      ++weights;
      bytes = std::min(bytes + tensor->byte_size(), kMostBytes);
    } else {
      Uses& uses = operators[node.op];
      ++uses.count;
      uses.supported =
          overrides == nullptr || IsSupported(node) || overrides->Handles(node);
    }
  });
  std::string text =
      absl::StrCat("  weights ", Counted(weights, "tensor"), ", ",
                   DescribeBytes(bytes), "\n\nOperators:\n");
  for (const auto& [name, uses] : operators) {
    absl::StrAppendFormat(&text, "%8d  %s%s\n", uses.count, name,
                          uses.supported ? "" : " (not supported)");
  }
  return text;
}

void PrintProgram(const std::string& title, const Program& program,
                  bool is_source, const Arguments& arguments, Console console) {
  const Overrides overrides(arguments.extensions);
  console.out << title
              << (is_source ? ": a source model\n" : ": an ONNX model\n")
              << DescribeSignature(program, is_source
                                                ? OutputNames(program)
                                                : program.outputs.LeafPaths())
              << DescribeContents(program.graph,
                                  is_source ? &overrides : nullptr);
  if (!arguments.Has("no-graph"))
    console.out << "\n"
                << Print(program,
                         {.locations = arguments.Has("source-locations")});
}

absl::Status InspectCheckpoint(const Arguments& arguments, Console console) {
  FERRY_ASSIGN_OR_RETURN(const models::Checkpoint checkpoint,
                         LoadCheckpoint(arguments));
  for (const auto& [file, program] : checkpoint.graphs)
    PrintProgram(absl::StrCat(checkpoint.folder, ", as ", file, " for ",
                              checkpoint.task),
                 program, true, arguments, console);
  return absl::OkStatus();
}

absl::Status Inspect(const Arguments& arguments, Console console) {
  if (arguments.Has("target")) return ListObstacles(arguments, console);
  for (const Flag& flag : ObstacleFlags()) {
    if (arguments.Has(flag.name))
      return UsageError(absl::StrCat("--", flag.name, " needs --target"));
  }
  const UncheckedWeights unchecked;
  if (NamesCheckpoint(arguments)) return InspectCheckpoint(arguments, console);
  const std::string& path = arguments.operands[0];
  const bool is_file = arguments.extensions->FindModel(path) == nullptr;
  FERRY_ASSIGN_OR_RETURN(
      const Bytes content,
      is_file ? MapFile(path) : absl::StatusOr<Bytes>(Bytes()));
  absl::StatusOr<Program> program =
      is_file ? ParseSource(content, arguments) : LoadSource(arguments);
  const bool is_source =
      program.ok() || !is_file || !LooksLikeOnnx(content.view());
  if (!is_source) {
    FERRY_ASSIGN_OR_RETURN(ModelFile file, ModelFile::Parse(content, path));
    program = ReadOnnxGraph(file);
  }
  FERRY_RETURN_IF_ERROR(program.status());
  PrintProgram(path, *program, is_source, arguments, console);
  return absl::OkStatus();
}

}  // namespace

Command InspectCommand() {
  return {
      .name = "inspect",
      .usage = "MODEL_OR_ONNX [FLAGS]",
      .summary = "Prints the inputs, outputs, operators and graph of a model.",
      .operands = 1,
      .flags = Joined({kInspectFlags, ObstacleFlags(), SourceFlags()}),
      .examples =
          "ferry inspect model.pt2\nferry inspect model.onnx --no-graph\n"
          "ferry inspect model.onnx --target tensorrt",
      .run = Inspect};
}

}  // namespace ferry::cli
