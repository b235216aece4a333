#include "ferry/backends/onnx/convert.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/backends/onnx/empty_operands.h"
#include "ferry/backends/onnx/lowering/lower.h"
#include "ferry/backends/onnx/materialize.h"
#include "ferry/backends/onnx/passes/optimizer.h"
#include "ferry/backends/onnx/passes/outline.h"
#include "ferry/backends/onnx/separate_reshapes.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/ir/verifier.h"
#include "ferry/core/passes/functionalize.h"
#include "ferry/core/passes/index_bounds.h"

namespace ferry::onnx_backend {
namespace {

// The first few items, and how many more there are.
std::string Some(const std::vector<std::string>& items,
                 std::string_view separator) {
  constexpr size_t kShown = 8;
  if (items.size() <= kShown) return absl::StrJoin(items, separator);
  return absl::StrCat(
      absl::StrJoin(items.begin(), items.begin() + kShown, separator),
      separator, "and ", items.size() - kShown, " more");
}

}  // namespace

absl::Status CheckOpset(std::string_view backend, int first, int opset) {
  constexpr int kLastOpset = 25;
  if (opset >= first && opset <= kLastOpset) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the ", backend, " backend writes opsets ", first, " to ",
                   kLastOpset, ", not ", opset));
}

absl::StatusOr<OnnxProgram> Convert(Program primitives,
                                    const BackendOptions& options) {
  const int opset = options.opset;
  if (primitives.graph.results.empty()) {
    return absl::InvalidArgumentError(
        "the model returns no tensor and no number");
  }
  OnnxProgram result = {.opset = opset};
  FERRY_ASSIGN_OR_RETURN(const std::vector<std::string> mutated,
                         Functionalize(primitives));
  if (!mutated.empty()) {
    result.warnings.push_back(
        absl::StrCat("the model changes ", Some(mutated, ", "),
                     " in place; the export computes one call, and keeps no "
                     "such change without --state"));
  }
  DeclareIndexBounds(primitives);
  FERRY_ASSIGN_OR_RETURN(result.program,
                         Lower(primitives, opset, result.warnings));
  std::vector<Shape> declared;
  declared.reserve(primitives.graph.params.size());
  for (const auto& input : primitives.graph.params)
    declared.push_back(input->shape());
  primitives = Program();
  if (options.optimize) Optimize(result.program, opset);
  const std::vector<Condition> needs =
      HandleEmptyOperands(result.program, opset);
  FERRY_RETURN_IF_ERROR(MaterializeSizes(result.program, declared, opset));
  // Only now, so that the graph stays right where a runtime lacks the defects.
  for (const Condition& cond : needs) result.program.sizes.Assume(cond);
  SeparateReshapes(result.program, opset);
  if (!options.keep_modules.empty())
    FERRY_RETURN_IF_ERROR(OutlineCalls(result));
  FERRY_RETURN_IF_ERROR(Verify(result.program));
  if (const std::vector<std::string> guards = OpenGuards(result.program);
      !guards.empty()) {
    result.warnings.push_back(
        absl::StrCat("PyTorch captured the model only for sizes where ",
                     Some(guards, "; ")));
  }
  for (const auto& [text, location] : result.program.assumptions) {
    result.warnings.push_back(absl::StrCat("the export is right only where ",
                                           text, ", as in the example",
                                           Cite(location)));
  }
  return result;
}

}  // namespace ferry::onnx_backend
