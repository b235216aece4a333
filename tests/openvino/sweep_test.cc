// Exports every sample of the operator table for OpenVINO, and runs it there.

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "ferry/api/export.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/runtime/testing/openvino.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/tests/operators/samples.h"
#include "ferry/tests/operators/skips.h"
#include "gtest/gtest.h"

namespace ferry::operator_tests {
namespace {

// The export warns that it is not right for these.
bool HasLargeInteger(std::span<const HostTensor> tensors) {
  return std::ranges::any_of(tensors, [](const HostTensor& x) {
    return IsInteger(x.dtype()) &&
           std::ranges::any_of(x.ToDoubles(),
                               [](double n) { return std::abs(n) > 0x1p24; });
  });
}

// Whether the sample's results were compared.
bool ExpectRightOrSaysWhyNot(const Sample& sample) {
  const Program source = sample.ToProgram().value();
  absl::StatusOr<Exported> exported = Exported::Convert(
      sample.ToProgram().value(),
      {.verification = {.openvino_library =
                            runtime::PinnedOpenVino().openvino_library},
       .target = "openvino"});
  if (!exported.ok()) {
    EXPECT_TRUE(absl::StrContains(exported.status().message(),
                                  "the target openvino refuses"))
        << exported.status();
    return false;
  }
  const auto actual = exported->Run(source.examples, "openvino");
  EXPECT_TRUE(actual.ok()) << actual.status();
  const eval::Evaluation expected =
      eval::Evaluate(source, source.examples).value();
  if (!actual.ok() || exported->onnx().loses_precision ||
      HasLargeInteger(source.examples) || HasLargeInteger(expected.outputs))
    return false;
  for (size_t i = 0; i < actual->size(); ++i) {
    const eval::Fidelity& fidelity = expected.fidelities[i];
    const verify::Comparison comparison =
        verify::Compare(expected.outputs[i], (*actual)[i],
                        verify::Tolerance::For(fidelity.coarsest), fidelity);
    EXPECT_TRUE(comparison.agrees()) << i << ": " << comparison.detail;
  }
  return true;
}

TEST(OpenVinoSweep, EverySampleIsRightOrItsExportSaysWhyNot) {
  size_t compared = 0;
  for (const Sample& sample : AllSamples()) {
    SCOPED_TRACE(sample.FullCall());
    if (!kGivesNothing.applies(sample))
      compared += ExpectRightOrSaysWhyNot(sample) ? 1 : 0;
  }
  // Most others are of f64, or are special functions that Ferry computes in it.
  EXPECT_GT(compared, AllSamples().size() * 2 / 3);
}

}  // namespace
}  // namespace ferry::operator_tests
