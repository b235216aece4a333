// Encoder-decoder families. A default is that of transformers' config class.

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/core/models/families.h"

namespace ferry::models {
namespace {

// The vocabulary's projection. Each side falls back on the other's table.
HeadStep ShareTokens(const std::string& base, bool tied, Architecture& model) {
  const std::string shared = base + "shared.weight",
                    encoder = base + "encoder.embed_tokens.weight",
                    decoder = base + "decoder.embed_tokens.weight";
  TableSpec& tokens = model.decoder->embedding.tokens;
  tokens.names = {shared, decoder, encoder};
  HeadStep step = VocabularyStep("lm_head", tied, tokens);
  std::swap(tokens.names[0], tokens.names[1]);
  model.stack.embedding.tokens = tokens;
  std::swap(model.stack.embedding.tokens.names[0],
            model.stack.embedding.tokens.names[2]);
  return step;
}

FeedForwardSpec T5FeedForward(const Config& c) {
  const Config setting = c["feed_forward_proj"];
  const std::string kind = setting.Text("relu");
  const std::string_view function =
      kind == "gated-gelu" ? "gelu_new" : absl::StripPrefix(kind, "gated-");
  if (FindActivation(function) == nullptr) setting.Unsupported();
  const bool gated = c["is_gated_act"].Flag(kind.starts_with("gated-"));
  return {"",
          gated ? "wi_1" : "wi",
          "wo",
          c["d_ff"].Size(2048),
          ReadActivation(c["dense_act_fn"], function),
          false,
          gated ? "wi_0" : ""};
}

StackSpec T5Stack(const Config& c, const std::string& name, int64_t layers,
                  bool decodes) {
  LayerSpec layer = {
      .attention = {.name = "layer.0.SelfAttention",
                    .query = "q",
                    .key = "k",
                    .value = "v",
                    .output = "o",
                    .heads =
                        c.Either({"num_attention_heads", "num_heads"}).Size(8),
                    .head_size = c.Either({"head_dim", "d_kv"}).Size(64),
                    .bias = false,
                    .scale = 1},
      .attention_norms = {.input = "layer.0.layer_norm"},
      .feed_forward = T5FeedForward(c)};
  const std::string last = decodes ? "layer.2." : "layer.1.";
  layer.feed_forward.name = last + "DenseReluDense";
  layer.feed_forward_norms = {.input = last + "layer_norm"};
  if (decodes) {
    layer.cross_attention = layer.attention;
    layer.cross_attention->name = "layer.1.EncDecAttention";
    layer.cross_attention_norms = {.input = "layer.1.layer_norm"};
  }
  const Config buckets = c["relative_attention_num_buckets"],
               distance = c["relative_attention_max_distance"];
  const RelativeBiasSpec bias = {
      {{name + ".block.0.layer.0.SelfAttention.relative_attention_bias.weight"},
       buckets.Size(32)},
      distance.Size(128, 1 << 20)};
  if (bias.buckets.rows < 4) buckets.Reject("must be at least 4");
  if (bias.max_distance <= bias.buckets.rows / 2)
    distance.Reject("must be above half the number of buckets");
  return {.layers_name = name + ".block",
          .width = c.Either({"hidden_size", "d_model"}).Size(512),
          .norm = {NormSpec::Kind::kRms, c["layer_norm_epsilon"].Real(1e-6)},
          .embedding = {.tokens = {.rows = c["vocab_size"].Size(32'128)}},
          .layers = std::vector(layers, layer),
          .final_norm = name + ".final_layer_norm",
          .causal = decodes,
          .relative_bias = bias};
}

HeadSpec EncoderFeatureHead(std::string class_name) {
  HeadSpec head = FeatureHead();
  head.skips_decoder = true;
  head.class_name = std::move(class_name);
  return head;
}

Architecture T5(const Config& c, const std::string& base) {
  const int64_t layers =
      c.Either({"num_hidden_layers", "num_layers"}).Size(6, kMaxLayers);
  Architecture model = {
      .stack = T5Stack(c, base + "encoder", layers, false),
      .decoder =
          T5Stack(c, base + "decoder",
                  c["num_decoder_layers"].Size(layers, kMaxLayers), true),
      .ignored = {
          base +
          "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias."}};
  const bool tied = c["tie_word_embeddings"].Flag(true);
  std::vector<HeadStep> steps = {ShareTokens(base, tied, model)};
  if (c["scale_decoder_outputs"].Flag(tied))
    steps.insert(steps.begin(), {.kind = HeadStep::Kind::kScale,
                                 .number = 1 / std::sqrt(model.stack.width)});
  model.heads = {
      {Task::kTextToText, {steps}},
      {Task::kFeatureExtraction, EncoderFeatureHead("T5EncoderModel")}};
  return model;
}

struct BartDefaults {
  int64_t width, inner_width, layers, heads, vocabulary;
  // Whisper normalizes before each branch, and its keys have no bias.
  bool is_whisper = false;
};

// `side` is "encoder" or "decoder".
StackSpec BartStack(const Config& c, const std::string& base,
                    const std::string& side, const BartDefaults& usual) {
  const int64_t width = c["d_model"].Size(usual.width),
                head_size = HeadSizeOf(width, c[side + "_attention_heads"],
                                       usual.heads);
  const auto norms = [&](const std::string& name) {
    return usual.is_whisper ? BranchNorms{.input = name}
                            : BranchNorms{.sum = name};
  };
  LayerSpec layer = {
      .attention = {.name = "self_attn",
                    .query = "q_proj",
                    .key = "k_proj",
                    .value = "v_proj",
                    .output = "out_proj",
                    .heads = width / head_size,
                    .head_size = head_size,
                    .key_bias = !usual.is_whisper},
      .attention_norms = norms("self_attn_layer_norm"),
      .feed_forward = {"", "fc1", "fc2",
                       c[side + "_ffn_dim"].Size(usual.inner_width),
                       ReadActivation(c["activation_function"], "gelu")},
      .feed_forward_norms = norms("final_layer_norm")};
  if (side == "decoder") {
    layer.cross_attention = layer.attention;
    layer.cross_attention->name = "encoder_attn";
    layer.cross_attention_norms = norms("encoder_attn_layer_norm");
  }
  const std::string name = absl::StrCat(base, side, ".");
  return {
      .layers_name = name + "layers",
      .width = width,
      .embedding = {.tokens = {{name + "embed_tokens.weight"},
                               c["vocab_size"].Size(usual.vocabulary)},
                    .positions = {{name + "embed_positions.weight"}},
                    .norm =
                        usual.is_whisper ? "" : name + "layernorm_embedding"},
      .layers = std::vector(c[side + "_layers"].Size(usual.layers, kMaxLayers),
                            layer),
      .final_norm = usual.is_whisper ? name + "layer_norm" : "",
      .causal = side == "decoder"};
}

Architecture Bart(const Config& c, const std::string& base) {
  constexpr BartDefaults kUsual = {1024, 4096, 12, 16, 50'265};
  Architecture model = {
      .stack = BartStack(c, base, "encoder", kUsual),
      .decoder = BartStack(c, base, "decoder", kUsual),
      .ignored = {"final_logits_bias"},
      .end_id = c["eos_token_id"].Integer(2),
      .decoder_start_id = c["decoder_start_token_id"].Integer(2)};
  for (StackSpec* stack : {&model.stack, &*model.decoder}) {
    EmbeddingSpec& embedding = stack->embedding;
    if (c["scale_embedding"].Flag(false))
      embedding.scale = std::sqrt(stack->width);
    embedding.position_offset = 2;
    embedding.positions.rows =
        c["max_position_embeddings"].Size(1024) + embedding.position_offset;
  }
  model.heads = {
      {Task::kTextToText,
       {{ShareTokens(base, c["tie_word_embeddings"].Flag(true), model),
         {HeadStep::Kind::kAddBias, "final_logits_bias"}}}},
      {Task::kFeatureExtraction, FeatureHead()},
      {Task::kTextClassification,
       {{LinearStep("classification_head.dense", model.stack.width),
         ActivationStep(FindActivation("tanh")),
         LinearStep("classification_head.out_proj", ReadLabelCount(c, 3))},
        {Pooling::kLastEnd}}},
      {Task::kQuestionAnswering, SpanHead("qa_outputs")}};
  return model;
}

// transformers reads scale_embedding here, but never applies it.
Architecture Whisper(const Config& c, const std::string& base) {
  constexpr BartDefaults kUsual = {384, 1536, 4, 6, 51'865, true};
  Architecture model = {.stack = BartStack(c, base, "encoder", kUsual),
                        .decoder = BartStack(c, base, "decoder", kUsual)};
  EmbeddingSpec& audio = model.stack.embedding;
  audio.input = EmbeddingSpec::Input::kAudio;
  audio.name = base + "encoder";
  audio.tokens = {};
  audio.positions.rows = c["max_source_positions"].Size(1500);
  audio.input_shape = {c["num_mel_bins"].Size(80), 2 * audio.positions.rows};
  model.decoder->embedding.positions.rows = c["max_target_positions"].Size(448);
  model.heads = {
      {Task::kSpeechRecognition,
       {{VocabularyStep("proj_out", c["tie_word_embeddings"].Flag(true),
                        model.decoder->embedding.tokens)}}},
      {Task::kFeatureExtraction, EncoderFeatureHead("WhisperModel")}};
  return model;
}

constexpr Family kEncoderDecoders[] = {
    {"bart", "Bart", "model", Bart},
    {"t5", "T5", "transformer", T5},
    {"whisper", "Whisper", "model", Whisper},
};

}  // namespace

std::span<const Family> EncoderDecoders() { return kEncoderDecoders; }

}  // namespace ferry::models
