#include "ferry/core/models/graphs.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/models/head.h"
#include "ferry/core/models/signature.h"
#include "ferry/core/models/stack.h"

namespace ferry::models {
namespace {

Tensor IfGiven(const Dict& inputs, std::string_view name) {
  return inputs.contains(name) ? inputs[name] : Tensor();
}

bool TakesTokens(const StackSpec& stack) {
  return stack.embedding.input == EmbeddingSpec::Input::kTokens;
}

std::string MainInputOf(const StackSpec& stack) {
  constexpr const char* kNames[] = {"input_ids", "pixel_values",
                                    "input_features"};
  return kNames[static_cast<int>(stack.embedding.input)];
}

// Calls `visit(name, tensor, attention, is_cross)` for each tensor of the
// cache, in the order by which Optimum matches them.
template <typename Visitor>
void ForEachCached(const StackSpec& stack, std::vector<LayerCache>& cache,
                   const Visitor& visit) {
  cache.resize(stack.layers.size());
  for (size_t i = 0; i < cache.size(); ++i) {
    const LayerSpec& layer = stack.layers[i];
    const auto pair = [&](std::string_view side, KeysAndValues& own,
                          const AttentionSpec& spec) {
      visit(absl::StrCat(i, side, ".key"), own.keys, spec,
            &own == &cache[i].cross);
      visit(absl::StrCat(i, side, ".value"), own.values, spec,
            &own == &cache[i].cross);
    };
    pair(layer.cross_attention ? ".decoder" : "", cache[i].self,
         layer.attention);
    if (layer.cross_attention)
      pair(".encoder", cache[i].cross, *layer.cross_attention);
  }
}

class Network {
 public:
  Network(const Scope& root, const Architecture& model,
          std::span<const HeadSpec> heads)
      : model_(model), stack_(root, model.stack) {
    if (model.decoder && !heads[0].skips_decoder)
      decoder_.emplace(root, *model.decoder);
    for (const HeadSpec& head : heads) heads_.emplace_back(root, head, model);
  }

  // The whole model in one pass, without a cache.
  absl::StatusOr<Program> TraceWhole() const {
    return EncoderSignature("sequence_length").Trace([&](const Dict& inputs) {
      const Tensor ids = IfGiven(inputs, "input_ids"),
                   mask = IfGiven(inputs, "attention_mask");
      Tensor states = Encode(inputs);
      // BART's decoder reads the same text, one step behind.
      if (decoder_) {
        const Tensor start =
            Full({ids.size(0), 1}, model_.decoder_start_id, DType::kI64);
        states = (*decoder_)(
            {.input = Cat({start, ids.narrow(1, 0, ids.size(1) - 1)}, 1),
             .encoder_states = states,
             .encoder_mask = mask});
      }
      Dict outputs;
      for (const Head& head : heads_) head.Apply(states, ids, mask, outputs);
      return outputs;
    });
  }

  absl::StatusOr<Program> TraceEncoder() const {
    return EncoderSignature("encoder_sequence_length")
        .Trace([&](const Dict& inputs) {
          return Dict{{"last_hidden_state", Encode(inputs)}};
        });
  }

  // One step of generation: new tokens and the cache give logits and the cache.
  absl::StatusOr<Program> TraceStep() const {
    const StackSpec& spec = decoder_ ? *model_.decoder : model_.stack;
    return StepSignature(spec).Trace([&](const Dict& inputs) {
      std::vector<LayerCache> cache;
      ForEachCached(spec, cache,
                    [&](const std::string& name, Tensor& tensor,
                        const AttentionSpec&, bool) {
                      const std::string input = "past_key_values." + name;
                      tensor = inputs[input];
                    });
      const Tensor states = (decoder_ ? *decoder_ : stack_)(
          {.input = inputs["input_ids"],
           .mask = IfGiven(inputs, "attention_mask"),
           .positions = IfGiven(inputs, "position_ids"),
           .encoder_states = IfGiven(inputs, "encoder_hidden_states"),
           .encoder_mask = IfGiven(inputs, "encoder_attention_mask")},
          cache);
      Dict outputs;
      heads_[0].Apply(states, {}, {}, outputs);
      ForEachCached(
          spec, cache,
          [&](const std::string& name, Tensor& tensor, const AttentionSpec&,
              bool) { outputs.set("present." + name, tensor); });
      return outputs;
    });
  }

 private:
  Tensor Encode(const Dict& inputs) const {
    return stack_({.input = IfGiven(inputs, MainInputOf(model_.stack)),
                   .mask = IfGiven(inputs, "attention_mask"),
                   .token_types = IfGiven(inputs, "token_type_ids")});
  }

  Signature EncoderSignature(const std::string& length_name) const {
    const EmbeddingSpec& embedding = model_.stack.embedding;
    Signature signature;
    const Expr batch = signature.Size("batch_size", 2);
    if (!TakesTokens(model_.stack)) {
      signature.AddFloats(MainInputOf(model_.stack),
                          Joined(Shape{batch}, ShapeOf(embedding.input_shape)));
      return signature;
    }
    const Shape shape = {batch, signature.Size(length_name, 4)};
    signature.AddIds("input_ids", shape, embedding.tokens.rows);
    signature.AddMask("attention_mask", shape);
    if (embedding.takes_token_types)
      signature.AddIds("token_type_ids", shape, embedding.token_types.rows);
    return signature;
  }

  Signature StepSignature(const StackSpec& spec) const {
    Signature signature;
    const Expr batch = signature.Size("batch_size", 2),
               past = signature.Size("past_sequence_length", 2, 0),
               length = signature.Size("sequence_length", 4);
    signature.AddIds("input_ids", {batch, length}, spec.embedding.tokens.rows);
    if (decoder_) {
      const Expr encoded = signature.Size("encoder_sequence_length", 8);
      signature.AddFloats("encoder_hidden_states",
                          {batch, encoded, model_.stack.width});
      if (TakesTokens(model_.stack))
        signature.AddMask("encoder_attention_mask", {batch, encoded});
    } else {
      signature.AddMask("attention_mask", {batch, past + length});
      signature.AddPositions("position_ids", {batch, length}, past);
    }
    std::vector<LayerCache> unused;
    ForEachCached(
        spec, unused,
        [&](const std::string& name, Tensor&, const AttentionSpec& attention,
            bool is_cross) {
          signature.AddFloats(
              "past_key_values." + name,
              {batch, attention.key_heads,
               is_cross ? signature.Size("past_encoder_sequence_length", 6, 0)
                        : past,
               attention.head_size});
        });
    return signature;
  }

  const Architecture& model_;
  TransformerStack stack_;
  std::optional<TransformerStack> decoder_;
  std::vector<Head> heads_;
};

}  // namespace

absl::StatusOr<std::vector<Graph>> TraceGraphs(
    const Architecture& model, Task task, std::span<const HeadSpec> heads,
    Weights& weights, std::span<const std::string> ignored) {
  const Network network(Scope(weights), model, heads);
  FERRY_RETURN_IF_ERROR(weights.Check(ignored));
  std::vector<Graph> graphs;
  const bool has_two = Generates(task) && model.decoder;
  if (has_two) {
    FERRY_ASSIGN_OR_RETURN(Program encoder, network.TraceEncoder());
    graphs.push_back({std::string(kEncoderFile), std::move(encoder)});
  }
  FERRY_ASSIGN_OR_RETURN(Program last, Generates(task) ? network.TraceStep()
                                                       : network.TraceWhole());
  graphs.push_back(
      {std::string(has_two ? kDecoderFile : kModelFile), std::move(last)});
  return graphs;
}

}  // namespace ferry::models
