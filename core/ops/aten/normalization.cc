// Normalization layers.
#include <limits>

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// The input in the type of its parameters, which may be wider.
Val Input(const Call& c) {
  for (const char* name : {"weight", "bias", "running_mean"}) {
    if (c.has(name) && c.tensor(name).dtype() != c.self().dtype())
      return c.self().Widened();
  }
  return c.self();
}

// The argument `name`, or else `fill` in this shape.
Val ParameterTensor(const Call& c, const char* name, const Shape& shape,
                    int fill) {
  return c.builder().Full(shape, c.has(name) ? c.arg(name) : fill,
                          Input(c).dtype());
}

Val ScaleChannels(const Call& c, Val x) {
  if (c.has("weight"))
    x = x * c.tensor("weight").WithTrailingAxes(x.rank() - 2);
  if (c.has("bias")) x = x + c.tensor("bias").WithTrailingAxes(x.rank() - 2);
  return x.To(c.self().dtype());
}

// Moves the running statistics, if there are any, towards those over `axes`.
void Track(const Call& c, const Dims& axes) {
  if (!c.has("running_mean") || !c.has("running_var")) return;
  const Val x = Input(c);
  const auto update = [&](const char* name, const Val& statistic) {
    const Val running = c.tensor(name),
              now = statistic.rank() > 1 ? statistic.Mean({0}) : statistic;
    running.Call("copy_", {running + (now - running) * c.arg("momentum")});
  };
  update("running_mean", x.Mean(axes));
  update("running_var", x.Call("var", {axes}));
}

Val BatchNorm(const Call& c, bool training) {
  const Val x = Input(c);
  if (x.numel() == 0) return c.self();
  const Shape channels = {x.size(1)};
  if (!training) {
    c.Check(c.has("running_mean") && c.has("running_var"),
            "it needs running statistics");
    return x
        .Call("ferry::batch_norm",
              {ParameterTensor(c, "weight", channels, 1),
               ParameterTensor(c, "bias", channels, 0),
               ParameterTensor(c, "running_mean", channels, 0),
               ParameterTensor(c, "running_var", channels, 1), c.real("eps")})
        .To(c.self().dtype());
  }
  Dims axes = AxisRange(2, x.rank());
  axes.push_back(0);
  Track(c, axes);
  const Val centred = x.Widened() - x.Widened().Mean(axes, true);
  return ScaleChannels(
      c, centred / Sqrt((centred * centred).Mean(axes, true) + c.arg("eps")));
}

Val InstanceNorm(const Call& c) {
  if (!c.flag("use_input_stats")) return BatchNorm(c, false);
  const Val x = Input(c);
  Track(c, AxisRange(2, x.rank()));
  return x
      .Call("ferry::instance_norm",
            {ParameterTensor(c, "weight", {x.size(1)}, 1),
             ParameterTensor(c, "bias", {x.size(1)}, 0), c.real("eps")})
      .To(c.self().dtype());
}

Val GroupNorm(const Call& c, const Expr& groups) {
  Builder& b = c.builder();
  const Val x = Input(c);
  b.Require(Eq(Mod(x.size(1), groups), 0), "the groups are uneven");
  const Expr each =
      FloorDiv(x.size(1), groups) * Product(SubShape(x.shape(), 2));
  return ScaleChannels(
      c, x.View({x.size(0), groups, each})
             .Call("ferry::instance_norm",
                   {b.Full({groups}, 1, x.dtype()),
                    b.Full({groups}, 0, x.dtype()), c.real("eps")})
             .View(x.shape()));
}

int64_t FirstNormalizedAxis(const Call& c) {
  const Shape shape = c.sizes("normalized_shape");
  const int64_t axis = c.self().rank() - std::ssize(shape);
  c.Check(!shape.empty(), "normalized_shape is empty");
  c.builder().RequireEqual(SubShape(c.self().shape(), axis), shape,
                           "normalized_shape");
  return axis;
}

Val LayerNorm(const Call& c) {
  const Shape shape = c.sizes("normalized_shape");
  const Arg bias =
      c.has("bias") ? Arg(ParameterTensor(c, "bias", shape, 0)) : Arg();
  return Input(c)
      .Call("ferry::layer_norm",
            {FirstNormalizedAxis(c), ParameterTensor(c, "weight", shape, 1),
             bias, c.real("eps")})
      .To(c.self().dtype());
}

Arg LayerNormWithStatistics(const Call& c) {
  const Val x = Input(c);
  const Dims axes = AxisRange(FirstNormalizedAxis(c), x.rank());
  const Val mean = x.Mean(axes, true);
  const Val variance = Power(x - mean, 2).Mean(axes, true);
  return Tuple({LayerNorm(c), mean, (variance + c.arg("eps")).Call("rsqrt")});
}

Val RmsNorm(const Call& c) {
  const Val x = c.self().Widened();
  const double eps = c.real("eps", x.dtype() == DType::kF64
                                       ? std::numeric_limits<double>::epsilon()
                                       : std::numeric_limits<float>::epsilon());
  const Val y =
      x /
      Sqrt(Power(x, 2).Mean(AxisRange(FirstNormalizedAxis(c), x.rank()), true) +
           eps);
  return (c.has("weight") ? y * c.tensor("weight") : y).To(c.self().dtype());
}

Val NormsOfWeight(const Call& c) {
  const Val v = c.self();
  Dims axes = v.AllAxes();
  if (c.integer("dim") != -1) std::erase(axes, c.axis());
  return Sqrt((v * v).Sum(axes, true));
}

Val WeightNorm(const Call& c) {
  return c.self() * (c.tensor("g") / NormsOfWeight(c));
}

// With the mean and the inverse deviation of the batch, which are empty in
// evaluation mode.
std::vector<Arg> BatchNormWithStatistics(const Call& c, bool training) {
  const Val x = Input(c), nothing = c.builder().Full({0}, 0, x.dtype());
  if (!training) return {BatchNorm(c, false), nothing, nothing};
  Dims axes = AxisRange(2, x.rank());
  axes.push_back(0);
  return {BatchNorm(c, true), x.Mean(axes),
          (x.Call("var", {axes, false}) + c.arg("eps")).Call("rsqrt")};
}

Arg NativeBatchNorm(const Call& c) {
  return BatchNormWithStatistics(c, c.flag("training"));
}

Arg GroupNormWithStatistics(const Call& c) {
  const Expr groups = c.size("group");
  const Val x = Input(c).View(
      {c.size("N"), groups, FloorDiv(c.size("C"), groups) * c.size("HxW")});
  return Tuple({GroupNorm(c, groups), x.Mean({2}),
                (x.Call("var", {2, false}) + c.arg("eps")).Call("rsqrt")});
}

constexpr OpDef kNormalizationOps[] = {
    Composite(
        "batch_norm(Tensor input, Tensor? weight, Tensor? bias, "
        "Tensor? running_mean, Tensor? running_var, bool training, "
        "float momentum, float eps, bool cudnn_enabled)",
        "f32[2,2,3], f32[2], f32[2], f32[2], f32[2]{0.5,2}, False, 0.1, 1e-5, "
        "False; "
        "f32[3,2], None, None, f32[2], f32[2]{1,2}, False, 0.1, 0.5, False; "
        "f32[3,2,2], f32[2], None, None, None, True, 0.1, 1e-5, False",
        [](const Call& c) { return BatchNorm(c, c.flag("training")); }),
    Composite("native_batch_norm|_native_batch_norm_legit(Tensor input, "
              "Tensor? weight, Tensor? bias, Tensor? running_mean, "
              "Tensor? running_var, bool training, float momentum, float eps)",
              "f32[3,2], f32[2], f32[2], f32[2], f32[2]{1,2}, True, 0.1, 1e-5",
              NativeBatchNorm),
    Composite("_native_batch_norm_legit(Tensor input, Tensor? weight, "
              "Tensor? bias, bool training, float momentum, float eps)",
              "f32[3,2], None, None, True, 0.1, 1e-5", NativeBatchNorm),
    Composite(
        "_native_batch_norm_legit_no_training(Tensor input, Tensor? weight, "
        "Tensor? bias, Tensor running_mean, Tensor running_var, "
        "float momentum, float eps)",
        "f32[3,2], f32[2], f32[2], f32[2], f32[2]{1,2}, 0.1, 1e-5",
        NativeBatchNorm),
    Composite("instance_norm(Tensor input, Tensor? weight, Tensor? bias, "
              "Tensor? running_mean, Tensor? running_var, "
              "bool use_input_stats, float momentum, float eps, "
              "bool cudnn_enabled)",
              "f32[2,2,3], f32[2], None, None, None, True, 0.1, 1e-5, False",
              InstanceNorm),
    Composite("group_norm(Tensor input, int num_groups, Tensor? weight=None, "
              "Tensor? bias=None, float eps=1e-5, bool cudnn_enabled=True)",
              "f32[2,4,2], 2, f32[4], f32[4]; f32[1,4], 1; f64[2,2,2], 1",
              [](const Call& c) { return GroupNorm(c, c.size("num_groups")); }),
    Composite("native_group_norm(Tensor input, Tensor? weight, Tensor? bias, "
              "int N, int C, int HxW, int group, float eps)",
              "f32[1,4,2], None, None, 1, 4, 2, 2, 1e-5",
              GroupNormWithStatistics),
    Composite(
        "layer_norm(Tensor input, int[] normalized_shape, "
        "Tensor? weight=None, Tensor? bias=None, float eps=1e-5, "
        "bool cudnn_enable=True)",
        "f32[2,3], [3], f32[3], f32[3]; f32[2,2,2], [2,2]; bf16[1,4], [4]; "
        "f64[2,3], [3], f64[3], f64[3], 0.5",
        LayerNorm),
    Composite("native_layer_norm(Tensor input, int[] normalized_shape, "
              "Tensor? weight, Tensor? bias, float eps)",
              "f32[2,3], [3], f32[3], None, 1e-5", LayerNormWithStatistics),
    Composite("rms_norm(Tensor input, int[] normalized_shape, "
              "Tensor? weight=None, float? eps=None)",
              "f32[2,3], [3], f32[3]; f16[2,2], [2,2], None, 0.5", RmsNorm),
    Arithmetic(Promote::kFloat, "_weight_norm(Tensor v, Tensor g, int dim=0)",
               "f32[2,3], f32[2,1]; f32[2,2,2], f32[1,2,1], 1", WeightNorm),
    Arithmetic(Promote::kFloat,
               "_weight_norm_interface(Tensor v, Tensor g, int dim=0)",
               "f32[2,3], f32[2,1]",
               [](const Call& c) {
                 return Tuple({WeightNorm(c),
                               NormsOfWeight(c).View(c.tensor("g").shape())});
               }),
    Composite("_batch_norm_with_update(Tensor input, Tensor? weight, "
              "Tensor? bias, Tensor running_mean, Tensor running_var, "
              "float momentum, float eps)",
              "f32[3,2], f32[2], f32[2], f32[2], f32[2]{1,2}, 0.1, 1e-5",
              [](const Call& c) -> Arg {
                std::vector<Arg> results = BatchNormWithStatistics(c, true);
                results.emplace_back(c.builder().Full({0}, 0, DType::kU8));
                return results;
              }),
};

}  // namespace

std::span<const OpDef> NormalizationOps() { return kNormalizationOps; }

}  // namespace ferry::ops
