#ifndef FERRY_TESTS_SUPPORT_SUBJECTS_H_
#define FERRY_TESTS_SUPPORT_SUBJECTS_H_

// Small models to quantize, and their errors as a user would measure them.

#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ferry/runtime/testing/onnxruntime.h"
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

  // The relative L2 error of a file, on new inputs.
  double ErrorOf(const std::string& path,
                 const runtime::SessionOptions& options =
                     runtime::PinnedOnnxRuntime()) const {
    const Tensor x = draw(32);
    const auto session = runtime::Session::Open(path, options);
    const auto outputs =
        session.ok() ? (*session)->Run({{x.data()}}) : session.status();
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

// Keeps a module alive in the functions that use it.
template <typename Module>
std::shared_ptr<const Module> Shared(Module module) {
  return std::make_shared<const Module>(std::move(module));
}

inline Subject Perceptron() {
  const auto layers =
      Shared(nn::Sequential(nn::Linear(128, 96), nn::ReLU(), nn::Linear(96, 96),
                            nn::ReLU(), nn::Linear(96, 64)));
  return {[=](const Tensor& x) { return layers->forward(x); },
          [](int64_t count) { return Randn({count, 2, 128}); }};
}

// Its output layer is its table.
inline Subject TiedTable() {
  const Tensor table = Randn({600, 64});
  const auto layers = Shared(
      nn::Sequential(nn::Linear(64, 64), nn::LayerNorm(64), nn::Linear(table)));
  return {[=](const Tensor& x) {
            return layers->forward(Call("embedding", {table, x}));
          },
          [](int64_t count) { return RandInt(0, 600, {count, 5}); }};
}

// `spread` is the ratio of its first layer's largest channel to its smallest.
inline Subject ResidualBlock(double spread = 1) {
  const auto stem = Shared(nn::Sequential(
      nn::Conv2d(16, 32, 3, {.padding = 1}), nn::BatchNorm(32), nn::ReLU(),
      nn::Conv2d(32, 32, 3, {.padding = 1}), nn::ReLU()));
  const auto side = Shared(nn::Conv2d(32, 32, 1)),
             last = Shared(nn::Conv2d(32, 32, 1));
  const auto head = Shared(nn::Linear(32, 10));
  const Tensor factors =
      (Arange(32).to(DType::kF32) * (std::log(spread) / 31)).exp();
  stem->state_dict()["1.running_var"].add_(Rand({32}));
  stem->state_dict()["1.weight"].mul_(factors);
  stem->state_dict()["3.weight"].div_(factors.view({1, 32, 1, 1}));
  return {[=](const Tensor& x) {
            const Tensor y = stem->forward(x),
                         z = last->forward((y + side->forward(y)).relu());
            return head->forward(z.permute({0, 2, 3, 1}));
          },
          [](int64_t count) { return Randn({count, 16, 6, 6}); }};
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

#endif  // FERRY_TESTS_SUPPORT_SUBJECTS_H_
