#include <filesystem>

#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using test::ErrorOf;
using test::Mentions;
using test::NewPath;

std::map<std::string, DType> TypesByOperator(const Exported& exported) {
  std::map<std::string, DType> types;
  Walk(exported.onnx().program.graph,
       [&](const Node& node) { types[node.op] = node.output()->dtype(); });
  return types;
}

TEST(HalfPrecision, HalvesTheFileAndKeepsFragileOperatorsInFloat) {
  const nn::TransformerEncoderLayer model(96, 2, {.dim_feedforward = 128});
  const std::string full = NewPath(), half = NewPath();
  const Inputs example(Randn({2, 5, 96}));
  ASSERT_OK(Export(model, example, full));
  const auto exported = Export(model, example, half,
                               {.precision = Precision::kFp16,
                                .dynamic_shapes = Sizes{kNone, kNone, 96}});
  ASSERT_OK(exported);
  EXPECT_LT(std::filesystem::file_size(half),
            0.55 * std::filesystem::file_size(full));
  const auto types = TypesByOperator(*exported);
  EXPECT_EQ(types.at("MatMul"), DType::kF16);
  EXPECT_EQ(types.at("Softmax"), DType::kF32);
  EXPECT_EQ(types.at("LayerNormalization"), DType::kF32);

  const OutputCheck& check =
      exported->verification()->trials.at(0).outputs.at(0);
  EXPECT_EQ(check.outcome, Outcome::kPassed);
  EXPECT_GT(check.max_absolute_error, 1e-5);
  const Tensor x = Randn({3, 7, 96});
  const auto outputs = test::RunInOnnxRuntime(half, {x.data()});
  ASSERT_OK(outputs);
  test::ExpectClose(*outputs, {model.forward(x).data()}, 1e-2);
}

TEST(HalfPrecision, WorksWithFoldedNormsAndInBranches) {
  const nn::Sequential block(nn::Conv2d(32, 32, 3), nn::BatchNorm(32),
                             nn::ReLU());
  block.state_dict()["1.running_var"].add_(Rand({32}));
  const auto model = [&](const Tensor& x) {
    const Tensor y = block.forward(x);
    return Cond(
        x.sum() > 0, [&] { return block.forward(y); },
        [&] { return block.forward(y * 2); });
  };
  const auto exported = Export(model, Inputs(Randn({1, 32, 6, 6})), "",
                               {.precision = Precision::kFp16});
  ASSERT_OK(exported);
  EXPECT_EQ(TypesByOperator(*exported).at("Conv"), DType::kF16);
  EXPECT_EQ(exported->verification()->outcome(), Outcome::kPassed);
}

TEST(HalfPrecision, LeavesAConstantThatDoesNotFit) {
  const nn::Linear layer(4, 4);
  const auto model = [&](const Tensor& x) {
    return layer.forward(x).masked_fill(x > 0, -1e30);
  };
  const auto exported =
      Export(model, Inputs(Randn({2, 4})), "", {.precision = Precision::kFp16});
  ASSERT_OK(exported);
  EXPECT_EQ(TypesByOperator(*exported).at("Where"), DType::kF32);
}

TEST(HalfPrecision, MultipliesPositionsInFloat) {
  const Tensor frequencies = Rand({1, 8});
  const auto model = [&](const Tensor& positions) {
    return positions.to(DType::kF32)
        .unsqueeze(1)
        .call("matmul", {frequencies})
        .sin();
  };
  const auto exported = Export(model, Inputs(Ints({2}, {3, 8191})), "",
                               {.precision = Precision::kFp16});
  ASSERT_OK(exported);
  EXPECT_EQ(TypesByOperator(*exported).at("MatMul"), DType::kF32);
}

TEST(HalfPrecision, OverflowIsNeverSilent) {
  const nn::Linear layer(80, 80);
  EXPECT_THAT(ErrorOf(Export(layer, Inputs(Randn({2, 80}) * 1e6), "",
                             {.precision = Precision::kFp16})),
              Mentions({"differs", "aten::linear"}));
  layer.weight[{3, 4}] = 1e5;
  EXPECT_THAT(ErrorOf(Export(layer, Inputs(Randn({2, 80})), NewPath(),
                             {.precision = Precision::kFp16, .verify = false})),
              Mentions({"the weight weight", "range of f16"}));
}

constexpr char kBFloat16Model[] = R"(graph(%x: bf16[n=2, 2]) {
  %w = constant(bf16[2, 2]{1, 2, 3, 4})
  %y = aten::linear(%x, %w)
  %one = aten::ones([2], dtype=bf16)
  %z = aten::add(%y, %one)
  return %z
})";

TEST(SinglePrecision, ConvertsTheSignatureAndComputesInFloat) {
  const std::string source = test::WriteFile("model.txt", kBFloat16Model),
                    path = NewPath();
  const test::Exit exit =
      test::Ferry({"export", source, "-o", path, "--precision=fp32"});
  ASSERT_EQ(exit.code, 0) << exit.err;
  EXPECT_EQ(exit.err, "");
  // No bfloat16 holds 1001 or these results.
  const auto outputs =
      test::RunInOnnxRuntime(path, {Floats({1, 2}, {1001, 1}).data()});
  ASSERT_OK(outputs);
  test::ExpectClose(*outputs, {Floats({1, 2}, {1004, 3008}).data()}, 0);
  EXPECT_EQ(test::Ferry({"verify", source, path, "--strict"}).code, 0);
}

TEST(SinglePrecision, IsSuggestedForBFloat16InASignature) {
  const auto exported = Export(test::Parse(kBFloat16Model), "");
  ASSERT_OK(exported);
  EXPECT_THAT(exported->warnings(),
              testing::Contains(Mentions({"x and 1 more are bfloat16", "Python",
                                          "--precision fp32"})));
}

TEST(SinglePrecision, NarrowsOnlyAModelThatIsFloat64Throughout) {
  const auto doubled = [](const Tensor& x) { return x.to(DType::kF64) * 2; };
  const auto export_from = [&](DType input) {
    return Export(doubled, Inputs(Ones({2}).to(input)), "",
                  {.precision = Precision::kFp32});
  };
  const auto narrowed = export_from(DType::kF64),
             kept = export_from(DType::kF32);
  ASSERT_OK(narrowed);
  ASSERT_OK(kept);
  EXPECT_EQ(TypesByOperator(*narrowed).at("Mul"), DType::kF32);
  EXPECT_THAT(narrowed->warnings(),
              testing::Contains(Mentions({"float64 becomes float32"})));
  EXPECT_EQ(TypesByOperator(*kept).at("Mul"), DType::kF64);
}

}  // namespace
}  // namespace ferry
