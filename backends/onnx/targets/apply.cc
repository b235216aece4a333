#include "ferry/backends/onnx/targets/apply.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/targets/big_operators.h"
#include "ferry/core/base/status_macros.h"

namespace ferry::onnx_backend {
namespace {

bool Affects(const Workaround& row, const Emitter& emitter,
             const Match& match) {
  return !row.when || row.when(emitter, match);
}

}  // namespace

absl::Status Refusal(const Target& target, std::string_view what,
                     std::string_view reason, std::string_view seen_in,
                     const LocationPtr& location) {
  return absl::UnimplementedError(absl::StrCat(
      "the target ", target.name, " refuses ", what, ": ", reason,
      seen_in.empty() ? "" : absl::StrCat(" (seen in ", seen_in, ")"),
      Cite(location)));
}

absl::StatusOr<bool> ApplyWorkarounds(const Target& target,
                                      Workaround::Stage stage, Emitter& emitter,
                                      Block& graph) {
  absl::Status refusal;
  Rules rules;
  for (const Workaround& row : target.workarounds) {
    if (row.stage > stage ||
        (row.stage != stage &&
         (row.rewrite || stage != Workaround::Stage::kFinal)))
      continue;
    rules.push_back(
        {row.name, row.pattern, [&](Emitter& e, const Match& m) -> Replacement {
           if (!Affects(row, e, m)) return {};
           if (row.rewrite) return row.rewrite(e, m);
           refusal.Update(Refusal(target, m.root().op, row.reason, row.seen_in,
                                  m.root().location));
           return {};
         }});
  }
  const Rules none;
  const Rules& defaults = stage == Workaround::Stage::kBigOperators
                              ? DefaultsForBigOperators()
                              : none;
  FERRY_ASSIGN_OR_RETURN(
      const bool changed,
      ApplyRules({&rules, &defaults}, emitter, graph, {.once = true}));
  FERRY_RETURN_IF_ERROR(refusal);
  return changed;
}

bool NeedsWorkaround(const Target& target, const Emitter& emitter, Node& node,
                     Match& match) {
  return std::ranges::any_of(target.workarounds, [&](const Workaround& row) {
    return row.stage == Workaround::Stage::kPlain &&
           match.Find(row.pattern, node,
                      [&] { return Affects(row, emitter, match); });
  });
}

}  // namespace ferry::onnx_backend
