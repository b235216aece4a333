#include <array>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "ferry/core/frontends/load.h"
#include "ferry/core/frontends/parse_model.h"
#include "ferry/core/io/value_files.h"
#include "ferry/tests/support/saved_cases.h"
#include "ferry/tests/support/support.h"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

constexpr char kFolder[] = "tests/mxnet/fixtures";
constexpr char kResNet[] = "tests/mxnet/fixtures/resnet-symbol.json";
constexpr char kWeights[] = "tests/mxnet/fixtures/resnet-0000.params";
constexpr char kImage[] = "--input=data=f32[?,3,?,?]";

class SavedSymbol : public testing::TestWithParam<SavedCase> {};

TEST_P(SavedSymbol, GivesMxnetsResultsAtEverySize) {
  const SavedCase& saved = GetParam();
  ExpectSavedResults(ExportFile(saved.stem + "-symbol.json", saved.flags),
                     saved.stem);
}

TEST_P(SavedSymbol, GivesMxnetsResultsWithStaticShapesInTheLegacyBackend) {
  const SavedCase& saved = GetParam();
  std::vector<std::string> flags = {"--backend=legacy", "--no-verify"};
  for (const HostTensor& input : Numbered(saved.stem + ".npz", "x0_")) {
    flags.push_back(
        absl::StrCat("--input=[", absl::StrJoin(input.shape(), ","), "]"));
  }
  ExpectSavedResults(ExportFile(saved.stem + "-symbol.json", flags), saved.stem,
                     1);
}

INSTANTIATE_TEST_SUITE_P(Mxnet, SavedSymbol,
                         testing::ValuesIn(SavedCases(kFolder)),
                         testing::PrintToStringParamName());

INSTANTIATE_TEST_SUITE_P(Numpy1, SavedSymbol,
                         testing::ValuesIn(SavedCases(absl::StrCat(kFolder,
                                                                   "/numpy1"))),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Numpy2, SavedSymbol,
                         testing::ValuesIn(SavedCases(absl::StrCat(kFolder,
                                                                   "/numpy2"))),
                         testing::PrintToStringParamName());

// A symbol of the variable x, on line 2, and one node on it, on line 3.
std::string OneNode(const std::string& node, const std::string& variable = "") {
  return WriteFile(
      "net-symbol.json",
      absl::StrCat("{\"nodes\": [\n", R"({"op": "null", "name": "x", )",
                   variable, "\"inputs\": []},\n",
                   R"({"name": "y", "inputs": [[0, 0]], )", node,
                   "}\n], \"heads\": [[1, 0]]}"));
}

TEST(Mxnet, DropsLabelsAndLetsTheWeightsFixASize) {
  const Exit exit = Ferry(
      {"export", kResNet, "-o", NewPath(), "--input=data=f32[?,?,height,?]"});
  EXPECT_EQ(exit.code, 0);
  EXPECT_THAT(exit.out, Mentions({"f32[data_dim0, 3, height, data_dim3]",
                                  "softmax_output"}));
  EXPECT_THAT(exit.out, testing::Not(Mentions({"label"})));
}

TEST(Mxnet, RefusesANamedSizeThatTheWeightsFix) {
  EXPECT_THAT(
      Refusal(kResNet, {"--input=data=f32[1,channels,8,8]"}),
      Mentions({"channels == 3", "resnet-symbol.json:", "= Convolution"}));
}

TEST(Mxnet, MakesAxesOfExampleInputsDynamic) {
  const std::string stem = absl::StrCat(kFolder, "/lstm");
  ExpectSavedResults(
      ExportFile(stem + "-symbol.json",
                 {"--input=tokens=[2,3]", "--dynamic=tokens:0=batch",
                  "--dynamic=tokens:1=length"}),
      stem);
}

TEST(Mxnet, ChoosesAnExampleThatFitsTheOperators) {
  const std::string path =
      OneNode(R"j("op": "Reshape", "attrs": {"shape": "(0, -4, 7, -1)"})j");
  const absl::StatusOr<Program> program =
      LoadModel(path, {.inputs = {*InputSpec::Parse("[n,m]")}});
  ASSERT_OK(program);
  EXPECT_EQ(program->sizes.Find("n")->example, 2);
  EXPECT_EQ(program->sizes.Find("m")->example, 7);
}

TEST(Mxnet, AsksForAShapeUnlessTheSymbolHasIt) {
  EXPECT_THAT(Refusal(kResNet), Mentions({"add --input 'data=f32[SIZES]'"}));
  const Exit exit = Ferry(
      {"inspect",
       OneNode(R"("op": "relu")",
               R"j("attrs": {"__shape__": "(0, 5)", "__dtype__": "4"}, )j")});
  EXPECT_THAT(exit.out, Mentions({"i32[x_dim0, 5]"}));
}

TEST(Mxnet, RefusesARecordedShapeThatNoTensorCanHave) {
  EXPECT_THAT(Refusal(OneNode(R"("op": "relu")",
                              R"j("attrs": {"__shape__": "(1e12, 1e12)"}, )j")),
              Mentions({"the shape of x is too large"}));
}

TEST(Mxnet, GivesTheSameModelHoweverTheSymbolIsSaved) {
  const std::string text = ReadFile(kResNet);
  std::string utf16 = "\xFF\xFE";
  for (const char c : text) utf16 += {c, '\0'};
  const auto model = [](const std::string& content) {
    return ReadFile(ExportFile(WriteFile("net-symbol.json", content),
                               {kImage, "--params", kWeights, "--no-verify"}));
  };
  const std::string expected = model(text);
  for (const std::string& variant :
       {"\xEF\xBB\xBF" + text, absl::StrReplaceAll(text, {{"\n", "\r\n"}}),
        utf16, absl::StrReplaceAll(text, {{"\n", ""}, {" ", ""}}),
        "\n\n" + absl::StrReplaceAll(text, {{": ", " :\t"}}),
        absl::StrReplaceAll(text, {{"(3, 3)", "[3L, 3L]"},
                                   {"\"True\"", "true"},
                                   {", 0]", ", 0.0]"}})}) {
    EXPECT_TRUE(model(variant) == expected) << variant.substr(0, 80);
  }
}

TEST(Mxnet, ReadsSymbolsFromBeforeVersion09) {
  // No version, `param` for `attrs`, and no inputs for the running statistics.
  const std::string symbol = WriteFile("old-symbol.json", R"({"nodes": [
    {"op": "null", "param": {}, "name": "data", "inputs": [], "backward_source_id": -1},
    {"op": "null", "param": {}, "name": "bn_gamma", "inputs": []},
    {"op": "null", "param": {}, "name": "bn_beta", "inputs": []},
    {"op": "BatchNorm", "param": {"eps": "0"}, "attr": {"ctx_group": "a"}, "name": "bn",
     "inputs": [[0, 0], [1, 0], [2, 0]]},
    {"op": "_MulScalar", "param": {"scalar": "2"}, "name": "twice", "inputs": [[3, 0]]},
    {"op": "argmax", "param": {"axis": "-1"}, "name": "best", "inputs": [[4, 0]]}],
    "arg_nodes": [0, 1, 2], "heads": [[4, 0], [5, 0]]})");
  const auto one = [](double value) {
    return HostTensor::FromDoubles(DType::kF32, {1}, {&value, 1});
  };
  const std::string weights = NewPath("weights.npz");
  ASSERT_OK(
      WriteValues(weights,
                  std::vector<ValueInfo>{{"arg:bn_gamma"},
                                         {"arg:bn_beta"},
                                         {"aux:bn_moving_mean"},
                                         {"aux:bn_moving_var"}},
                  std::vector<HostValue>{one(9), one(0.5), one(1), one(4)}));
  const auto outputs = RunInOnnxRuntime(
      ExportFile(symbol, {"--params", weights, "--input=[2,1]"}),
      {HostTensor::FromDoubles(DType::kF32, {2, 1}, {{3, 7}})});
  ASSERT_OK(outputs);
  EXPECT_THAT(outputs->at(0).ToDoubles(), ElementsAre(3, 7));
  EXPECT_THAT(outputs->at(1).ToDoubles(), ElementsAre(1));
}

TEST(Mxnet, FindsItsWeightsOrSaysWhyNot) {
  const std::string symbol = WriteFile("net-symbol.json", ReadFile(kResNet));
  const fs::path folder = fs::path(symbol).parent_path();
  EXPECT_THAT(Refusal(symbol, {kImage}),
              Mentions({"no .params file", "--params"}));
  fs::copy(kWeights, folder / "net-0012.params");
  fs::copy(kWeights, folder / "net-large-0001.params");
  ExportFile(symbol, {kImage, "--no-verify"});
  fs::copy(kWeights, folder / "net-0013.params");
  EXPECT_THAT(Refusal(symbol, {kImage}),
              Mentions({"--params", "net-0012", "net-0013"}));
  EXPECT_THAT(Refusal(symbol, {kImage, "--params",
                               absl::StrCat(kFolder, "/bert-0000.params")}),
              Mentions({"does not hold the weight resnet"}));
  EXPECT_THAT(Refusal(kWeights), Mentions({"an MXNet model's weights"}));
  EXPECT_THAT(Refusal(kResNet, {kImage, "--method=forward"}),
              Mentions({"only for a TorchScript"}));
}

TEST(Mxnet, NamesTheLineOfWhatItCannotRead) {
  const auto error = [](const std::string& node) {
    return Refusal(OneNode(node), {"--input=[2,3]"});
  };
  EXPECT_THAT(error(R"("op": "Custom")"),
              Mentions({"unsupported MXNet operator: Custom", "json:3"}));
  EXPECT_THAT(error(R"("op": "relu",)"),
              Mentions({"net-symbol.json: line 3: not valid JSON"}));
  EXPECT_THAT(
      Refusal(WriteFile("net-symbol.json", "// Epoch 3\n" + ReadFile(kResNet))),
      Mentions({"line 1: not valid JSON"}));
  EXPECT_THAT(error(R"("op": "")"), Mentions({"line 3: node 1 has no \"op\""}));
  EXPECT_THAT(
      error(R"("op": "Activation", "attrs": {"act_type": "swish"})"),
      Mentions({"Activation: act_type=swish is not supported", "json:3"}));
  EXPECT_THAT(error(R"("op": "expand_dims")"),
              Mentions({"the attribute axis is missing", "json:3"}));
  EXPECT_THAT(error(R"("op": "dot")"),
              Mentions({"dot: it needs more inputs", "json:3"}));
  EXPECT_THAT(error(R"j("op": "Reshape", "attrs": {"shape": "(0, 0, 0)"})j"),
              Mentions({"more axes"}));
}

TEST(Mxnet, RefusesTheNumpyVariantsThatItLacks) {
  const auto error = [](const std::string& node, const std::string& type) {
    return Refusal(OneNode(node), {"--input=" + type + "[2,3]"});
  };
  EXPECT_THAT(error(R"("op": "_npi_svd")", "f32"),
              Mentions({"unsupported MXNet operator: _npi_svd", "json:3"}));
  EXPECT_THAT(error(R"("op": "_npi_norm", "attrs": {"flag": "0"})", "f32"),
              Mentions({"singular values", "json:3"}));
  EXPECT_THAT(error(R"("op": "_npi_var")", "i32"),
              Mentions({"a result of integers is not supported", "json:3"}));
  EXPECT_THAT(error(R"("op": "_np_sum", "attrs": {"initial": "1"})", "f32"),
              Mentions({"initial=1 is not supported", "json:3"}));
}

TEST(Mxnet, SaysWhichSoftmaxOutputItTakesWhereMxnetHasTwo) {
  const std::string symbol = OneNode(R"("op": "SoftmaxOutput")"),
                    path = NewPath();
  const auto warning = [&](const std::string& sizes) {
    return Ferry({"export", symbol, "-o", path, "--input=" + sizes}).err;
  };
  EXPECT_EQ(warning("[2,3,4]"), "");
  EXPECT_THAT(warning("[2,3,4,5]"), Mentions({"over the last axis", "json:3"}));
  EXPECT_THAT(warning("[1,2,1,1]"), Mentions({"over the last three axes"}));
  const auto outputs = RunInOnnxRuntime(
      path, {HostTensor::FromDoubles(DType::kF32, {1, 2, 1, 1}, {{3, 3}})});
  ASSERT_OK(outputs);
  EXPECT_THAT(outputs->at(0).ToDoubles(), ElementsAre(0.5, 0.5));
}

TEST(Mxnet, RefusesAnUnknownSizeThatReachesAnOutput) {
  const std::string path = WriteFile("net-symbol.json", R"j({"nodes": [
    {"op": "_zeros", "name": "state", "attrs": {"shape": "(0, 4)"}, "inputs": []}], "heads": [[0, 0]]})j");
  EXPECT_THAT(Refusal(path), Mentions({"a 0 for an unknown size"}));
}

// The variable x, an array that `fill` makes, and `op` on the two, on line 4.
std::string WithFilled(std::string_view fill, std::string_view shape,
                       std::string_view op) {
  return WriteFile("net-symbol.json", absl::Substitute(R"({"nodes": [
    {"op": "null", "name": "x", "inputs": []},
    {"op": "$0", "name": "filled", "attrs": {"shape": "$1"}, "inputs": []},
    {"op": "$2", "name": "y", "inputs": [[1, 0], [0, 0]]}], "heads": [[2, 0]]})",
                                                       fill, shape, op));
}

TEST(Mxnet, RefusesAnUnknownSizeThatBroadcastingDoesNotSettle) {
  const std::string sum = WithFilled("_ones", "(0, 4)", "broadcast_add");
  EXPECT_THAT(Refusal(sum, {"--input=[1,4]"}),
              Mentions({"a 0 for an unknown size", "json:4"}));
  ExportFile(sum, {"--input=[n,4]"});
  EXPECT_THAT(Refusal(WithFilled("_ones", "()", "dot"), {"--input=[1]"}),
              Mentions({"a 0 for an unknown size", "json:4"}));
}

TEST(Mxnet, DoesNotPromoteAnArrayWhoseTypeIsLeftOpen) {
  EXPECT_THAT(
      Refusal(WithFilled("_zeros_without_dtype", "(2, 4)", "Concat"),
              {"--input=f16[2,4]"}),
      Mentions({"its operands are f32 and f16; the input x is f16", "json:4"}));
}

TEST(Mxnet, ExplainsEveryDamagedSymbol) {
  std::mt19937 bits(1);  // NOLINT(bugprone-random-generator-seed)
  int refused = 0;
  for (const SavedCase& saved : SavedCases(kFolder)) {
    const std::string path = saved.stem + "-symbol.json", text = ReadFile(path);
    LoadOptions options;
    for (const std::string& flag : saved.flags) {
      options.inputs.push_back(
          *InputSpec::Parse(flag.substr(flag.find('=') + 1)));
    }
    for (int trial = 0; trial < 12; ++trial) {
      std::string damaged = text;
      const size_t at = text.find_first_of("0123456789", bits() % text.size());
      if (at != std::string::npos)
        damaged.replace(at, 1,
                        std::array{"0", "-3", "7", "9999999999"}[trial % 4]);
      const absl::StatusOr<Program> program =
          ParseModel(Bytes::CopyOf(damaged), path, options);
      EXPECT_FALSE(absl::IsInternal(program.status())) << program.status();
      refused += program.ok() ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 40);
}

}  // namespace
}  // namespace ferry::test
