// How constant codes are stored, on programs that the fixtures do not cover.

#include <cstdlib>
#include <iostream>
#include <map>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/spill.h"
#include "ferry/tests/support/support.h"

namespace ferry::test {
namespace {

using testing::Contains;
using testing::Key;
using testing::Not;

// An export that Ferry's runtime and ONNX Runtime have been seen to run right.
absl::StatusOr<Exported> Verified(std::string_view parameters,
                                  std::string_view body, int opset = 20,
                                  const std::string& target = "portable") {
  return ferry::Export(
      Parse(absl::StrCat("graph(", parameters, ") {", body, " return %y }")),
      NewPath(),
      {.opset = opset,
       .verification = {.devices = {"cpu", "onnxruntime"},
                        .onnxruntime_library = OnnxRuntimeLibrary(),
                        .strict = true},
       .target = target});
}

// The first constant of this type.
HostTensor StoredAs(DType dtype, const Exported& exported) {
  for (const auto& node : exported.onnx().program.graph.nodes) {
    if (node->Is(kConstantOp) && node->output()->dtype() == dtype &&
        node->output()->rank() == 2)
      return *node->output()->constant();
  }
  return {};
}

std::string InBlocks(std::string_view codes) {
  return absl::StrCat("%q = constant(i8[1,6]{", codes, R"(})
      %s = constant(f32[1,2]{0.5,0.25})
      %w = torchao::dequantize_affine(%q, [1, 3], %s, None, i8, -8, 7)
      %y = aten::linear(%x, %w))");
}

TEST(StoredCodes, BlocksRaiseOnlyTheDefaultOpset) {
  const std::string body = InBlocks("-8,7,0,3,-1,2");
  const auto usual = Verified("%x: f32[2,6]", body),
             early = Verified("%x: f32[2,6]", body, 18);
  ASSERT_OK(usual);
  ASSERT_OK(early);
  EXPECT_EQ(usual->onnx().opset, 21);
  EXPECT_EQ(StoredAs(DType::kI4, *usual).shape(), (Dims{1, 6}));
  EXPECT_EQ(early->onnx().opset, 18);
}

TEST(StoredCodes, CodesBeyondTheirLimitsKeepEightBits) {
  const auto exported = Verified("%x: f32[2,6]", InBlocks("-8,7,0,8,-1,2"));
  ASSERT_OK(exported);
  EXPECT_EQ(StoredAs(DType::kI8, *exported).ToInts(),
            (Dims{-8, 7, 0, 8, -1, 2}));
}

// 0.35 times the inverse of 0.1 is 3.5 in f32, but the quotient is less.
TEST(StoredCodes, AWeightIsRoundedAsPyTorchRoundsIt) {
  const auto exported = Verified("%x: f32[2,4]", R"(
      %f = constant(f32[1,4]{0.35,0.25,-0.05,99})
      %w = aten::fake_quantize_per_tensor_affine(%f, 0.1, 0, -128, 127)
      %y = aten::linear(%x, %w))");
  ASSERT_OK(exported);
  EXPECT_THAT(OperatorsOf(*exported), Not(Contains(Key("QuantizeLinear"))));
  EXPECT_EQ(StoredAs(DType::kI8, *exported).ToInts(), (Dims{4, 2, 0, 127}));
}

std::string QuantizedLayer(std::string_view codes) {
  return absl::StrCat("%q = constant(i8[1,2]{", codes, R"(})
      %a = aten::fake_quantize_per_tensor_affine(%x, 0.03125, 128, 0, 255)
      %w = quantized_decomposed::dequantize_per_tensor(%q, 0.5, 1, -128, 127, i8)
      %y = aten::linear(%a, %w))");
}

TEST(StoredCodes, OnlyWeightsThatCouldSaturateLoseTheirSign) {
  const auto narrow = Verified("%x: f32[3,2]", QuantizedLayer("64,-64")),
             wide = Verified("%x: f32[3,2]", QuantizedLayer("65,-64"));
  ASSERT_OK(narrow);
  ASSERT_OK(wide);
  EXPECT_EQ(StoredAs(DType::kI8, *narrow).ToInts(), (Dims{64, -64}));
  EXPECT_EQ(StoredAs(DType::kU8, *wide).ToInts(), (Dims{193, 64}));
}

TEST(StoredCodes, AZeroPointWithAFractionIsNotTakenForACode) {
  EXPECT_OK(Verified("%x: f32[3,2]", R"(
      %q = constant(i8[2,2]{1,-7,100,3})
      %f = aten::to(%q, f32)
      %centred = aten::sub(%f, 0.5)
      %w = aten::mul(%centred, 0.25)
      %y = aten::mm(%x, %w))"));
}

TEST(StoredCodes, ALookupDequantizesOnlyItsRows) {
  const auto exported = Verified("%i: i64[n=2]", R"(
      %q = constant(u8[3,2]{1,7,100,3,255,0})
      %s = constant(f32[3]{0.5,0.25,2})
      %z = constant(i64[3]{3,200,0})
      %w = quantized_decomposed::dequantize_per_channel(%q, %s, %z, 0, 0, 255, u8)
      %y = aten::embedding(%w, %i))");
  ASSERT_OK(exported);
  Walk(exported->onnx().program.graph, [](const Node& node) {
    EXPECT_TRUE(!node.Is("DequantizeLinear") ||
                node.input()->DefinedBy("Gather"));
  });
  EXPECT_EQ(StoredAs(DType::kU8, *exported).shape(), (Dims{3, 2}));
}

// The largest element of each row lies on a tie, which a quotient would move.
TEST(ComputedScales, SymmetricOnesAreInvertedAsInPyTorch) {
  const auto exported = Verified("%x: f32[n=3,8]", R"(
      %s, %z = torchao::choose_qparams_affine(%x, "SYMMETRIC", [1, 8], i8, zero_point_dtype=i8)
      %y = torchao::quantize_affine(%x, [1, 8], %s, %z, i8))");
  ASSERT_OK(exported);
  EXPECT_THAT(OperatorsOf(*exported), Contains(Key("Reciprocal")));
}

// Bytes of 0x1F and 0xC8 hold the codes 1, 15, 12 and 8, less 8.
TEST(ExecuTorch, PackedTablesHaveItsOrderOfCodes) {
  const Tensor bytes(
      HostTensor::FromInts(DType::kU8, {1, 2}, Dims{0x1F, 0xC8}));
  const auto row = [&](std::string_view op, int half) {
    return Elements(bytes.call(op, {Ones({1, 1}), std::nullopt, -half, half - 1,
                                    Zeros({1}, DType::kI64)}));
  };
  EXPECT_THAT(row("quantized_decomposed::embedding_4bit", 8),
              testing::ElementsAre(-7, 7, 4, 0));
  EXPECT_THAT(row("quantized_decomposed::embedding_2bit", 2),
              testing::ElementsAre(1, 1, -1, -2, -2, 0, -2, 1));
}

TEST(TensorRtCodes, UnsignedOnesWithTheMiddleAsZeroOnlyGainASign) {
  const auto exported = Verified("%x: f32[3,2]", R"(
      %q = constant(u8[1,2]{0,255})
      %w = quantized_decomposed::dequantize_per_tensor(%q, 0.5, 128, 0, 255, u8)
      %y = aten::linear(%x, %w))",
                                 20, "tensorrt");
  ASSERT_OK(exported);
  EXPECT_EQ(StoredAs(DType::kI8, *exported).ToInts(), (Dims{-128, 127}));
  EXPECT_EQ(OperatorsOf(*exported),
            (std::map<std::string, int>{{"DequantizeLinear", 1}, {"Gemm", 1}}));
}

TEST(Spilling, MovesOnlyALargeTensorAndNamesAFolderThatFails) {
  const HostTensor large =
      HostTensor::FromInts(DType::kI32, {256, 256}, AxisRange(0, 1 << 16))
          .Permute({1, 0});
  const absl::StatusOr<HostTensor> spilled = Spill(large);
  ASSERT_OK(spilled);
  EXPECT_TRUE(*spilled == large && spilled->is_dense());
  EXPECT_FALSE(spilled->bytes().writable());
  EXPECT_TRUE(Spill(large.Slice(0, 0, 255))->Overlaps(large));
  EXPECT_EXIT(
      {
        setenv("TMPDIR", "/no/such/folder", /*overwrite=*/1);
        std::cerr << Spill(large).status();
        std::_Exit(0);
      },
      testing::ExitedWithCode(0), "temporary folder /no/such/folder");
}

}  // namespace
}  // namespace ferry::test
