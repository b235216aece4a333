#include "ferry/core/nn/transformer.h"

#include <functional>
#include <limits>
#include <utility>

namespace ferry::nn {
namespace {

// Joins two masks, of which a bool one is true where attention may not go.
Tensor Merge(const Tensor& a, const Tensor& b, DType dtype) {
  if (!a.defined() || !b.defined()) return a.defined() ? a : b;
  if (a.dtype() == DType::kBool && b.dtype() == DType::kBool) return a | b;
  const auto scores = [&](const Tensor& mask) {
    if (mask.dtype() != DType::kBool) return mask;
    return Where(mask,
                 Full({}, -std::numeric_limits<double>::infinity(), dtype), 0);
  };
  return scores(a) + scores(b);
}

// Adds `step` of `x` to `x`, and normalizes before or after.
Tensor Residual(const Tensor& x, const Child<LayerNorm>& norm, bool norm_first,
                const std::function<Tensor(const Tensor&)>& step) {
  return norm_first ? x + step(norm(x)) : norm(x + step(x));
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t num_heads,
                                       bool bias)
    : in_proj_weight(AddParameter(
          "in_proj_weight", Uniform({3 * embed_dim, embed_dim}, embed_dim))),
      in_proj_bias(AddParameter(
          "in_proj_bias", bias ? Zeros({3 * embed_dim}).clone() : Tensor())),
      out_proj(Add("out_proj", Linear(embed_dim, embed_dim, bias))),
      embed_dim(embed_dim),
      num_heads(num_heads) {}

Tensor MultiheadAttention::forward(const Tensor& query, const Tensor& key,
                                   const Tensor& value,
                                   const Masks& masks) const {
  if (num_heads < 1 || embed_dim % num_heads != 0)
    return Fail("num_heads must divide embed_dim");
  if (query.status().ok() && query.dim() != 3)
    return Fail("the query must be [batch, length, width]");
  const auto heads = [&](const Tensor& x, int64_t part) {
    const auto third = [&](const Tensor& all) {
      return all.defined() ? all.narrow(0, part * embed_dim, embed_dim) : all;
    };
    return x.call("linear", {third(in_proj_weight), third(in_proj_bias)})
        .unflatten(-1, {num_heads, embed_dim / num_heads})
        .transpose(1, 2);
  };
  Tensor mask = masks.attention;
  if (mask.dim() == 3) mask = mask.unflatten(0, {query.size(0), num_heads});
  if (masks.key_padding.defined())
    mask = Merge(mask, masks.key_padding[{Slice(), kNewAxis, kNewAxis}],
                 query.dtype());
  if (masks.causal && mask.defined())
    mask = Merge(mask, Arange(key.size(1)) > Arange(query.size(1)).unsqueeze(1),
                 query.dtype());
  if (mask.dtype() == DType::kBool) mask = ~mask;
  const Tensor queries = heads(query, 0), keys = heads(key, 1),
               values = heads(value, 2);
  const Tensor mixed =
      Attention(queries, keys, values, mask, masks.causal && !mask.defined());
  return out_proj(mixed.transpose(1, 2).flatten(2));
}

TransformerEncoderLayer::TransformerEncoderLayer(int64_t d_model, int64_t nhead,
                                                 TransformerOptions given)
    : options(std::move(given)),
      self_attn(Add("self_attn", MultiheadAttention(d_model, nhead))),
      linear1(Add("linear1", Linear(d_model, options.dim_feedforward))),
      linear2(Add("linear2", Linear(options.dim_feedforward, d_model))),
      norm1(Add("norm1", LayerNorm(d_model, options.layer_norm_eps))),
      norm2(Add("norm2", LayerNorm(d_model, options.layer_norm_eps))) {}

Tensor TransformerEncoderLayer::forward(const Tensor& src,
                                        const Masks& masks) const {
  const Tensor x =
      Residual(src, norm1, options.norm_first,
               [&](const Tensor& y) { return self_attn(y, y, y, masks); });
  return Residual(x, norm2, options.norm_first, [&](const Tensor& y) {
    return linear2(linear1(y).call(options.activation));
  });
}

TransformerDecoderLayer::TransformerDecoderLayer(int64_t d_model, int64_t nhead,
                                                 TransformerOptions given)
    : options(std::move(given)),
      self_attn(Add("self_attn", MultiheadAttention(d_model, nhead))),
      multihead_attn(Add("multihead_attn", MultiheadAttention(d_model, nhead))),
      linear1(Add("linear1", Linear(d_model, options.dim_feedforward))),
      linear2(Add("linear2", Linear(options.dim_feedforward, d_model))),
      norm1(Add("norm1", LayerNorm(d_model, options.layer_norm_eps))),
      norm2(Add("norm2", LayerNorm(d_model, options.layer_norm_eps))),
      norm3(Add("norm3", LayerNorm(d_model, options.layer_norm_eps))) {}

Tensor TransformerDecoderLayer::forward(const Tensor& tgt, const Tensor& memory,
                                        const Masks& tgt_masks,
                                        const Masks& memory_masks) const {
  Tensor x = Residual(tgt, norm1, options.norm_first, [&](const Tensor& y) {
    return self_attn(y, y, y, tgt_masks);
  });
  x = Residual(x, norm2, options.norm_first, [&](const Tensor& y) {
    return multihead_attn(y, memory, memory, memory_masks);
  });
  return Residual(x, norm3, options.norm_first, [&](const Tensor& y) {
    return linear2(linear1(y).call(options.activation));
  });
}

}  // namespace ferry::nn
