#include "ferry/core/ops/gradient/forms.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/str_split.h"
#include "ferry/core/ops/gradient/pullback.h"
#include "ferry/core/ops/op_def.h"

namespace ferry::ops::gradient {
namespace {

// tests/torchscript/check_gradients.py compares these with PyTorch.
constexpr std::string_view kByDecomposition =
    // Arithmetic.
    "add sub rsub remainder square rsqrt float_power addcmul addcdiv lerp "
    "floor ceil round trunc frac log2 log10 exp2 special_ndtr deg2rad rad2deg "
    "masked_fill nan_to_num "
    // Activations.
    "silu selu gelu leaky_relu rrelu prelu _prelu_kernel softplus mish "
    "log_sigmoid "
    "threshold hardshrink glu softmax log_softmax _softmax "
    "_log_softmax "
    // Layers.
    "conv1d conv_transpose1d convolution im2col col2im max_pool1d max_pool2d "
    "max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
    "max_pool3d_with_indices avg_pool1d avg_pool2d avg_pool3d "
    "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d max_unpool2d "
    "max_unpool3d batch_norm instance_norm group_norm "
    "layer_norm rms_norm _weight_norm "
    "upsample_nearest1d _upsample_nearest_exact1d upsample_linear1d "
    "upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa "
    "grid_sampler affine_grid_generator pad constant_pad_nd reflection_pad1d "
    "replication_pad1d scaled_dot_product_attention dropout feature_dropout "
    "alpha_dropout feature_alpha_dropout lstm gru rnn_tanh rnn_relu lstm_cell "
    "gru_cell rnn_tanh_cell rnn_relu_cell pad_sequence _pack_padded_sequence "
    "_pad_packed_sequence pixel_shuffle pixel_unshuffle channel_shuffle "
    // Losses.
    "mse_loss l1_loss binary_cross_entropy_with_logits kl_div nll_loss "
    "cross_entropy_loss soft_margin_loss margin_ranking_loss "
    "hinge_embedding_loss cosine_embedding_loss poisson_nll_loss "
    "multi_margin_loss multilabel_margin_loss "
    // Products and reductions.
    "matmul dot mm mv linear addmm addmv baddbmm addbmm addr outer inner "
    "tensordot einsum bilinear linalg_vecdot kron cross linalg_cross "
    "linalg_multi_dot sum nansum prod mean amax amin aminmax trace sum_to_size "
    "gradient var var_mean cov cumsum diff trapezoid cumulative_trapezoid sort "
    "topk "
    // Copies and views.
    "to type_as contiguous clone copy fill zero alias view reshape view_as "
    "reshape_as flatten ravel unflatten squeeze unsqueeze expand expand_as "
    "broadcast_tensors meshgrid permute transpose swapaxes t mT movedim slice "
    "narrow select diagonal linalg_diagonal unfold split split_with_sizes "
    "chunk tensor_split vsplit hsplit dsplit unbind matrix_H atleast_1d "
    "atleast_2d atleast_3d cat stack hstack vstack dstack column_stack "
    "block_diag diag diag_embed diagflat flip fliplr flipud rot90 roll repeat "
    "cartesian_prod combinations repeat_interleave tile tril triu "
    // Indexing.
    "index index_select gather take take_along_dim masked_select index_put "
    "put scatter scatter_add index_add index_copy slice_scatter "
    "select_scatter diagonal_scatter masked_scatter fill_diagonal";

Val VectorNorm(const Call& c) {
  return DifferentiableNorm(c.self(), c.real(c.has("ord") ? "ord" : "p", 2),
                            c.axes(), c.flag("keepdim"));
}

Val MatrixNorm(const Call& c) {
  if (c.has("ord") && c.text("ord") != "fro")
    return c.builder().Unsupported("the gradient of this norm of a matrix");
  const Dims axes =
      c.arg("dim").items().empty() ? Dims{-2, -1} : Dims(c.axes());
  return DifferentiableNorm(c.self(), 2, axes, c.flag("keepdim"));
}

Val AnyNorm(const Call& c) {
  return c.has("ord") && c.axes().size() == 2 ? MatrixNorm(c) : VectorNorm(c);
}

// PyTorch raises a small norm to `eps` out of the gradient's sight.
Val CosineSimilarity(const Call& c) {
  const Shape shape =
      c.builder().Broadcast(c.self().shape(), c.tensor(1).shape());
  const Dims axis = {c.integer("dim")};
  const auto unit = [&](size_t i) {
    const Val x = c.tensor(i).Expand(shape),
              norm = DifferentiableNorm(x, 2, axis, true);
    return x / (norm + Detached(Clamp(norm, c.arg("eps"), {}) - norm));
  };
  const Val first = unit(0);
  return (first * unit(1)).Sum(axis);
}

Val RootOrZero(const Val& x, double p) {
  const Val zero = Equal(x, 0), safe = Where(zero, 1, x);
  return Where(zero, 0, p == 2 ? Sqrt(safe) : Power(safe, 1 / p));
}

Val Deviation(const Call& c) {
  const Arg correction =
      c.has("unbiased") ? Arg(c.flag("unbiased") ? 1 : 0) : c.arg("correction");
  return RootOrZero(
      c.builder().Result(c.builder().Apply(
          "var", {{c.self(), c.axes()}},
          {{{"correction", correction}, {"keepdim", c.flag("keepdim")}}})),
      2);
}

// Along an axis, the gradient goes to the element whose index is given.
template <bool kLargest>
Arg Extreme(const Call& c) {
  const Val x = c.self();
  if (!c.has("dim") || x.rank() == 0) return {};
  const Val index = x.Call(kLargest ? "argmax" : "argmin", {c.axis(), true}),
            picked = x.Gather(c.axis(), index);
  return c.flag("keepdim") ? picked : picked.Squeeze(c.axis());
}

template <int kAxes>
Val AdaptiveMaxima(const Call& c) {
  constexpr const char* kNames[] = {
      "adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d"};
  const Val indices = c.builder().Result(
      c.self().Apply(kNames[kAxes - 1], {c.arg("output_size")}), 1);
  return c.self()
      .Call("flatten", {-kAxes})
      .Gather(-1, indices.Call("flatten", {-kAxes}))
      .View(indices.shape());
}

// An extreme that leaves out `self` still shares its gradient with an equal
// element of `self`, which then loses that share.
Arg ScatteredExtreme(const Call& c) {
  const std::string_view reduce = c.text("reduce");
  if (c.flag("include_self") || !reduce.starts_with("am")) return {};
  Builder& b = c.builder();
  const auto scattered = [&](const Val& x, const Val& source,
                             std::string_view how, bool include_self) {
    return b.Result(b.Apply("scatter_reduce",
                            {{x, c.arg("dim"), c.arg("index"), source, how}},
                            {{{"include_self", include_self}}}));
  };
  const Val x = c.self(), index = c.tensor("index"),
            y = scattered(x, c.tensor("src"), reduce, false);
  Val source = c.tensor("src");
  for (const int64_t axis : source.AllAxes())
    source = source.Call("narrow", {axis, 0, index.size(axis)});
  const Val won = Equal(source, y.Call("gather", {c.arg("dim"), index})),
            winners = scattered(Zeros(x), won.To(x.dtype()), "sum", true);
  return y * Where(Equal(x, y) & (winners > 0), winners / (winners + 1), 1);
}

// An index that is repeated counts once.
Val FilledSlices(const Call& c) {
  const Val filled = c.builder()
                         .Full(c.self().shape(), 0, DType::kI64)
                         .Call("index_fill", {c.arg("dim"), c.arg("index"), 1});
  return Where(filled > 0, c.arg("value"), c.self());
}

Val Between(const Val& x, const Arg& min, const Arg& max) {
  return Where((x <= min) | (x >= max), 0, x);
}

Arg ClampedByTensors(const Call& c) {
  if (c.arg("min").value() == nullptr && c.arg("max").value() == nullptr)
    return {};
  const Val x = c.self(), min = c.tensor("min"), max = c.tensor("max");
  if (!max) return Where(x >= min, x, min);
  if (!min) return Where(x <= max, x, max);
  return Where((x > max) | (max < min), max,
               Where(x >= min, x, Where(min < max, min, 0)));
}

Val Elu(const Val& x, double alpha, double scale, double input_scale) {
  const Val positive = x > 0;
  return Where(positive, x, Exp(Where(positive, 0, x) * input_scale) * alpha) *
         scale;
}

Val LogSumExp(const Val& x, const Dims& axes, bool keep) {
  const Val peak = Detached(x).Reduce("max", axes, true);
  return Log(Exp(x - Where(IsInf(peak), 0, peak)).Sum(axes, keep));
}

// The angle from the point itself, which has no pole there.
Val Angle(const Call& c) {
  const Val y = c.self(), x = c.tensor(1), y0 = Detached(y), x0 = Detached(x);
  const Val along = x * x0 + y * y0;
  return ((y * x0 - x * y0) / Where(Equal(along, 0), 1, along)).Call("atan");
}

Val Reduced(const Call& c, const Val& losses) {
  const int64_t reduction = c.integer("reduction");
  return reduction == 0 ? losses : losses.Call(reduction == 1 ? "mean" : "sum");
}

Val Huber(const Call& c, double delta) {
  const Val error = c.self() - c.tensor("target");
  return Where(Abs(error) < delta, error * error / 2, Abs(error) * delta);
}

// PyTorch divides by x * (1 - x), but by no less than 1e-12.
Val BinaryCrossEntropy(const Call& c) {
  const Val x = c.self(), target = c.tensor("target");
  const Val saturated = x * (1 - x) < 1e-12, safe = Where(saturated, 0.5, x),
            error = x - Detached(target);
  const Val losses = Where(saturated, error * error * 0.5e12,
                           (target - 1) * Log(1 - safe) - target * Log(safe));
  return Reduced(c, c.has("weight") ? losses * c.tensor("weight") : losses);
}

Val Embedding(const Call& c) {
  if (c.flag("scale_grad_by_freq") || c.flag("sparse"))
    return c.builder().Unsupported("a scaled or a sparse gradient");
  const Val indices = c.tensor("indices"), rows = c.self().Take(0, indices);
  return Where(Equal(indices, c.arg("padding_idx")).Unsqueeze(-1), 0, rows);
}

// Two of Newton's steps from the exact inverse are right to the third
// derivative.
Val Inverse(const Call& c) {
  Val y = Detached(c.self().Call("linalg_inv"));
  for (int step = 0; step < 2; ++step)
    y = 2 * y - MatMul(y, MatMul(c.self(), y));
  return y;
}

Val Determinant(const Call& c) {
  const Val a = c.self();
  const auto row = [&](int i) { return a.Select(-2, i); };
  if (a.size(-1) == 3)
    return (row(0) * row(1).Call("linalg_cross", {row(2)})).Sum({-1});
  if (a.size(-1) != 2)
    return c.builder().Unsupported("its gradient, but for 2 or 3 rows,");
  const Val products = row(0) * row(1).Call("flip", {Dims{-1}});
  return products.Select(-1, 0) - products.Select(-1, 1);
}

struct Form {
  std::string_view name;
  Decomposition formula;
};

constexpr Form kForms[] = {
    {"linalg_vector_norm", VectorNorm},
    {"norm", VectorNorm},
    {"frobenius_norm", VectorNorm},
    {"linalg_matrix_norm", MatrixNorm},
    {"linalg_norm", AnyNorm},
    {"dist",
     [](const Call& c) {
       const Val gap = c.self() - c.tensor(1);
       return DifferentiableNorm(gap, c.real("p"), gap.AllAxes(), false);
     }},
    {"pairwise_distance",
     [](const Call& c) {
       return DifferentiableNorm(c.self() - c.tensor(1) + c.arg("eps"),
                                 c.real("p"), {-1}, c.flag("keepdim"));
     }},
    {"cdist",
     [](const Call& c) {
       return DifferentiableDistance(
           c.self().Unsqueeze(-2) - c.tensor(1).Unsqueeze(-3), c.real("p"));
     }},
    {"pdist",
     [](const Call& c) {
       const Val x = c.self(), pairs = c.builder().Call(
                                   "triu_indices", {x.size(0), x.size(0), 1});
       return DifferentiableDistance(
           x.Take(0, pairs.Select(0, 0)) - x.Take(0, pairs.Select(0, 1)),
           c.real("p"));
     }},
    {"cosine_similarity", CosineSimilarity},
    {"std", Deviation},
    {"std_mean",
     [](const Call& c) {
       return Tuple({Deviation(c), c.self().Mean(c.axes(), c.flag("keepdim"))});
     }},
    {"max", Extreme<true>},
    {"min", Extreme<false>},
    {"adaptive_max_pool1d", AdaptiveMaxima<1>},
    {"adaptive_max_pool2d", AdaptiveMaxima<2>},
    {"adaptive_max_pool3d", AdaptiveMaxima<3>},
    {"scatter_reduce", ScatteredExtreme},
    {"hardtanh",
     [](const Call& c) { return Between(c.self(), c.arg(1), c.arg(2)); }},
    {"relu6", [](const Call& c) { return Between(c.self(), 0, 6); }},
    {"clamp", ClampedByTensors},
    {"clamp_max", ClampedByTensors},
    {"softshrink",
     [](const Call& c) { return c.self().Call("hardshrink", {c.arg(1)}); }},
    {"elu",
     [](const Call& c) {
       return Elu(c.self(), c.real("alpha"), c.real("scale"),
                  c.real("input_scale"));
     }},
    {"celu",
     [](const Call& c) {
       return Elu(c.self(), c.real("alpha"), 1, 1 / c.real("alpha"));
     }},
    {"div",
     [](const Call& c) -> Arg {
       if (!c.has("rounding_mode")) return {};
       return Detached(c.self() / c.tensor("other"));
     }},
    {"fmax",
     [](const Call& c) {
       const Val a = c.self(), b = c.tensor(1);
       return Where((a >= b) | IsNaN(b), a, b);
     }},
    {"fmin",
     [](const Call& c) {
       const Val a = c.self(), b = c.tensor(1);
       return Where((a <= b) | IsNaN(b), a, b);
     }},
    {"index_fill", FilledSlices},
    {"log1p", [](const Call& c) { return Log(c.self() + 1); }},
    {"expm1", [](const Call& c) { return Exp(c.self()); }},
    {"erfc", [](const Call& c) { return -c.self().Call("erf"); }},
    {"logit",
     [](const Call& c) {
       const Val x = c.has("eps")
                         ? Clamp(c.self(), c.real("eps"), 1 - c.real("eps"))
                         : c.self();
       return Log(x) - Log(1 - x);
     }},
    {"sinc",
     [](const Call& c) {
       const Val angle = c.self() * std::numbers::pi, zero = Equal(angle, 0);
       return Where(zero, angle * angle / -6,
                    angle.Call("sin") / Where(zero, 1, angle));
     }},
    {"atan2", Angle},
    {"hypot",
     [](const Call& c) {
       return Sqrt(c.self() * c.self() + c.tensor(1) * c.tensor(1));
     }},
    {"logsumexp",
     [](const Call& c) {
       return LogSumExp(c.self(), c.axes(), c.flag("keepdim"));
     }},
    {"logaddexp",
     [](const Call& c) {
       const Arg pair = c.builder().Apply("broadcast_tensors",
                                          {{Tuple({c.arg(0), c.arg(1)})}});
       return LogSumExp(c.builder().Call("stack", {pair}), {0}, false);
     }},
    {"huber_loss",
     [](const Call& c) { return Reduced(c, Huber(c, c.real("delta"))); }},
    {"smooth_l1_loss",
     [](const Call& c) -> Arg {
       const double beta = c.real("beta");
       return beta == 0 ? Arg() : Reduced(c, Huber(c, beta) / beta);
     }},
    {"binary_cross_entropy", BinaryCrossEntropy},
    {"embedding", Embedding},
    {"inverse", Inverse},
    {"linalg_inv", Inverse},
    {"det", Determinant},
    {"linalg_det", Determinant},
};

}  // namespace

Arg DifferentiableForm(std::string_view name, const Call& call) {
  const auto* form = std::ranges::find(kForms, name, &Form::name);
  return form == std::end(kForms) ? Arg() : form->formula(call);
}

bool IsDifferentiable(std::string_view name) {
  const auto names = absl::StrSplit(kByDecomposition, ' ');
  return std::ranges::count(kForms, name, &Form::name) > 0 ||
         std::find(names.begin(), names.end(), name) != names.end();
}

Val DifferentiableNorm(const Val& x, double p, const Dims& axes, bool keep) {
  if (p == 2) return RootOrZero((x * x).Sum(axes, keep), p);
  if (p == 1) return Abs(x).Sum(axes, keep);
  if (p == 0) return Zeros(x).Sum(axes, keep);
  if (std::isinf(p)) return Abs(x).Reduce(p > 0 ? "max" : "min", axes, keep);
  const Val zero = Equal(x, 0);
  const Val terms =
      Where(zero, p > 0 ? 0 : kInfinity, Power(Abs(Where(zero, 1, x)), p));
  return RootOrZero(terms.Sum(axes, keep), p);
}

Val DifferentiableDistance(const Val& difference, double p) {
  if (!std::isinf(p)) return DifferentiableNorm(difference, p, {-1}, false);
  // Each of equal extremes gets the whole gradient.
  const Val gaps = Abs(difference);
  return Where(Equal(gaps, gaps.Reduce("max", {-1}, true)), gaps, 0).Sum({-1});
}

}  // namespace ferry::ops::gradient
