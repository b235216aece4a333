#include "ferry/tools/cli/source_flags.h"

#include "absl/strings/str_cat.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/frontends/load.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/core/tensor_files/tensor_files.h"

namespace ferry::cli {
namespace {

constexpr Flag kFlags[] = {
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
    {"method", "NAME", "The method of a TorchScript module. Default: forward."},
    {"params", "FILE",
     "An MXNet symbol's weights. Default: the file beside it."},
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

absl::StatusOr<LoadOptions> ReadOptions(const Arguments& arguments) {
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

}  // namespace

std::span<const Flag> SourceFlags() { return kFlags; }

absl::StatusOr<Program> LoadSource(const Arguments& arguments) {
  FERRY_ASSIGN_OR_RETURN(const Bytes content, MapFile(arguments.operands[0]));
  return ParseSource(content, arguments);
}

absl::StatusOr<Program> ParseSource(const Bytes& content,
                                    const Arguments& arguments) {
  FERRY_ASSIGN_OR_RETURN(const DeclaredShapes shapes, ReadShapes(arguments));
  FERRY_ASSIGN_OR_RETURN(LoadOptions options, ReadOptions(arguments));
  absl::Status declared;
  options.declare = [&](Program& program) {
    return declared = DeclareDynamic(shapes, program);
  };
  absl::StatusOr<Program> source =
      ParseModel(content, arguments.operands[0], options);
  FERRY_RETURN_IF_ERROR(AsUsage("--dynamic", declared));
  return source;
}

}  // namespace ferry::cli
