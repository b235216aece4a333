#ifndef FERRY_EXAMPLES_BERT_BERT_H_
#define FERRY_EXAMPLES_BERT_BERT_H_

// BERT's encoder, with the parameter names of Hugging Face's BertModel.

#include <cstdint>

#include "ferry/ferry.h"

namespace ferry::examples {

// The defaults are those of sentence-transformers/all-MiniLM-L6-v2.
struct BertConfig {
  int64_t vocabulary = 30522, positions = 512, token_types = 2;
  int64_t width = 384, heads = 12, inner_width = 1536, layers = 6;
  double epsilon = 1e-12;
};

class BertEmbeddings : public nn::Module {
 public:
  explicit BertEmbeddings(const BertConfig& c)
      : words_(Add("word_embeddings", nn::Embedding(c.vocabulary, c.width))),
        positions_(
            Add("position_embeddings", nn::Embedding(c.positions, c.width))),
        types_(Add("token_type_embeddings",
                   nn::Embedding(c.token_types, c.width))),
        norm_(Add("LayerNorm", nn::LayerNorm(c.width, c.epsilon))) {}

  Tensor forward(const Tensor& ids, const Tensor& types) const {
    return norm_(words_(ids) + types_(types) + positions_(Arange(ids.size(1))));
  }

 private:
  nn::Child<nn::Embedding> words_, positions_, types_;
  nn::Child<nn::LayerNorm> norm_;
};

class BertLayer : public nn::Module {
 public:
  explicit BertLayer(const BertConfig& c)
      : heads_(c.heads),
        query_(Add("attention.self.query", nn::Linear(c.width, c.width))),
        key_(Add("attention.self.key", nn::Linear(c.width, c.width))),
        value_(Add("attention.self.value", nn::Linear(c.width, c.width))),
        mix_(Add("attention.output.dense", nn::Linear(c.width, c.width))),
        up_(Add("intermediate.dense", nn::Linear(c.width, c.inner_width))),
        down_(Add("output.dense", nn::Linear(c.inner_width, c.width))),
        mix_norm_(Add("attention.output.LayerNorm",
                      nn::LayerNorm(c.width, c.epsilon))),
        norm_(Add("output.LayerNorm", nn::LayerNorm(c.width, c.epsilon))) {}

  Tensor forward(const Tensor& x, const Tensor& mask) const {
    const auto split = [&](const Tensor& y) {
      return y.unflatten(2, {heads_, -1}).transpose(1, 2);
    };
    const Tensor seen =
        Attention(split(query_(x)), split(key_(x)), split(value_(x)), mask);
    const Tensor mixed = mix_norm_(x + mix_(seen.transpose(1, 2).flatten(2)));
    return norm_(mixed + down_(Gelu(up_(mixed))));
  }

 private:
  int64_t heads_;
  nn::Child<nn::Linear> query_, key_, value_, mix_, up_, down_;
  nn::Child<nn::LayerNorm> mix_norm_, norm_;
};

class Bert : public nn::Module {
 public:
  explicit Bert(const BertConfig& c = {})
      : embeddings_(Add("embeddings", BertEmbeddings(c))),
        layers_(Add("encoder.layer", nn::ModuleList<BertLayer>(c.layers, c))),
        pooler_(Add("pooler.dense", nn::Linear(c.width, c.width))) {}

  Dict forward(const Dict& in) const {
    const Tensor mask =
        in["attention_mask"].ne(0)[{Slice(), kNewAxis, kNewAxis}];
    Tensor x = embeddings_(in["input_ids"], in["token_type_ids"]);
    for (const auto& layer : *layers_) x = layer(x, mask);
    return {{"last_hidden_state", x},
            {"pooler_output", pooler_(x[{Slice(), 0}]).tanh()}};
  }

 private:
  nn::Child<BertEmbeddings> embeddings_;
  nn::Child<nn::ModuleList<BertLayer>> layers_;
  nn::Child<nn::Linear> pooler_;
};

// Loads a checkpoint, and exports it for any batch size and length.
inline absl::StatusOr<Exported> ExportBert(const BertConfig& config,
                                           const std::string& checkpoint,
                                           const std::string& path) {
  const Bert model(config);
  absl::Status loaded = nn::LoadWeights(
      model, checkpoint, {.ignore = {"embeddings.position_ids"}});
  if (!loaded.ok()) return loaded;
  const Dict example = {
      {"input_ids", RandInt(0, config.vocabulary, {2, 6})},
      {"attention_mask", (Arange(6) < Ints({2, 1}, {6, 4})).to(DType::kI64)},
      {"token_type_ids", Zeros({2, 6}, DType::kI64)}};
  const Sizes sizes = {Dim("batch"), Dim("length", 1, config.positions)};
  return Export(model, Inputs(example), path, {.dynamic_shapes = sizes});
}

}  // namespace ferry::examples

#endif  // FERRY_EXAMPLES_BERT_BERT_H_
