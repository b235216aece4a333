// Runs every sample of the operator table.

#include <algorithm>
#include <fstream>
#include <map>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "ferry/api/export.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/ir/bindings.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/runtime/testing/onnxruntime.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/shapes/parse.h"
#include "ferry/tests/operators/samples.h"
#include "ferry/tests/operators/skips.h"
#include "gtest/gtest.h"

namespace ferry::operator_tests {
namespace {

constexpr int kFirstOpset = 11;
constexpr int kDefaultOpset = 20;
constexpr int kLastOpset = 25;

const std::map<std::string, std::string>& PyTorchResults() {
  static const absl::NoDestructor results([] {
    std::map<std::string, std::string> by_call;
    std::ifstream file("tests/operators/pytorch_results.txt");
    for (std::string line; std::getline(file, line);) {
      const std::pair<std::string, std::string> entry =
          absl::StrSplit(line, ") =");
      by_call[entry.first + ")"] = entry.second;
    }
    return by_call;
  }());
  return *results;
}

// Every sample exports to the default opset, so a refusal must name one between
// that and the opset tried.
bool PointsTowardsTheDefault(const absl::Status& refusal, int opset) {
  const int named = OpsetNamedBy(refusal);
  return (opset < named && named <= kDefaultOpset) ||
         (kDefaultOpset <= named && named < opset);
}

void ExpectSame(std::span<const HostTensor> expected,
                std::span<const HostTensor> actual,
                const eval::Evaluation& source, bool narrowed = false) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const eval::Fidelity& fidelity = source.fidelities[i];
    const verify::Tolerance tolerance = verify::Tolerance::For(
        narrowed && fidelity.coarsest == DType::kF64 ? DType::kF32
                                                     : fidelity.coarsest);
    const verify::Comparison comparison =
        verify::Compare(expected[i], actual[i], tolerance, fidelity);
    EXPECT_TRUE(comparison.agrees())
        << "result " << i << ": " << comparison.detail;
  }
}

void ExpectRunsAs(const eval::Evaluation& source, Exported& exported,
                  std::span<const HostTensor> inputs,
                  const std::string& device) {
  SCOPED_TRACE(absl::StrCat(device, " at opset ", exported.onnx().opset));
  const auto outputs = exported.Run(inputs, device);
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  ExpectSame(source.outputs, *outputs, source, exported.onnx().loses_precision);
}

// The examples with a size of 0 in place of `length`, if the export declares
// it.
std::optional<std::vector<HostTensor>> Emptied(const Exported& exported,
                                               int64_t length) {
  std::vector<HostTensor> inputs = exported.source().examples;
  for (HostTensor& input : inputs) {
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (input.shape()[axis] == length) input = input.Slice(axis, 0, 0).Copy();
    }
  }
  const Program& declared = exported.onnx().program;
  const Bindings sizes = Bindings::OfInputs(exported.source(), inputs);
  const auto violated = [&](const std::string& text) {
    return sizes.Of(ParseCond(text).value()) == false;
  };
  if (!eval::CheckInputs(declared, inputs).ok() ||
      std::ranges::any_of(DeclaredSizes(declared), violated))
    return std::nullopt;
  return inputs;
}

class Sweep : public testing::TestWithParam<size_t> {
 protected:
  void SetUp() override {
    const absl::StatusOr<Program> program = sample_.ToProgram(false, &given_);
    ASSERT_TRUE(program.ok()) << program.status();
    inputs_ = program->examples;
    const auto evaluation = eval::Evaluate(*program, inputs_);
    ASSERT_TRUE(evaluation.ok()) << evaluation.status();
    source_ = *evaluation;
  }

  static absl::StatusOr<Exported> Convert(Program program, int opset,
                                          bool optimize = true) {
    return Exported::Convert(
        std::move(program),
        {.backend = opset < 18 ? "legacy" : "dynamo",
         .opset = opset,
         .optimize = optimize,
         .verification = {
             .devices = {"cpu", "onnxruntime"},
             .onnxruntime_library =
                 runtime::PinnedOnnxRuntime().onnxruntime_library}});
  }

  const Sample& sample_ = AllSamples()[GetParam()];
  const testing::ScopedTrace trace_{__FILE__, __LINE__, sample_.FullCall()};
  std::vector<bool> given_;
  std::vector<HostTensor> inputs_;
  eval::Evaluation source_;
};

class Evaluator : public Sweep {};
class StaticExport : public Sweep {};
class DynamicExport : public Sweep {};
class RetypedExport : public Sweep {};

TEST_P(Evaluator, AgreesWithPyTorch) {
  const auto found = PyTorchResults().find(sample_.Call());
  ASSERT_NE(found, PyTorchResults().end())
      << "Run tests/operators/update.py results.";
  const auto all = ParseTensors(found->second);
  ASSERT_TRUE(all.ok()) << all.status();
  ASSERT_EQ(all->size(), given_.size());
  std::vector<HostTensor> expected;
  for (size_t i = 0; i < given_.size(); ++i) {
    if (given_[i]) expected.push_back((*all)[i]);
  }
  // The file has the bits of an 8-bit float.
  for (size_t i = 0; i < std::min(expected.size(), source_.outputs.size());
       ++i) {
    const DType dtype = source_.outputs[i].dtype();
    if (IsArithmetic(dtype)) continue;
    expected[i] =
        *HostTensor::View(dtype, expected[i].shape(), expected[i].strides(), 0,
                          expected[i].bytes());
  }
  ExpectSame(expected, source_.outputs, source_);
}

// Of the opsets that give one graph, the first is run, and so are the default
// and the last.
TEST_P(StaticExport, IsRightAtEveryOpsetOrNamesAnother) {
  std::string previous;
  for (int opset = kFirstOpset; opset <= kLastOpset; ++opset) {
    absl::StatusOr<Exported> exported =
        Convert(sample_.ToProgram().value(), opset);
    if (!exported.ok()) {
      ASSERT_TRUE(PointsTowardsTheDefault(exported.status(), opset))
          << exported.status();
      Skip(kOpsetLacksIt);
      continue;
    }
    const std::string graph = exported->ToString();
    if (std::exchange(previous, graph) == graph && opset != kDefaultOpset &&
        opset != kLastOpset) {
      Skip(kSameGraph);
      continue;
    }
    ExpectRunsAs(source_, *exported, inputs_, "cpu");
    ExpectRunsAs(source_, *exported, inputs_, "onnxruntime");
    if (HasFailure()) return;
  }
}

TEST_P(DynamicExport, IsRightAtOtherSizes) {
  for (const int opset : {kFirstOpset, kDefaultOpset, 23}) {
    SCOPED_TRACE(absl::StrCat("opset ", opset));
    // The first is not optimized, so that both paths are run.
    absl::StatusOr<Exported> exported =
        Convert(sample_.ToProgram(/*dynamic=*/true).value(), opset,
                /*optimize=*/opset != kFirstOpset);
    if (PointsTowardsTheDefault(exported.status(), opset)) {
      Skip(kOpsetLacksIt);
      continue;
    }
    ASSERT_TRUE(exported.ok()) << exported.status();
    ExpectRunsAs(source_, *exported, inputs_, "cpu");
    // The default opset is here for the empty tensors below.
    const absl::Status verified =
        opset == kDefaultOpset ? absl::OkStatus() : exported->Verify();
    ASSERT_TRUE(verified.ok()) << verified;

    for (const SymbolInfo& size : exported->source().sizes.symbols()) {
      SCOPED_TRACE(size.name + "=0");
      const auto inputs = Emptied(*exported, size.example.value());
      if (!inputs) {
        Skip(kSizeNotDeclared);
        continue;
      }
      const auto expected = eval::Evaluate(exported->source(), *inputs);
      if (!expected.ok()) {
        SkipFor(expected.status(), kErrorsOnEmptyTensors);
        continue;
      }
      ExpectRunsAs(*expected, *exported, *inputs, "cpu");
      ExpectRunsAs(*expected, *exported, *inputs, "onnxruntime");
    }
  }
}

// The same call with its f32 tensors in each other float type.
TEST_P(RetypedExport, IsRightInOtherFloatTypes) {
  for (const char* type : {"f16[", "bf16[", "f64["}) {
    const Sample other = {
        sample_.op,
        absl::StrReplaceAll(sample_.FullArguments(), {{"f32[", type}})};
    SCOPED_TRACE(type);
    absl::StatusOr<Program> program = other.ToProgram();
    if (!program.ok()) {
      SkipFor(program.status(), kErrorsInOtherTypes);
      continue;
    }
    const std::vector<HostTensor> inputs = program->examples;
    const auto expected = eval::Evaluate(*program, inputs);
    ASSERT_TRUE(expected.ok()) << expected.status();
    absl::StatusOr<Exported> exported =
        Convert(*std::move(program), kDefaultOpset);
    ASSERT_TRUE(exported.ok()) << exported.status();
    ExpectRunsAs(*expected, *exported, inputs, "cpu");
    ExpectRunsAs(*expected, *exported, inputs, "onnxruntime");
  }
}

std::string NameOfCase(const testing::TestParamInfo<size_t>& info) {
  std::string name = AllSamples()[info.param].op;
  name.erase(0, name.find("::") + 2);
  return absl::StrCat(name, "_", info.param);
}

auto SamplesBut(std::initializer_list<Exclusion> exclusions) {
  std::vector<size_t> chosen;
  for (size_t i = 0; i < AllSamples().size(); ++i) {
    if (std::ranges::none_of(exclusions, [&](const Exclusion& each) {
          return each.applies(AllSamples()[i]);
        }))
      chosen.push_back(i);
  }
  return testing::ValuesIn(chosen);
}

INSTANTIATE_TEST_SUITE_P(Sweep, Evaluator, SamplesBut({kNotInPyTorch}),
                         NameOfCase);
INSTANTIATE_TEST_SUITE_P(Sweep, StaticExport, SamplesBut({kGivesNothing}),
                         NameOfCase);
INSTANTIATE_TEST_SUITE_P(Sweep, DynamicExport,
                         SamplesBut({kGivesNothing, kTakesNoTensor}),
                         NameOfCase);
INSTANTIATE_TEST_SUITE_P(Sweep, RetypedExport,
                         SamplesBut({kGivesNothing, kTakesNoF32}), NameOfCase);

}  // namespace
}  // namespace ferry::operator_tests
