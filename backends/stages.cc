#include "ferry/backends/stages.h"

#include <functional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/text.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/ir/verifier.h"
#include "ferry/core/passes/functionalize.h"
#include "ferry/core/passes/index_bounds.h"

namespace ferry::backends {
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

void WarnOfConditions(OnnxProgram& result) {
  if (const std::vector<std::string> guards = OpenGuards(result.program);
      !guards.empty()) {
    result.warnings.push_back(
        absl::StrCat("PyTorch captured the model only for sizes where ",
                     Some(guards, "; ")));
  }
  for (const auto& [text, location] : result.program.assumptions) {
    result.warnings.push_back(
        absl::StrCat("the export is right only where ", text, Cite(location)));
  }
}

}  // namespace

ElaborateOptions WithSizeRules(const Conversion& conversion,
                               const SizeRules& rules) {
  return {.rules = rules,
          .overrides = conversion.options.overrides,
          .keep_modules = conversion.options.keep_modules};
}

absl::StatusOr<bool> RemoveWrites(Conversion& conversion) {
  Program& program = conversion.result.program;
  if (program.graph.results.empty())
    return absl::InvalidArgumentError(
        "the model returns no tensor and no number");
  bool writes = false;
  Walk(program.graph,
       [&](const Node& node) { writes |= node.Is("ferry::write"); });
  FERRY_ASSIGN_OR_RETURN(const std::vector<std::string> mutated,
                         Functionalize(program));
  if (!mutated.empty()) {
    conversion.result.warnings.push_back(
        absl::StrCat("the model changes ", Some(mutated, ", "),
                     " in place; the export computes one call, and keeps no "
                     "such change without --state"));
  }
  return writes;
}

absl::StatusOr<bool> DeclareBounds(Conversion& conversion) {
  return DeclareIndexBounds(conversion.result.program);
}

Stage AsStage(const CustomPass& pass) {
  const rewrite::PassInfo info = {pass.name, rewrite::PassKind::kOptional};
  return {
      info,
      [info, run = pass.run](Conversion& conversion) -> absl::StatusOr<bool> {
        FERRY_RETURN_IF_ERROR(
            WithContext(run(conversion.result), "the pass " + info.name));
        FERRY_RETURN_IF_ERROR(rewrite::VerifyAfter(info, conversion.program()));
        return true;
      }};
}

Stages WithPasses(const Stages& stages, std::span<const CustomPass> passes) {
  Stages all;
  std::vector<bool> placed(passes.size());
  // A pass may have its place beside another of `passes`.
  const std::function<void(const Stage&)> add = [&](const Stage& stage) {
    const auto add_those = [&](std::string PassPlace::* side) {
      for (size_t i = 0; i < passes.size(); ++i) {
        const std::string& neighbour = passes[i].place.*side;
        if (placed[i] || neighbour.empty() || neighbour != stage.info.name)
          continue;
        placed[i] = true;
        add(AsStage(passes[i]));
      }
    };
    add_those(&PassPlace::before);
    all.push_back(stage);
    add_those(&PassPlace::after);
  };
  for (const Stage& stage : stages) add(stage);
  return all;
}

absl::StatusOr<OnnxProgram> Convert(const Stages& stages, const Program& source,
                                    const BackendOptions& options) {
  Stages all = WithPasses(stages, options.passes);
  std::erase_if(all, [&](const Stage& stage) {
    return !options.optimize &&
           stage.info.kind == rewrite::PassKind::kOptimization;
  });
  Conversion conversion = {source, options};
  FERRY_RETURN_IF_ERROR(rewrite::RunPasses(all, conversion, options.observer));
  FERRY_RETURN_IF_ERROR(Verify(conversion.program()));
  WarnOfConditions(conversion.result);
  return std::move(conversion.result);
}

}  // namespace ferry::backends
