// The backward operators of layers. Their first argument is the gradient of
// the result, and most differentiate the forward operator.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/ops/families.h"
#include "ferry/core/ops/gradient/pullback.h"

namespace ferry::ops {
namespace {

using gradient::Pullback;
using gradient::Transposed;
using gradient::Vals;

bool IsWanted(const Call& c, size_t index) {
  const std::span<const Arg> mask = c.arg("output_mask").items();
  return !c.has("output_mask") ||
         (index < mask.size() && mask[index].AsInt() != 0);
}

// The gradients of those `operands` that the mask asks for, and None for the
// others.
Arg MaskedPullback(const Call& c, const Vals& operands,
                   absl::FunctionRef<Val(const Vals&)> forward) {
  Vals all = operands, inputs;
  std::vector<size_t> places;
  for (size_t i = 0; i < all.size(); ++i) {
    all[i] = all[i].Widened();
    if (!all[i] || !IsWanted(c, i)) continue;
    places.push_back(i);
    inputs.push_back(all[i]);
  }
  const Vals gradients =
      Pullback(inputs, Vals{c.self()}, [&](const Vals& own) -> Arg {
        for (size_t i = 0; i < own.size(); ++i) all[places[i]] = own[i];
        return forward(all);
      });
  std::vector<Arg> results(all.size());
  for (size_t i = 0; i < places.size(); ++i)
    results[places[i]] = gradients[i].To(operands[places[i]].dtype());
  return results;
}

Shape ShapeOfSelf(const Call& c) { return c.tensor("self").shape(); }

Arg ConvolutionBackward(const Call& c) {
  c.builder().Require(Gt(c.tensor("weight").size(0), 0), "the weight is empty");
  const Val bias = gradient::Zeros(c.self(), {c.self().size(1)});
  return MaskedPullback(
      c, {c.tensor("input"), c.tensor("weight"), bias}, [&](const Vals& in) {
        return in[0].Call(
            "convolution",
            {in[1], in[2], c.arg("stride"), c.arg("padding"), c.arg("dilation"),
             c.arg("transposed"), c.arg("output_padding"), c.arg("groups")});
      });
}

// The results of a norm's backward operator. `sum` reduces a tensor with the
// input's shape to that of the weight.
Arg NormResults(const Call& c, const Val& of_input, const Val& normalized,
                absl::FunctionRef<Val(const Val&)> sum) {
  const Val g = c.self().Widened();
  const DType dtype = c.tensor(c.has("weight") ? "weight" : "input").dtype();
  return Tuple({IsWanted(c, 0) ? Arg(of_input.To(c.self().dtype())) : Arg(),
                IsWanted(c, 1) ? Arg(sum(g * normalized).To(dtype)) : Arg(),
                IsWanted(c, 2) ? Arg(sum(g).To(dtype)) : Arg()});
}

Val TimesWeight(const Call& c, int64_t later_axes) {
  const Val g = c.self().Widened();
  return c.has("weight") ? g * c.tensor("weight").WithTrailingAxes(later_axes)
                         : g;
}

Dims AllButChannels(const Val& x) {
  Dims axes = x.AllAxes();
  std::erase(axes, 1);
  return axes;
}

Val SumByChannel(const Val& x) { return x.Sum(AllButChannels(x)); }

Arg LayerNormBackward(const Call& c) {
  const Val x = c.tensor("input").Widened();
  const int64_t first = x.rank() - std::ssize(c.sizes("normalized_shape"));
  const Shape kept =
      Joined(SubShape(x.shape(), 0, first), Shape(x.rank() - first, 1));
  const Val scale = c.tensor("rstd").View(kept),
            normalized = (x - c.tensor("mean").View(kept)) * scale;
  return NormResults(
      c,
      gradient::ThroughNormalization(TimesWeight(c, 0), normalized, scale,
                                     AxisRange(first, x.rank())),
      normalized, [&](const Val& all) { return all.Sum(AxisRange(0, first)); });
}

Arg BatchNormBackward(const Call& c) {
  const Val x = c.tensor("input").Widened();
  const bool training = c.flag("train");
  const auto statistic = [&](const char* saved, const char* running) {
    const char* name = training ? saved : running;
    return c.builder()
        .Result(c.arg(name))
        .Widened()
        .WithTrailingAxes(x.rank() - 2);
  };
  Val scale = statistic("save_invstd", "running_var");
  if (!training) scale = (scale + c.arg("eps")).Call("rsqrt");
  const Val normalized = (x - statistic("save_mean", "running_mean")) * scale,
            g = TimesWeight(c, x.rank() - 2);
  return NormResults(c,
                     training ? gradient::ThroughNormalization(
                                    g, normalized, scale, AllButChannels(x))
                              : g * scale,
                     normalized, SumByChannel);
}

Arg GroupNormBackward(const Call& c) {
  const Val x = c.tensor("input").Widened();
  const Expr groups = c.size("group");
  const Shape kept = {c.size("N"), groups, 1},
              grouped = WithSize(kept, 2,
                                 FloorDiv(c.size("C"), groups) * c.size("HxW"));
  const Val scale = c.tensor("rstd").View(kept),
            normalized =
                (x.View(grouped) - c.tensor("mean").View(kept)) * scale;
  const Val of_input = gradient::ThroughNormalization(
      TimesWeight(c, x.rank() - 2).View(grouped), normalized, scale, {2});
  return NormResults(c, of_input.View(x.shape()), normalized.View(x.shape()),
                     SumByChannel);
}

Arg WeightNormBackward(const Call& c) {
  return MaskedPullback(
      c, {c.tensor("saved_v"), c.tensor("saved_g")}, [&](const Vals& in) {
        return in[0].Call("_weight_norm", {in[1], c.arg("dim")});
      });
}

template <int kAxes>
Val MaxPoolBackward(const Call& c) {
  return gradient::ThroughMaxPool(c.self(), c.tensor("self"),
                                  c.tensor("indices"), kAxes);
}

template <int kAxes>
Val AvgPoolBackward(const Call& c) {
  return Transposed(c, ShapeOfSelf(c), absl::StrCat("avg_pool", kAxes, "d"),
                    {c.arg("kernel_size"), c.arg("stride"), c.arg("padding"),
                     c.arg("ceil_mode"), c.arg("count_include_pad"),
                     c.arg("divisor_override")});
}

template <int kAxes>
Val AdaptiveAvgPoolBackward(const Call& c) {
  for (int axis = -kAxes; axis < 0; ++axis)
    c.builder().Require(Gt(c.self().size(axis), 0), "an axis is empty");
  return Transposed(c, ShapeOfSelf(c),
                    absl::StrCat("adaptive_avg_pool", kAxes, "d"),
                    {SubShape(c.self().shape(), c.self().rank() - kAxes)});
}

Val UpsampleBackward(const Call& c, std::string_view op) {
  std::vector<NamedArg> keywords;
  for (const char* name :
       {"align_corners", "scales", "scales_d", "scales_h", "scales_w"}) {
    if (c.has(name)) keywords.push_back({name, c.arg(name)});
  }
  return Transposed(c, c.sizes("input_size"), op, {c.arg("output_size")},
                    keywords);
}

Arg GridSampleBackward(const Call& c) {
  return MaskedPullback(
      c, {c.tensor("input"), c.tensor("grid")}, [&](const Vals& in) {
        return in[0].Call("grid_sampler",
                          {in[1], c.arg("interpolation_mode"),
                           c.arg("padding_mode"), c.arg("align_corners")});
      });
}

Arg AttentionBackward(const Call& c) {
  if (c.real("dropout_p") != 0) return c.builder().Unsupported("dropout");
  return MaskedPullback(
      c, {c.tensor("query"), c.tensor("key"), c.tensor("value")},
      [&](const Vals& in) {
        return c.builder().Result(c.builder().Apply(
            "scaled_dot_product_attention",
            {{in[0], in[1], in[2], c.arg("attn_mask"), 0.0,
              c.arg("is_causal")}},
            {{{"scale", c.arg("scale")}, {"enable_gqa", true}}}));
      });
}

Val EmbeddingBackward(const Call& c) {
  if (c.flag("sparse")) return c.builder().Unsupported("a sparse gradient");
  const Val ids = c.tensor("indices").Flatten().To(DType::kI64);
  const Expr rows = c.size("num_weights"), width = c.self().size(-1);
  Val g = c.self().Widened().View({ids.size(0), width});
  if (c.flag("scale_grad_by_freq")) {
    const Val uses = gradient::Zeros(g, {rows}).Scatter(
        0, ids, c.builder().Full(ids.shape(), 1, g.dtype()), "add");
    g = g / uses.Take(0, ids).Unsqueeze(1);
  }
  g = Where(Equal(ids, c.arg("padding_idx")).Unsqueeze(1), 0, g);
  return gradient::Zeros(g, {rows, width})
      .Call("index_add", {0, ids, g})
      .To(c.self().dtype());
}

#define FERRY_UPSAMPLE_BACKWARD(names, forward, align, samples) \
  Composite(names                                               \
            "(Tensor grad_output, int[] output_size, "          \
            "int[] input_size, " align                          \
            "*, float? scales=None, float? scales_d=None, "     \
            "float? scales_h=None, float? scales_w=None)",      \
            samples,                                            \
            [](const Call& c) { return UpsampleBackward(c, forward); })

constexpr OpDef kLayerBackwardOps[] = {
    Composite(
        "convolution_backward(Tensor grad_output, Tensor input, Tensor weight, "
        "int[]? bias_sizes, int[] stride, int[] padding, int[] dilation, "
        "bool transposed, int[] output_padding, int groups, bool[] "
        "output_mask)",
        "f32[2,4,3], f32[2,2,6], f32[4,1,3], [4], [2], [1], [1], False, [0], "
        "2, [True,True,True]; "
        "f32[1,1,2,2], f32[1,2,3,4], f32[1,2,2,2], [1], [1,1], [0,0], [1,2], "
        "False, [0,0], 1, [True,True,True]; "
        "f32[1,4,6], f32[1,2,3], f32[2,2,3], [4], [2], [1], [1], True, [1], 2, "
        "[True,True,True]",
        ConvolutionBackward),
    Composite("native_layer_norm_backward(Tensor grad_out, Tensor input, "
              "int[] normalized_shape, Tensor mean, Tensor rstd, "
              "Tensor? weight, Tensor? bias, bool[] output_mask)",
              "f32[2,3], f32[2,3], [3], f32[2,1], f32[2,1], f32[3], f32[3], "
              "[True,True,True]",
              LayerNormBackward),
    Composite("native_batch_norm_backward(Tensor grad_out, Tensor input, "
              "Tensor? weight, Tensor? running_mean, Tensor? running_var, "
              "Tensor? save_mean, Tensor? save_invstd, bool train, float eps, "
              "bool[] output_mask)",
              "f32[3,2,2], f32[3,2,2], f32[2], None, None, f32[2], f32[2], "
              "True, 1e-5, [True,True,True]; "
              "f32[3,2], f32[3,2], f32[2], f32[2], f32[2]{0.5,2}, None, None, "
              "False, 0.5, [True,True,True]",
              BatchNormBackward),
    Composite("native_group_norm_backward(Tensor grad_out, Tensor input, "
              "Tensor mean, Tensor rstd, Tensor? weight, int N, int C, "
              "int HxW, int group, bool[] output_mask)",
              "f32[1,4,3], f32[1,4,3], f32[1,2], f32[1,2], f32[4], 1, 4, 3, 2, "
              "[True,True,True]",
              GroupNormBackward),
    Composite("_weight_norm_interface_backward|"
              "_weight_norm_differentiable_backward(Tensor grad_w, "
              "Tensor saved_v, Tensor saved_g, Tensor saved_norms, int dim)",
              "f32[2,2], f32[2,2]{3,4,0,2}, f32[2,1], f32[2,1]{5,2}, 0",
              WeightNormBackward),
    Composite("max_pool3d_with_indices_backward(Tensor grad_output, "
              "Tensor self, int[3] kernel_size, int[3] stride, int[3] padding, "
              "int[3] dilation, bool ceil_mode, Tensor indices)",
              "f32[1,1,1,2], f32[1,2,2,3], [2,2,2], [1,1,1], [0,0,0], [1,1,1], "
              "False, i64[1,1,1,2]{4,4}",
              MaxPoolBackward<3>),
    Composite("adaptive_max_pool2d_backward(Tensor grad_output, Tensor self, "
              "Tensor indices)",
              "f32[1,1,2], f32[1,2,3], i64[1,1,2]{4,4}", MaxPoolBackward<2>),
    Composite("adaptive_max_pool3d_backward(Tensor grad_output, Tensor self, "
              "Tensor indices)",
              "f32[1,1,1,2], f32[1,2,2,3], i64[1,1,1,2]{4,11}",
              MaxPoolBackward<3>),
    Composite("fractional_max_pool2d_backward(Tensor grad_output, Tensor self, "
              "int[2] kernel_size, int[2] output_size, Tensor indices)",
              "f32[1,1,2], f32[1,2,3], [2,2], [1,2], i64[1,1,2]{4,4}",
              MaxPoolBackward<2>),
    Composite("fractional_max_pool3d_backward(Tensor grad_output, Tensor self, "
              "int[3] kernel_size, int[3] output_size, Tensor indices)",
              "f32[1,1,1,2], f32[1,3,3,4], [2,2,2], [1,1,2], i64[1,1,1,2]{4,6}",
              MaxPoolBackward<3>),
    Composite("avg_pool2d_backward(Tensor grad_output, Tensor self, "
              "int[2] kernel_size, int[2] stride, int[2] padding, "
              "bool ceil_mode, bool count_include_pad, int? divisor_override)",
              "f32[1,2,3,3], f32[1,2,4,5], [2,3], [2,2], [1,1], False, False, "
              "None; f32[1,3,3], f32[1,4,4], [3,3], [2,2], [1,1], True, True, "
              "None",
              AvgPoolBackward<2>),
    Composite(
        "avg_pool3d_backward(Tensor grad_output, Tensor self, "
        "int[3] kernel_size, int[3] stride, int[3] padding, "
        "bool ceil_mode, bool count_include_pad, int? divisor_override)",
        "f32[1,1,1,2], f32[1,2,3,4], [2,2,2], [], [0,0,0], False, True, 3",
        AvgPoolBackward<3>),
    Composite("_adaptive_avg_pool2d_backward(Tensor grad_output, Tensor self)",
              "f32[1,3,2], f32[1,5,4]", AdaptiveAvgPoolBackward<2>),
    Composite("_adaptive_avg_pool3d_backward(Tensor grad_output, Tensor self)",
              "f32[1,1,2,2], f32[1,4,3,3]", AdaptiveAvgPoolBackward<3>),
    FERRY_UPSAMPLE_BACKWARD(
        "upsample_nearest1d_backward|upsample_nearest2d_backward|"
        "upsample_nearest3d_backward",
        "upsample_nearest1d", "",
        "f32[1,1,7], [7], [1,1,3], scales=2.5; "
        "upsample_nearest2d_backward: f32[1,1,4,6], [4,6], [1,1,2,2]"),
    FERRY_UPSAMPLE_BACKWARD("_upsample_nearest_exact1d_backward|"
                            "_upsample_nearest_exact2d_backward|"
                            "_upsample_nearest_exact3d_backward",
                            "_upsample_nearest_exact1d", "",
                            "f32[1,1,3], [3], [1,1,5]"),
    FERRY_UPSAMPLE_BACKWARD(
        "upsample_linear1d_backward|upsample_bilinear2d_backward|"
        "upsample_trilinear3d_backward",
        "upsample_linear1d", "bool align_corners, ",
        "f32[1,2,5], [5], [1,2,3], True; upsample_bilinear2d_backward: "
        "f32[1,1,2,6], [2,6], [1,1,5,3], False, scales_h=0.5, scales_w=2.0"),
    FERRY_UPSAMPLE_BACKWARD("upsample_bicubic2d_backward", "upsample_bicubic2d",
                            "bool align_corners, ",
                            "f32[1,1,4,3], [4,3], [1,1,3,4], False"),
    FERRY_UPSAMPLE_BACKWARD("_upsample_bilinear2d_aa_backward",
                            "_upsample_bilinear2d_aa", "bool align_corners, ",
                            "f32[1,1,2,4], [2,4], [1,1,7,3], False"),
    FERRY_UPSAMPLE_BACKWARD("_upsample_bicubic2d_aa_backward",
                            "_upsample_bicubic2d_aa", "bool align_corners, ",
                            "f32[1,1,2,4], [2,4], [1,1,7,3], False"),
    Composite(
        "grid_sampler_2d_backward|grid_sampler_3d_backward("
        "Tensor grad_output, Tensor input, Tensor grid, "
        "int interpolation_mode, int padding_mode, bool align_corners, "
        "bool[] output_mask)",
        "f32[1,2,1,3], f32[1,2,4,4], "
        "f32[1,1,3,2]{0.1,-0.3,0.9,1.1,-0.6,0.4}, 0, 0, False, "
        "[True,True]; f32[1,1,1,3], f32[1,1,4,4], "
        "f32[1,1,3,2]{0.1,-0.3,0.9,1.4,-1.6,0.4}, 0, 2, True, [True,True]",
        GridSampleBackward),
    Composite("reflection_pad1d_backward|reflection_pad2d_backward|"
              "reflection_pad3d_backward(Tensor grad_output, Tensor self, "
              "int[] padding)",
              "f32[2,6], f32[2,3], [1,2]",
              [](const Call& c) {
                return Transposed(c, ShapeOfSelf(c), "reflection_pad1d",
                                  {c.arg("padding")});
              }),
    Composite("replication_pad1d_backward|replication_pad2d_backward|"
              "replication_pad3d_backward(Tensor grad_output, Tensor self, "
              "int[] padding)",
              "replication_pad2d_backward: f32[1,4,3], f32[1,2,2], [1,0,0,2]",
              [](const Call& c) {
                return Transposed(c, ShapeOfSelf(c), "replication_pad1d",
                                  {c.arg("padding")});
              }),
    // The forward pass is computed again, so its results are not read.
    Composite("_scaled_dot_product_flash_attention_for_cpu_backward("
              "Tensor grad_out, Tensor query, Tensor key, Tensor value, "
              "Tensor out, Tensor logsumexp, float dropout_p, bool is_causal, "
              "*, Tensor? attn_mask=None, float? scale=None)",
              "f32[1,1,1,1], f32[1,1,1,1]{1}, f32[1,1,2,1]{0,1}, "
              "f32[1,1,2,1]{0,2}, f32[1,1,1,1]{1.4621172}, "
              "f32[1,1,1]{1.3132617}, 0.0, False",
              AttentionBackward),
    Composite("embedding_dense_backward(Tensor grad_output, Tensor indices, "
              "int num_weights, int padding_idx, bool scale_grad_by_freq)",
              "f32[1,4,2], i64[1,4]{2,0,2,1}, 3, 1, True", EmbeddingBackward),
    Composite("embedding_backward(Tensor grad, Tensor indices, "
              "int num_weights, int padding_idx, bool scale_grad_by_freq, "
              "bool sparse)",
              "f32[3,2], i64[3]{2,0,2}, 4, -1, False, False",
              EmbeddingBackward),
};
#undef FERRY_UPSAMPLE_BACKWARD

}  // namespace

std::span<const OpDef> LayerBackwardOps() { return kLayerBackwardOps; }

}  // namespace ferry::ops
