// Decoder-only families. A default is that of transformers' config class.

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/str_cat.h"
#include "ferry/core/models/families.h"

namespace ferry::models {
namespace {

// The heads of every decoder. `tagger` names that for token classification.
void AddDecoderHeads(const Config& c, const std::string& tagger, bool tied,
                     Architecture& model,
                     const std::string& output = "lm_head") {
  const int64_t labels = ReadLabelCount(c);
  model.heads = {{Task::kTextGeneration,
                  {{VocabularyStep(output, c["tie_word_embeddings"].Flag(tied),
                                   model.stack.embedding.tokens)}}},
                 {Task::kFeatureExtraction, FeatureHead()},
                 {Task::kTextClassification,
                  {{LinearStep("score", labels, false)},
                   {model.padding_id ? Pooling::kLastNotPadding
                                     : Pooling::kLastUnmasked}}},
                 {Task::kTokenClassification,
                  {{LinearStep(tagger, labels,
                               c["token_classification_bias"].Flag(true))}}},
                 {Task::kQuestionAnswering, SpanHead("qa_outputs")}};
  model.stack.causal = c["is_causal"].Flag(true);
}

// What the families that follow Llama differ in, besides their own functions.
struct LlamaDefaults {
  int64_t vocabulary = 32'000, width = 4096, inner_width = 11'008, layers = 32,
          heads = 32;
  int64_t key_heads = 0, head_size = 0;  // If 0, they follow from the others.
  int64_t max_positions = 2048;
  double epsilon = 1e-6, theta = 10'000;
  bool tied = false;
  std::optional<int64_t> padding_id;
  // Whether it reads attention_bias and mlp_bias.
  bool attention_bias = false, mlp_bias = false;
  std::string_view activation_key = "hidden_act", activation = "silu";
  // Whether its own function reads the rotary settings.
  bool has_own_rotary = false;
};

Architecture LlamaLike(const Config& c, const std::string& base,
                       const LlamaDefaults& usual) {
  const int64_t width = c["hidden_size"].Size(usual.width),
                heads = c["num_attention_heads"].Size(usual.heads);
  const Config key_heads = c["num_key_value_heads"];
  LayerSpec layer = {
      .attention = {.name = "self_attn",
                    .query = "q_proj",
                    .key = "k_proj",
                    .value = "v_proj",
                    .output = "o_proj",
                    .heads = heads,
                    .head_size = c["head_dim"].Size(
                        usual.head_size > 0 ? usual.head_size : width / heads),
                    .bias =
                        usual.attention_bias && c["attention_bias"].Flag(false),
                    .key_heads = key_heads.Size(usual.key_heads > 0 &&
                                                        !key_heads.is_null()
                                                    ? usual.key_heads
                                                    : heads)},
      .attention_norms = {.input = "input_layernorm"},
      .feed_forward = {.name = "mlp",
                       .up = "up_proj",
                       .down = "down_proj",
                       .width = c["intermediate_size"].Size(usual.inner_width),
                       .activation = ReadActivation(c[usual.activation_key],
                                                    usual.activation),
                       .bias = usual.mlp_bias && c["mlp_bias"].Flag(false),
                       .gate = "gate_proj"},
      .feed_forward_norms = {.input = "post_attention_layernorm"}};
  if (heads % layer.attention.key_heads != 0)
    key_heads.Reject(
        absl::StrCat("must divide the ", heads, " attention heads"));
  Architecture model = {
      .stack = {.layers_name = base + "layers",
                .width = width,
                .norm = {NormSpec::Kind::kRms,
                         c["rms_norm_eps"].Real(usual.epsilon)},
                .embedding = {.tokens = {{base + "embed_tokens.weight"},
                                         c["vocab_size"].Size(
                                             usual.vocabulary)}},
                .final_norm = base + "norm"},
      .padding_id = ReadTokenId(c["pad_token_id"], usual.padding_id),
      .max_positions = c["max_position_embeddings"].Size(usual.max_positions)};
  if (!usual.has_own_rotary)
    layer.attention.rotary = ReadRotary(
        c, {layer.attention.head_size, model.max_positions, usual.theta});
  model.stack.layers.assign(
      c["num_hidden_layers"].Size(usual.layers, kMaxLayers), layer);
  AddDecoderHeads(c, "score", usual.tied, model);
  return model;
}

// `slides` is for a config without layer_types. Returns which layers slide.
std::vector<bool> SetWindows(const Config& c, int64_t window,
                             const std::function<bool(int64_t)>& slides,
                             StackSpec& stack) {
  std::vector<bool> sliding(stack.layers.size());
  for (size_t i = 0; i < sliding.size(); ++i) sliding[i] = slides(i);
  sliding = ReadSlidingLayers(c, sliding);
  for (size_t i = 0; i < sliding.size(); ++i) {
    if (!sliding[i]) continue;
    if (window == 0)
      c["sliding_window"].Reject(
          "must be in use, since a layer is of the type sliding_attention");
    // transformers' mask for both directions includes its ends.
    stack.layers[i].attention.window = window + (stack.causal ? 0 : 1);
  }
  return sliding;
}

// For a family that gives every layer one window, and ignores layer_types.
void SetOneWindow(const Config& c, int64_t window, StackSpec& stack) {
  const auto sliding =
      SetWindows(c, window, [&](int64_t) { return window > 0; }, stack);
  if (window > 0 && std::ranges::count(sliding, false) > 0)
    c["layer_types"].Unsupported();
}

int64_t QwenWindow(const Config& c) {
  return c["use_sliding_window"].Flag(false)
             ? c["sliding_window"].SizeOrZero(4096)
             : 0;
}

void SetQwenWindows(const Config& c, StackSpec& stack) {
  const int64_t window = QwenWindow(c),
                first = c["max_window_layers"].Integer(28);
  SetWindows(
      c, window, [&](int64_t i) { return window > 0 && i >= first; }, stack);
}

void SetExperts(const Config& c, int64_t experts, int64_t per_token,
                FeedForwardSpec& mixture) {
  mixture.experts =
      c.Either({"num_experts", "num_local_experts"}).Size(experts, kMaxLayers);
  mixture.experts_per_token =
      c["num_experts_per_tok"].Size(per_token, mixture.experts);
}

Architecture Llama(const Config& c, const std::string& base) {
  return LlamaLike(c, base, {.attention_bias = true, .mlp_bias = true});
}

Architecture Mistral(const Config& c, const std::string& base) {
  Architecture model = LlamaLike(
      c, base,
      {.inner_width = 14'336, .key_heads = 8, .max_positions = 131'072});
  SetOneWindow(c, c["sliding_window"].SizeOrZero(4096), model.stack);
  return model;
}

Architecture Mixtral(const Config& c, const std::string& base) {
  Architecture model = LlamaLike(c, base,
                                 {.inner_width = 14'336,
                                  .key_heads = 8,
                                  .max_positions = 131'072,
                                  .epsilon = 1e-5,
                                  .theta = 1e6});
  SetOneWindow(c, c["sliding_window"].SizeOrZero(0), model.stack);
  for (LayerSpec& layer : model.stack.layers) {
    FeedForwardSpec& mixture = layer.feed_forward;
    mixture.name = "block_sparse_moe";
    mixture.gate = "w1";
    mixture.down = "w2";
    mixture.up = "w3";
    SetExperts(c, 8, 2, mixture);
  }
  model.renamed = {{".mlp.", ".block_sparse_moe."}};
  return model;
}

Architecture Qwen2(const Config& c, const std::string& base) {
  Architecture model = LlamaLike(c, base,
                                 {.vocabulary = 151'936,
                                  .inner_width = 22'016,
                                  .key_heads = 32,
                                  .max_positions = 32'768});
  SetQwenWindows(c, model.stack);
  for (LayerSpec& layer : model.stack.layers)
    layer.attention.bias = layer.attention.key_bias = true;
  return model;
}

Architecture Qwen3(const Config& c, const std::string& base) {
  Architecture model = LlamaLike(c, base,
                                 {.vocabulary = 151'936,
                                  .inner_width = 22'016,
                                  .key_heads = 32,
                                  .head_size = 128,
                                  .max_positions = 32'768,
                                  .attention_bias = true});
  SetQwenWindows(c, model.stack);
  for (LayerSpec& layer : model.stack.layers)
    layer.attention.normed = AttentionSpec::Normed::kEachHead;
  return model;
}

Architecture Qwen3Moe(const Config& c, const std::string& base) {
  Architecture model = LlamaLike(c, base,
                                 {.vocabulary = 151'936,
                                  .width = 2048,
                                  .inner_width = 6144,
                                  .layers = 24,
                                  .key_heads = 4,
                                  .max_positions = 32'768,
                                  .attention_bias = true});
  SetOneWindow(c, QwenWindow(c), model.stack);
  Dims dense;
  for (const Config& item : c["mlp_only_layers"].items())
    dense.push_back(item.Integer(0));
  const bool has_experts =
      c.Either({"num_experts", "num_local_experts"}).Integer(1) != 0;
  int64_t i = 0;
  for (LayerSpec& layer : model.stack.layers) {
    layer.attention.normed = AttentionSpec::Normed::kEachHead;
    const bool is_dense = std::ranges::count(dense, i++) > 0;
    if (is_dense || !has_experts || i % c["decoder_sparse_step"].Size(1) != 0)
      continue;
    SetExperts(c, 128, 8, layer.feed_forward);
    layer.feed_forward.width = c["moe_intermediate_size"].Size(768);
    layer.feed_forward.shares_sum_to_one = c["norm_topk_prob"].Flag(false);
  }
  return model;
}

Architecture GemmaLike(const Config& c, const std::string& base,
                       LlamaDefaults usual) {
  usual.head_size = 256;
  usual.tied = usual.attention_bias = true;
  usual.padding_id = 0;
  usual.activation = "gelu_pytorch_tanh";
  Architecture model = LlamaLike(c, base, usual);
  model.stack.norm.kind = NormSpec::Kind::kRmsFromOne;
  model.stack.embedding.scale = std::sqrt(model.stack.width);
  return model;
}

// Only some of transformers' attention kernels honour it before Gemma 3.
void RefuseBothDirections(const Config& c) {
  if (c["use_bidirectional_attention"].Flag(false))
    c["use_bidirectional_attention"].Unsupported();
}

Architecture Gemma(const Config& c, const std::string& base) {
  RefuseBothDirections(c);
  return GemmaLike(c, base,
                   {.vocabulary = 256'000,
                    .width = 3072,
                    .inner_width = 24'576,
                    .layers = 28,
                    .heads = 16,
                    .key_heads = 16,
                    .max_positions = 8192});
}

// What Gemma 2 added, and Gemma 3 kept.
Architecture LaterGemma(const Config& c, const std::string& base,
                        double logit_cap, LlamaDefaults usual) {
  usual.width = 2304;
  usual.inner_width = 9216;
  usual.layers = 26;
  usual.heads = 8;
  usual.key_heads = 4;
  usual.activation_key = "hidden_activation";
  Architecture model = GemmaLike(c, base, usual);
  const double scalar = c["query_pre_attn_scalar"].Real(256);
  if (scalar <= 0) c["query_pre_attn_scalar"].Reject("must be positive");
  for (LayerSpec& layer : model.stack.layers) {
    layer.attention.scale = 1 / std::sqrt(scalar);
    layer.attention_norms.output = "post_attention_layernorm";
    layer.feed_forward_norms = {"pre_feedforward_layernorm",
                                "post_feedforward_layernorm"};
  }
  if (const double cap = c["final_logit_softcapping"].RealOrZero(logit_cap);
      cap != 0)
    model.heads[Task::kTextGeneration].steps.push_back(
        {.kind = HeadStep::Kind::kSoftCap, .number = cap});
  return model;
}

Architecture Gemma2(const Config& c, const std::string& base) {
  RefuseBothDirections(c);
  Architecture model =
      LaterGemma(c, base, 30, {.vocabulary = 256'000, .max_positions = 8192});
  SetWindows(
      c, c["sliding_window"].SizeOrZero(4096),
      [](int64_t i) { return i % 2 == 0; }, model.stack);
  for (LayerSpec& layer : model.stack.layers)
    layer.attention.soft_cap = c["attn_logit_softcapping"].RealOrZero(50);
  return model;
}

// transformers reads attn_logit_softcapping here, but never applies it.
Architecture Gemma3(const Config& c, const std::string& base) {
  Architecture model = LaterGemma(c, base, 0,
                                  {.vocabulary = 262'208,
                                   .max_positions = 131'072,
                                   .has_own_rotary = true});
  int64_t window = c["sliding_window"].SizeOrZero(4096);
  if (c["use_bidirectional_attention"].Flag(false)) {
    if (!model.stack.causal) c["is_causal"].Unsupported();
    model.stack.causal = false;
    window /= 2;
  }
  const int64_t period = c["sliding_window_pattern"].Size(6);
  const std::vector<bool> sliding = SetWindows(
      c, window, [&](int64_t i) { return (i + 1) % period != 0; }, model.stack);
  for (size_t i = 0; i < sliding.size(); ++i) {
    AttentionSpec& attention = model.stack.layers[i].attention;
    attention.normed = AttentionSpec::Normed::kEachHead;
    attention.rotary = ReadRotary(
        c, {.head_size = attention.head_size,
            .max_positions = model.max_positions,
            .theta = sliding[i] ? 1e4 : 1e6,
            .theta_key = sliding[i] ? "rope_local_base_freq" : "rope_theta",
            .layer_type = sliding[i] ? "sliding_attention" : "full_attention",
            .takes_scaling = !sliding[i]});
  }
  model.heads[Task::kTextGeneration].class_name = "Gemma3ForCausalLM";
  return model;
}

Architecture Phi3(const Config& c, const std::string& base) {
  Architecture model = LlamaLike(c, base,
                                 {.vocabulary = 32'064,
                                  .width = 3072,
                                  .inner_width = 8192,
                                  .max_positions = 4096,
                                  .epsilon = 1e-5,
                                  .padding_id = 32'000,
                                  .has_own_rotary = true});
  SetOneWindow(c, c["sliding_window"].SizeOrZero(0), model.stack);
  const RotarySpec rotary =
      ReadRotary(c, {.head_size = model.stack.layers[0].attention.head_size,
                     .max_positions = model.max_positions,
                     .share_key = "partial_rotary_factor",
                     .is_phi3 = true});
  for (LayerSpec& layer : model.stack.layers) {
    layer.attention.query = "qkv_proj";
    layer.attention.packing = AttentionSpec::Packing::kStacked;
    layer.attention.rotary = rotary;
    layer.feed_forward.gate = layer.feed_forward.up = "gate_up_proj";
  }
  return model;
}

Architecture SmolLm3(const Config& c, const std::string& base) {
  Architecture model = LlamaLike(c, base,
                                 {.vocabulary = 128'256,
                                  .width = 2048,
                                  .layers = 36,
                                  .heads = 16,
                                  .key_heads = 4,
                                  .max_positions = 32'768,
                                  .theta = 2e6,
                                  .tied = true,
                                  .padding_id = 128'004,
                                  .attention_bias = true,
                                  .mlp_bias = true});
  std::vector<LayerSpec>& layers = model.stack.layers;
  // Despite its name, it has 1 for the layers that rotate.
  const std::vector<Config> rotates = c["no_rope_layers"].items();
  if (c["no_rope_layers"].is_set() && rotates.size() < layers.size())
    c["no_rope_layers"].Reject("must have an entry for each layer");
  for (size_t i = 0; i < layers.size(); ++i) {
    if (i < rotates.size() ? !rotates[i].Flag(true)
                           : (i + 1) % c["no_rope_layer_interval"].Size(4) == 0)
      layers[i].attention.rotary.reset();
  }
  const int64_t window = c["sliding_window"].SizeOrZero(0);
  const bool slides = c["use_sliding_window"].Flag(false) && window > 0;
  SetWindows(
      c, window,
      [&](int64_t i) { return slides && !layers[i].attention.rotary; },
      model.stack);
  return model;
}

Architecture Granite(const Config& c, const std::string& base) {
  Architecture model = Llama(c, base);
  model.stack.embedding.scale = c["embedding_multiplier"].Real(1);
  for (LayerSpec& layer : model.stack.layers) {
    layer.attention.scale = c["attention_multiplier"].Real(1);
    layer.branch_scale = c["residual_multiplier"].Real(1);
  }
  const double divisor = c["logits_scaling"].Real(1);
  if (divisor == 0) c["logits_scaling"].Reject("must not be zero");
  model.heads[Task::kTextGeneration].steps.push_back(
      {.kind = HeadStep::Kind::kScale, .number = 1 / divisor});
  return model;
}

Architecture Olmo2(const Config& c, const std::string& base) {
  Architecture model = LlamaLike(c, base,
                                 {.vocabulary = 50'304,
                                  .epsilon = 1e-5,
                                  .padding_id = 1,
                                  .attention_bias = true});
  for (LayerSpec& layer : model.stack.layers) {
    layer.attention.normed = AttentionSpec::Normed::kAllHeads;
    layer.attention_norms = {.output = "post_attention_layernorm"};
    layer.feed_forward_norms = {.output = "post_feedforward_layernorm"};
  }
  return model;
}

Architecture Gpt2(const Config& c, const std::string& base) {
  const int64_t width = c.Either({"hidden_size", "n_embd"}).Size(768);
  const Config heads = c.Either({"num_attention_heads", "n_head"});
  LayerSpec layer = {
      .attention = {.name = "attn",
                    .query = "c_attn",
                    .output = "c_proj",
                    .heads = heads.Size(12),
                    .head_size = HeadSizeOf(width, heads, 12),
                    .packing = AttentionSpec::Packing::kStacked},
      .attention_norms = {.input = "ln_1"},
      .feed_forward = {"mlp", "c_fc", "c_proj", c["n_inner"].Size(4 * width),
                       ReadActivation(c["activation_function"], "gelu_new")},
      .feed_forward_norms = {.input = "ln_2"}};
  const int64_t positions =
      c.Either({"max_position_embeddings", "n_positions"}).Size(1024);
  Architecture model = {
      .stack = {.layers_name = base + "h",
                .width = width,
                .norm = {.epsilon = c["layer_norm_epsilon"].Real(1e-5)},
                .embedding = {.tokens = {{base + "wte.weight"},
                                         c["vocab_size"].Size(50'257)},
                              .positions = {{base + "wpe.weight"}, positions}},
                .final_norm = base + "ln_f",
                .stores_inputs_first = true},
      .padding_id = ReadTokenId(c["pad_token_id"], {}),
      .max_positions = positions};
  const double scale = c["scale_attn_weights"].Flag(true)
                           ? 1 / std::sqrt(layer.attention.head_size)
                           : 1;
  const int64_t layers =
      c.Either({"num_hidden_layers", "n_layer"}).Size(12, kMaxLayers);
  for (int64_t i = 1; i <= layers; ++i) {
    layer.attention.scale =
        scale / (c["scale_attn_by_inverse_layer_idx"].Flag(false) ? i : 1);
    model.stack.layers.push_back(layer);
  }
  AddDecoderHeads(c, "classifier", true, model);
  model.heads[Task::kTextGeneration].class_name = "GPT2LMHeadModel";
  return model;
}

Architecture GptNeoX(const Config& c, const std::string& base) {
  const int64_t width = c["hidden_size"].Size(6144),
                positions = c["max_position_embeddings"].Size(2048);
  const int64_t head_size = HeadSizeOf(width, c["num_attention_heads"], 64);
  const LayerSpec layer = {
      .attention = {.name = "attention",
                    .query = "query_key_value",
                    .output = "dense",
                    .heads = width / head_size,
                    .head_size = head_size,
                    .bias = c["attention_bias"].Flag(true),
                    .packing = AttentionSpec::Packing::kByHead,
                    .rotary = ReadRotary(c, {.head_size = head_size,
                                             .max_positions = positions,
                                             .theta_key = "rotary_emb_base",
                                             .share_key = "rotary_pct",
                                             .share = 0.25})},
      .attention_norms = {.input = "input_layernorm"},
      .feed_forward = {"mlp", "dense_h_to_4h", "dense_4h_to_h",
                       c["intermediate_size"].Size(24'576),
                       ReadActivation(c["hidden_act"], "gelu")},
      .feed_forward_norms = {.input = "post_attention_layernorm"},
      .parallel = c["use_parallel_residual"].Flag(true)};
  Architecture model = {
      .stack = {.layers_name = base + "layers",
                .width = width,
                .norm = {.epsilon = c["layer_norm_eps"].Real(1e-5)},
                .embedding = {.tokens = {{base + "embed_in.weight"},
                                         c["vocab_size"].Size(50'432)}},
                .layers = std::vector(
                    c["num_hidden_layers"].Size(44, kMaxLayers), layer),
                .final_norm = base + "final_layer_norm"},
      .renamed = {{"lm_head.", "embed_out."}},
      .padding_id = ReadTokenId(c["pad_token_id"], {}),
      .max_positions = positions};
  AddDecoderHeads(c, "classifier", false, model, "embed_out");
  return model;
}

constexpr Family kDecoders[] = {
    {"gemma", "Gemma", "model", Gemma},
    {"gemma2", "Gemma2", "model", Gemma2},
    {"gemma3_text", "Gemma3Text", "model", Gemma3},
    {"gpt2", "GPT2", "transformer", Gpt2},
    {"gpt_neox", "GPTNeoX", "gpt_neox", GptNeoX},
    {"granite", "Granite", "model", Granite},
    {"llama", "Llama", "model", Llama},
    {"mistral", "Mistral", "model", Mistral},
    {"mixtral", "Mixtral", "model", Mixtral},
    {"olmo2", "Olmo2", "model", Olmo2},
    {"phi3", "Phi3", "model", Phi3},
    {"qwen2", "Qwen2", "model", Qwen2},
    {"qwen3", "Qwen3", "model", Qwen3},
    {"qwen3_moe", "Qwen3Moe", "model", Qwen3Moe},
    {"smollm3", "SmolLM3", "model", SmolLm3},
};

}  // namespace

std::span<const Family> Decoders() { return kDecoders; }

}  // namespace ferry::models
