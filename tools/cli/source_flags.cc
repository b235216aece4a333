#include "ferry/tools/cli/source_flags.h"

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/frontends/load.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/core/tensor_files/tensor_files.h"

namespace ferry::cli {
namespace {

constexpr Flag kFlags[] = {
    {"inputs", "FILE",
     "Example inputs: .npz, .safetensors, or a folder of input_N.pb."},
    {.name = "dynamic",
     .value = "INPUT:AXIS=NAME",
     .help = "Names a dynamic axis; also 2*n+1, or auto. May be repeated.",
     .repeats = true},
    {.name = "range",
     .value = "NAME=MIN:MAX",
     .help = "Bounds a named size. May be repeated.",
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

absl::Status ReadExamples(const std::string& path, Program& source) {
  FERRY_ASSIGN_OR_RETURN(const TensorFile file, ReadTensorFile(path));
  std::vector<std::string> names;
  for (const auto& input : source.graph.params) names.push_back(input->name);
  FERRY_ASSIGN_OR_RETURN(const std::vector<NamedTensor> matched,
                         MatchTensors(file, names));
  source.examples.clear();
  for (size_t i = 0; i < matched.size(); ++i) {
    source.examples.push_back(matched[i].tensor);
    if (file.format == TensorFile::Format::kNpz)
      source.graph.params[i]->name = matched[i].name;
  }
  return WithContext(eval::CheckInputs(source, source.examples), path);
}

}  // namespace

std::span<const Flag> SourceFlags() { return kFlags; }

absl::StatusOr<Program> LoadSource(const Arguments& arguments) {
  FERRY_ASSIGN_OR_RETURN(const DeclaredShapes shapes, ReadShapes(arguments));
  FERRY_ASSIGN_OR_RETURN(Program source, LoadModel(arguments.operands[0]));
  if (arguments.Has("inputs"))
    FERRY_RETURN_IF_ERROR(ReadExamples(arguments.Get("inputs"), source));
  FERRY_RETURN_IF_ERROR(AsUsage("--dynamic", DeclareDynamic(shapes, source)));
  return source;
}

}  // namespace ferry::cli
