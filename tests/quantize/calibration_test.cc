// What calibration gains, what it refuses, and the error budget.

#include <filesystem>

#include "ferry/tests/support/subjects.h"

namespace ferry::test {
namespace {

using testing::Contains;

double ErrorWith(const Subject& subject, ExportOptions options,
                 int64_t samples) {
  if (samples > 0) options.calibration = subject.Samples(samples);
  const std::string path = NewPath();
  EXPECT_OK(Export(subject.Source(), path, options));
  return subject.ErrorOf(path);
}

TEST(Calibration, CompensatesErrorsWhereInputsAreCorrelated) {
  const Tensor basis = Randn({6, 128});
  const nn::Linear layer(128, 64);
  const Subject subject = {
      [&](const Tensor& x) { return layer.forward(x); },
      [&](int64_t count) {
        return Call("matmul", {Randn({count, 8, 6}), basis}) + 1;
      }};
  const ExportOptions options = Strictly(Precision::kInt4);
  EXPECT_LT(ErrorWith(subject, options, 128),
            0.3 * ErrorWith(subject, options, 0));
}

// On one grid with the large channels, the others would all round to zero.
TEST(Calibration, KeepsOutliersFromDrowningOtherChannels) {
  const Tensor sizes = Where(Arange(256) < 2, Full({256}, 2000), Ones({256}));
  const nn::Linear layer(256, 512);
  layer.state_dict()["weight"].div_(sizes);
  const Subject subject = {
      [&](const Tensor& x) { return layer.forward(x); },
      [&](int64_t count) { return Randn({count, 8, 256}) * sizes; }};
  for (const int64_t samples : {0, 64}) {
    ExportOptions options = Strictly(Precision::kInt8);
    if (samples > 0) options.calibration = subject.Samples(samples);
    const std::string path = NewPath();
    const auto exported = Export(subject.Source(), path, options);
    ASSERT_OK(exported);
    EXPECT_EQ(exported->quantization()->layers.at(0).activations, "dynamic");
    EXPECT_LT(subject.ErrorOf(path), 0.03);
    EXPECT_OK(Verify(subject.Source(), path,
                     {.strict = true, .precision = DType::kI8}));
  }
}

TEST(Calibration, EqualizesTheChannelsOfConvolutions) {
  const ExportOptions options = Strictly(Precision::kInt8);
  EXPECT_LT(ErrorWith(ResidualBlock(/*spread=*/30), options, 32),
            1.5 * ErrorWith(ResidualBlock(), options, 32));
}

TEST(Calibration, GivesTheSameBytesHoweverTheSamplesAreStored) {
  const Subject subject = ResidualBlock();
  const HostTensor samples = subject.draw(16).data();
  std::vector<std::string> files;
  for (const NamedTensor& stored :
       {NamedTensor{"x", samples}, NamedTensor{"arr_0", samples},
        NamedTensor{"x", samples.Cast(DType::kF64)},
        NamedTensor{
            "x", samples.Permute({3, 2, 1, 0}).Copy().Permute({3, 2, 1, 0})}}) {
    const std::string path = NewPath();
    ASSERT_OK(Export(subject.Source(), path,
                     {.precision = Precision::kInt8,
                      .calibration = TensorFile{.tensors = {stored}}}));
    files.push_back(ReadFile(path));
    EXPECT_TRUE(files.back() == files[0]) << files.size();
  }
}

TEST(Calibration, HoldsSamplesOutAndShowsItsProgress) {
  const Subject subject = Perceptron();
  std::vector<std::string> stages;
  const auto exported = Export(
      subject.Source(), "",
      {.precision = Precision::kInt8,
       .progress = [&](std::string_view stage) { stages.emplace_back(stage); },
       .calibration = subject.Samples(16)});
  ASSERT_OK(exported);
  EXPECT_EQ(exported->quantization()->calibration_samples, 14);
  EXPECT_EQ(exported->quantization()->measured_on, "2 held-out samples");
  EXPECT_THAT(stages, Contains("calibrating [######..............] 1/3"));
}

TEST(Calibration, NamesTheInputOfBadSamples) {
  const Subject subject = Perceptron();
  const auto error_for = [&](const std::vector<NamedTensor>& tensors) {
    const std::string path = NewPath();
    const std::string error =
        ErrorOf(Export(subject.Source(), path,
                       {.precision = Precision::kInt8,
                        .calibration = TensorFile{.path = "samples.npz",
                                                  .tensors = tensors}}));
    EXPECT_FALSE(std::filesystem::exists(path));
    return error;
  };
  const Tensor good = subject.draw(4);
  const Tensor third = (Arange(4) == 2).view({4, 1, 1});
  EXPECT_THAT(error_for({}), Mentions({"samples.npz", "input x", "nothing"}));
  EXPECT_THAT(error_for({{"y", good.data()}}),
              Mentions({"input x", "holds y"}));
  EXPECT_THAT(error_for({{"x", subject.draw(0).data()}}),
              Mentions({"input x", "empty"}));
  EXPECT_THAT(error_for({{"x", Randn({4, 2, 127}).data()}}),
              Mentions({"input x", "f32[4, 2, 127]", "f32[batch, 2, 128]"}));
  EXPECT_THAT(error_for({{"x", Randn({128}).data()}}),
              Mentions({"input x", "f32[128]", "first axis"}));
  EXPECT_THAT(error_for({{"x", good.to(DType::kI64).data()}}),
              Mentions({"input x", "i64"}));
  for (const double bad : {NAN, INFINITY}) {
    EXPECT_THAT(error_for({{"x", good.masked_fill(third, bad).data()}}),
                Mentions({"sample 2 for the input x", "not finite"}));
  }
}

TEST(Calibration, TakesWholeInputsForAModelWithoutABatchAxis) {
  const nn::Linear layer(32, 32);
  const auto model = [&](const Tensor& x, const Tensor& gain) {
    return layer.forward(x) * gain;
  };
  const auto exported = Export(
      model, Inputs(Named("x", Randn({5, 32})), Named("gain", Randn({}))), "",
      {.precision = Precision::kInt4,
       .calibration =
           TensorFile{.tensors = {{"gain", Randn({8}).data()},
                                  {"labels", Randn({8}).data()},
                                  {"x", Randn({8, 5, 32}).data()}}}});
  ASSERT_OK(exported);
  EXPECT_EQ(exported->quantization()->calibration_samples, 7);
  EXPECT_THAT(exported->warnings(), Contains(Mentions({"ignores labels"})));
}

// The output is the sum of six layers, of which the third is `gain` times as
// loud as the others.
Subject OneLoudLayer(double gain) {
  std::vector<Tensor> weights;
  weights.reserve(6);
  for (int i = 0; i < 6; ++i) weights.push_back(Randn({64, 64}));
  return {[=](const Tensor& x) {
            Tensor sum = x;
            for (int i = 0; i < 6; ++i)
              sum = sum + Call("matmul", {x, weights[i]}) * (i == 2 ? gain : 1);
            return sum;
          },
          [](int64_t count) { return Randn({count, 4, 64}); }};
}

std::vector<int> BitsOfLayers(const Quantization& quantization) {
  std::vector<int> bits;
  bits.reserve(quantization.layers.size());
  for (const auto& layer : quantization.layers) bits.push_back(layer.bits);
  return bits;
}

TEST(Budget, GivesBitsOnlyToTheLayersThatNeedThem) {
  const Subject subject = OneLoudLayer(10);
  const auto bits_for = [&](std::optional<double> max_error) {
    ExportOptions options = Strictly(Precision::kInt4, "onnxruntime");
    options.calibration = subject.Samples(128);
    options.max_error = max_error;
    const std::string path = NewPath();
    const auto exported = Export(subject.Source(), path, options);
    EXPECT_OK(exported);
    if (!exported.ok()) return std::vector<int>();
    EXPECT_LE(exported->quantization()->error, max_error.value_or(1));
    EXPECT_LE(subject.ErrorOf(path), 1.1 * max_error.value_or(1));
    return BitsOfLayers(*exported->quantization());
  };
  EXPECT_THAT(bits_for(0.2), testing::Each(4));
  EXPECT_THAT(bits_for(0.03), testing::ElementsAre(4, 4, 8, 4, 4, 4));
  EXPECT_THAT(bits_for(0.003), testing::ElementsAre(8, 8, 32, 8, 8, 8));
}

TEST(Budget, WithoutOneSparesALoudLayerThatIsSmall) {
  const nn::Linear large(256, 1024, /*has_bias=*/false), small(256, 32);
  const Subject subject = {[&](const Tensor& x) {
                             return Cat(
                                 {large.forward(x), small.forward(x) * 20}, 1);
                           },
                           [](int64_t count) { return Randn({count, 256}); }};
  const auto exported =
      Export(subject.Source(), "", {.precision = Precision::kInt4});
  ASSERT_OK(exported);
  EXPECT_THAT(BitsOfLayers(*exported->quantization()),
              testing::ElementsAre(4, 8));
}

TEST(Budget, FailsWithTheBestErrorAndTheLayersToBlame) {
  Report report;
  const std::string path = NewPath();
  const auto exported = Export(
      Perceptron().Source(), path,
      {.precision = Precision::kInt8, .report = &report, .max_error = 1e-6});
  EXPECT_TRUE(IsDifference(exported.status()));
  EXPECT_THAT(ErrorOf(exported),
              Mentions({"int8 cannot meet the error budget of 1e-06",
                        "best relative L2 error", "on the example", "blame"}));
  EXPECT_EQ(report.exit_code, 3);
  EXPECT_GT(report.quantization->error, 1e-6);
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST(Budget, KeepsInFloatALayerThatOverflowsHalfPrecision) {
  const nn::Linear first(96, 96), second(96, 96), third(96, 96);
  second.state_dict()["weight"].mul_(3e5);
  const Subject subject = {
      [&](const Tensor& x) {
        return third.forward(Normalize(second.forward(first.forward(x))));
      },
      [](int64_t count) { return Randn({count, 96}) * 4; }};
  ExportOptions options = {.precision = Precision::kFp16};
  EXPECT_TRUE(IsDifference(Export(subject.Source(), "", options).status()));
  options.max_error = 0.01;
  const std::string path = NewPath();
  const auto exported = Export(subject.Source(), path, options);
  ASSERT_OK(exported);
  EXPECT_THAT(BitsOfLayers(*exported->quantization()),
              testing::ElementsAre(16, 32, 16));
  EXPECT_LT(subject.ErrorOf(path), 0.01);
}

TEST(Budget, HoldsForStaticConvolutionsInOnnxRuntime) {
  const Subject subject = ResidualBlock();
  ExportOptions options = Strictly(Precision::kInt8, "onnxruntime");
  options.max_error = 0.6 * ErrorWith(subject, options, 32);
  EXPECT_LT(ErrorWith(subject, options, 32), 1.1 * *options.max_error);
}

}  // namespace
}  // namespace ferry::test
