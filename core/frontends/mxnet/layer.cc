// Dense layers, normalization and softmax.

#include <limits>

#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

Results FullyConnected(const Call& c) {
  const Array x = c.flag("flatten", true) ? Flattened(c[0]) : c[0];
  return x.Call("linear",
                {c[1], c.flag("no_bias") ? Arg() : Arg(c[2].Call("flatten"))});
}

// A 16-bit model keeps these weights in f32.
Results BatchNorm(const Call& c) {
  const int64_t axis = c.integer("axis", 1);
  const Arg gamma = c.flag("fix_gamma", true) ? Arg() : Arg(c[1]);
  const Array y = c[0].To(c[2].dtype())
                      .MoveAxis(axis, 1)
                      .Call("batch_norm", {gamma, c[2], c[3], c[4], false, 0.0,
                                           c.real("eps", 1e-3), false})
                      .MoveAxis(1, axis)
                      .To(c[0].dtype());
  return c.op().ends_with("WithReLU") ? y.Call("relu") : y;
}

Results LayerNorm(const Call& c) {
  const int64_t axis = c.integer("axis", -1);
  return c[0]
      .MoveAxis(axis, -1)
      .Call("layer_norm", {c[1].shape(), c[1], c[2], c.real("eps", 1e-5)})
      .MoveAxis(-1, axis);
}

Results InstanceNorm(const Call& c) {
  return c[0].Call("instance_norm", {c[1], c[2], Arg(), Arg(), true, 0.0,
                                     c.real("eps", 1e-3), false});
}

// Before MXNet 2, there is a weight for each group, not for each channel.
Results GroupNorm(const Call& c) {
  const Expr weights = c[1].size(0), each = FloorDiv(c[0].size(1), weights);
  const auto by_channel = [&](const Array& weight) {
    return weight.Unsqueeze(1)
        .Call("expand", {Shape{weights, each}})
        .Call("flatten");
  };
  return c[0].Call("group_norm", {c.integer("num_groups", 1), by_channel(c[1]),
                                  by_channel(c[2]), c.real("eps", 1e-5)});
}

Results LocalResponseNorm(const Call& c) {
  const Array x = c[0];
  const int64_t size = c.integer("nsize");
  if (size % 2 != 1) return c.Refuse("nsize");
  const Array mean =
      (x * x)
          .Reshape({x.size(0), 1, x.size(1), Product(SubShape(x.shape(), 2))})
          .Call("avg_pool2d", {Dims{size, 1}, Dims{1, 1}, Dims{size / 2, 0}})
          .Reshape(x.shape());
  return x * (mean * c.real("alpha", 1e-4) + c.real("knorm", 2))
                 .Call("pow", {-c.real("beta", 0.75)});
}

Results L2Normalization(const Call& c) {
  const Array x = c[0];
  const std::string_view mode = c.text("mode", "instance");
  if (mode != "instance" && mode != "channel" && mode != "spatial")
    return c.Refuse("mode");
  if (mode == "instance" && x.rank() == 1)
    return x / (x * x + c.real("eps", 1e-10)).Call("sqrt");
  const int64_t first = x.Axis(mode == "spatial" ? 2 : 1);
  const Dims axes = AxisRange(first, mode == "channel" ? 2 : x.rank());
  return x / ((x * x).Call("sum", {axes, true}) + c.real("eps", 1e-10))
                 .Call("sqrt");
}

Array Tempered(const Call& c, const Array& x) {
  return c.real("temperature", 1) == 1 ? x : x / c.real("temperature");
}

std::string_view SoftmaxKind(const Call& c) {
  return c.op().ends_with("log_softmax") ? "log_softmax" : "softmax";
}

// With lengths, the places beyond each give 0.
Results Softmax(const Call& c) {
  const int64_t axis = c[0].Axis(c.integer("axis", -1));
  const Array x = Tempered(c, c.op() == "softmin" ? -c[0] : c[0]);
  const std::string_view op = SoftmaxKind(c);
  const DType dtype = c.dtype(x.dtype());
  if (!c.flag("use_length")) return x.Call(op, {axis, dtype});
  const Array length =
      c[1].To(DType::kI64).Reshape(WithSize(x.shape(), axis, 1));
  const Array inside =
      c.emitter().Iota(x.size(axis)).Along(axis, x.rank()) < length;
  return inside.Where(inside.Where(x, kMasked).Call(op, {axis, dtype}), 0);
}

Results MaskedSoftmax(const Call& c) {
  const Array keep = c[1].To(DType::kBool);
  const Array y = keep.Where(Tempered(c, c[0]), kMasked)
                      .Call(SoftmaxKind(c), {c.integer("axis", -1)});
  return keep.Where(y, SoftmaxKind(c) == "softmax" ? 0 : kMasked);
}

// MXNet's own kernel takes all axes after the first as one. But on a CPU, the
// published builds infer with MKL-DNN's, which takes the last axis, wherever
// that can be used: for f32 with one, two or four axes.
Results SoftmaxOutput(const Call& c) {
  const Array x = c[0];
  if (c.flag("multi_output")) return x.Call("softmax", {1});
  if (c.flag("preserve_shape")) return x.Call("softmax", {-1});
  const bool ambiguous =
      x.dtype() == DType::kF32 && (x.rank() == 1 || x.rank() == 4);
  // Nobody means the softmax of one number, as after a global pooling.
  const bool by_last = ambiguous && x.size(-1) != 1;
  if (ambiguous && x.rank() == 4) {
    SourceBuilder& builder = c.emitter().builder();
    builder.program().assumptions.push_back(
        {by_last ? "SoftmaxOutput is over the last axis, as MXNet infers on a "
                   "CPU, and not over the last three, as on a GPU"
                 : "SoftmaxOutput is over the last three axes, as on a GPU, "
                   "where MXNet on a CPU gives only ones",
         builder.location()});
  }
  return by_last ? x.Call("softmax", {-1})
                 : Flattened(x).Call("softmax", {1}).Reshape(x.shape());
}

Results SoftmaxActivation(const Call& c) {
  const std::string_view mode = c.text("mode", "instance");
  if (mode != "instance" && mode != "channel") return c.Refuse("mode");
  return c[0].Call("softmax", {mode == "channel" ? 1 : -1});
}

constexpr Operator kLayerOperators[] = {
    {"FullyConnected", FullyConnected},
    {"BatchNorm|BatchNorm_v1|CuDNNBatchNorm|_contrib_SyncBatchNorm|"
     "_contrib_BatchNormWithReLU",
     BatchNorm},
    {"LayerNorm", LayerNorm},
    {"InstanceNorm", InstanceNorm},
    {"GroupNorm", GroupNorm},
    {"LRN", LocalResponseNorm},
    {"L2Normalization", L2Normalization},
    {"softmax|log_softmax|softmin", Softmax},
    {"masked_softmax|masked_log_softmax", MaskedSoftmax},
    {"SoftmaxOutput|Softmax", SoftmaxOutput, 1},
    {"SoftmaxActivation", SoftmaxActivation},
};

}  // namespace

std::span<const Operator> LayerOperators() { return kLayerOperators; }

}  // namespace ferry::mxnet
