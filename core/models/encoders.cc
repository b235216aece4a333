// Encoders of text and of images. A default is that of transformers' config
// class.

#include "ferry/core/models/families.h"
#include "nlohmann/json.hpp"

namespace ferry::models {
namespace {

std::vector<HeadStep> Then(std::vector<HeadStep> steps, HeadStep last) {
  steps.push_back(std::move(last));
  return steps;
}

HeadSpec Pooler(const std::string& base, int64_t size, Activation activation) {
  return {{LinearStep(base + "pooler.dense", size), ActivationStep(activation)},
          {Pooling::kFirst},
          {"pooler_output"}};
}

// The projection of BERT and RoBERTa, whose bias has two names.
HeadStep MaskedWordStep(const Config& c, const std::string& name,
                        StackSpec& stack) {
  HeadStep step =
      VocabularyStep(name + ".decoder", c["tie_word_embeddings"].Flag(true),
                     stack.embedding.tokens, true);
  step.tied_bias = {name + ".bias"};
  return step;
}

Architecture BertLike(const Config& c, const std::string& base,
                      int64_t vocabulary, int64_t padding_id) {
  if (c["is_decoder"].Flag(false)) c["is_decoder"].Unsupported();
  if (c["position_embedding_type"].Text("absolute") != "absolute")
    c["position_embedding_type"].Unsupported();
  const int64_t width = c["hidden_size"].Size(768),
                head_size = HeadSizeOf(width, c["num_attention_heads"], 12);
  const LayerSpec layer = {
      .attention = {"attention", "self.query", "self.key", "self.value",
                    "output.dense", width / head_size, head_size},
      .attention_norms = {.sum = "attention.output.LayerNorm"},
      .feed_forward = {"", "intermediate.dense", "output.dense",
                       c["intermediate_size"].Size(3072),
                       ReadActivation(c["hidden_act"], "gelu")},
      .feed_forward_norms = {.sum = "output.LayerNorm"}};
  const std::string tables = base + "embeddings.";
  return {
      .stack = {.layers_name = base + "encoder.layer",
                .width = width,
                .norm = {.epsilon = c["layer_norm_eps"].Real(1e-12)},
                .embedding =
                    {.tokens = {{tables + "word_embeddings.weight"},
                                c["vocab_size"].Size(vocabulary)},
                     .positions = {{tables + "position_embeddings.weight"},
                                   c["max_position_embeddings"].Size(512)},
                     .token_types = {{tables + "token_type_embeddings.weight"},
                                     c["type_vocab_size"].Size(2)},
                     .norm = tables + "LayerNorm"},
                .layers = std::vector(
                    c["num_hidden_layers"].Size(12, kMaxLayers), layer)},
      .heads = {{Task::kFeatureExtraction, FeatureHead()},
                {Task::kTokenClassification,
                 {{LinearStep("classifier", ReadLabelCount(c))}}},
                {Task::kQuestionAnswering, SpanHead("qa_outputs")}},
      .pooler = Pooler(base, width, FindActivation("tanh")),
      .ignored = {base + "pooler.dense."},
      .padding_id = ReadTokenId(c["pad_token_id"], padding_id)};
}

Architecture Bert(const Config& c, const std::string& base) {
  Architecture model = BertLike(c, base, 30'522, 0);
  StackSpec& stack = model.stack;
  stack.embedding.takes_token_types = true;
  model.heads[Task::kFillMask].steps = {
      LinearStep("cls.predictions.transform.dense", stack.width),
      ActivationStep(stack.layers[0].feed_forward.activation),
      NormStep("cls.predictions.transform.LayerNorm"),
      MaskedWordStep(c, "cls.predictions", stack)};
  model.heads[Task::kTextClassification] = {
      Then(model.pooler->steps, LinearStep("classifier", ReadLabelCount(c))),
      {Pooling::kFirst}};
  model.ignored.insert(model.ignored.end(),
                       {"cls.predictions.", "cls.seq_relationship."});
  return model;
}

Architecture RobertaLike(const Config& c, const std::string& base,
                         int64_t vocabulary) {
  Architecture model = BertLike(c, base, vocabulary, 1);
  StackSpec& stack = model.stack;
  stack.embedding.positions_skip_padding = true;
  stack.embedding.position_offset = model.padding_id.value_or(-1);
  if (stack.embedding.position_offset < 0)
    c["pad_token_id"].Reject("must be a token's id");
  model.heads[Task::kFillMask].steps = {
      LinearStep("lm_head.dense", stack.width),
      ActivationStep(FindActivation("gelu")), NormStep("lm_head.layer_norm"),
      MaskedWordStep(c, "lm_head", stack)};
  model.heads[Task::kTextClassification] = {
      {LinearStep("classifier.dense", stack.width),
       ActivationStep(FindActivation("tanh")),
       LinearStep("classifier.out_proj", ReadLabelCount(c))},
      {Pooling::kFirst}};
  model.ignored.emplace_back("lm_head.");
  return model;
}

Architecture Roberta(const Config& c, const std::string& base) {
  return RobertaLike(c, base, 50'265);
}
Architecture OtherRoberta(const Config& c, const std::string& base) {
  return RobertaLike(c, base, 30'522);
}

Architecture DistilBert(const Config& c, const std::string& base) {
  const Config heads = c.Either({"num_attention_heads", "n_heads"});
  const int64_t width = c.Either({"hidden_size", "dim"}).Size(768),
                labels = ReadLabelCount(c);
  const Activation activation = ReadActivation(c["activation"], "gelu");
  const LayerSpec layer = {
      .attention = {"attention", "q_lin", "k_lin", "v_lin", "out_lin",
                    heads.Size(12), HeadSizeOf(width, heads, 12)},
      .attention_norms = {.sum = "sa_layer_norm"},
      .feed_forward = {"ffn", "lin1", "lin2", c["hidden_dim"].Size(3072),
                       activation},
      .feed_forward_norms = {.sum = "output_layer_norm"}};
  const std::string tables = base + "embeddings.";
  Architecture model = {
      .stack =
          {.layers_name = base + "transformer.layer",
           .width = width,
           .norm = {.epsilon = 1e-12},
           .embedding = {.tokens = {{tables + "word_embeddings.weight"},
                                    c["vocab_size"].Size(30'522)},
                         .positions = {{tables + "position_embeddings.weight"},
                                       c["max_position_embeddings"].Size(512)},
                         .norm = tables + "LayerNorm"},
           .layers = std::vector(
               c.Either({"num_hidden_layers", "n_layers"}).Size(6, kMaxLayers),
               layer)},
      .ignored = {"vocab_transform.", "vocab_layer_norm.", "vocab_projector."}};
  model.heads = {
      {Task::kFeatureExtraction, FeatureHead()},
      {Task::kFillMask,
       {{LinearStep("vocab_transform", width), ActivationStep(activation),
         NormStep("vocab_layer_norm"),
         VocabularyStep("vocab_projector", c["tie_word_embeddings"].Flag(true),
                        model.stack.embedding.tokens, true)}}},
      {Task::kTextClassification,
       {{LinearStep("pre_classifier", width),
         ActivationStep(FindActivation("relu")),
         LinearStep("classifier", labels)},
        {Pooling::kFirst}}},
      {Task::kTokenClassification, {{LinearStep("classifier", labels)}}},
      {Task::kQuestionAnswering, SpanHead("qa_outputs")}};
  return model;
}

std::vector<LayerSpec> ModernBertLayers(const Config& c, int64_t width) {
  const int64_t head_size = HeadSizeOf(width, c["num_attention_heads"], 12);
  const LayerSpec usual = {
      .attention = {.name = "attn",
                    .query = "Wqkv",
                    .output = "Wo",
                    .heads = width / head_size,
                    .head_size = head_size,
                    .bias = c["attention_bias"].Flag(false),
                    .packing = AttentionSpec::Packing::kStacked},
      .attention_norms = {.input = "attn_norm"},
      .feed_forward = {"mlp", "Wi", "Wo", c["intermediate_size"].Size(1152),
                       ReadActivation(c["hidden_activation"], "gelu"),
                       c["mlp_bias"].Flag(false), "Wi"},
      .feed_forward_norms = {.input = "mlp_norm"}};
  std::vector layers(c["num_hidden_layers"].Size(22, kMaxLayers), usual);
  layers[0].attention_norms = {};
  std::vector<bool> sliding(layers.size());
  for (size_t i = 0; i < layers.size(); ++i)
    sliding[i] = i % c["global_attn_every_n_layers"].Size(3) != 0;
  sliding = ReadSlidingLayers(c, sliding);
  // In transformers 4, null stands for the global value.
  const bool has_local_theta = !c["local_rope_theta"].is_null();
  for (size_t i = 0; i < layers.size(); ++i) {
    const bool local = sliding[i] && has_local_theta;
    if (sliding[i])
      layers[i].attention.window =
          c["sliding_window"].Size(c["local_attention"].Size(128) / 2) + 1;
    layers[i].attention.rotary = ReadRotary(
        c, {.head_size = head_size,
            .max_positions = c["max_position_embeddings"].Size(8192),
            .theta = local ? 1e4 : 1.6e5,
            .theta_key = local ? "local_rope_theta" : "global_rope_theta",
            .layer_type = sliding[i] ? "sliding_attention" : "full_attention"});
  }
  return layers;
}

Architecture ModernBert(const Config& c, const std::string& base) {
  const int64_t width = c["hidden_size"].Size(768);
  Architecture model = {
      .stack = {
          .layers_name = base + "layers",
          .width = width,
          .norm = {.epsilon = c["norm_eps"].Real(1e-5),
                   .bias = c["norm_bias"].Flag(false)},
          .embedding = {.tokens = {{base + "embeddings.tok_embeddings.weight"},
                                   c["vocab_size"].Size(50'368)},
                        .norm = base + "embeddings.norm"},
          .layers = ModernBertLayers(c, width),
          .final_norm = base + "final_norm"}};
  const std::vector<HeadStep> transform = {
      LinearStep("head.dense", width, c["classifier_bias"].Flag(false)),
      ActivationStep(ReadActivation(c["classifier_activation"], "gelu")),
      NormStep("head.norm")};
  const std::vector<HeadStep> classify =
      Then(transform, LinearStep("classifier", ReadLabelCount(c)));
  const std::string pooling = c["classifier_pooling"].Text("cls");
  if (pooling != "cls" && pooling != "mean")
    c["classifier_pooling"].Reject("must be cls or mean");
  model.heads = {
      {Task::kFeatureExtraction, FeatureHead()},
      {Task::kFillMask,
       {Then(transform,
             VocabularyStep("decoder", c["tie_word_embeddings"].Flag(true),
                            model.stack.embedding.tokens,
                            c["decoder_bias"].Flag(true)))}},
      {Task::kTextClassification,
       {classify, {pooling == "cls" ? Pooling::kFirst : Pooling::kMean}}},
      {Task::kTokenClassification, {classify}},
      {Task::kQuestionAnswering, SpanHead("classifier", transform)}};
  return model;
}

// One number for both sides, or a height and a width.
Dims ReadSides(const Config& setting, int64_t fallback) {
  if (!setting.json().is_array()) return Dims(2, setting.Size(fallback));
  const std::vector<Config> sides = setting.items();
  if (sides.size() == 2) return {sides[0].Size(1), sides[1].Size(1)};
  setting.Reject("must be one number or two");
  return {1, 1};
}

Architecture Vit(const Config& c, const std::string& base) {
  const int64_t width = c["hidden_size"].Size(768),
                heads = c["num_attention_heads"].Size(12);
  const LayerSpec layer = {
      .attention = {.name = "attention",
                    .query = "attention.query",
                    .key = "attention.key",
                    .value = "attention.value",
                    .output = "output.dense",
                    .heads = heads,
                    .head_size = c["head_dim"].Size(width / heads),
                    .bias = c["qkv_bias"].Flag(true),
                    .output_bias = true},
      .attention_norms = {.input = "layernorm_before"},
      .feed_forward = {"", "intermediate.dense", "output.dense",
                       c["intermediate_size"].Size(3072),
                       ReadActivation(c["hidden_act"], "gelu")},
      .feed_forward_norms = {.input = "layernorm_after"}};
  const Dims image = ReadSides(c["image_size"], 224);
  HeadSpec classifier = {.poolings = {Pooling::kFirst}};
  if (const int64_t labels = ReadLabelCount(c); labels > 0)
    classifier.steps = {LinearStep("classifier", labels)};
  return {
      .stack = {.layers_name = base + "encoder.layer",
                .width = width,
                .norm = {.epsilon = c["layer_norm_eps"].Real(1e-12)},
                .embedding = {.input = EmbeddingSpec::Input::kImage,
                              .name = base + "embeddings",
                              .input_shape = {c["num_channels"].Size(3),
                                              image[0], image[1]},
                              .patch_shape = ReadSides(c["patch_size"], 16)},
                .layers = std::vector(
                    c["num_hidden_layers"].Size(12, kMaxLayers), layer),
                .final_norm = base + "layernorm"},
      .heads = {{Task::kFeatureExtraction, FeatureHead()},
                {Task::kImageClassification, classifier}},
      .pooler = Pooler(base, c["pooler_output_size"].Size(width),
                       ReadActivation(c["pooler_act"], "tanh")),
      .ignored = {base + "pooler.dense.", base + "embeddings.mask_token"},
      // The names of transformers 5's modules.
      .renamed = {{base + "layers.", base + "encoder.layer."},
                  {"q_proj", "attention.query"},
                  {"k_proj", "attention.key"},
                  {"v_proj", "attention.value"},
                  {"o_proj", "output.dense"},
                  {"mlp.fc1", "intermediate.dense"},
                  {"mlp.fc2", "output.dense"}}};
}

constexpr Family kEncoders[] = {
    {"bert", "Bert", "bert", Bert},
    {"camembert", "Camembert", "roberta", OtherRoberta},
    {"distilbert", "DistilBert", "distilbert", DistilBert},
    {"modernbert", "ModernBert", "model", ModernBert},
    {"roberta", "Roberta", "roberta", Roberta},
    {"vit", "ViT", "vit", Vit},
    {"xlm-roberta", "XLMRoberta", "roberta", OtherRoberta},
};

}  // namespace

std::span<const Family> Encoders() { return kEncoders; }

}  // namespace ferry::models
