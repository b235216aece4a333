#include <cmath>
#include <numbers>

#include "ferry/backends/onnx/lowering/formula.h"
#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

// Each binary digit is a mask of Dropout.
Formula UniformFromDropout(Emitter& e, const Shape& shape) {
  constexpr int kDigits = 24;
  std::vector<double> digits(kDigits);
  for (int i = 0; i < kDigits; ++i) digits[i] = std::ldexp(1, -1 - i);
  Value* all = e.Expand(
      e.Constant(HostTensor::FromDoubles(DType::kF32, {kDigits}, digits)),
      Joined(shape, {kDigits}));
  // ONNX Runtime removes a Dropout whose mask is not used, even in training
  // mode.
  Value* mask = e.Multi(
      "Dropout", {all, e.Scalar(0.5, DType::kF32), e.Scalar(1, DType::kBool)},
      {all->type, {DType::kBool, all->shape()}})[1];
  return (Formula(e, mask).To(DType::kF32) * Formula(e, all))
      .Reduce("ReduceSum", {std::ssize(shape)}, false);
}

Arg Random(Emitter& e, const Primitive& p) {
  const Shape& shape = p.type().shape;
  const bool normal = p.flag(1);
  if (e.opset() < 22) {
    return e.Like(normal ? "RandomNormalLike" : "RandomUniformLike",
                  {e.Expand(e.Scalar(0, DType::kF32), shape)});
  }
  // ONNX Runtime has no kernels for the later versions of those two.
  const Formula unit = UniformFromDropout(e, shape);
  if (!normal) return unit.value();
  const Formula radius = (-2 * (1 - unit).Apply("Log")).Apply("Sqrt");
  return (radius *
          (UniformFromDropout(e, shape) * (2 * std::numbers::pi)).Apply("Cos"))
      .value();
}

constexpr Lowering kLowerings[] = {{"ferry::random", Random}};

}  // namespace

std::span<const Lowering> RandomLowerings() { return kLowerings; }

}  // namespace ferry::onnx_backend
