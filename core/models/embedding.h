#ifndef FERRY_CORE_MODELS_EMBEDDING_H_
#define FERRY_CORE_MODELS_EMBEDDING_H_

#include "ferry/core/models/norm.h"

namespace ferry::models {

// Turns tokens, an image or audio into the first layer's input.
class Embedder {
 public:
  // `root` is that of the checkpoint. The spec must outlive this.
  Embedder(const Scope& root, const StackSpec& stack);

  // `positions` and `token_types` are for tokens; the latter may be undefined.
  Tensor operator()(const Tensor& input, const Tensor& positions,
                    const Tensor& token_types) const;

 private:
  struct Convolution {
    Tensor weight, bias;
  };

  Tensor OfTokens(const Tensor& ids, const Tensor& positions,
                  const Tensor& token_types) const;
  Tensor OfImage(const Tensor& pixels) const;
  Tensor OfAudio(const Tensor& features) const;

  const EmbeddingSpec& spec_;
  Tensor tokens_, positions_, token_types_, class_token_;
  std::vector<Convolution> convolutions_;
  OptionalNorm norm_;
};

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_EMBEDDING_H_
