#include <algorithm>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"

namespace ferry::runtime {
namespace {

// Before opset 13, these treat the axis and all later ones as one.
Tensor AlongAxis(Call& c, const auto& normalize) {
  const Tensor& x = c.input(0);
  const int axis = c.Axis(c.IntAttribute("axis"), x.rank());
  if (c.node().version >= 13) return normalize(x, axis);
  return normalize(x.Reshaped({x.Volume(0, axis), x.Volume(axis, x.rank())}), 1)
      .Reshaped(x.shape);
}

template <bool kLogarithm>
Values RunSoftmax(Call& c) {
  return {AlongAxis(c, [&](const Tensor& x, int axis) {
    return Softmax(c, x, axis, kLogarithm);
  })};
}

Values RunHardmax(Call& c) {
  return {AlongAxis(c, [&](const Tensor& x, int axis) {
    if (x.numel() == 0) return x;
    const Tensor positions = Iota(c, x.dim(axis), x.rank() - axis - 1);
    return Cast(
        c, Zip(c, BinaryOp::kEqual, ArgReduce(c, x, axis, true), positions),
        x.dtype);
  })};
}

// Over the axes from `axis` on.
kernels::Normalize Normalizer(Call& c, const Tensor& x, int axis,
                              const Tensor& out) {
  return {.rows = {x.Volume(0, axis), x.Volume(axis, x.rank()), 1},
          .centered = true,
          .epsilon = c.FloatAttribute("epsilon"),
          .in = c.View(x),
          .out = c.View(out)};
}

// LayerNormalization if centered, and RMSNormalization if not.
template <bool kCentered>
Values RunLayerNormalization(Call& c) {
  const Tensor &x = c.input(0), &scale = c.input(1), &bias = c.input(2);
  const int axis = c.Axis(c.IntAttribute("axis"), x.rank());
  const Dims row = Part(x.shape, axis);
  Tensor out = c.New(scale.dtype, x.shape), means, factors;
  if (c.node().outputs.size() > 1) {
    const Dims shape = Joined(Part(x.shape, 0, axis), Dims(row.size(), 1));
    means = c.New(DType::kF32, shape);
    factors = c.New(DType::kF32, shape);
  } else if (x.numel() == 0) {
    return {out};
  }
  const bool fused =
      scale.shape == row && (!bias.present() || bias.shape == row);
  kernels::Normalize kernel = Normalizer(c, x, axis, out);
  kernel.centered = kCentered;
  kernel.scale = c.View(fused ? scale : Tensor());
  kernel.bias = c.View(fused ? bias : Tensor());
  kernel.means = c.View(means);
  kernel.factors = c.View(factors);
  c.Launch(kernel);
  if (!fused) out = Mul(c, out, scale);
  if (!fused && bias.present()) out = Add(c, out, bias);
  if (out.shape != x.shape)
    return c.Fail("the scale or bias does not broadcast to ", x);
  if (!means.present()) return {out};
  const DType stash = c.DTypeAttribute("stash_type", DType::kF32);
  return {out, Cast(c, means, stash), Cast(c, factors, stash)};
}

// An input with one element for each channel of `x`, shaped to broadcast.
Tensor PerChannel(Call& c, const Tensor& x, int index) {
  const Tensor& values = c.input(index);
  if (values.shape != Dims{x.dim(1)})
    return c.Fail("input ", index, " is ", values,
                  ", which does not fit the channels of ", x);
  return Cast(c, values, x.dtype)
      .Reshaped(Joined({x.dim(1)}, Dims(std::max(x.rank() - 2, 0), 1)));
}

Values RunInstanceNormalization(Call& c) {
  if (c.input(0).numel() == 0) return {c.input(0)};
  const Tensor x = Widen(c, c.input(0)), out = c.New(x.dtype, x.shape);
  c.Launch(Normalizer(c, x, 2, out));
  return {Cast(c, Add(c, Mul(c, out, PerChannel(c, x, 1)), PerChannel(c, x, 2)),
               c.input(0).dtype)};
}

Values RunBatchNormalization(Call& c) {
  const Tensor x = Widen(c, c.input(0));
  const bool training = c.Flag("training_mode");
  if (!training && c.node().outputs.size() > 1)
    return c.Unsupported("statistics are computed only with training_mode");
  Tensor mean = PerChannel(c, x, 3), variance = PerChannel(c, x, 4);
  Values outputs(1);
  const Dims axes = Erased(AxisRange(0, x.rank()), 1);
  const auto update = [&](Tensor& statistic, const Tensor& current,
                          DType dtype) {
    const double momentum = c.FloatAttribute("momentum");
    const Tensor running = Add(c, Affine(c, statistic, momentum),
                               Affine(c, current, 1 - momentum));
    outputs.emplace_back(Cast(c, running, dtype).Flat());
    statistic = current;
  };
  if (training) update(mean, Mean(c, x, axes), c.input(3).dtype);
  const Tensor centered = Sub(c, x, mean);
  if (training)
    update(variance, Mean(c, Mul(c, centered, centered), axes),
           c.input(4).dtype);
  const Tensor deviation = Map(
      c, UnaryOp::kSqrt, Affine(c, variance, 1, c.FloatAttribute("epsilon")));
  const Tensor scaled =
      Mul(c, centered, Div(c, PerChannel(c, x, 1), deviation));
  outputs[0] = Cast(c, Add(c, scaled, PerChannel(c, x, 2)), c.input(0).dtype);
  return outputs;
}

constexpr Operator kNormalizationOperators[] = {
    {"BatchNormalization", RunBatchNormalization},
    {"Hardmax", RunHardmax},
    {"InstanceNormalization", RunInstanceNormalization},
    {"LayerNormalization", RunLayerNormalization<true>},
    {"LogSoftmax", RunSoftmax<true>},
    {"RMSNormalization", RunLayerNormalization<false>},
    {"Softmax", RunSoftmax<false>, Placement::kDevice, Trait::kElementwise},
};

}  // namespace

Operators NormalizationOperators() { return kNormalizationOperators; }

}  // namespace ferry::runtime
