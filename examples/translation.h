#ifndef FERRY_EXAMPLES_TRANSLATION_H_
#define FERRY_EXAMPLES_TRANSLATION_H_

// An encoder-decoder Transformer for translation, with one table of embeddings
// for the source, the target and the output.

#include <cmath>

#include "ferry/ferry.h"

namespace ferry::examples {

inline constexpr int64_t kVocabulary = 1000, kModelWidth = 16, kPad = 1;

// Sinusoids that count only the tokens that are not padding.
inline Tensor Positions(const Tensor& tokens) {
  const Tensor real = tokens.ne(kPad);
  const Tensor rates =
      (Arange(kModelWidth / 2) * (-2 * std::log(10000.0) / kModelWidth)).exp();
  const Tensor angles = (real.cumsum(1) * real).unsqueeze(-1) * rates;
  const Tensor table = Cat({angles.sin(), angles.cos()}, -1);
  return table * real.unsqueeze(-1).expand_as(table);
}

struct Encoder : nn::Module {
  nn::Child<nn::Embedding> embed =
      Add("embed", nn::Embedding(kVocabulary, kModelWidth, kPad));
  nn::Child<nn::TransformerEncoder> stack =
      Add("stack",
          nn::TransformerEncoder(2, kModelWidth, 2, {.dim_feedforward = 32}));

  Dict forward(const Tensor& tokens) const {
    const Tensor padding = tokens.eq(kPad);
    return {{"states", stack(embed(tokens) + Positions(tokens),
                             nn::Masks{.key_padding = padding})},
            {"padding", padding}};
  }
};

struct Decoder : nn::Module {
  explicit Decoder(const nn::Child<nn::Embedding>& shared)
      : embed(Add("embed", shared)),
        project(Add("project", nn::Linear(shared->weight))) {}

  nn::Child<nn::Embedding> embed;
  nn::Child<nn::Linear> project;
  nn::Child<nn::TransformerDecoder> stack =
      Add("stack",
          nn::TransformerDecoder(2, kModelWidth, 2, {.dim_feedforward = 32}));

  Tensor forward(const Tensor& tokens, const Dict& encoder_out) const {
    return project(stack(embed(tokens) + Positions(tokens),
                         encoder_out["states"], nn::Masks{.causal = true},
                         nn::Masks{.key_padding = encoder_out["padding"]}));
  }
};

struct Translator : nn::Module {
  nn::Child<Encoder> encoder = Add("encoder", Encoder());
  nn::Child<Decoder> decoder = Add("decoder", Decoder(encoder->embed));

  Tensor forward(const Tensor& source, const Tensor& target) const {
    return decoder(target, encoder(source));
  }
};

}  // namespace ferry::examples

#endif  // FERRY_EXAMPLES_TRANSLATION_H_
