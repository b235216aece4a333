#ifndef FERRY_EXAMPLES_BRANCHING_H_
#define FERRY_EXAMPLES_BRANCHING_H_

// An MLP that branches on the sum of its output, written in two ways.

#include "ferry/ferry.h"

namespace ferry::examples {

struct Mlp : nn::Module {
  nn::Child<nn::Sequential> layers = Add(
      "layers", nn::Sequential(nn::Linear(3, 8), nn::ReLU(), nn::Linear(8, 2)));
};

// Both branches reach the ONNX graph, as an If.
struct MlpWithCond : Mlp {
  Tensor forward(const Tensor& x) const {
    const Tensor y = layers(x);
    return Cond(
        y.sum() + x.sum() > 0, [&] { return y * 2; }, [&] { return -y; });
  }
};

// Only the example's branch can be captured, so the export comes with a
// warning.
struct MlpWithIf : Mlp {
  Tensor forward(const Tensor& x) const {
    const Tensor y = layers(x);
    if (y.sum() + x.sum() > 0) return y * 2;
    return -y;
  }
};

}  // namespace ferry::examples

#endif  // FERRY_EXAMPLES_BRANCHING_H_
