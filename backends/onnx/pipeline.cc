#include "ferry/backends/onnx/pipeline.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/backends/onnx/lowering/lower.h"
#include "ferry/backends/onnx/materialize.h"
#include "ferry/backends/onnx/passes/outline.h"
#include "ferry/backends/onnx/passes/rule_sets.h"
#include "ferry/backends/onnx/passes/tied_tables.h"
#include "ferry/backends/onnx/passes/widen_weights.h"
#include "ferry/backends/onnx/stored_codes.h"
#include "ferry/backends/onnx/targets/apply.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/ops/table.h"

namespace ferry::onnx_backend {
namespace {

using backends::Conversion;
using Changed = absl::StatusOr<bool>;

// Whether a weight has blocks or 4 bits, which ONNX stores from opset 21.
bool NeedsOpset21(const Block& graph) {
  bool needs = false;
  Walk(graph, [&](const Node& node) {
    needs |= node.Is("ferry::dequantize") &&
             node.input()->constant() != nullptr &&
             (ops::NamedArgument(node, "block").AsInt() > 0 ||
              ops::NamedArgument(node, "bits").AsInt() <= 4);
    needs |= node.Is("ferry::quantized_linear") &&
             (ops::NamedArgument(node, "scales").value()->shape()[1] != 1 ||
              ops::NamedArgument(node, "bits").AsInt() == 4);
  });
  return needs;
}

Changed LowerToOnnx(Conversion& c) {
  if (c.result.opset == BackendOptions().opset &&
      NeedsOpset21(c.program().graph)) {
    c.result.opset = 21;
  }
  for (const auto& input : c.program().graph.params)
    c.declared_inputs.push_back(input->shape());
  FERRY_ASSIGN_OR_RETURN(c.result.program, Lower(c.program(), c.result.opset));
  return true;
}

// Rules trust the counts of uses, which duplicates would hide.
Changed MergeDuplicates(Conversion& c) {
  Emitter emitter(c.program().sizes, c.result.opset);
  return ApplyRules({}, emitter, c.result.program.graph,
                    {.merge_duplicates = true});
}

Changed Widen(Conversion& c) {
  return c.program().widens_weights && WidenWeights(c.result.program.graph);
}

// Makes no node that `target`, if there is one, would have to work around.
auto Simplify(const Target* target) {
  return [target](Conversion& c) {
    Emitter emitter(c.program().sizes, c.result.opset);
    const Rules folding = FoldingRules(c.folded_bytes);
    const auto forbids = [&](Node& node, Match& match) {
      return target != nullptr &&
             NeedsWorkaround(*target, emitter, node, match);
    };
    return ApplyRules(
        {&folding, &LayoutRules(), &AlgebraRules(), &BoundsRules(),
         &BroadcastRules(), &IndexingRules(), &MaskRules()},
        emitter, c.result.program.graph,
        {.merge_duplicates = true, .forbids = forbids});
  };
}

auto Apply(const Rules& rules) {
  return [&rules](Conversion& c) { return ApplyRules(rules, c.result); };
}

auto WorkAround(const Target& target, Workaround::Stage stage) {
  return [&target, stage](Conversion& c) -> Changed {
    Emitter emitter(c.program().sizes, c.result.opset);
    FERRY_ASSIGN_OR_RETURN(
        const bool changed,
        ApplyWorkarounds(target, stage, emitter, c.result.program.graph));
    for (const Condition& cond : emitter.declared()) {
      if (stage == Workaround::Stage::kFinal)
        c.result.program.sizes.Assume(cond);
      AddOnce(cond, c.target_needs);
    }
    if (stage == Workaround::Stage::kFinal && !target.warning.empty())
      c.result.warnings.push_back(target.warning);
    if (target.name != PortableTarget().name)
      c.result.metadata[std::string(kTargetKey)] = target.name;
    if (!emitter.losses().empty()) {
      c.result.loses_precision = true;
      c.result.warnings.push_back(
          absl::StrCat("for lack of a kernel in the target's runtime, the "
                       "export loses precision by computing ",
                       absl::StrJoin(emitter.losses(), ", ")));
    }
    return changed || !emitter.declared().empty();
  };
}

Changed Materialize(Conversion& c) {
  Program& program = c.result.program;
  if (program.rules.check_all) AddChecks(c.target_needs, program.graph);
  FERRY_ASSIGN_OR_RETURN(
      const bool changed,
      MaterializeSizes(program, c.declared_inputs, c.result.opset));
  for (const Condition& cond : c.target_needs) program.sizes.Assume(cond);
  return changed || !c.target_needs.empty();
}

Changed Outline(Conversion& c) {
  if (c.options.keep_modules.empty()) return false;
  FERRY_RETURN_IF_ERROR(OutlineCalls(c.result));
  return true;
}

}  // namespace

absl::Status CheckOpset(std::string_view backend, int first, int opset) {
  constexpr int kLastOpset = 25;
  if (opset >= first && opset <= kLastOpset) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the ", backend, " backend writes opsets ", first, " to ",
                   kLastOpset, ", not ", opset));
}

backends::Stages ThenToOnnx(backends::Stages preparation,
                            const Target* target) {
  using enum rewrite::PassKind;
  using enum Workaround::Stage;
  const Target& chosen = target != nullptr ? *target : PortableTarget();
  const backends::Stages stages = {
      {{"store-codes", kRequired},
       [](Conversion& c) { return StoreCodes(c.result.program.graph); }},
      {{"lower", kRequired}, LowerToOnnx},
      {{"merge-duplicates", kOptimization}, MergeDuplicates},
      {{"widen-weights", kRequired}, Widen},
      {{"simplify", kOptimization}, Simplify(nullptr)},
      {{"fuse-layers", kOptimization}, Apply(FusionRules())},
      {{"transpose-tied-tables", kOptimization},
       [](Conversion& c) { return TransposeTiedTables(c.result); }},
      {{"recognize-big-operators", kOptimization}, Apply(RecognitionRules())},
      {{"settle-big-operators", kRequired}, WorkAround(chosen, kBigOperators)},
      {{"workarounds", kWorkaround}, WorkAround(chosen, kPlain)},
      {{"simplify-again", kOptimization}, Simplify(&chosen)},
      {{"late-workarounds", kWorkaround}, WorkAround(chosen, kLate)},
      {{"materialize-sizes", kRequired}, Materialize},
      {{"final-workarounds", kWorkaround}, WorkAround(chosen, kFinal)},
      {{"outline-modules", kRequired}, Outline},
  };
  preparation.insert(preparation.end(), stages.begin(), stages.end());
  std::vector<CustomPass> passes = chosen.passes;
  for (CustomPass& pass : passes) {
    if (pass.place.before.empty() && pass.place.after.empty())
      pass.place.before = "settle-big-operators";
  }
  return backends::WithPasses(preparation, passes);
}

}  // namespace ferry::onnx_backend
