#ifndef FERRY_CORE_MODELS_STACK_H_
#define FERRY_CORE_MODELS_STACK_H_

// An encoder or a decoder: the embedding, the layers and the last norm.

#include <vector>

#include "ferry/core/models/attention.h"
#include "ferry/core/models/embedding.h"
#include "ferry/core/models/feed_forward.h"

namespace ferry::models {

struct LayerCache {
  KeysAndValues self, cross;
};

// All but `input` may be undefined.
struct StackInputs {
  Tensor input;  // Ids, pixels or audio features.
  Tensor mask, positions, token_types;
  Tensor encoder_states, encoder_mask;
};

class TransformerLayer : public nn::Module {
 public:
  // What cross-attention reads.
  struct Encoded {
    Tensor uncached_states, bias;
  };

  TransformerLayer(const Scope& scope, const LayerSpec& spec,
                   const StackSpec& stack);
  Tensor forward(const Tensor& x, Positions& positions, const Encoded& encoded,
                 LayerCache& cache) const;

 private:
  struct Branch {
    Branch(const Scope& scope, const BranchNorms& names, const StackSpec& stack)
        : input(scope, names.input, stack),
          output(scope, names.output, stack),
          sum(scope, names.sum, stack) {}

    OptionalNorm input, output, sum;
  };

  const LayerSpec& spec_;
  nn::Child<AttentionBlock> attention_, cross_attention_;
  nn::Child<FeedForward> feed_forward_;
  Branch attention_norms_, cross_attention_norms_, feed_forward_norms_;
};

class TransformerStack {
 public:
  // `root` is that of the checkpoint. The spec must outlive this.
  TransformerStack(const Scope& root, const StackSpec& spec);

  // Gives the last hidden states. `cache` is empty, or has an entry for each
  // layer, which this extends.
  Tensor operator()(const StackInputs& inputs,
                    std::vector<LayerCache>& cache) const;
  Tensor operator()(const StackInputs& inputs) const;

 private:
  const StackSpec& spec_;
  Embedder embedder_;
  Tensor relative_bias_;
  std::vector<nn::Child<TransformerLayer>> layers_;
  OptionalNorm final_norm_;
};

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_STACK_H_
