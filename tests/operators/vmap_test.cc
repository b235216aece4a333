// Runs every sample of the operator table under vmap, and compares it with the
// same call on each example.

#include "ferry/core/ops/vmap.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/api/export.h"
#include "ferry/core/eval/apply.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/tests/operators/samples.h"
#include "ferry/tests/operators/skips.h"
#include "gtest/gtest.h"

namespace ferry::operator_tests {
namespace {

constexpr int64_t kExamples = 2;

HostTensor Eagerly(std::string_view op, const std::vector<Arg>& args) {
  eval::Effects effects;
  return eval::AsTensor(eval::Apply(op, args, {}, effects).value());
}

// The same elements in reverse, which stay in the operator's domain.
HostTensor SecondExample(const HostTensor& first) {
  return Eagerly("flip", {first, AxisRange(0, first.rank())});
}

// Gives the inputs at these places a batch axis.
Program Vmapped(Program program, const std::set<size_t>& mapped) {
  std::set<const Value*> batched;
  for (const size_t i : mapped) {
    Value& input = *program.graph.params[i];
    input.type.shape = WithAxis(input.shape(), 0, kExamples);
    batched.insert(&input);
    HostTensor& example = program.examples[i];
    example = Eagerly("stack", {std::vector{example, SecondExample(example)}});
  }
  for (const auto& node : program.graph.nodes) {
    Dims operands;
    int64_t leaves = 0;
    node->ForEachLeaf([&](const Arg& leaf) {
      if (batched.contains(leaf.value())) operands.push_back(leaves);
      ++leaves;
    });
    if (operands.empty()) continue;
    const Arg level = std::vector<Arg>{kExamples, false, operands};
    node->attrs.push_back({std::string(ops::kVmapKeyword), std::vector{level}});
    for (const auto& output : node->outputs) {
      output->type = {};
      batched.insert(output.get());
    }
  }
  return program;
}

void ExpectBatchOf(const std::vector<eval::Evaluation>& examples,
                   const std::vector<HostTensor>& batch) {
  for (size_t i = 0; i < batch.size(); ++i) {
    for (int64_t n = 0; n < kExamples; ++n) {
      const HostTensor& expected = examples[n].outputs[i];
      const eval::Fidelity& fidelity = examples[n].fidelities[i];
      // A size is not stacked.
      const HostTensor actual =
          batch[i].rank() == 0 ? batch[i] : Eagerly("select", {batch[i], 0, n});
      const verify::Comparison comparison =
          verify::Compare(expected, actual,
                          verify::Tolerance::For(fidelity.coarsest), fidelity);
      EXPECT_TRUE(comparison.agrees())
          << "result " << i << " of example " << n << ": " << comparison.detail;
    }
  }
}

void ExpectVmapAgrees(const Sample& sample, const std::set<size_t>& mapped,
                      bool also_exported) {
  const Program single = sample.ToProgram().value();
  std::vector<HostTensor> inputs = single.examples;
  std::vector<eval::Evaluation> examples;
  for (int64_t n = 0; n < kExamples; ++n) {
    auto example = eval::Evaluate(single, inputs);
    if (!example.ok() || example->undefined)
      return Skip("the operator does not take its operand in reverse");
    examples.push_back(*std::move(example));
    for (const size_t i : mapped) inputs[i] = SecondExample(inputs[i]);
  }
  Program program = Vmapped(sample.ToProgram().value(), mapped);
  inputs = program.examples;
  const auto batch = eval::Evaluate(program, inputs);
  if (!batch.ok()) return SkipFor(batch.status(), kErrorsUnderVmap);
  ExpectBatchOf(examples, batch->outputs);
  if (!also_exported) return;
  auto exported = Exported::Convert(std::move(program), {});
  ASSERT_TRUE(exported.ok()) << exported.status();
  const auto outputs = exported->Run(inputs, "cpu");
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  ExpectBatchOf(examples, *outputs);
}

class UnderVmap : public testing::TestWithParam<size_t> {};

TEST_P(UnderVmap, AgreesWithEachExample) {
  const Sample& sample = AllSamples()[GetParam()];
  SCOPED_TRACE(sample.FullCall());
  const size_t count = sample.ToProgram().value().examples.size();
  std::set<size_t> all;
  for (size_t i = 0; i < count; ++i) {
    SCOPED_TRACE(absl::StrCat("only tensor ", i, " is mapped"));
    if (count > 1) ExpectVmapAgrees(sample, {i}, /*also_exported=*/false);
    all.insert(i);
  }
  ExpectVmapAgrees(sample, all, /*also_exported=*/true);
}

std::vector<size_t> SamplesWithTensors() {
  std::vector<size_t> chosen;
  for (size_t i = 0; i < AllSamples().size(); ++i) {
    if (!kGivesNothing.applies(AllSamples()[i]) &&
        !kTakesNoTensor.applies(AllSamples()[i]))
      chosen.push_back(i);
  }
  return chosen;
}

INSTANTIATE_TEST_SUITE_P(Sweep, UnderVmap,
                         testing::ValuesIn(SamplesWithTensors()));

}  // namespace
}  // namespace ferry::operator_tests
