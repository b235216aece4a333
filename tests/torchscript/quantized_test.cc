// The quantized models that generate_quantized.py saves.

#include <map>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/core/frontends/parse_model.h"
#include "ferry/core/ir/verifier.h"
#include "ferry/tests/support/saved_cases.h"
#include "ferry/tests/support/support.h"
#include "ferry/tests/torchscript/edited_archives.h"

namespace ferry::test {
namespace {

constexpr char kQuantizedFolder[] = "tests/torchscript/fixtures/quantized";
constexpr char kImage[] = "f32[1,2,6,6]";

std::string QuantizedFixture(std::string_view name) {
  return absl::StrCat(kQuantizedFolder, "/", name, ".pt");
}

// The error for a body that starts with `q`, the quantized input.
std::string RefusalOf(const std::string& body) {
  return Refusal(
      Script("q = torch.quantize_per_tensor(x, 0.1, 3, 13)\n" + body),
      {"--input=[2,3]"});
}

// The error for a fixture in whose `entry` some bytes are replaced.
std::string RefusalOfEdited(std::string_view name, const std::string& entry,
                            std::string_view from, std::string_view to) {
  fuzz::Entries entries = Unzip(QuantizedFixture(name));
  EXPECT_GT(absl::StrReplaceAll({{from, to}}, &entries.at(entry)), 0);
  return Refusal(WriteFile("model.pt", Zip(entries)),
                 {absl::StrCat("--input=", kImage)});
}

class QuantizedArchive : public testing::TestWithParam<SavedCase> {};

TEST_P(QuantizedArchive, GivesPyTorchsResults) {
  ExpectSavedResults(ExportFile(GetParam().stem + ".pt", GetParam().flags),
                     GetParam().stem);
}

INSTANTIATE_TEST_SUITE_P(TorchScript, QuantizedArchive,
                         testing::ValuesIn(SavedCases(kQuantizedFolder)),
                         testing::PrintToStringParamName());

// Runtimes fuse a layer into an integer kernel only in this form.
TEST(QuantizedTorchScript, PutsEachLayerBetweenDequantizeAndQuantize) {
  absl::StatusOr<Program> source = LoadModel(QuantizedFixture("residual"));
  ASSERT_OK(source);
  const absl::StatusOr<Exported> exported =
      Export(*std::move(source), NewPath());
  ASSERT_OK(exported);
  std::vector<const Node*> layers;
  std::map<const Value*, std::vector<std::string>> readers;
  Walk(exported->onnx().program.graph, [&](const Node& node) {
    if (node.op.ends_with("Conv") || node.op.ends_with("Gemm"))
      layers.push_back(&node);
    node.ForEachOperand(
        [&](const Value* operand) { readers[operand].push_back(node.op); });
  });
  ASSERT_EQ(layers.size(), 3);
  for (const Node* layer : layers) {
    layer->ForEachOperand([](const Value* operand) {
      EXPECT_THAT(operand->producer->op, Mentions({"DequantizeLinear"}));
    });
    const HostTensor* codes = layer->input(1)->producer->input()->constant();
    ASSERT_NE(codes, nullptr);
    EXPECT_EQ(SizeOf(codes->dtype()), 1);
    EXPECT_THAT(readers[layer->output()],
                testing::ElementsAre(Mentions({"QuantizeLinear"})));
  }
}

TEST(QuantizedTorchScript, RefusesOperatorsWithoutAQuantizedMeaning) {
  EXPECT_THAT(RefusalOf("return torch.dequantize(torch.sin(q))"),
              Mentions({"aten::sin of a quantized tensor", "__torch__.py:4"}));
  EXPECT_THAT(RefusalOf("return torch.add(x, q)"),
              Mentions({"aten::add of a quantized tensor"}));
  EXPECT_THAT(RefusalOf("return torch.cat([x, q])"),
              Mentions({"passing a quantized tensor"}));
  EXPECT_THAT(RefusalOf("return torch.to(q, 6)"),
              Mentions({"converting a quantized tensor"}));
  EXPECT_THAT(RefusalOf("return ops.quantized.mystery(q)"),
              Mentions({"quantized::mystery", "__torch__.py:4"}));
  EXPECT_THAT(RefusalOf("return ops.quantized.add_scalar(q, torch.sum(x))"),
              Mentions({"finite constants"}));
  EXPECT_THAT(RefusalOf("return torch.dequantize(torch.dropout(q, 0.5, True))"),
              Mentions({"in training"}));
  EXPECT_THAT(RefusalOf("return torch.quantize_per_tensor(x, 0.1, 0, 14)"),
              Mentions({"other than qint8 or quint8"}));
}

TEST(QuantizedTorchScript, RefusesQuantizedInputsAndOutputs) {
  EXPECT_THAT(RefusalOf("return q"), Mentions({"dequantize() or int_repr()"}));
  EXPECT_THAT(Refusal(QuantizedFixture("quantized_input")),
              Mentions({"is a quantized tensor", "QuantStub"}));
  EXPECT_THAT(RefusalOf("return ops.quantized.hardswish(x, 0.1, 0)"),
              Mentions({"a quantized tensor is needed"}));
}

TEST(QuantizedTorchScript, RefusesAWriteThatDependsOnStrides) {
  EXPECT_THAT(RefusalOf("y = torch.relu_(torch.contiguous(q))\n"
                        "return torch.dequantize(q)"),
              Mentions({"a write to memory that two tensors may share"}));
}

TEST(QuantizedTorchScript, RefusesAResizeOnWhichKernelsDisagree) {
  EXPECT_THAT(RefusalOf("y = torch.view(q, [1, 1, 2, 3])\n"
                        "y = torch.upsample_nearest2d(y, None, [2., 2.1])\n"
                        "return torch.dequantize(y)"),
              Mentions({"a factor whose fraction adds", "__torch__.py:5"}));
}

TEST(QuantizedTorchScript, RefusesUnusableGrids) {
  EXPECT_THAT(RefusalOf("return ops.quantized.hardswish(q, 0., 0)"),
              Mentions({"a scale must be positive and finite"}));
  EXPECT_THAT(RefusalOf("return ops.quantized.hardswish(q, 0.1, 256)"),
              Mentions({"zero point 256", "from 0 to 255"}));
}

TEST(QuantizedTorchScript, RefusesWeightsThatTheCodeComputes) {
  EXPECT_THAT(RefusalOf("w = torch.quantize_per_tensor(x, 0.1, 0, 12)\n"
                        "p = ops.quantized.linear_prepack(w)\n"
                        "return ops.quantized.linear_dynamic(x, p)"),
              Mentions({"packing weights that the code computes"}));
}

TEST(QuantizedTorchScript, NamesTheDamageInPackedState) {
  using namespace std::string_view_literals;  // They hold zero bytes.
  const auto error = [](std::string_view from, std::string_view to) {
    return RefusalOfEdited("state_version_3", "constants.pkl", from, to);
  };
  EXPECT_THAT(error("\x81(J\3\0\0\0"sv, "\x81(J\4\0\0\0"sv),
              Mentions({"Conv2dPackedParamsBase is damaged", "its version"}));
  EXPECT_THAT(error("](J\2\0\0\0"sv, "]("),
              Mentions({"its settings do not fit its weight"}));
  EXPECT_THAT(error("(J\4\0\0\0t"sv, "(J\3\0\0\0t"sv),
              Mentions({"its bias does not fit its weight"}));
  EXPECT_THAT(error("QInt8Storage", "CharStorage"),
              Mentions({"constant_0", "no quantized storage"}));
  EXPECT_THAT(error("per_tensor_affine", "per_channel_affine"),
              Mentions({"scales and zero points have no known form"}));
  EXPECT_THAT(error("torch._utils\n_rebuild_qtensor", "os\nsystem"),
              Mentions({"os.system", "nothing in it was run"}));
}

TEST(QuantizedTorchScript, ReadsDamagedStateAsAValidProgramOrNotAtAll) {
  struct Archive {
    std::string name, entry, input;
  };
  std::mt19937 bits(1);  // NOLINT(bugprone-random-generator-seed)
  int refused = 0;
  for (const auto& [name, entry, input] :
       std::vector<Archive>{{"residual_frozen", "constants.pkl", kImage},
                            {"state_version_1", "constants.pkl", kImage},
                            {"other_layers", "data.pkl", "f32[1,2,6]"},
                            {"recurrent", "constants.pkl", "f32[1,2,4]"},
                            {"tables", "data.pkl", "i64[1,2]"}}) {
    const fuzz::Entries intact = Unzip(QuantizedFixture(name));
    for (int trial = 0; trial < 200; ++trial) {
      fuzz::Entries entries = intact;
      std::string& content = entries.at(entry);
      // The byte after a K is a small integer: a size, an axis or a flag.
      const size_t at =
          content.find(trial % 2 == 0 ? "K" : "", bits() % content.size());
      content[(at + 1) % content.size()] = static_cast<char>(bits() % 6);
      const auto program = ParseModel(Bytes::CopyOf(Zip(entries)), "model.pt",
                                      {.inputs = {*InputSpec::Parse(input)}});
      refused += program.ok() ? 0 : 1;
      if (program.ok()) {
        EXPECT_OK(ferry::Verify(*program));
      }
    }
  }
  EXPECT_GT(refused, 300);
}

}  // namespace
}  // namespace ferry::test
