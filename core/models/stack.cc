#include "ferry/core/models/stack.h"

#include <string>

namespace ferry::models {

TransformerLayer::TransformerLayer(const Scope& scope, const LayerSpec& spec,
                                   const StackSpec& stack)
    : spec_(spec),
      attention_((scope / spec.attention.name)
                     .Make<AttentionBlock>(spec.attention, stack)),
      feed_forward_((scope / spec.feed_forward.name)
                        .Make<FeedForward>(spec.feed_forward, stack)),
      attention_norms_(scope, spec.attention_norms, stack),
      cross_attention_norms_(scope, spec.cross_attention_norms, stack),
      feed_forward_norms_(scope, spec.feed_forward_norms, stack) {
  if (const auto& cross = spec.cross_attention)
    cross_attention_ =
        (scope / cross->name).Make<AttentionBlock>(*cross, stack);
}

Tensor TransformerLayer::forward(const Tensor& x, Positions& positions,
                                 const Encoded& encoded,
                                 LayerCache& cache) const {
  Tensor sum = x;
  const auto add = [&](const Branch& norms, const auto& branch) {
    const Tensor result =
        norms.output(branch(norms.input(spec_.parallel ? x : sum)));
    sum = norms.sum(
        sum + (spec_.branch_scale != 1 ? result * spec_.branch_scale : result));
  };
  add(attention_norms_,
      [&](const Tensor& y) { return attention_(y, positions, cache.self); });
  if (cross_attention_) {
    add(cross_attention_norms_, [&](const Tensor& y) {
      return cross_attention_(y, encoded.uncached_states, encoded.bias,
                              cache.cross);
    });
  }
  add(feed_forward_norms_, feed_forward_);
  return sum;
}

TransformerStack::TransformerStack(const Scope& root, const StackSpec& spec)
    : spec_(spec),
      embedder_(root, spec),
      final_norm_(root, spec.final_norm, spec) {
  if (const auto& bias = spec.relative_bias)
    relative_bias_ = root.weights().Take(
        bias->buckets.names,
        {bias->buckets.rows, spec.layers[0].attention.heads});
  for (size_t i = 0; i < spec.layers.size() && root.weights().ok(); ++i)
    layers_.push_back((root / spec.layers_name / std::to_string(i))
                          .Make<TransformerLayer>(spec.layers[i], spec));
}

Tensor TransformerStack::operator()(const StackInputs& inputs,
                                    std::vector<LayerCache>& cache) const {
  Positions::Tokens tokens = {.length = inputs.input.size(1),
                              .mask = inputs.mask,
                              .ids = inputs.positions};
  if (!cache.empty()) tokens.past = cache[0].self.keys.size(2);
  if (!tokens.ids.defined())
    tokens.ids = (Arange(tokens.length) + tokens.past.value_or(0)).unsqueeze(0);
  TransformerLayer::Encoded encoded = {inputs.encoder_states,
                                       PaddingBias(inputs.encoder_mask)};
  // The first step projects all of the encoder's states, and later ones none.
  if (!cache.empty() && inputs.encoder_states.defined()) {
    const SymInt cached = cache[0].cross.keys.size(2),
                 all = inputs.encoder_states.size(1);
    Require(cached <= all);
    encoded.uncached_states =
        inputs.encoder_states.narrow(1, cached, all - cached);
  }
  Tensor x = embedder_(inputs.input, tokens.ids, inputs.token_types);
  Positions positions(spec_, std::move(tokens), relative_bias_);
  cache.resize(layers_.size());
  for (size_t i = 0; i < layers_.size(); ++i)
    x = layers_[i](x, positions, encoded, cache[i]);
  return final_norm_(x);
}

Tensor TransformerStack::operator()(const StackInputs& inputs) const {
  std::vector<LayerCache> none;
  return (*this)(inputs, none);
}

}  // namespace ferry::models
