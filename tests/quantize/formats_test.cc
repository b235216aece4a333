// What int8 and int4 write, for each kind of layer and each target.

#include <filesystem>
#include <tuple>

#include "ferry/runtime/testing/openvino.h"
#include "ferry/runtime/testing/processor.h"
#include "ferry/tests/support/subjects.h"

namespace ferry::test {
namespace {

using std::filesystem::file_size;
using testing::Contains;
using testing::Key;
using testing::Not;
using testing::Pair;

class EachTarget
    : public testing::TestWithParam<std::tuple<const char*, Precision, bool>> {
};

TEST_P(EachTarget, GivesASmallFileThatVerifiesNowAndLater) {
  const auto [target, precision, calibrated] = GetParam();
  const bool is_int4 = precision == Precision::kInt4;
  for (const auto make :
       {Perceptron, TiedTable, +[] { return ResidualBlock(); }}) {
    const Subject subject = make();
    ExportOptions options = Strictly(precision, target);
    runtime::SessionOptions deployed = runtime::PinnedOnnxRuntime();
    if (options.target == "openvino") {
      deployed = runtime::PinnedOpenVino();
      options.verification.devices = {"cpu", "openvino"};
      options.verification.openvino_library = deployed.openvino_library;
    }
    // There ONNX Runtime saturates the products of TensorRT's 8-bit grids.
    if (options.target == "tensorrt" && !is_int4 && calibrated &&
        runtime::IsX86WithoutVnni()) {
      deployed = {.device = "cpu"};
      options.verification.devices = {"cpu"};
    }
    if (calibrated) options.calibration = subject.Samples(64);
    const std::string path = NewPath(), plain = NewPath();
    ASSERT_OK(Export(subject.Source(), plain));
    const auto exported = Export(subject.Source(), path, options);
    ASSERT_OK(exported);
    EXPECT_LT(file_size(path), 0.7 * file_size(plain));

    const double error = subject.ErrorOf(path, deployed);
    EXPECT_LT(error, is_int4 ? 0.2 : 0.04);
    EXPECT_NEAR(*exported->quantization()->error, error, 0.4 * error);
    EXPECT_OK(Verify(
        subject.Source(), path,
        {.strict = true, .precision = is_int4 ? DType::kI4 : DType::kI8}));
  }
}

INSTANTIATE_TEST_SUITE_P(
    Quantize, EachTarget,
    testing::Combine(testing::Values("portable", "onnxruntime", "openvino",
                                     "tensorrt", "web"),
                     testing::Values(Precision::kInt8, Precision::kInt4),
                     testing::Bool()));

TEST(Int8, MultipliesBytesWithWeightsThatCannotSaturate) {
  const auto exported =
      Export(Perceptron().Source(), "", Strictly(Precision::kInt8));
  ASSERT_OK(exported);
  EXPECT_EQ(exported->onnx().opset, 20);
  EXPECT_THAT(OperatorsOf(*exported), Contains(Pair("MatMulInteger", 3)));
  Walk(exported->onnx().program.graph, [](const Node& node) {
    if (!node.Is("MatMulInteger")) return;
    const Dims codes = node.input(1)->constant()->ToInts();
    EXPECT_EQ(node.input(1)->dtype(), DType::kI8);
    EXPECT_GE(std::ranges::min(codes), -64);
    EXPECT_EQ(std::ranges::max(codes), 63);
  });
}

TEST(Int8, RoundsTheActivationsOfConvolutionsOnlyWithCalibration) {
  const Subject subject = ResidualBlock();
  ExportOptions options = Strictly(Precision::kInt8);
  const auto weights_only = Export(subject.Source(), "", options);
  options.calibration = subject.Samples(16);
  const auto calibrated = Export(subject.Source(), "", options);
  ASSERT_OK(weights_only);
  ASSERT_OK(calibrated);
  EXPECT_THAT(OperatorsOf(*weights_only), Not(Contains(Key("QuantizeLinear"))));
  // The input, the output of each convolution, and their sum.
  EXPECT_THAT(OperatorsOf(*calibrated), Contains(Pair("QuantizeLinear", 6)));
  for (const auto* each : {&weights_only, &calibrated})
    EXPECT_THAT(OperatorsOf(**each), Not(Contains(Key("BatchNormalization"))));
}

TEST(Int4, StoresATiedTableOnce) {
  const Subject subject = TiedTable();
  for (const char* target : {"portable", "onnxruntime"}) {
    const std::string path = NewPath();
    const auto exported =
        Export(subject.Source(), path, Strictly(Precision::kInt4, target));
    ASSERT_OK(exported);
    const auto& layers = exported->quantization()->layers;
    ASSERT_EQ(layers.size(), 2);
    EXPECT_LT(file_size(path), 1.4 * layers[0].bytes + layers[1].bytes + 1024)
        << target;
  }
}

TEST(Int4, GivesMoreBitsToTheFrequentRowsOfALargeTable) {
  const Tensor is_frequent = (Arange(8192) < 1024).unsqueeze(1),
               table = Randn({8192, 32}) * Where(is_frequent, 1.0, 0.01);
  const nn::Linear head(table, Randn({8192}));
  // Negative ids count from the end.
  const Subject subject = {
      [&](const Tensor& x) { return head.forward(table[x]); },
      [](int64_t count) { return RandInt(-8192, 8192, {count, 16}); }};
  const std::string path = NewPath();
  ExportOptions options = Strictly(Precision::kInt4, "onnxruntime");
  options.calibration = subject.Samples(16);
  options.max_error = 0.03;
  const auto exported = Export(subject.Source(), path, options);
  ASSERT_OK(exported);
  const auto& layers = exported->quantization()->layers;
  ASSERT_EQ(layers.size(), 2);
  EXPECT_EQ(std::pair(layers[0].bits, layers[1].bits), std::pair(8, 4));
  EXPECT_LT(subject.ErrorOf(path), 0.03);
  EXPECT_OK(Verify(subject.Source(), path,
                   {.strict = true, .precision = DType::kI4}));
}

TEST(Int4, UsesOnnxRuntimesOperatorsOrElseOpset21) {
  const Subject subject = TiedTable();
  const auto own =
      Export(subject.Source(), "", Strictly(Precision::kInt4, "onnxruntime"));
  ASSERT_OK(own);
  EXPECT_EQ(own->onnx().opset, 20);
  EXPECT_THAT(
      OperatorsOf(*own),
      testing::IsSupersetOf({Pair("com.microsoft::MatMulNBits", 2),
                             Pair("com.microsoft::GatherBlockQuantized", 1)}));
  ExportOptions options = Strictly(Precision::kInt4);
  const auto portable = Export(subject.Source(), "", options);
  ASSERT_OK(portable);
  EXPECT_EQ(portable->onnx().opset, 21);
  options.opset = 18;
  EXPECT_THAT(ErrorOf(Export(subject.Source(), "", options)),
              Mentions({"int4 needs opset 21"}));
}

TEST(Int4, BeatsRoundingByMinimumAndMaximum) {
  const Tensor weight = Randn({64, 256}), blocks = weight.view({64, 8, 32}),
               lowest = Call("amin", {blocks, -1, true}),
               step = (Call("amax", {blocks, -1, true}) - lowest) / 15,
               zero = Call("round", {lowest / step}),
               plain = (Call("clamp",
                             {Call("round", {blocks / step}) - zero, 0, 15}) +
                        zero) *
                       step;
  const nn::Linear layer(weight);
  const Subject subject = {
      [&](const Tensor& x) { return layer.forward(x); },
      [](int64_t count) { return Randn({count, 16, 256}); }};
  const std::string path = NewPath();
  ASSERT_OK(Export(subject.Source(), path, Strictly(Precision::kInt4)));
  const double by_range = std::sqrt(
      Elements((plain - blocks).pow(2).sum() / weight.pow(2).sum())[0]);
  EXPECT_LT(subject.ErrorOf(path), 0.98 * by_range);
}

TEST(Quantize, TakesAnyWidthAndWeightsOfZero) {
  for (const int64_t width : {5, 17, 40, 100}) {
    const nn::Linear first(width, 33), second(33, 40);
    second.state_dict()["weight"].mul_(0);
    const Subject subject = {
        [&](const Tensor& x) {
          const Tensor y = first.forward(x);
          return Cat({y, second.forward(y)}, 1);
        },
        [=](int64_t count) { return Randn({count, width}); }};
    for (const char* target : {"portable", "onnxruntime"}) {
      for (const Precision precision : {Precision::kInt8, Precision::kInt4}) {
        const std::string path = NewPath();
        ASSERT_OK(Export(subject.Source(), path, Strictly(precision, target)));
        EXPECT_LT(subject.ErrorOf(path), 0.15) << width << target;
      }
    }
  }
}

TEST(Quantize, ReachesRecurrentLayersBranchesAndHalfPrecision) {
  const nn::GRU gru(32, 32, {.batch_first = true});
  const nn::Linear shared(32, 32);
  const Tensor half = Randn({32, 32}).to(DType::kF16);
  const Subject subject = {
      [&](const Tensor& x) {
        const Tensor y = gru.forward(x).output;
        const Tensor z = Cond(
            x.sum() > 0, [&] { return shared.forward(y); },
            [&] { return shared.forward(shared.forward(y)); });
        return Call("matmul", {z.to(DType::kF16), half}).to(DType::kF32);
      },
      [](int64_t count) { return Randn({count, 4, 32}); }};
  for (const Precision precision : {Precision::kInt8, Precision::kInt4}) {
    const std::string path = NewPath();
    const auto exported = Export(subject.Source(), path, Strictly(precision));
    ASSERT_OK(exported);
    EXPECT_EQ(exported->quantization()->layers.size(), 4);
    EXPECT_LT(subject.ErrorOf(path), 0.25);
  }
}

TEST(Quantize, WarnsIfThereIsNoWeight) {
  const auto exported =
      Export([](const Tensor& x) { return x.relu(); }, Inputs(Randn({3})), "",
             {.precision = Precision::kInt8});
  ASSERT_OK(exported);
  EXPECT_THAT(exported->warnings(),
              Contains(Mentions({"nothing is quantized"})));
  EXPECT_EQ(exported->quantization()->error, 0);
}

}  // namespace
}  // namespace ferry::test
