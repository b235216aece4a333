#ifndef FERRY_TESTS_QUANTIZE_MODELS_H_
#define FERRY_TESTS_QUANTIZE_MODELS_H_

// Small models to quantize, and their errors as a user would measure them.

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "ferry/tests/support/support.h"

namespace ferry::test {

struct Subject {
  // Each call gives a new program, whose first axis is dynamic.
  Program Source() const {
    auto source = Trace(run, Inputs(Named("x", draw(3))),
                        {{"x", Axes{{0, Dim("batch")}}}});
    EXPECT_OK(source);
    return source.ok() ? *std::move(source) : Program();
  }

  TensorFile Samples(int64_t count) const {
    return {.tensors = {{"x", draw(count).data()}}};
  }

  // The relative L2 error of a file in ONNX Runtime, on new inputs.
  double ErrorOf(const std::string& path) const {
    const Tensor x = draw(32);
    const auto outputs = RunInOnnxRuntime(path, {x.data()});
    EXPECT_EQ(test::ErrorOf(outputs), "OK");
    if (!outputs.ok()) return INFINITY;
    const std::vector<double> want = Elements(run(x)),
                              got = outputs->at(0).ToDoubles();
    double error = 0, norm = 0;
    for (size_t i = 0; i < want.size(); ++i) {
      error += (got.at(i) - want[i]) * (got.at(i) - want[i]);
      norm += want[i] * want[i];
    }
    return std::sqrt(error / norm);
  }

  std::function<Tensor(const Tensor&)> run;
  std::function<Tensor(int64_t count)> draw;
};

inline Subject Perceptron() {
  const nn::Sequential layers(nn::Linear(128, 96), nn::ReLU(),
                              nn::Linear(96, 96), nn::ReLU(),
                              nn::Linear(96, 64));
  return {[=](const Tensor& x) { return layers.forward(x); },
          [](int64_t count) { return Randn({count, 2, 128}); }};
}

// Its output layer is its table.
inline Subject TiedTable() {
  const Tensor table = Randn({300, 64});
  const nn::Linear head(table), mixer(64, 64);
  const nn::LayerNorm norm(64);
  return {[=](const Tensor& x) {
            return head.forward(
                norm.forward(mixer.forward(Call("embedding", {table, x}))));
          },
          [](int64_t count) { return RandInt(0, 300, {count, 5}); }};
}

// `spread` is the ratio of its first layer's largest channel to its smallest.
inline Subject ResidualBlock(double spread = 1) {
  const nn::Conv2d stem(8, 16, 3, {.padding = 1}),
      first(16, 16, 3, {.padding = 1}), second(16, 16, 1), last(16, 16, 1);
  const nn::BatchNorm norm(16);
  const nn::Linear head(16, 10);
  const Tensor factors =
      (Arange(16).to(DType::kF32) * (std::log(spread) / 15)).exp();
  norm.state_dict()["running_var"].add_(Rand({16}));
  norm.state_dict()["weight"].mul_(factors);
  first.state_dict()["weight"].div_(factors.view({1, 16, 1, 1}));
  return {[=](const Tensor& x) {
            const Tensor y =
                first.forward(norm.forward(stem.forward(x)).relu()).relu();
            const Tensor z = last.forward((y + second.forward(y)).relu());
            return head.forward(z.permute({0, 2, 3, 1}));
          },
          [](int64_t count) { return Randn({count, 8, 6, 6}); }};
}

inline ExportOptions Strictly(Precision precision,
                              const std::string& target = "portable") {
  return {.precision = precision,
          .verification = {.devices = {"cpu", "onnxruntime"},
                           .onnxruntime_library = OnnxRuntimeLibrary(),
                           .strict = true},
          .target = target};
}

}  // namespace ferry::test

#endif  // FERRY_TESTS_QUANTIZE_MODELS_H_
