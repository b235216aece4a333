#ifndef FERRY_CORE_NN_TRANSFORMER_H_
#define FERRY_CORE_NN_TRANSFORMER_H_

// Attention and Transformer layers. They are batch-first: [batch, length,
// width].

#include <cstdint>
#include <string>

#include "ferry/core/nn/containers.h"
#include "ferry/core/nn/layers.h"

namespace ferry::nn {

// As in torch.nn, a bool mask is true where attention may not go, and a float
// mask is added to the scores.
struct Masks {
  Tensor key_padding;  // [batch, keys].
  Tensor attention;    // [queries, keys], or [batch * heads, queries, keys].
  bool causal = false;
};

struct MultiheadAttention : Module {
  MultiheadAttention(int64_t embed_dim, int64_t num_heads, bool bias = true);
  // Gives the output alone, as with need_weights=False.
  Tensor forward(const Tensor& query, const Tensor& key, const Tensor& value,
                 const Masks& masks = {}) const;

  Tensor in_proj_weight, in_proj_bias;
  Child<Linear> out_proj;
  int64_t embed_dim, num_heads;
};

struct TransformerOptions {
  int64_t dim_feedforward = 2048;
  std::string activation = "relu";  // The name of an operator.
  double layer_norm_eps = 1e-5;
  bool norm_first = false;
};

struct TransformerEncoderLayer : Module {
  TransformerEncoderLayer(int64_t d_model, int64_t nhead,
                          TransformerOptions options = {});
  Tensor forward(const Tensor& src, const Masks& masks = {}) const;

  TransformerOptions options;
  Child<MultiheadAttention> self_attn;
  Child<Linear> linear1, linear2;
  Child<LayerNorm> norm1, norm2;
};

struct TransformerDecoderLayer : Module {
  TransformerDecoderLayer(int64_t d_model, int64_t nhead,
                          TransformerOptions options = {});
  Tensor forward(const Tensor& tgt, const Tensor& memory,
                 const Masks& tgt_masks = {},
                 const Masks& memory_masks = {}) const;

  TransformerOptions options;
  Child<MultiheadAttention> self_attn, multihead_attn;
  Child<Linear> linear1, linear2;
  Child<LayerNorm> norm1, norm2, norm3;
};

// A stack of layers, which all take the same arguments after the first.
template <typename Layer>
struct TransformerStack : Module {
  TransformerStack(int64_t num_layers, int64_t d_model, int64_t nhead,
                   const TransformerOptions& options = {})
      : layers(Add("layers",
                   ModuleList<Layer>(num_layers, d_model, nhead, options))) {}

  template <typename... Rest>
  Tensor forward(Tensor x, const Rest&... rest) const {
    for (const Child<Layer>& layer : *layers) x = layer(x, rest...);
    return x;
  }

  Child<ModuleList<Layer>> layers;
};
using TransformerEncoder = TransformerStack<TransformerEncoderLayer>;
using TransformerDecoder = TransformerStack<TransformerDecoderLayer>;

}  // namespace ferry::nn

#endif  // FERRY_CORE_NN_TRANSFORMER_H_
