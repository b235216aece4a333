// The evaluator and the export give PyTorch's strides, and see its memory.

#include <fstream>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

struct SavedProgram {
  std::string text;
  // Each has n, m, and then the results.
  std::vector<Dims> runs;
};

std::vector<SavedProgram> SavedPrograms() {
  std::vector<SavedProgram> programs;
  std::ifstream file("tests/strides/programs.txt");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("graph")) {
      programs.push_back({line});
      continue;
    }
    Dims& run = programs.back().runs.emplace_back();
    for (const std::string_view word :
         absl::StrSplit(line, absl::ByAnyChar(": "), absl::SkipEmpty()))
      EXPECT_TRUE(absl::SimpleAtoi(word, &run.emplace_back()));
  }
  return programs;
}

HostTensor Counting(DType dtype, const Dims& shape) {
  Dims numbers(*CountElements(shape));
  std::iota(numbers.begin(), numbers.end(), 1);
  return HostTensor::FromInts(dtype, shape, numbers);
}

std::vector<HostTensor> InputsOf(const Dims& run) {
  const int64_t n = run[0], m = run[1];
  return {Counting(DType::kF32, {n, m, 4}), Counting(DType::kI64, {m, 4}),
          Counting(DType::kF32, {n, 4, m, 3})};
}

Dims AsRun(const Dims& sizes, const std::vector<HostTensor>& outputs) {
  Dims run = {sizes[0], sizes[1]};
  for (const HostTensor& output : outputs) run.push_back(output.ToInts()[0]);
  return run;
}

TEST(Strides, TheEvaluatorHasPyTorchs) {
  const std::vector<SavedProgram> programs = SavedPrograms();
  ASSERT_GT(programs.size(), 200);
  for (const auto& [text, runs] : programs) {
    const Program program = test::Parse(text);
    for (const Dims& run : runs) {
      const auto result = eval::Evaluate(program, InputsOf(run));
      EXPECT_TRUE(result.ok()) << result.status() << "\n" << text;
      if (!result.ok()) break;
      EXPECT_EQ(AsRun(run, result->outputs), run) << text;
    }
  }
}

TEST(Strides, OneExportHasPyTorchsAtEverySize) {
  for (const auto& [text, runs] : SavedPrograms()) {
    auto exported = Exported::Convert(test::Parse(text), {});
    EXPECT_TRUE(exported.ok()) << exported.status() << "\n" << text;
    if (!exported.ok()) continue;
    for (const Dims& run : runs) {
      const auto outputs = exported->Run(InputsOf(run));
      EXPECT_TRUE(outputs.ok()) << outputs.status() << "\n" << text;
      if (!outputs.ok()) break;
      EXPECT_EQ(AsRun(run, *outputs), run) << text;
    }
  }
}

}  // namespace
}  // namespace ferry
