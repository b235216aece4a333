#include "ferry/core/models/attention.h"

#include <cmath>

namespace ferry::models {

AttentionBlock::AttentionBlock(const Scope& scope, const AttentionSpec& spec,
                               const StackSpec& stack)
    : spec_(spec) {
  const int64_t queries = spec.heads * spec.head_size,
                keys = spec.key_heads * spec.head_size;
  const auto projection = [&](const std::string& name, int64_t size,
                              bool bias) {
    return (scope / name)
        .Linear(stack.width, size, bias, stack.stores_inputs_first);
  };
  if (spec.packing == AttentionSpec::Packing::kSeparate) {
    query_ = projection(spec.query, queries, spec.bias);
    key_ = projection(spec.key, keys, spec.key_bias);
    value_ = projection(spec.value, keys, spec.bias);
  } else {
    query_ = projection(spec.query,
                        (spec.heads + 2 * spec.key_heads) * spec.head_size,
                        spec.bias);
  }
  output_ = (scope / spec.output)
                .Linear(queries, stack.width, spec.output_bias,
                        stack.stores_inputs_first);
  if (spec.normed == AttentionSpec::Normed::kNothing) return;
  const bool each = spec.normed == AttentionSpec::Normed::kEachHead;
  query_norm_ = (scope / "q_norm")
                    .Make<Norm>(stack.norm, each ? spec.head_size : queries);
  key_norm_ =
      (scope / "k_norm").Make<Norm>(stack.norm, each ? spec.head_size : keys);
}

Tensors AttentionBlock::Project(const Tensor& x, const Tensor& source) const {
  const int64_t size = spec_.head_size,
                heads[] = {spec_.heads, spec_.key_heads, spec_.key_heads};
  if (spec_.packing == AttentionSpec::Packing::kByHead)
    return query_(x)
        .unflatten(-1, {spec_.heads, 3 * size})
        .transpose(1, 2)
        .split({size, size, size}, -1);
  Tensors parts =
      spec_.packing == AttentionSpec::Packing::kStacked
          ? query_(x).split({heads[0] * size, heads[1] * size, heads[2] * size},
                            -1)
          : Tensors{query_(x), key_(source), value_(source)};
  const auto normalize_if = [&](AttentionSpec::Normed normed) {
    if (spec_.normed != normed) return;
    parts[0] = query_norm_(parts[0]);
    parts[1] = key_norm_(parts[1]);
  };
  normalize_if(AttentionSpec::Normed::kAllHeads);
  for (int i = 0; i < 3; ++i)
    parts[i] = parts[i].unflatten(-1, {heads[i], size});
  normalize_if(AttentionSpec::Normed::kEachHead);
  for (int i = 0; i < 3; ++i) parts[i] = parts[i].transpose(1, 2);
  return parts;
}

// PyTorch's attention has no soft cap. Each key head serves a group of queries.
Tensor AttentionBlock::AttendWithCap(const Tensor& queries, const Tensor& bias,
                                     const KeysAndValues& cache) const {
  const auto by_key_head = [&](const Tensor& x) {
    return x.unflatten(1, {spec_.key_heads, spec_.heads / spec_.key_heads});
  };
  Tensor scores = by_key_head(queries)
                      .matmul(cache.keys.transpose(2, 3).unsqueeze(2))
                      .flatten(1, 2);
  scores =
      SoftCap(scores * spec_.scale.value_or(1 / std::sqrt(spec_.head_size)),
              spec_.soft_cap);
  if (bias.defined()) scores = scores + bias;
  return by_key_head(scores.softmax(-1))
      .matmul(cache.values.unsqueeze(2))
      .flatten(1, 2);
}

Tensor AttentionBlock::Attend(const Tensors& projected, const Tensor& bias,
                              KeysAndValues& cache) const {
  cache = cache.keys.defined()
              ? KeysAndValues{Cat({cache.keys, projected[1]}, 2),
                              Cat({cache.values, projected[2]}, 2)}
              : KeysAndValues{projected[1], projected[2]};
  const Tensor mixed =
      spec_.soft_cap != 0
          ? AttendWithCap(projected[0], bias, cache)
          : Call("scaled_dot_product_attention",
                 {projected[0], cache.keys, cache.values, bias},
                 {{"scale", spec_.scale},
                  {"enable_gqa", spec_.key_heads != spec_.heads}});
  return output_(mixed.transpose(1, 2).flatten(2));
}

Tensor AttentionBlock::forward(const Tensor& x, Positions& positions,
                               KeysAndValues& cache) const {
  Tensors projected = Project(x, x);
  if (spec_.rotary && spec_.rotary->size > 0) {
    const Rotation& rotation = positions.RotationFor(*spec_.rotary);
    for (const int i : {0, 1})
      projected[i] = rotation.Apply(projected[i], spec_.head_size);
  }
  return Attend(projected, positions.ScoreBias(spec_.window), cache);
}

Tensor AttentionBlock::forward(const Tensor& x, const Tensor& states,
                               const Tensor& bias, KeysAndValues& cache) const {
  return Attend(Project(x, states), bias, cache);
}

}  // namespace ferry::models
