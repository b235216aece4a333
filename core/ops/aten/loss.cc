// Loss functions.

#include <numbers>

#include "ferry/core/ops/aten/iteration.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

using enum Promote;

// `reduction` is 0 for none, 1 for the mean and 2 for the sum.
Val ReduceLosses(const Call& c, const Val& losses) {
  const int64_t reduction = c.integer("reduction");
  return reduction == 0
             ? losses
             : losses.Reduce(reduction == 1 ? "mean" : "sum", losses.AllAxes());
}

Val Weighted(const Call& c, const Val& losses) {
  return ReduceLosses(c,
                      c.has("weight") ? losses * c.tensor("weight") : losses);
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
      {reduction == 1 ? losses.Call("sum") / total : ReduceLosses(c, losses),
       reduction == 0 && x.rank() > 1 ? c.builder().Tensor(0, total.dtype())
                                      : total});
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
  return ReduceLosses(c, -terms.Sum({axis}));
}

Val KlDivergence(const Call& c) {
  const Val x = c.self(), target = c.tensor("target");
  return ReduceLosses(c, c.flag("log_target")
                             ? Exp(target) * (target - x)
                             : target.Call("xlogy", {target}) - target * x);
}

Val Hinge(const Val& x) { return Clamp(x, 0, {}); }

// The same, but NaN gives 0.
Val Excess(const Val& x) { return Where(x > 0, x, 0); }

Val HingeEmbedding(const Call& c) {
  const Val x = c.self(), target = c.tensor("target");
  return ReduceLosses(c,
                      Where(Equal(target, 1), 0, Hinge(c.arg("margin") - x)) +
                          Where(Equal(target, -1), 0, x));
}

Val CosineEmbedding(const Call& c) {
  const Val a = c.self() * 1.0, b = c.tensor(1) * 1.0,
            target = c.tensor("target");
  const Val cosine = (a * b).Sum({-1}) / Sqrt(((a * a).Sum({-1}) + 1e-12) *
                                              ((b * b).Sum({-1}) + 1e-12));
  return ReduceLosses(
      c, Where(Equal(target, 1), 1 - cosine,
               Where(Equal(target, -1), Hinge(cosine - c.arg("margin")), 0)));
}

Val Triplet(const Call& c) {
  const auto distance = [&](size_t i, size_t j) {
    return c.tensor(i).Call("pairwise_distance",
                            {c.tensor(j), c.arg("p"), c.arg("eps")});
  };
  const Val near = distance(0, 1), far = distance(0, 2);
  return ReduceLosses(
      c, Hinge(c.arg("margin") + near -
               (c.flag("swap") ? Minimum(far, distance(1, 2)) : far)));
}

Val Poisson(const Call& c) {
  const Val x = c.self(), target = c.tensor("target");
  const Val losses = c.flag("log_input") ? Exp(x) - target * x
                                         : x - target * Log(x + c.arg("eps"));
  if (!c.flag("full")) return ReduceLosses(c, losses);
  const Val stirling =
      target * Log(target) - target + 0.5 * Log(2 * std::numbers::pi * target);
  return ReduceLosses(c, losses + Where(target <= 1, 0, stirling));
}

Val MultiMargin(const Call& c) {
  const Val x = c.self().Call("atleast_2d"),
            target = c.tensor("target").View({x.size(0), 1});
  Val terms =
      Power(Excess(c.arg("margin") - x.Gather(1, target) + x), c.arg("p"));
  if (c.has("weight")) terms = terms * c.tensor("weight").Take(0, target);
  const Val losses =
      Where(Equal(c.builder().Iota(x.size(1)), target), 0, terms).Mean({1});
  return ReduceLosses(c, losses.View(c.tensor("target").shape()));
}

// A row of targets lists classes, up to its first negative number.
Val MultilabelMargin(const Call& c) {
  const Val x = c.self().Call("atleast_1d"),
            target = c.tensor("target").View(x.shape());
  const Val listed = Equal((target < 0).Call("cumsum", {-1}), 0).Unsqueeze(-1);
  const Val is_target =
      (listed & Equal(target.Unsqueeze(-1), c.builder().Iota(x.size(-1))))
          .Any({-2}, true);
  const Val terms = Excess(1 - x.Gather(-1, Maximum(target, 0)).Unsqueeze(-1) +
                           x.Unsqueeze(-2));
  return ReduceLosses(
      c, Where(listed & ~is_target, terms, 0).Sum({-2, -1}) / x.size(-1));
}

// A tensor or a list, with one length for each sequence.
Val Lengths(const Call& c, const char* name) {
  return (c.arg(name).is_list() ? c.builder().Call("stack", {c.arg(name)})
                                : c.tensor(name))
      .Flatten()
      .To(DType::kI64);
}

// The forward algorithm over the labels, with a blank around each of them.
Val ConnectionistTemporal(const Call& c) {
  Builder& b = c.builder();
  const Val x = c.self().rank() == 2 ? c.self().Unsqueeze(1) : c.self(),
            given = c.tensor("targets").To(DType::kI64);
  const Val steps = Lengths(c, "input_lengths").Unsqueeze(1),
            counts = Lengths(c, "target_lengths").Unsqueeze(1);
  const Val state = b.Iota(2 * given.size(-1) + 1), label = Quotient(state, 2);
  const Val starts = given.rank() == 2
                         ? b.Iota(x.size(1)).Unsqueeze(1) * given.size(1)
                         : counts.Call("cumsum", {0}) - counts;
  const Val labels = given.Flatten()
                         .Call("constant_pad_nd", {Dims{0, 1}, c.arg("blank")})
                         .Take(0, Where((label * 2 < state) & (label < counts),
                                        starts + label, -1));
  const auto earlier = [&](const Val& row, int distance, const Arg& fill) {
    return row.Call("constant_pad_nd", {Dims{distance, 0}, fill})
        .Take(1, state);
  };
  const Val cannot_skip = Equal(labels, earlier(labels, 2, c.arg("blank")));
  const Val start = Where(Equal(state, 0), 0, -kInfinity)
                        .To(x.dtype())
                        .Expand(labels.shape());
  const Val paths = Iterate(
      x.size(0), {start}, [&](const Val& t, const State& before) -> State {
        const Val &old = before[0],
                  skipped = Where(cannot_skip, -kInfinity,
                                  earlier(old, 2, -kInfinity));
        const Val arrived =
            Stack({old, earlier(old, 1, -kInfinity), skipped}, 0)
                .Call("logsumexp", {0});
        return {
            Where(t < steps, arrived + x.Take(0, t).Gather(1, labels), old)};
      })[0];
  Val losses = -Where((state <= 2 * counts) & (state >= 2 * counts - 1), paths,
                      -kInfinity)
                    .Call("logsumexp", {1});
  if (c.flag("zero_infinity")) losses = Where(IsInf(losses), 0, losses);
  if (c.integer("reduction") == 1)
    losses = losses / Maximum(counts.Squeeze(1), 1);
  return ReduceLosses(c, c.self().rank() == 2 ? losses.Squeeze(0) : losses);
}

// PyTorch works in chunks only to save memory.
Val LinearCrossEntropy(const Call& c) {
  const int reduction = !c.has("reduction")             ? 0
                        : c.text("reduction") == "mean" ? 1
                                                        : 2;
  return c.self()
      .Widened()
      .Call("linear", {c.tensor("linear_weight").Widened(),
                       c.tensor("linear_bias").Widened()})
      .Call("cross_entropy_loss",
            {c.tensor("target"), c.tensor("weight").Widened(), reduction,
             c.arg("ignore_index"), c.real("label_smoothing")})
      .To(c.self().dtype());
}

#define FERRY_CHUNKED(suffix)                            \
  "torch_nn::_linear_cross_entropy_batch_chunked" suffix \
  "(Tensor input, Tensor linear_weight, Tensor target, " \
  "Tensor? linear_bias, Tensor? weight, "

constexpr OpDef kLossOps[] = {
    Arithmetic(kFloat, "mse_loss(Tensor self, Tensor target, int reduction=1)",
               "f32[2,3], f32[2,3]",
               [](const Call& c) {
                 return ReduceLosses(
                     c, (c.self() - c.tensor("target")).Call("square"));
               }),
    Arithmetic(kFloat, "l1_loss(Tensor self, Tensor target, int reduction=1)",
               "f32[3], f32[3], 2",
               [](const Call& c) { return ReduceLosses(c, Error(c)); }),
    Arithmetic(kFloat,
               "huber_loss(Tensor self, Tensor target, int reduction=1, "
               "float delta=1.0)",
               "f32[5], f32[5], 0, 1.5",
               [](const Call& c) {
                 return ReduceLosses(c, Huber(c, c.real("delta")));
               }),
    Arithmetic(kFloat,
               "smooth_l1_loss(Tensor self, Tensor target, int reduction=1, "
               "float beta=1.0)",
               "f32[5], f32[5], 1, 1.5; f32[2], f32[2], 0, 0.0",
               [](const Call& c) {
                 const double beta = c.real("beta");
                 return ReduceLosses(
                     c, beta == 0 ? Error(c) : Huber(c, beta) / beta);
               }),
    Arithmetic(kFloat,
               "binary_cross_entropy(Tensor self, Tensor target, "
               "Tensor? weight=None, int reduction=1)",
               "f32[3]{0,0.3,1}, f32[3]{1,0.5,1}, f32[3], 0",
               BinaryCrossEntropy),
    Arithmetic(kFloat,
               "binary_cross_entropy_with_logits(Tensor self, Tensor target, "
               "Tensor? weight=None, Tensor? pos_weight=None, int reduction=1)",
               "f32[2,3], f32[2,3], None, f32[3]", WithLogits),
    Arithmetic(kFloat,
               "kl_div(Tensor self, Tensor target, int reduction=1, *, "
               "bool log_target=False)",
               "f32[3], f32[3]{0,0.4,0.6}, 2", KlDivergence),
    Composite("nll_loss|nll_loss_nd|nll_loss2d(Tensor self, Tensor target, "
              "Tensor? weight=None, int reduction=1, int ignore_index=-100)",
              "f32[3,2], i64[3]{1,-100,0}, f32[2]",
              [](const Call& c) {
                return c.builder().Result(NegativeLogLikelihood(c, c.self()));
              }),
    Composite("nll_loss_forward|nll_loss2d_forward(Tensor self, "
              "Tensor target, Tensor? weight, int reduction, int ignore_index)",
              "f32[2,2], i64[2]{1,0}, None, 2, 0",
              [](const Call& c) { return NegativeLogLikelihood(c, c.self()); }),
    Composite("cross_entropy_loss(Tensor self, Tensor target, "
              "Tensor? weight=None, int reduction=1, int ignore_index=-100, "
              "float label_smoothing=0.0)",
              "f32[2,3,2], i64[2,2]{2,0,1,1}, f32[3], 1, 1, 0.1; "
              "f32[2,3], f32[2,3], f32[3], 1, -100, 0.2",
              CrossEntropy),
    Composite(
        FERRY_CHUNKED("_no_reduction") "int ignore_index, "
                                       "int batch_chunk_size, str acc_policy, "
                                       "ScalarType acc_dtype)",
        "f32[4,3], f32[5,3], i64[4]{2,0,1,4}, f32[5], f32[5], 1, 2, "
        "\"compact\", f32",
        LinearCrossEntropy),
    // It also gives gradients, for the backward pass.
    Composite(
        FERRY_CHUNKED(
            "") "str reduction, int ignore_index, "
                "float label_smoothing, int batch_chunk_size, str acc_policy, "
                "ScalarType acc_dtype, bool allow_retain_graph, "
                "bool compute_input_grad, bool compute_linear_weight_grad, "
                "bool compute_linear_bias_grad)",
        "f32[4,3], f32[5,3], i64[4]{2,0,1,4}, None, f32[5], \"mean\", 1, "
        "0.0, 2, \"compact\", f32, False, False, False, False",
        [](const Call& c) {
          return Tuple({LinearCrossEntropy(c), {}, {}, {}});
        }),
    Arithmetic(
        kFloat, "soft_margin_loss(Tensor self, Tensor target, int reduction=1)",
        "f32[3], f32[3]{1,-1,1}",
        [](const Call& c) {
          return ReduceLosses(c, -(c.self() * c.tensor(1)).Call("log_sigmoid"));
        }),
    Arithmetic(kFloat,
               "margin_ranking_loss(Tensor input1, Tensor input2, "
               "Tensor target, float margin=0.0, int reduction=1)",
               "f32[4], f32[4], f32[4]{1,-1,1,-1}, 0.5, 0",
               [](const Call& c) {
                 return ReduceLosses(
                     c, Hinge(c.tensor(2) * (c.tensor(1) - c.self()) +
                              c.arg("margin")));
               }),
    Composite("hinge_embedding_loss(Tensor self, Tensor target, "
              "float margin=1.0, int reduction=1)",
              "f32[3], i64[3]{1,-1,0}", HingeEmbedding),
    Composite("cosine_embedding_loss(Tensor input1, Tensor input2, "
              "Tensor target, float margin=0.0, int reduction=1)",
              "f32[2,3], f32[2,3], i64[2]{1,-1}, -0.9, 0", CosineEmbedding),
    Arithmetic(kFloat,
               "triplet_margin_loss(Tensor anchor, Tensor positive, "
               "Tensor negative, float margin=1.0, float p=2.0, "
               "float eps=1e-6, bool swap=False, int reduction=1)",
               "f32[3,2], f32[3,2], f32[3,2], 2.0, 1.0, 1e-6, True", Triplet),
    Arithmetic(kFloat,
               "poisson_nll_loss(Tensor input, Tensor target, bool log_input, "
               "bool full, float eps, int reduction)",
               "f32[3], f32[3]{0,1,4}, True, True, 1e-8, 0; "
               "f32[2]{0,2}, f32[2]{1,3}, False, False, 1e-8, 1",
               Poisson),
    Composite("multi_margin_loss(Tensor self, Tensor target, Scalar p=1, "
              "Scalar margin=1, Tensor? weight=None, int reduction=1)",
              "f32[2,3], i64[2]{2,0}, 2, 0.5, f32[3], 0; f32[3], i64[]{1}",
              MultiMargin),
    Composite(
        "multilabel_margin_loss(Tensor self, Tensor target, int reduction=1)",
        "f32[2,4], i64[2,4]{3,0,-1,1,2,-1,0,0}, 0", MultilabelMargin),
    Composite("ctc_loss(Tensor log_probs, Tensor targets, Any input_lengths, "
              "Any target_lengths, int blank=0, int reduction=1, "
              "bool zero_infinity=False)",
              "f32[4,2,3], i64[2,2]{1,1,2,1}, i64[2]{4,3}, i64[2]{2,1}; "
              "f32[2,2,3], i64[4]{1,1,1,0}, [2,2], [3,1], 2, 0, True",
              ConnectionistTemporal),
};

#undef FERRY_CHUNKED

}  // namespace

std::span<const OpDef> LossOps() { return kLossOps; }

}  // namespace ferry::ops
