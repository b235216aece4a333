#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/load.h"
#include "ferry/core/frontends/parse_model.h"
#include "ferry/core/io/value_files.h"
#include "ferry/core/ir/verifier.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/tests/fuzz/archives.h"
#include "ferry/tests/support/saved_cases.h"
#include "ferry/tests/support/support.h"
#include "ferry/tests/torchscript/edited_archives.h"

namespace ferry::test {
namespace {

using fuzz::Entries;
using testing::Contains;
using testing::ElementsAre;
using testing::Key;
using testing::Not;

constexpr char kFolder[] = "tests/torchscript/fixtures";

std::string Stem(std::string_view name) {
  return absl::StrCat(kFolder, "/", name);
}
std::string Fixture(std::string_view name) { return Stem(name) + ".pt"; }

LoadOptions With(const std::vector<std::string>& specs) {
  LoadOptions options = {.declare = [](Program&) { return absl::OkStatus(); }};
  for (const std::string& spec : specs)
    options.inputs.push_back(*InputSpec::Parse(spec));
  return options;
}

std::vector<double> RunOn(const std::string& model,
                          const std::vector<double>& x) {
  const auto outputs = RunInOnnxRuntime(
      ExportFile(model, {"--input=x=f32[n]"}),
      {HostTensor::FromDoubles(DType::kF32, {std::ssize(x)}, x)});
  EXPECT_OK(outputs);
  return outputs.ok() ? outputs->at(0).ToDoubles() : std::vector<double>();
}

std::map<std::string, int> OperatorsIn(std::string_view name,
                                       const std::string& spec) {
  absl::StatusOr<Program> source = LoadModel(Fixture(name), With({spec}));
  EXPECT_OK(source);
  std::map<std::string, int> counts;
  if (source.ok())
    Walk(source->graph, [&](const Node& node) { ++counts[node.op]; });
  return counts;
}

class SavedArchive : public testing::TestWithParam<SavedCase> {};

TEST_P(SavedArchive, GivesPyTorchsResultsInBothBackends) {
  for (const char* backend : {"--backend=dynamo", "--backend=legacy"}) {
    SCOPED_TRACE(backend);
    std::vector<std::string> flags = GetParam().flags;
    flags.emplace_back(backend);
    ExpectSavedResults(ExportFile(GetParam().stem + ".pt", flags),
                       GetParam().stem);
  }
}

INSTANTIATE_TEST_SUITE_P(TorchScript, SavedArchive,
                         testing::ValuesIn(SavedCases(kFolder)),
                         testing::PrintToStringParamName());

TEST(TorchScript, KeepsOnlyTheControlFlowThatDependsOnInputs) {
  EXPECT_THAT(OperatorsIn("scripted_cnn", "[n,2,6,7]"),
              Not(Contains(Key("prim::If"))));
  EXPECT_EQ(OperatorsIn("loops", "[time,2,3]")["prim::Loop"], 3);
  EXPECT_EQ(OperatorsIn("loops", "[4,n,3]")["prim::Loop"], 1);
}

TEST(TorchScript, LeavesSizesOpenToALaterDeclaration) {
  for (const auto& [name, spec] : Entries{
           {"sizes", "[2,5,4]"}, {"loops", "[4,2,3]"}, {"branches", "[2,3]"}}) {
    SCOPED_TRACE(name);
    absl::StatusOr<Program> source =
        LoadModel(Fixture(name), {.inputs = {*InputSpec::Parse(spec)}});
    ASSERT_OK(source);
    DeclaredShapes shapes = {{*DynamicAxis::Parse("x:0=n")}};
    if (name != "branches") shapes.axes.push_back(*DynamicAxis::Parse("x:1=m"));
    ASSERT_OK(DeclareDynamic(shapes, *source));
    const std::string path = NewPath();
    ASSERT_OK(Export(*std::move(source), path));
    ExpectSavedResults(path, Stem(name));
  }
}

TEST(TorchScript, TakesShapesFromTheTraceAndAxesFromDynamic) {
  ExpectSavedResults(ExportFile(Fixture("sizes"), {"--dynamic=x:0=batch",
                                                   "--dynamic=x:1=length"}),
                     Stem("sizes"));
}

TEST(TorchScript, TakesExampleInputsInOrderAndTheirNames) {
  const std::string inputs = NewPath("inputs.npz");
  ASSERT_OK(WriteValues(
      inputs, std::vector<ValueInfo>{{"image"}},
      std::vector<HostValue>{Numbered(Stem("scripted_cnn.npz"), "x0_")[0]}));
  const Exit exit = Ferry({"export", Fixture("scripted_cnn"), "-o", NewPath(),
                           "--inputs", inputs, "--dynamic=image:0=batch"});
  EXPECT_THAT(exit.out, Mentions({"image", "f32[batch, 2, 6, 7]"}));
  EXPECT_THAT(Refusal(Fixture("scripted_cnn"),
                      {"--inputs", inputs, "--input=image=f32[?,2,6,8]"}),
              Mentions({"does not agree with the example"}));
}

TEST(TorchScript, NamesInputsAndOutputsByTheirPaths) {
  const absl::StatusOr<Program> nested = LoadModel(Fixture("nested"));
  ASSERT_OK(nested);
  EXPECT_THAT(nested->inputs.LeafPaths(),
              ElementsAre("features.user", "features.item", "past.0",
                          "past.1.0", "past.1.1"));
  EXPECT_THAT(OutputNames(*nested), ElementsAre("state", "score"));
  const absl::StatusOr<Program> scripted =
      LoadModel(Fixture("containers"), With({"more.0=[3]"}));
  ASSERT_OK(scripted);
  EXPECT_THAT(scripted->inputs.LeafPaths(), ElementsAre("more.0", "count"));
  EXPECT_THAT(OutputNames(*scripted), ElementsAre("total", "parts.0"));
}

TEST(TorchScript, ShowsTheFlagToAdd) {
  EXPECT_THAT(Refusal(Fixture("loops")),
              Mentions({"add --input 'x=f32[SIZES]'"}));
  EXPECT_THAT(Refusal(Fixture("containers")),
              Mentions({"--input 'features.KEY=f32[SIZES]'"}));
  EXPECT_THAT(Refusal(Fixture("method"), {"--method=run"}),
              Mentions({"--method: forward, pool"}));
  EXPECT_THAT(Refusal(Fixture("loops"), {"--input=y=[2]"}),
              Mentions({"the inputs are: x"}));
  EXPECT_EQ(
      Ferry({"export", Fixture("loops"), "-o", NewPath(), "--input=x=f32"})
          .code,
      2);
}

TEST(TorchScript, NamesTheLineThatFrozeASize) {
  for (const char* backend : {"--backend=auto", "--backend=legacy"}) {
    EXPECT_THAT(
        Refusal(Fixture("frozen_size"), {"--dynamic=x:0=batch", backend}),
        Mentions({"batch == 2", "at generate.py:", "torch.view(x, [6])"}));
  }
}

TEST(TorchScript, NamesTheLineThatRaises) {
  EXPECT_THAT(Refusal(Fixture("branches"), {"--input=[3]"}),
              Mentions({"a batch of rows is needed",
                        "at generate.py:", "assert x.dim() == 2"}));
}

TEST(TorchScript, AsksForARangeWhereTheBranchesCannotBeJoined) {
  EXPECT_THAT(Refusal(Fixture("rank_by_batch"),
                      {"--input=[n=2,3]", "--backend=dynamo"}),
              Mentions({"--range n=0:4", "if x.size(0) > 4:"}));
  ExpectSavedResults(
      ExportFile(Fixture("rank_by_batch"),
                 {"--input=[n=2,3]", "--backend=dynamo", "--range=n=1:4"}),
      Stem("rank_by_batch"));
}

TEST(TorchScript, RefusesControlFlowThatOnnxCannotHold) {
  const auto error = [](const std::string& body) {
    return Refusal(Script(body), {"--input=[n]"});
  };
  const std::string branch = "if bool(torch.sum(x)):\n  ",
                    loop = "for i in range(torch.len(x)):\n  ";
  EXPECT_THAT(
      error(branch + "y = x\nelse:\n  y = None\nreturn y"),
      Mentions({"rank 1 on one path and None on another", "__torch__.py:3"}));
  EXPECT_THAT(error("y = [x]\n" + branch + "torch.append(y, x)\nreturn y"),
              Mentions({"a list whose length is only known at run time",
                        "torch.stack"}));
  EXPECT_THAT(error("y = x\n" + loop + "y = torch.unsqueeze(y, 0)\nreturn y"),
              Mentions({"more than 32 forms", "f32 and rank 2"}));
  EXPECT_THAT(error("y = []\n" + loop +
                    "torch.append(y, torch.add_(x, 1))\nreturn torch.cat(y)"),
              Mentions({"may write to a tensor it has appended"}));
  EXPECT_THAT(
      error("a, b = [x], [torch.neg(x)]\n" + branch +
            "c = a\nelse:\n  c = b\ntorch.append(a, x)\nreturn c"),
      Mentions({"may or may not have been changed under another name"}));
}

TEST(TorchScript, KeepsABranchThatRaisesOnlyAtTheExamplesSize) {
  const std::string model = Script(
      "if bool(torch.sum(x)):\n"
      "  if torch.gt(torch.len(x), 4):\n"
      "    t = x\n"
      "  else:\n"
      "    t = None\n"
      "  y = torch.neg(torch._unwrap_optional(t))\n"
      "else:\n"
      "  y = x\n"
      "return y");
  EXPECT_THAT(Refusal(model, {"--input=[n=2]"}), Mentions({"unwrapping None"}));
}

TEST(TorchScript, SeesWritesToConstantsThatItFollows) {
  EXPECT_THAT(RunOn(Script("t = torch.tensor([0, 0])\n"
                           "first = torch.select(t, 0, 0)\n"
                           "y = x\n"
                           "torch.add_(t, 2)\n"
                           "return torch.mul(y, int(first))"),
                    {1, 2}),
              ElementsAre(2, 4));
  EXPECT_THAT(RunOn(Script("t = torch.tensor(0)\n"
                           "y = x\n"
                           "for i in range(torch.len(x)):\n"
                           "  y = torch.add(y, int(t))\n"
                           "  torch.add_(t, 1)\n"
                           "return y"),
                    {0, 10, 20}),
              ElementsAre(3, 13, 23));
}

TEST(TorchScript, TurnsTheRestOfALongLoopIntoALoop) {
  const std::string model =
      Script("y = x\nfor i in range(3000):\n  y = torch.add(y, i)\nreturn y");
  EXPECT_THAT(RunOn(model, {1}), ElementsAre(1 + 2999 * 1500));
}

TEST(TorchScript, GivesOldOperatorsTheirOldMeaning) {
  EXPECT_EQ(RunOn(Script("return torch.linspace(0, 1)", "7"), {0}).size(), 100);
  const std::string divide = "return torch.div(torch.to(x, 4), 2)";
  EXPECT_THAT(RunOn(Script(divide, "3"), {-7}), ElementsAre(-3));
  EXPECT_THAT(RunOn(Script(divide, "4"), {-7}), ElementsAre(-3.5));
  EXPECT_THAT(Refusal(Script(divide, "11")), Mentions({"version 11"}));
}

// The results are those that each PyTorch printed.
TEST(TorchScript, RoundsFloorDivisionAsThePyTorchThatWroteItDid) {
  EXPECT_THAT(RunOn(Fixture("floor_divide_1_6"), {-3, 5}), ElementsAre(9, -8));
  EXPECT_THAT(RunOn(Fixture("floor_divide_1_13"), {-3, 5}),
              ElementsAre(8, -18));
  const auto warnings = [](const std::string& model) {
    return Ferry({"export", model, "-o", NewPath(), "--input=[2]"}).err;
  };
  EXPECT_THAT(warnings(Fixture("floor_divide_1_13")),
              Mentions({"1.12", "`//`"}));
  EXPECT_EQ(warnings(Fixture("floor_divide_1_6")), "");
  const std::string recent = Script("return torch.floor_divide(x, 2)", "3");
  EXPECT_THAT(RunOn(recent, {-3}), ElementsAre(-2));
  EXPECT_EQ(warnings(recent), "");
}

TEST(TorchScript, NamesTheWeightsThatOptimizingHasLeftOutOfAnArchive) {
  EXPECT_THAT(Refusal(Script("w = ops.prim.ConstantMKLDNNTensor()\nreturn w"),
                      {"--input=[2]"}),
              Mentions({"optimize_for_inference", "torch.jit.freeze"}));
}

// As cuDNN's fusions are defined in PyTorch's source: relu(conv + alpha * z).
TEST(TorchScript, ReadsConvolutionsThatWereFusedForAGpu) {
  const std::string image =
      "y = torch.view(x, [1, 1, 1, -1])\n"
      "w, b = torch.full([1, 1, 1, 1], 2.), torch.full([1], -1.)\n";
  const std::string rest = "[1, 1], [0, 0], [1, 1], 1)";
  EXPECT_THAT(
      RunOn(Script(image + "return torch.cudnn_convolution_relu(y, w, b, " +
                   rest),
            {-1, 3}),
      ElementsAre(0, 5));
  EXPECT_THAT(
      RunOn(Script(image +
                   "return torch.cudnn_convolution_add_relu(y, w, y, 10, b, " +
                   rest),
            {-1, 3}),
      ElementsAre(0, 35));
}

TEST(TorchScript, ListsEveryUnsupportedOperator) {
  EXPECT_THAT(
      Refusal(Script("a, b = ops.vendor.pair(x)\nreturn torch.mystery(a, b)"),
              {"--input=[2]"}),
      Mentions(
          {"aten::mystery, vendor::pair", "__torch__.py:3", "__torch__.py:4"}));
}

TEST(TorchScript, NamesTheLineOfUnsupportedSyntax) {
  EXPECT_THAT(Refusal(Script("y = x\nreturn y @ x"), {"--input=[2]"}),
              Mentions({"code/__torch__.py:4: unsupported syntax: '@'",
                        "return y @ x"}));
  Entries entries = Unzip(Script("return torch.neg(x)"));
  entries[kCode] += "  def unused(self):\n    return 1 + 2j\n";
  EXPECT_THAT(RunOn(WriteFile("model.pt", Zip(entries)), {1}), ElementsAre(-1));
}

TEST(TorchScript, BoundsTheWorkThatCodeCanAskFor) {
  const auto error = [](const std::string& body) {
    return Refusal(Script(body), {"--input=[2]"});
  };
  EXPECT_THAT(error("return " + std::string(100'000, '(')),
              Mentions({"nesting this deep"}));
  EXPECT_THAT(error("return (self).forward(x, )"),
              Mentions({"nests this deeply"}));
  EXPECT_THAT(error("y = []\ntorch.append(y, y)\nreturn y"),
              Mentions({"returning a list"}));
  EXPECT_THAT(error("s = \"ab\"\nwhile True:\n  s = torch.add(s, s)\nreturn x"),
              Mentions({"never ends"}));
}

TEST(TorchScript, FindsEachOfManyNames) {
  std::string body = "v0 = 0\n";
  for (int i = 1; i <= 100; ++i)
    absl::StrAppend(&body, "v", i, " = torch.add(v", i - 1, ", 1)\n");
  EXPECT_THAT(
      RunOn(Script(body +
                   "v50 = 1000\nreturn torch.add(torch.mul(x, v50), v100)"),
            {2}),
      ElementsAre(2100));
}

TEST(TorchScript, RefusesCallsThatPyTorchNeverWrites) {
  const auto error = [](const std::string& body) {
    return Refusal(Script(body), {"--input=[2]"});
  };
  EXPECT_THAT(error("return ops.prim.Loop(x)"),
              Mentions({"prim::Loop cannot be called"}));
  EXPECT_THAT(error("return ops.prim.max([x])"),
              Mentions({"a number is needed, not a tensor"}));
}

TEST(TorchScript, WarnsOfAnAttributeThatACallChanges) {
  const Exit exit =
      Ferry({"export", Script("self.training = 7\nreturn torch.neg(x)"), "-o",
             NewPath(), "--input=[2]"});
  EXPECT_EQ(exit.code, 0);
  EXPECT_THAT(exit.err, Mentions({"self.training", "has its saved value"}));
}

TEST(TorchScript, WarnsOfAListThatACallChanges) {
  const Exit exit = Ferry({"export", Fixture("programs"), "-o", NewPath(),
                           "--method=append_to_attribute", "--input=[3,2]"});
  EXPECT_EQ(exit.code, 0);
  EXPECT_THAT(exit.err, Mentions({"self.kept", "has its saved value"}));
}

TEST(TorchScript, NamesAModuleWithoutCode) {
  Entries entries = Unzip(Fixture("rank_by_batch"));
  entries[kCode] = "class RankByBatch(Module):\n  training : bool\n";
  EXPECT_THAT(Refusal(WriteFile("model.pt", Zip(entries))),
              Mentions({"a module without code"}));
}

TEST(TorchScript, ReadsADamagedArchiveAsAValidProgramOrNotAtAll) {
  std::mt19937 bits(1);  // NOLINT(bugprone-random-generator-seed)
  int refused = 0;
  for (const auto& [name, spec] : Entries{
           {"loops", "[t,n,3]"}, {"branches", "[n,3]"}, {"sizes", "[n,t,4]"}}) {
    for (const std::string entry :
         {kCode, "data.pkl", "code/__torch__.py.debug_pkl"}) {
      for (int trial = 0; trial < 20; ++trial) {
        Entries entries = Unzip(Fixture(name));
        std::string& content = entries.at(entry);
        const size_t at = bits() % content.size();
        content[at] = content[bits() % content.size()];
        if (trial % 4 == 0) content.resize(at);
        const auto program =
            ParseModel(Bytes::CopyOf(Zip(entries)), "model.pt", With({spec}));
        refused += program.ok() ? 0 : 1;
        if (program.ok()) {
          EXPECT_OK(ferry::Verify(*program));
        }
      }
    }
  }
  EXPECT_GT(refused, 60);
}

TEST(TorchScript, ASqueezeThatCannotMatterLeavesSizeOneDeclared) {
  const std::string model =
      Script("return torch.sum(torch.mul(torch.squeeze(x), 2))");
  EXPECT_THAT(RunOn(model, {3}), ElementsAre(6));
  EXPECT_THAT(RunOn(model, {3, 4}), ElementsAre(14));
  const std::string twice = Script(
      "y = torch.squeeze(x)\n"
      "return torch.add(torch.sum(torch.mul(y, y)), torch.max(y))");
  EXPECT_THAT(RunOn(twice, {3}), ElementsAre(12));
  EXPECT_THAT(RunOn(twice, {3, 4}), ElementsAre(29));
}

}  // namespace
}  // namespace ferry::test
