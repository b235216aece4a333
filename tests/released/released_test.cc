// Code and command lines as they were written against 719bee7, the first
// release. programs.sha256 pins its examples and consumer workspaces.

#include <algorithm>
#include <map>
#include <sstream>
#include <unordered_map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ferry/backends/onnx/materialize.h"
#include "ferry/core/ir/graph.h"
#include "ferry/core/passes/elaborate.h"
#include "ferry/core/passes/functionalize.h"
#include "ferry/core/tensor_files/tensor_files.h"
#include "ferry/ferry.h"
#include "ferry/tests/support/support.h"
#include "ferry/tools/cli/cli.h"

namespace ferry {
namespace {

constexpr char kModel[] = "tests/pt2/fixtures/2.13/cnn.pt2";

// A flag is known if what goes wrong is the number of files. `=` marks a value.
TEST(Release, EveryFlagIsStillTaken) {
  const std::string source =
      " --inputs= --input= --dynamic= --range= --method= --params= "
      "--input-name= --output-name=";
  const std::string verify =
      " --device= --onnxruntime= --rtol= --atol= --cut-out= --report= --json";
  const std::map<std::string, std::string> commands = {
      {"export",
       "-o= --output= --backend= --opset= --outputs= --state --size-oblivious= "
       "--runtime-asserts --aten-fallback --keep-module= "
       "--custom-ops= --precision= --no-optimize --infer-shapes "
       "--external-data --source-locations --no-verify" +
           source + verify},
      {"verify", source + verify},
      {"inspect", "--no-graph --source-locations" + source},
      {"run",
       "--inputs= -o= --output= --device= --threads= --onnxruntime= "
       "--max-loop-trips="},
      {"ops", "--schemas"}};
  for (const auto& [command, flags] : commands) {
    for (const std::string_view flag :
         absl::StrSplit(flags, ' ', absl::SkipEmpty())) {
      std::vector<std::string> words = {
          command, std::string(flag.substr(0, flag.find('=')))};
      if (flag.ends_with('=')) words.emplace_back("value");
      words.insert(words.end(), {"a", "b", "c"});
      EXPECT_THAT(test::Ferry(words).err, test::Mentions({", not 3\n"}))
          << command << " " << flag;
    }
  }
}

TEST(Release, FlagsMayBeSpelledAsBefore) {
  const std::string out = test::NewPath();
  for (const std::vector<std::string>& more :
       std::vector<std::vector<std::string>>{
           {"--method=", kModel},
           {"--opset=18", kModel, "--opset", "18"},
           {"--state", "--state", "--", kModel},
           {kModel, "--output-name", "--odd"},
           {kModel, "--output-name=[a,b]"},
           {kModel, "--output-name", "a=b="}}) {
    std::vector<std::string> words = {"export", "--no-verify", "-o" + out};
    words.insert(words.end(), more.begin(), more.end());
    const test::Exit exit = test::Ferry(words);
    EXPECT_EQ(exit.code, 0) << more.back() << ": " << exit.err;
  }
  EXPECT_THAT(test::Ferry({"inspect", "[a,b]"}).err,
              test::Mentions({"[a,b]: No such file"}));
}

TEST(Release, JsonKeepsItsKeys) {
  const test::Exit exit =
      test::Ferry({"export", kModel, "-o", test::NewPath(), "--json"});
  for (const std::string_view key : absl::StrSplit(
           "ferry ok exit_code error source output backend opset attempts "
           "warnings assumptions inputs outputs name dtype shape sizes "
           "unsupported verification outcome trials device max_absolute_error "
           "max_relative_error detail not_checked branches divergence layers "
           "graph",
           ' ')) {
    EXPECT_THAT(exit.out, test::Mentions({absl::StrCat("\"", key, "\":")}));
  }
}

// `Node::op` was a std::string.
TEST(Release, APassMayTreatAnOperatorAsAString) {
  std::map<std::string, int> ordered;
  std::unordered_map<std::string, int> hashed;
  absl::flat_hash_map<std::string, int> flat;
  std::ostringstream log;
  Extensions extensions;
  extensions.AddPass("count", [&](OnnxProgram& model) {
    Walk(model.program.graph, [&](Node& node) {
      const std::vector<std::string> wanted = {"Relu"};
      const std::string& name = node.op;
      if (node.op != "Relu" || !absl::StartsWith(node.op, "Re") ||
          std::ranges::count(wanted, node.op) == 0)
        return;
      ++ordered[node.op], ++hashed[node.op], ++flat[node.op];
      log << node.op << " " + node.op + " "
          << absl::StrCat(node.op, node.op.size()) << node.op.substr(2)
          << node.op.c_str();
      node.op = name.substr(0, 2);
      node.op += "lu";
    });
    return absl::OkStatus();
  });
  ASSERT_OK(Export([](const Tensor& x) { return x.relu(); }, Inputs(Randn({2})),
                   "", {.extensions = &extensions}));
  EXPECT_EQ(ordered["Relu"] + hashed["Relu"] + flat["Relu"], 3);
  EXPECT_EQ(log.str(), "Relu Relu Relu4luRelu");
}

TEST(Release, TheHeadersThatItsDocsNameStillPrepareASource) {
  absl::StatusOr<Program> primitives = Elaborate(
      test::Parse("graph(%x: f32[2]) { %y = aten::relu_(%x) return %y }"));
  ASSERT_OK(primitives);
  ASSERT_OK(Functionalize(*primitives));
  EXPECT_TRUE(primitives->graph.results[0]->DefinedBy("aten::relu"));
}

}  // namespace
}  // namespace ferry
