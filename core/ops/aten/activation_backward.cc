// The backward operators of activations and losses. Their first argument is the
// gradient of the result.

#include <numbers>

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

using enum Promote;

Val GeluBackward(const Call& c) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const Val x = c.tensor("self");
  const std::string_view kind = c.text("approximate");
  c.Check(kind == "none" || kind == "tanh", "unknown approximation");
  if (kind == "none") {
    return c.self() * (0.5 + 0.5 * (x / sqrt2).Call("erf") +
                       x * Exp(x * x * -0.5) * (inv_sqrtpi / sqrt2));
  }
  constexpr double kSlope = sqrt2 * inv_sqrtpi, kCubic = 0.044715;
  const Val square = x * x, t = Tanh(kSlope * x * (1 + kCubic * square));
  return c.self() * 0.5 *
         (1 + t + x * (1 - t * t) * kSlope * (1 + 3 * kCubic * square));
}

Val EluBackward(const Call& c) {
  const Val x = c.tensor("self_or_result"), positive = x > 0;
  const double scale = c.real("scale"), depth = c.real("alpha") * scale,
               rate = c.real("input_scale");
  const Val curve = c.flag("is_result")
                        ? x + depth
                        : Exp(Where(positive, 0, x) * rate) * depth;
  return c.self() * Where(positive, scale, curve * rate);
}

Val OutsideOfBand(const Call& c) {
  return Where(Abs(c.tensor("self")) <= c.arg("lambd"), 0, c.self());
}

Val GluBackward(const Call& c) {
  const int64_t axis = c.axis();
  const std::vector<Val> halves = c.tensor("self").Chunks(axis, 2);
  const Val gate = Sigmoid(halves[1]), gated = c.self() * gate;
  return Cat({gated, gated * halves[0] * (1 - gate)}, axis);
}

// The gradient of the losses before their reduction, times `slope`.
Val LossSlope(const Call& c, const Val& slope) {
  const Val g = c.has("weight") ? c.self() * c.tensor("weight") : c.self();
  return c.integer("reduction") == 1 ? slope * g / c.tensor("self").numel()
                                     : slope * g;
}

Val OverTarget(const Call& c) { return c.tensor("self") - c.tensor("target"); }

Val LikelihoodBackward(const Call& c) {
  const Val x = c.tensor("self"), target = c.tensor("target").To(DType::kI64);
  const int64_t axis = x.rank() > 1 ? 1 : 0;
  const Val counts = ~Equal(target, c.arg("ignore_index"));
  Val g = c.integer("reduction") == 1 ? c.self() / c.tensor("total_weight")
                                      : c.self();
  if (c.has("weight"))
    g = g * c.tensor("weight").Take(0, Where(counts, target, 0));
  const auto lined_up = [&](const Val& each) {
    return x.rank() > 1 ? each.Expand(target.shape()).Unsqueeze(1) : each;
  };
  const Val classes =
      c.builder().Iota(x.size(axis)).WithTrailingAxes(x.rank() - 1 - axis);
  return Where(Equal(classes, lined_up(target)) & lined_up(counts),
               lined_up(-g), 0)
      .Expand(x.shape());
}

constexpr std::string_view kAtKinks = "f32[7], f32[7]{-30,-3,-0.5,0,0.5,3,30}";

constexpr OpDef kActivationBackwardOps[] = {
    Arithmetic(kCommon,
               "threshold_backward(Tensor grad_output, Tensor self, "
               "Scalar threshold)",
               "f32[4], f32[4]{-1,0,1,nan}, 0",
               [](const Call& c) {
                 return Where(c.tensor("self") <= c.arg(2), 0, c.self());
               }),
    Arithmetic(kFloat, "sigmoid_backward(Tensor grad_output, Tensor output)",
               "f32[2,3], f32[2,3]",
               [](const Call& c) {
                 return c.self() * (1 - c.tensor(1)) * c.tensor(1);
               }),
    Arithmetic(kFloat, "tanh_backward(Tensor grad_output, Tensor output)",
               "f32[2,3], f32[2,3]",
               [](const Call& c) {
                 return c.self() * (1 - c.tensor(1) * c.tensor(1));
               }),
    Arithmetic(kFloat,
               "gelu_backward(Tensor grad_output, Tensor self, *, "
               "str approximate='none')",
               "f32[5], f32[5]; f32[5], f32[5], approximate=\"tanh\"",
               GeluBackward),
    Arithmetic(kFloat,
               "infinitely_differentiable_gelu_backward(Tensor grad, "
               "Tensor self)",
               "f32[5], f32[5]",
               [](const Call& c) {
                 return c.self().Call("gelu_backward", {c.arg(1)});
               }),
    Arithmetic(kFloat, "silu_backward(Tensor grad_output, Tensor self)",
               kAtKinks,
               [](const Call& c) {
                 const Val x = c.tensor(1), gate = Sigmoid(x);
                 return c.self() * gate * (1 + x * (1 - gate));
               }),
    Arithmetic(kFloat, "mish_backward(Tensor grad_output, Tensor self)",
               kAtKinks,
               [](const Call& c) {
                 const Val x = c.tensor(1), t = Tanh(x.Call("ferry::softplus"));
                 return c.self() * (t + x * Sigmoid(x) * (1 - t * t));
               }),
    Arithmetic(kFloat,
               "elu_backward(Tensor grad_output, Scalar alpha, Scalar scale, "
               "Scalar input_scale, bool is_result, Tensor self_or_result)",
               "f32[4], 0.5, 2, 3, False, f32[4]{-1,0,1,100}; "
               "f32[3], 0.5, 2, 3, True, f32[3]{-0.5,0,1}",
               EluBackward),
    Arithmetic(kFloat,
               "leaky_relu_backward(Tensor grad_output, Tensor self, "
               "Scalar negative_slope, bool self_is_result)",
               "f32[3], f32[3]{-1,0,1}, 0.2, False",
               [](const Call& c) {
                 return Where(c.tensor(1) > 0, c.self(), c.self() * c.arg(2));
               }),
    Arithmetic(kFloat,
               "_prelu_kernel_backward(Tensor grad_output, Tensor self, "
               "Tensor weight)",
               "f32[2,3], f32[2,3], f32[1,3]",
               [](const Call& c) {
                 const Val g = c.self(), x = c.tensor(1), positive = x > 0;
                 return Tuple({Where(positive, g, g * c.tensor(2)),
                               Where(positive, 0, g * x)});
               }),
    Arithmetic(kFloat,
               "hardtanh_backward(Tensor grad_output, Tensor self, "
               "Scalar min_val, Scalar max_val)",
               "f32[5], f32[5]{-2,-1,0,1,2}, -1, 1",
               [](const Call& c) {
                 const Val x = c.tensor(1);
                 return Where((x <= c.arg(2)) | (x >= c.arg(3)), 0, c.self());
               }),
    Arithmetic(kFloat, "hardsigmoid_backward(Tensor grad_output, Tensor self)",
               kAtKinks,
               [](const Call& c) {
                 return Where(Abs(c.tensor(1)) < 3, c.self() / 6, 0);
               }),
    Arithmetic(kFloat, "hardswish_backward(Tensor grad_output, Tensor self)",
               kAtKinks,
               [](const Call& c) {
                 const Val g = c.self(), x = c.tensor(1);
                 return Where(x <= -3, 0, Where(x < 3, g * (x / 3 + 0.5), g));
               }),
    Arithmetic(kFloat,
               "softplus_backward(Tensor grad_output, Tensor self, "
               "Scalar beta, Scalar threshold)",
               "f32[4], f32[4]{-30,0,1,100}, 2, 2",
               [](const Call& c) {
                 const Val scaled = c.tensor(1) * c.arg("beta");
                 return Where(scaled > c.arg("threshold"), c.self(),
                              c.self() * Sigmoid(scaled));
               }),
    Arithmetic(
        kFloat,
        "hardshrink_backward(Tensor grad_out, Tensor self, Scalar lambd)",
        "f32[4], f32[4]{-1,-0.5,0.5,1}, 0.5", OutsideOfBand),
    Arithmetic(kFloat,
               "softshrink_backward(Tensor grad_output, Tensor self, "
               "Scalar lambd)",
               "f32[4], f32[4]{-1,-0.5,0.5,1}, 0.5", OutsideOfBand),
    // The buffer holds exp(-abs(self)).
    Arithmetic(kFloat,
               "log_sigmoid_backward(Tensor grad_output, Tensor self, "
               "Tensor buffer)",
               "f32[3], f32[3]{-1,0,2}, f32[3]{0.36787944,1,0.13533528}",
               [](const Call& c) { return c.self() * Sigmoid(-c.tensor(1)); }),
    Arithmetic(kFloat, "glu_backward(Tensor grad_output, Tensor self, int dim)",
               "f32[3,2], f32[3,4], -1", GluBackward),
    Arithmetic(kFloat,
               "logit_backward(Tensor grad_output, Tensor self, "
               "float? eps=None)",
               "f32[3], f32[3]{0.25,0.5,2}; f32[3], f32[3]{0.05,0.5,2}, 0.1",
               [](const Call& c) {
                 const Val x = c.tensor(1);
                 const double eps = c.real("eps");
                 return Where((x < eps) | (x > 1 - eps),
                              c.has("eps") ? 0 : kNaN,
                              c.self() / (x * (1 - x)));
               }),
    Composite("_log_softmax_backward_data(Tensor grad_output, Tensor output, "
              "int dim, ScalarType input_dtype)",
              "f32[2,3], f32[2,3], 1, f32",
              [](const Call& c) {
                const Val g = c.self().Widened();
                return (g - Exp(c.tensor("output").Widened()) *
                                g.Sum({c.axis()}, true))
                    .To(c.arg("input_dtype").dtype());
              }),

    Arithmetic(kFloat,
               "mse_loss_backward(Tensor grad_output, Tensor self, "
               "Tensor target, int reduction)",
               "f32[], f32[2,3], f32[2,3], 1; f32[3], f32[3], f32[3], 0",
               [](const Call& c) { return LossSlope(c, OverTarget(c) * 2); }),
    Arithmetic(kFloat,
               "huber_loss_backward(Tensor grad_output, Tensor self, "
               "Tensor target, int reduction, float delta)",
               "f32[], f32[5], f32[5], 2, 0.5",
               [](const Call& c) {
                 return LossSlope(c, Clamp(OverTarget(c), -c.real("delta"),
                                           c.real("delta")));
               }),
    Arithmetic(kFloat,
               "smooth_l1_loss_backward(Tensor grad_output, Tensor self, "
               "Tensor target, int reduction, float beta)",
               "f32[], f32[5], f32[5], 1, 1.5; f32[2], f32[2], f32[2], 0, 0.0",
               [](const Call& c) {
                 return LossSlope(c,
                                  Clamp(OverTarget(c) / c.real("beta"), -1, 1));
               }),
    Arithmetic(kFloat,
               "binary_cross_entropy_backward(Tensor grad_output, Tensor self, "
               "Tensor target, Tensor? weight=None, int reduction=1)",
               "f32[], f32[3]{0,0.3,0.75}, f32[3]{0,0.5,1}, f32[3]",
               [](const Call& c) {
                 const Val x = c.tensor("self");
                 return LossSlope(
                     c, OverTarget(c) / Clamp(x * (1 - x), 1e-12, {}));
               }),
    Arithmetic(kFloat,
               "soft_margin_loss_backward(Tensor grad_output, Tensor self, "
               "Tensor target, int reduction)",
               "f32[], f32[3], f32[3]{1,-1,1}, 1",
               [](const Call& c) {
                 const Val flipped = -c.tensor("target");
                 return LossSlope(c, flipped * Sigmoid(flipped * c.tensor(1)));
               }),
    Composite("nll_loss_backward|nll_loss2d_backward(Tensor grad_output, "
              "Tensor self, Tensor target, Tensor? weight, int reduction, "
              "int ignore_index, Tensor total_weight)",
              "f32[], f32[3,2], i64[3]{1,-100,0}, f32[2], 1, -100, f32[]{2}; "
              "f32[], f32[3], i64[]{2}, None, 0, -100, f32[]{1}; "
              "nll_loss2d_backward: f32[1,1,2], f32[1,3,1,2], i64[1,1,2]{2,1}, "
              "None, 0, 1, f32[]{0}",
              LikelihoodBackward),
};

}  // namespace

std::span<const OpDef> ActivationBackwardOps() {
  return kActivationBackwardOps;
}

}  // namespace ferry::ops
