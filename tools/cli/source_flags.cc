#include "ferry/tools/cli/source_flags.h"

#include <filesystem>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "ferry/api/tooling.h"
#include "ferry/ferry.h"
#include "ferry/tools/cli/choices.h"
#include "ferry/tools/cli/rename.h"

namespace ferry::cli {
namespace {

constexpr Flag kSourceFlags[] = {
    {"inputs", "FILE",
     "Example inputs: .npz, .safetensors, or a folder of input_N.pb."},
    {.name = "input",
     .value = "NAME=TYPE[SIZES]",
     .help = "An input's shape: 'x=f32[batch=2,3,?,?]'. May be repeated.",
     .repeats = true},
    {.name = "dynamic",
     .value = "INPUT:AXIS=NAME",
     .help = "Names a dynamic axis; also 2*n+1, or auto. May be repeated.",
     .repeats = true},
    {.name = "range",
     .value = "NAME=MIN:MAX",
     .help = "Bounds a named size. May be repeated.",
     .repeats = true},
    {.name = "task",
     .value = "TASK",
     .help = "For a checkpoint: the head, if not the one in its config.",
     .choices = TaskChoices},
    {"method", "NAME", "The method of a TorchScript module. Default: forward."},
    {"params", "FILE",
     "An MXNet symbol's weights. Default: the file beside it."},
    {.name = "input-name",
     .value = "NAME",
     .help = "Renames the next input; --dynamic then uses the new name.",
     .repeats = true},
    {.name = "output-name",
     .value = "NAME",
     .help = "Renames the next output. Both may be repeated.",
     .repeats = true},
};

absl::Status AsUsage(std::string_view flag, const absl::Status& status) {
  if (!absl::IsInvalidArgument(status)) return status;
  return UsageError(absl::StrCat(flag, ": ", status.message()));
}

absl::StatusOr<DeclaredShapes> ReadShapes(const Arguments& arguments) {
  DeclaredShapes shapes;
  for (const std::string& text : arguments.All("dynamic")) {
    absl::StatusOr<DynamicAxis> axis = DynamicAxis::Parse(text);
    FERRY_RETURN_IF_ERROR(AsUsage("--dynamic", axis.status()));
    shapes.axes.push_back(*std::move(axis));
  }
  for (const std::string& text : arguments.All("range"))
    FERRY_RETURN_IF_ERROR(AsUsage("--range", shapes.ParseRange(text)));
  return shapes;
}

absl::StatusOr<LoadOptions> ReadLoadOptions(const Arguments& arguments) {
  LoadOptions options = {.method = arguments.Get("method"),
                         .params = arguments.Get("params")};
  for (const std::string& text : arguments.All("input")) {
    absl::StatusOr<InputSpec> spec = InputSpec::Parse(text);
    FERRY_RETURN_IF_ERROR(AsUsage("--input", spec.status()));
    options.inputs.push_back(*std::move(spec));
  }
  if (arguments.Has("inputs")) {
    FERRY_ASSIGN_OR_RETURN(options.examples,
                           ReadTensorFile(arguments.Get("inputs")));
  }
  return options;
}

using Reader = absl::FunctionRef<absl::StatusOr<Program>(const LoadOptions&)>;

absl::StatusOr<Program> Read(const Arguments& arguments, Reader read) {
  if (arguments.Has("task") && !NamesCheckpoint(arguments))
    return UsageError("--task is only for a checkpoint's folder");
  FERRY_ASSIGN_OR_RETURN(const DeclaredShapes shapes, ReadShapes(arguments));
  FERRY_ASSIGN_OR_RETURN(LoadOptions options, ReadLoadOptions(arguments));
  absl::Status renamed, declared;
  options.declare = [&](Program& program) {
    renamed = RenameInputs(arguments.All("input-name"), program);
    return renamed.ok() ? declared = DeclareDynamic(shapes, program) : renamed;
  };
  absl::StatusOr<Program> source = read(options);
  FERRY_RETURN_IF_ERROR(AsUsage("--input-name", renamed));
  FERRY_RETURN_IF_ERROR(AsUsage("--dynamic", declared));
  FERRY_RETURN_IF_ERROR(source.status());
  FERRY_RETURN_IF_ERROR(AsUsage(
      "--output-name", RenameOutputs(arguments.All("output-name"), *source)));
  return source;
}

}  // namespace

std::span<const Flag> SourceFlags() { return kSourceFlags; }

absl::StatusOr<Program> LoadSource(const Arguments& arguments) {
  const std::string& name = arguments.operands[0];
  const Extensions::Model* model = arguments.extensions->FindModel(name);
  if (model == nullptr) {
    FERRY_ASSIGN_OR_RETURN(const Bytes content, MapFile(name));
    return ParseSource(content, arguments);
  }
  return Read(
      arguments, [&](const LoadOptions& options) -> absl::StatusOr<Program> {
        if (!options.method.empty())
          return UsageError("--method is only for a TorchScript archive");
        FERRY_ASSIGN_OR_RETURN(Program program, (*model)(options.params));
        FERRY_RETURN_IF_ERROR(ApplyToInputs(options, program));
        return program;
      });
}

bool NamesCheckpoint(const Arguments& arguments) {
  const std::string& name = arguments.operands[0];
  std::error_code ignored;
  return arguments.extensions->FindModel(name) == nullptr &&
         std::filesystem::is_directory(name, ignored);
}

absl::StatusOr<models::Checkpoint> LoadCheckpoint(const Arguments& arguments) {
  for (const char* flag :
       {"method", "params", "input-name", "output-name", "state"}) {
    if (arguments.Has(flag))
      return UsageError(absl::StrCat("--", flag, " is not for a checkpoint"));
  }
  if (arguments.Has("task"))
    FERRY_RETURN_IF_ERROR(
        AsUsage("--task", models::ParseTask(arguments.Get("task")).status()));
  FERRY_ASSIGN_OR_RETURN(
      models::Checkpoint checkpoint,
      models::ReadCheckpoint(arguments.operands[0], arguments.Get("task")));
  bool describes_graph = false;
  for (const char* flag :
       {"inputs", "input", "dynamic", "range", "outputs", "expected"}) {
    describes_graph |= arguments.Has(flag);
    if (arguments.Has(flag) && checkpoint.graphs.size() > 1)
      return UsageError(absl::StrCat(
          "--", flag, " describes one graph, but an encoder-decoder has two"));
  }
  if (!describes_graph) return checkpoint;
  checkpoint.has_given_example = arguments.Has("inputs");
  Program& program = checkpoint.graphs[0].program;
  FERRY_ASSIGN_OR_RETURN(
      program, Read(arguments,
                    [&](const LoadOptions& options) -> absl::StatusOr<Program> {
                      FERRY_RETURN_IF_ERROR(ApplyToInputs(options, program));
                      return std::move(program);
                    }));
  return checkpoint;
}

absl::StatusOr<Program> ParseSource(const Bytes& content,
                                    const Arguments& arguments) {
  return Read(arguments, [&](const LoadOptions& options) {
    return ParseModel(content, arguments.operands[0], options);
  });
}

}  // namespace ferry::cli
