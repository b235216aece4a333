// Activation functions.

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

using enum Promote;

Val Elu(const Val& x, double alpha, double scale, double input_scale) {
  const Val y = input_scale == 1
                    ? x.Call("ferry::elu", {alpha})
                    : Where(x > 0, x, (x * input_scale).Call("expm1") * alpha);
  return scale == 1 ? y : y * scale;
}

Val Softplus(const Call& c) {
  const Val x = c.self(), scaled = x * c.arg("beta");
  return Where(scaled > c.arg("threshold"), x,
               scaled.Call("ferry::softplus") / c.arg("beta"));
}

Val Prelu(const Call& c) {
  const Val x = c.self(), weight = c.tensor("weight");
  return x.Call("ferry::prelu",
                {weight.numel() == 1 ? weight.View({})
                                     : weight.WithTrailingAxes(x.rank() - 2)});
}

Val Softmax(const Call& c, bool log) {
  const Val x = c.self().To(
      c.flag("half_to_float") ? DType::kF32 : c.dtype(c.self().dtype()));
  const Val lanes = x.rank() == 0 ? x.View({1}) : x;
  return lanes.Call("ferry::softmax", {c.axis(), log}).View(x.shape());
}

Val SafeSoftmax(const Call& c) {
  const Val visible = (~Equal(c.self(), -kInfinity)).Any({c.axis()}, true);
  return Where(visible, Softmax(c, false), 0);
}

constexpr std::string_view kWide = "f32[6]{-30,-2,-0.25,0,1,30}";

constexpr OpDef kActivationOps[] = {
    Composite("silu(Tensor self)", "f32[2,3]; f16[3]",
              [](const Call& c) { return c.self() * Sigmoid(c.self()); }),
    Composite("gelu(Tensor self, *, str approximate='none')",
              "f32[5]; f32[5], approximate=\"tanh\"; f64[3]",
              [](const Call& c) {
                const std::string_view kind = c.text("approximate");
                c.Check(kind == "none" || kind == "tanh",
                        "unknown approximation");
                return c.self().Call("ferry::gelu", {kind == "tanh"});
              }),
    Composite("relu6(Tensor self)", kWide,
              [](const Call& c) { return Clamp(c.self(), 0, 6); }),
    Composite("hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1)",
              "f32[5]; i64[5], -1.5, 2.5",
              [](const Call& c) {
                return Clamp(c.self(), c.arg(1), c.arg(2)).To(c.self().dtype());
              }),
    Composite(
        "leaky_relu(Tensor self, Scalar negative_slope=0.01)", "f32[5], 0.2",
        [](const Call& c) {
          return c.self().Call("ferry::leaky_relu", {c.real("negative_slope")});
        }),
    Composite("rrelu(Tensor self, Scalar lower=0.125, "
              "Scalar upper=0.3333333333333333, bool training=False, "
              "Any generator=None)",
              "f32[5]; f32[3]{1,2,3}, 0.1, 0.2, True",
              [](const Call& c) {
                if (c.flag("training")) {
                  const Val x = c.self();
                  return Where(x > 0, x,
                               x * x.Call("uniform",
                                          {c.real("lower"), c.real("upper")}));
                }
                return c.self().Call("leaky_relu",
                                     {(c.real("lower") + c.real("upper")) / 2});
              }),
    Composite("prelu(Tensor self, Tensor weight)",
              "f32[2,3,2], f32[3]; f32[4], f32[1]", Prelu),
    Composite("_prelu_kernel(Tensor self, Tensor weight)", "f32[2,3], f32[1,3]",
              [](const Call& c) {
                return c.self().Call("ferry::prelu", {c.tensor(1)});
              }),
    Composite("elu(Tensor self, Scalar alpha=1, Scalar scale=1, "
              "Scalar input_scale=1)",
              "f32[5]; f32[5], 0.5, 2, 3",
              [](const Call& c) {
                return Elu(c.self(), c.real("alpha"), c.real("scale"),
                           c.real("input_scale"));
              }),
    Composite("selu(Tensor self)", kWide,
              [](const Call& c) {
                return Elu(c.self(), 1.6732632423543772, 1.0507009873554805, 1);
              }),
    Composite("celu(Tensor self, Scalar alpha=1.0)", "f32[5], 2",
              [](const Call& c) {
                return Elu(c.self(), c.real("alpha"), 1, 1 / c.real("alpha"));
              }),
    Arithmetic(kFloat,
               "softplus(Tensor self, Scalar beta=1, Scalar threshold=20)",
               "f32[4]{-30,0,1,100}; f32[5], 3, 0.2", Softplus),
    Arithmetic(kFloat, "mish(Tensor self)", kWide,
               [](const Call& c) {
                 return c.self() * Tanh(c.self().Call("ferry::softplus"));
               }),
    Composite(
        "log_sigmoid(Tensor self)", kWide,
        [](const Call& c) { return -(-c.self()).Call("ferry::softplus"); }),
    Composite("threshold(Tensor self, Scalar threshold, Scalar value)",
              "f32[5], 0.5, 9",
              [](const Call& c) {
                return c.self().Call("masked_fill",
                                     {c.self() <= c.arg(1), c.arg(2)});
              }),
    Composite("hardshrink(Tensor self, Scalar lambd=0.5)", kWide,
              [](const Call& c) {
                return Where(Abs(c.self()) <= c.arg(1), 0, c.self());
              }),
    Composite("softshrink(Tensor self, Scalar lambd=0.5)", kWide,
              [](const Call& c) {
                return c.self() -
                       Clamp(c.self(), -c.real("lambd"), c.real("lambd"));
              }),
    Composite("glu(Tensor self, int dim=-1)", "f32[2,4]; f32[2,3], 0",
              [](const Call& c) {
                const std::vector<Val> halves = c.self().Chunks(c.axis(), 2);
                return halves[0] * Sigmoid(halves[1]);
              }),
    Composite(
        "softmax|special_softmax(Tensor self, int dim, ScalarType? dtype=None)",
        "f32[2,3,2], 1; f16[5], -1, f32; f32[0,3], 1; f32[], 0",
        [](const Call& c) { return Softmax(c, false); }),
    Composite("log_softmax|special_log_softmax(Tensor self, int dim, "
              "ScalarType? dtype=None)",
              "f32[2,3], 0; f64[2,2]{1,nan,2,-inf}, 1",
              [](const Call& c) { return Softmax(c, true); }),
    Composite("_softmax(Tensor self, int dim, bool half_to_float)",
              "f32[2,3], 1, False",
              [](const Call& c) { return Softmax(c, false); }),
    Composite("_log_softmax(Tensor self, int dim, bool half_to_float)",
              "f32[2,3], 1, False",
              [](const Call& c) { return Softmax(c, true); }),
    Composite("_safe_softmax(Tensor self, int dim, ScalarType? dtype=None)",
              "f32[2,2]{-inf,-inf,1,-inf}, 1", SafeSoftmax),
    Composite("log_sigmoid_forward(Tensor self)", "f32[3]",
              [](const Call& c) {
                return Tuple(
                    {c.self().Call("log_sigmoid"), Exp(-Abs(c.self()))});
              }),
    Composite("_softmax_backward_data(Tensor grad_output, Tensor output, "
              "int dim, ScalarType input_dtype)",
              "f32[2,3], f32[2,3], 1, f32",
              [](const Call& c) {
                const Val y = c.tensor("output");
                return (y * (c.self() - (c.self() * y).Sum({c.axis()}, true)))
                    .To(c.arg("input_dtype").dtype());
              }),
};

}  // namespace

std::span<const OpDef> ActivationOps() { return kActivationOps; }

}  // namespace ferry::ops
