#include "ferry/runtime/verify/on_example.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/text.h"
#include "ferry/core/ir/bindings.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/runtime/verify/summary.h"

namespace ferry::verify {

void CompareOutputs(const Program& source, std::span<const HostTensor> expected,
                    std::span<const HostTensor> actual,
                    std::span<const eval::Fidelity> fidelities,
                    const VerifyOptions& options, Trial& trial) {
  const std::vector<std::string> names = OutputNames(source);
  for (size_t i = 0; i < expected.size(); ++i) {
    const Tolerance tolerance = Tolerance::For(fidelities[i].coarsest, options);
    const Comparison comparison =
        Compare(expected[i], actual[i], tolerance, fidelities[i]);
    OutputCheck check = {names[i], Outcome::kPassed, comparison.max_absolute,
                         comparison.max_relative};
    if (!comparison.agrees()) {
      check.outcome = Outcome::kDiffers;
      check.detail = comparison.detail;
    } else if (fidelities[i].random_values) {
      check.outcome = Outcome::kNotChecked;
      check.detail = "its values are random";
    }
    trial.outcome = std::max(trial.outcome, check.outcome);
    trial.outputs.push_back(std::move(check));
  }
}

Verification CompareOnExample(
    const Program& source, const std::string& device,
    absl::FunctionRef<
        absl::StatusOr<std::vector<HostTensor>>(std::span<const HostTensor>)>
        run,
    const VerifyOptions& options, const eval::CustomRunner& custom) {
  const auto ended = [&](Outcome outcome, std::string_view why) {
    return Verification{
        .trials = {{"the example", device, outcome, std::string(why)}}};
  };
  if (source.examples.size() != source.graph.params.size())
    return ended(Outcome::kNotChecked, "the source has no example inputs");
  const auto actual = run(source.examples);
  if (absl::IsUnimplemented(actual.status()))
    return ended(Outcome::kNotChecked, actual.status().message());
  const auto expected =
      eval::Evaluate(source, source.examples, {.custom = custom});
  if (!expected.ok())
    return ended(Outcome::kNotChecked, expected.status().message());
  if (!actual.ok()) return ended(Outcome::kDiffers, actual.status().message());
  if (actual->size() != expected->outputs.size())
    return ended(Outcome::kDiffers,
                 absl::StrCat("it gives ", Counted(actual->size(), "output"),
                              ", not ", expected->outputs.size()));

  Verification verification = ended(Outcome::kPassed, "");
  CompareOutputs(source, expected->outputs, *actual, expected->fidelities,
                 options, verification.trials[0]);
  if (!options.expected.empty()) {
    CompareOutputs(source, options.expected, *actual, expected->fidelities,
                   options,
                   verification.trials.emplace_back(
                       Trial{std::string(kExpectedTrial), device}));
  }
  if (!Bindings::OfInputs(source, source.examples).values.empty())
    verification.gaps.emplace_back(
        "other sizes than the example's, since the export is no ONNX file");
  Walk(source.graph, [&](const Node& node) {
    if (!node.Is(kIfOp)) return;
    const auto taken = expected->branches.find(&node);
    const bool ran = taken != expected->branches.end();
    verification.branches.push_back(
        {node.outputs.empty() ? "" : node.output()->name,
         node.location ? *node.location : Location(),
         ran && taken->second[0] > 0, ran && taken->second[1] > 0});
  });
  return verification;
}

}  // namespace ferry::verify
