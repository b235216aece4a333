// Scaled dot-product attention, and the fused layers made of it.

#include "ferry/core/ops/aten/attention.h"

#include <optional>
#include <string>
#include <utility>

#include "ferry/core/ops/families.h"

namespace ferry::ops {

Val ForEachQueryHead(const Val& x, const Val& query) {
  if (x.size(-3) == query.size(-3)) return x;
  return x.Call("repeat_interleave",
                {FloorDiv(query.size(-3), x.size(-3)), -3});
}

Val ScaledScores(const Val& query, const Val& key, const Arg& scale) {
  Builder& b = query.builder();
  const Val factor = scale.is_none()
                         ? b.Tensor(query.size(-1), query.dtype()).Call("rsqrt")
                         : b.Tensor(scale, query.dtype());
  return MatMul(query * factor, key.Transpose(-1, -2));
}

namespace {

Val CausalMask(const Val& query, const Val& key) {
  return query.builder()
      .Full({query.size(-2), key.size(-2)}, -kInfinity, query.dtype())
      .Call("triu", {1});
}

Val Attention(const Call& c, bool grouped) {
  Builder& b = c.builder();
  Val query = c.self(), key = c.tensor("key"), value = c.tensor("value");
  const DType dtype = query.dtype();
  for (const Val& x : {key, value}) {
    if (grouped && x.size(-3) != query.size(-3))
      b.Require(Gt(x.size(-3), 0) && Eq(Mod(query.size(-3), x.size(-3)), 0),
                "the key heads do not divide the query heads");
  }
  std::optional<int64_t> groups =
      grouped ? FloorDiv(query.size(-3), key.size(-3)).AsInt() : 1;
  if (!groups || (grouped && (key.rank() < 3 || value.rank() < 3 ||
                              key.size(-3) != value.size(-3)))) {
    key = ForEachQueryHead(key, query);
    value = ForEachQueryHead(value, query);
    groups = 1;
  }
  Arg scale = c.arg("scale");
  if (!scale.is_none()) {
    if (!scale.AsDouble()) query = query * b.Tensor(scale, dtype);
    scale = scale.AsDouble().value_or(1);
  }
  Val mask = c.tensor("attn_mask");
  bool causal = c.flag("is_causal");
  if (mask) {
    if (mask.dtype() == DType::kBool) mask = Where(mask, 0.0, -kInfinity);
    mask = mask.To(dtype).Call("atleast_2d");
    if (std::exchange(causal, false)) mask = mask + CausalMask(query, key);
  }
  const auto attend = [&](const Val& values) {
    return query.Call("ferry::attention",
                      {key, values, mask, causal, scale, *groups});
  };
  Val output;
  if (c.real("dropout_p") == 0) {
    output = attend(value);
  } else {
    // Attending to an identity matrix gives the weights.
    const Val identity =
        b.Call("eye", {key.size(-2)})
            .To(dtype)
            .Expand(WithSize(value.shape(), value.rank() - 1, key.size(-2)));
    output =
        MatMul(attend(identity).Call("dropout", {c.arg("dropout_p"), true}),
               *groups == 1 ? value : ForEachQueryHead(value, query));
  }
  // A query that may see no key gives zeros, where softmax gives NaN.
  return mask ? Where((~Equal(mask, -kInfinity)).Any({-1}, true), output, 0)
              : output;
}

// Attention written out, with its weights. Even a bool mask is added.
Arg MathAttention(const Call& c) {
  Builder& b = c.builder();
  if (c.has("dropout_mask")) b.Unsupported("a given dropout mask");
  const Val query = c.self().Widened();
  Val key = c.tensor("key").Widened(), value = c.tensor("value").Widened();
  if (c.flag("enable_gqa")) {
    key = ForEachQueryHead(key, query);
    value = ForEachQueryHead(value, query);
  }
  Val scores = ScaledScores(query, key, c.arg("scale"));
  if (c.has("attn_mask"))
    scores = scores + c.tensor("attn_mask").To(query.dtype());
  if (c.flag("is_causal")) scores = scores + CausalMask(query, key);
  const Val shares = scores.Call("_safe_softmax", {-1})
                         .Call("dropout", {c.arg("dropout_p"), true});
  return Tuple({MatMul(shares, value).To(c.self().dtype()),
                shares.To(c.self().dtype())});
}

// What a fused kernel keeps for the backward pass; 0 if a query sees no key.
Val LogSumOfScores(const Call& c) {
  const Val query = c.self().Widened(),
            key = ForEachQueryHead(c.tensor("key").Widened(), query);
  Val scores = ScaledScores(query, key, c.arg("scale"));
  if (c.has("attn_mask")) scores = scores + c.tensor("attn_mask");
  if (c.flag("is_causal")) scores = scores + CausalMask(query, key);
  const Val sums = scores.Call("logsumexp", {Dims{-1}});
  return Where(Equal(sums, -kInfinity), 0, sums);
}

// [batch, position, width] as [batch, head, position, size].
Val ByHead(const Val& x, const Expr& heads) {
  return x.Call("unflatten", {-1, Shape{heads, FloorDiv(x.size(-1), heads)}})
      .Transpose(1, 2);
}

// With the weights of each head. True in the mask hides a key; a mask of type 1
// is [batch, key].
std::pair<Val, Val> MultiHead(const Call& c, const std::vector<Val>& inputs,
                              const Expr& heads) {
  const std::vector<Val> weights = c.tensor("qkv_weight").Chunks(0, 3),
                         biases = c.tensor("qkv_bias").Chunks(0, 3);
  Val projected[3];
  for (int i = 0; i < 3; ++i)
    projected[i] =
        ByHead(inputs[i].Call("linear", {weights[i], biases[i]}), heads);
  const auto& [query, key, value] = projected;
  Val scores = MatMul(
      query * c.builder().Tensor(query.size(-1), query.dtype()).Call("rsqrt"),
      key.Transpose(2, 3));
  if (c.has("mask")) {
    const Val hidden = c.tensor("mask").To(DType::kBool);
    scores = Where(
        c.integer("mask_type") == 1 ? hidden.Unsqueeze(1).Unsqueeze(1) : hidden,
        -kInfinity, scores);
  }
  const Val shares = scores.Call("softmax", {-1});
  return {MatMul(shares, value)
              .Transpose(1, 2)
              .Call("flatten", {2})
              .Call("linear", {c.arg("proj_weight"), c.arg("proj_bias")}),
          shares};
}

Arg MultiHeadAttention(const Call& c) {
  const auto [output, shares] =
      MultiHead(c, {c.tensor(0), c.tensor(1), c.tensor(2)}, c.size("num_head"));
  if (!c.flag("need_weights")) return Tuple({output, {}});
  return Tuple(
      {output, c.flag("average_attn_weights") ? shares.Mean({1}) : shares});
}

Val EncoderLayer(const Call& c) {
  const auto residual = [&](const Val& x, const std::string& n,
                            const auto& block) {
    const auto norm = [&](const Val& y) {
      return y.Call("layer_norm",
                    {Shape{c.size("embed_dim")}, c.arg("norm_weight_" + n),
                     c.arg("norm_bias_" + n), c.arg("eps")});
    };
    return c.flag("norm_first") ? x + block(norm(x)) : norm(x + block(x));
  };
  const Val attended = residual(c.self(), "1", [&](const Val& x) {
    return MultiHead(c, {x, x, x}, c.size("num_heads")).first;
  });
  return residual(attended, "2", [&](const Val& x) {
    return x.Call("linear", {c.arg("ffn_weight_1"), c.arg("ffn_bias_1")})
        .Call(c.flag("use_gelu") ? "gelu" : "relu")
        .Call("linear", {c.arg("ffn_weight_2"), c.arg("ffn_bias_2")});
  });
}

constexpr OpDef kAttentionOps[] = {
    Composite(
        "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, "
        "Tensor? attn_mask=None, float dropout_p=0.0, bool is_causal=False, "
        "*, float? scale=None, bool enable_gqa=False)",
        "f32[1,2,2], f32[1,3,2], f32[1,3,1], bool[2,3]{1,0,1,0,0,0}; "
        "f32[1,4,2,2], f32[1,2,3,2], f32[1,2,3,2], None, 0.0, True, "
        "enable_gqa=True; f32[2,2], f32[2,2], f32[2,2], f32[2,2], scale=0.3; "
        "f32[2,2,3,2], f32[2,2,4,2], f32[2,2,4,3], "
        "bool[2,1,1,4]{1,0,1,1,0,0,0,0}; "
        "f16[1,2,2,4], f16[1,2,3,4], f16[1,2,3,4], f16[2,3]; "
        "f64[2,1,2,2], f64[1,2,3,2], f64[3,2]; "
        "f32[1,2,2,2], f32[1,1,2,2], f32[1,1,2,2], None, 1.0, enable_gqa=True",
        [](const Call& c) { return Attention(c, c.flag("enable_gqa")); }),
    Composite("_scaled_dot_product_attention_math(Tensor query, Tensor key, "
              "Tensor value, Tensor? attn_mask=None, float dropout_p=0.0, "
              "bool is_causal=False, Tensor? dropout_mask=None, *, "
              "float? scale=None, bool enable_gqa=False)",
              "f32[1,2,2], f32[1,3,2], f32[1,3,1], bool[2,3]{1,0,1,0,0,0}; "
              "f32[1,2,2,2], f32[1,1,3,2], f32[1,1,3,2], None, 0.0, True, "
              "scale=0.3, enable_gqa=True",
              MathAttention),
    Composite(
        "_scaled_dot_product_flash_attention_for_cpu(Tensor query, "
        "Tensor key, Tensor value, float dropout_p=0.0, bool is_causal=False, "
        "*, Tensor? attn_mask=None, float? scale=None)",
        "f32[1,1,2,2], f32[1,1,3,2], f32[1,1,3,2]",
        [](const Call& c) {
          return Tuple({Attention(c, true), LogSumOfScores(c)});
        }),
    Composite("_native_multi_head_attention(Tensor query, Tensor key, "
              "Tensor value, int embed_dim, int num_head, Tensor qkv_weight, "
              "Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, "
              "Tensor? mask=None, bool need_weights=True, "
              "bool average_attn_weights=True, int? mask_type=None)",
              "f32[2,3,4], f32[2,3,4], f32[2,3,4], 4, 2, f32[12,4], f32[12], "
              "f32[4,4], f32[4], bool[2,3]{0,0,1,0,1,0}, True, True, 1",
              MultiHeadAttention),
    Composite("_transformer_encoder_layer_fwd(Tensor src, int embed_dim, "
              "int num_heads, Tensor qkv_weight, Tensor qkv_bias, "
              "Tensor proj_weight, Tensor proj_bias, bool use_gelu, "
              "bool norm_first, float eps, Tensor norm_weight_1, "
              "Tensor norm_bias_1, Tensor norm_weight_2, Tensor norm_bias_2, "
              "Tensor ffn_weight_1, Tensor ffn_bias_1, Tensor ffn_weight_2, "
              "Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None)",
              "f32[1,2,4], 4, 2, f32[12,4], f32[12], f32[4,4], f32[4], True, "
              "False, 1e-5, f32[4], f32[4], f32[4], f32[4], f32[3,4], f32[3], "
              "f32[4,3], f32[4], bool[2,2]{0,1,0,0}, 0",
              EncoderLayer),
};

}  // namespace

std::span<const OpDef> AttentionOps() { return kAttentionOps; }

}  // namespace ferry::ops
