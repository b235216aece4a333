// Loss functions.

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

using enum Promote;

// `reduction` is 0 for none, 1 for the mean and 2 for the sum.
Val Reduced(const Call& c, const Val& losses) {
  const int64_t reduction = c.integer("reduction");
  return reduction == 0
             ? losses
             : losses.Reduce(reduction == 1 ? "mean" : "sum", losses.AllAxes());
}

Val Weighted(const Call& c, const Val& losses) {
  return Reduced(c, c.has("weight") ? losses * c.tensor("weight") : losses);
}

Val Error(const Call& c) { return Abs(c.self() - c.tensor("target")); }

Val Huber(const Call& c, double delta) {
  const Val error = Error(c);
  return Where(error < delta, 0.5 * error * error,
               delta * (error - 0.5 * delta));
}

Val BinaryCrossEntropy(const Call& c) {
  const Val x = c.self(), target = c.tensor("target");
  return Weighted(c, (target - 1) * Clamp((-x).Call("log1p"), -100, {}) -
                         target * Clamp(Log(x), -100, {}));
}

Val WithLogits(const Call& c) {
  const Val x = c.self(), target = c.tensor("target");
  Val surprise = -x.Call("log_sigmoid");
  if (c.has("pos_weight"))
    surprise = surprise * ((c.tensor("pos_weight") - 1) * target + 1);
  return Weighted(c, (1 - target) * x + surprise);
}

// With the total weight of the targets that count.
Arg NegativeLogLikelihood(const Call& c, const Val& log_probabilities) {
  const int64_t axis = log_probabilities.rank() > 1 ? 1 : 0;
  const Val x = log_probabilities.MoveAxis(axis, -1),
            target = c.tensor("target").To(DType::kI64);
  const Val counts = ~Equal(target, c.size("ignore_index")),
            safe = Where(counts, target, 0);
  const Val weights = c.has("weight")
                          ? c.tensor("weight")
                          : c.builder().Full({x.size(-1)}, 1, x.dtype());
  const Val own = Where(counts, weights.Take(0, safe), 0);
  Val losses = -x.Gather(-1, safe.Unsqueeze(-1)).Squeeze(-1) * own;
  if (const double smoothing = c.real("label_smoothing"); smoothing > 0) {
    losses = losses * (1 - smoothing) - (x * weights).Mean({-1}) * smoothing;
  }
  losses = Where(counts, losses, 0);
  const Val total = own.Call("sum");
  const int64_t reduction = c.integer("reduction");
  return Tuple(
      {reduction == 1 ? losses.Call("sum") / total : Reduced(c, losses),
       reduction == 0 ? Arg() : total});
}

Val CrossEntropy(const Call& c) {
  const int64_t axis = c.self().rank() > 1 ? 1 : 0;
  const Val x = c.self().Call("log_softmax", {axis}),
            target = c.tensor("target");
  if (!IsFloat(target.dtype()))
    return c.builder().Result(NegativeLogLikelihood(c, x));
  const double smoothing = c.real("label_smoothing");
  Val terms = x * (target * (1 - smoothing) +
                   c.builder().Tensor(smoothing, x.dtype()) / x.size(axis));
  if (c.has("weight"))
    terms = terms * c.tensor("weight").WithTrailingAxes(x.rank() - 2);
  return Reduced(c, -terms.Sum({axis}));
}

Val KlDivergence(const Call& c) {
  const Val x = c.self(), target = c.tensor("target");
  return Reduced(c, c.flag("log_target")
                        ? Exp(target) * (target - x)
                        : target.Call("xlogy", {target}) - target * x);
}

constexpr OpDef kOps[] = {
    Arithmetic(kFloat, "mse_loss(Tensor self, Tensor target, int reduction=1)",
               "f32[2,3], f32[2,3]",
               [](const Call& c) {
                 return Reduced(c,
                                (c.self() - c.tensor("target")).Call("square"));
               }),
    Arithmetic(kFloat, "l1_loss(Tensor self, Tensor target, int reduction=1)",
               "f32[3], f32[3], 2",
               [](const Call& c) { return Reduced(c, Error(c)); }),
    Arithmetic(
        kFloat,
        "huber_loss(Tensor self, Tensor target, int reduction=1, float "
        "delta=1.0)",
        "f32[5], f32[5], 0, 1.5",
        [](const Call& c) { return Reduced(c, Huber(c, c.real("delta"))); }),
    Arithmetic(kFloat,
               "smooth_l1_loss(Tensor self, Tensor target, int reduction=1, "
               "float beta=1.0)",
               "f32[5], f32[5], 1, 1.5; f32[2], f32[2], 0, 0.0",
               [](const Call& c) {
                 const double beta = c.real("beta");
                 return Reduced(c,
                                beta == 0 ? Error(c) : Huber(c, beta) / beta);
               }),
    Arithmetic(
        kFloat,
        "binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, "
        "int reduction=1)",
        "f32[3]{0,0.3,1}, f32[3]{1,0.5,1}, f32[3], 0", BinaryCrossEntropy),
    Arithmetic(kFloat,
               "binary_cross_entropy_with_logits(Tensor self, Tensor target, "
               "Tensor? weight=None, Tensor? pos_weight=None, int reduction=1)",
               "f32[2,3], f32[2,3], None, f32[3]", WithLogits),
    Arithmetic(kFloat,
               "kl_div(Tensor self, Tensor target, int reduction=1, *, bool "
               "log_target=False)",
               "f32[3], f32[3]{0,0.4,0.6}, 2", KlDivergence),
    Composite("nll_loss|nll_loss_nd|nll_loss2d(Tensor self, Tensor target, "
              "Tensor? weight=None, "
              "int reduction=1, int ignore_index=-100)",
              "f32[3,2], i64[3]{1,-100,0}, f32[2]",
              [](const Call& c) {
                return c.builder().Result(NegativeLogLikelihood(c, c.self()));
              }),
    Composite("nll_loss_forward|nll_loss2d_forward(Tensor self, Tensor target, "
              "Tensor? weight, "
              "int reduction, int ignore_index)",
              "f32[2,2], i64[2]{1,0}, None, 2, 0",
              [](const Call& c) { return NegativeLogLikelihood(c, c.self()); }),
    Composite("cross_entropy_loss(Tensor self, Tensor target, Tensor? "
              "weight=None, int reduction=1, "
              "int ignore_index=-100, float label_smoothing=0.0)",
              "f32[2,3,2], i64[2,2]{2,0,1,1}, f32[3], 1, 1, 0.1; f32[2,3], "
              "f32[2,3], f32[3], 1, -100, 0.2",
              CrossEntropy),
};

}  // namespace

std::span<const OpDef> LossOps() { return kOps; }

}  // namespace ferry::ops
