#ifndef FERRY_CORE_MODELS_ATTENTION_H_
#define FERRY_CORE_MODELS_ATTENTION_H_

#include "ferry/core/models/norm.h"
#include "ferry/core/models/positions.h"

namespace ferry::models {

// Each is [batch, key heads, length, head size], or undefined without a cache.
struct KeysAndValues {
  Tensor keys, values;
};

// Both of its uses append the new keys and values to `cache`.
class AttentionBlock : public nn::Module {
 public:
  // The specs must outlive this.
  AttentionBlock(const Scope& scope, const AttentionSpec& spec,
                 const StackSpec& stack);

  // Self-attention.
  Tensor forward(const Tensor& x, Positions& positions,
                 KeysAndValues& cache) const;
  // Cross-attention. `states` are those of the encoder that the cache lacks.
  Tensor forward(const Tensor& x, const Tensor& states, const Tensor& bias,
                 KeysAndValues& cache) const;

 private:
  // Queries of `x`, keys and values of `source`: [batch, heads, length, size].
  Tensors Project(const Tensor& x, const Tensor& source) const;
  Tensor Attend(const Tensors& projected, const Tensor& bias,
                KeysAndValues& cache) const;
  Tensor AttendWithCap(const Tensor& queries, const Tensor& bias,
                       const KeysAndValues& cache) const;

  const AttentionSpec& spec_;
  nn::Child<Projection> query_, key_, value_, output_;
  nn::Child<Norm> query_norm_, key_norm_;
};

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_ATTENTION_H_
