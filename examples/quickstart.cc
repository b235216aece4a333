// Exports a model that is written in C++, to the path that it is given.

#include <iostream>

#include "ferry/ferry.h"

namespace nn = ferry::nn;
using ferry::Tensor;

struct Classifier : nn::Module {
  nn::Child<nn::Conv2d> conv = Add("conv", nn::Conv2d(3, 8, 3, {.stride = 2}));
  nn::Child<nn::Linear> head = Add("head", nn::Linear(8 * 7 * 7, 10));

  Tensor forward(const Tensor& image) const {
    const Tensor features = conv(image).relu();
    return head(features.view({image.size(0), -1})).softmax(1);
  }
};

int main(int argc, char** argv) {
  const auto exported = ferry::Export(
      Classifier(),
      ferry::Inputs(ferry::Named("image", ferry::Randn({2, 3, 16, 16}))),
      argc > 1 ? argv[1] : "", {.dynamic_axes = {{"image", {{0, "batch"}}}}});
  if (!exported.ok()) {
    std::cerr << exported.status().message() << "\n";
    return 1;
  }
  std::cout << exported->ToString() << exported->verification()->ToString();
}
