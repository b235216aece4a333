// The scripted programs that generate_programs.py saves.

#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ferry/tests/support/saved_cases.h"
#include "ferry/tests/support/support.h"

namespace ferry::test {
namespace {

constexpr char kArchive[] = "tests/torchscript/fixtures/programs.pt";

struct Method {
  std::string name;
  std::string refusal;  // Its cause; empty if the method exports.
  // The text of an input, and of PyTorch's results.
  std::vector<std::pair<std::string, std::string>> runs;
};

void PrintTo(const Method& method, std::ostream* out) { *out << method.name; }

std::vector<Method> Methods() {
  const std::string text = ReadFile("tests/torchscript/fixtures/programs.txt");
  std::vector<std::string> inputs;
  std::vector<Method> methods;
  for (const std::string_view line :
       absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> words =
        absl::StrSplit(line, absl::MaxSplits(' ', 1));
    const auto& [first, rest] = words;
    if (first == "inputs") {
      inputs = absl::StrSplit(rest, ' ');
    } else if (first == "method") {
      methods.push_back({rest});
    } else if (first == "refused") {
      methods.back().refusal = rest;
    } else {
      methods.back().runs.emplace_back(inputs.at(std::stoi(first)), rest);
    }
  }
  return methods;
}

std::vector<HostTensor> TensorsIn(const std::string& text) {
  std::vector<HostTensor> tensors;
  for (const std::string_view word : absl::StrSplit(text, ' ')) {
    const Program program =
        Parse(absl::StrCat("graph() { %t = constant(", word, ") return %t }"));
    tensors.push_back(*program.graph.results.at(0)->constant());
  }
  return tensors;
}

class ScriptedMethod : public testing::TestWithParam<Method> {};

TEST_P(ScriptedMethod, GivesPyTorchsResultsOrNamesTheCause) {
  const Method& method = GetParam();
  std::vector<std::string> flags = {"--method=" + method.name,
                                    "--input=x=f32[a=3,b=2]"};
  if (!method.refusal.empty()) {
    // The legacy backend would take the example's answer about a size.
    flags.emplace_back("--backend=dynamo");
    EXPECT_THAT(Refusal(kArchive, flags),
                Mentions({method.refusal, "\n  at ", ".py:"}));
    return;
  }
  const std::string path = ExportFile(kArchive, flags);
  ASSERT_FALSE(method.runs.empty());
  for (const auto& [input, expected] : method.runs) {
    SCOPED_TRACE(input);
    const auto actual = RunInOnnxRuntime(path, TensorsIn(input));
    ASSERT_OK(actual);
    ExpectClose(*actual, TensorsIn(expected));
  }
}

INSTANTIATE_TEST_SUITE_P(TorchScript, ScriptedMethod,
                         testing::ValuesIn(Methods()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ferry::test
