#ifndef FERRY_CORE_MODELS_ARCHITECTURE_H_
#define FERRY_CORE_MODELS_ARCHITECTURE_H_

// A checkpoint's model as data: one transformer, or an encoder and a decoder,
// with the names under which their weights are stored. An empty name means that
// there is no such part.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ferry/core/models/activations.h"
#include "ferry/core/models/rotary.h"
#include "ferry/core/models/tasks.h"

namespace ferry::models {

struct NormSpec {
  enum class Kind : uint8_t {
    kLayer,
    kRms,
    kRmsFromOne,  // Its stored weight is the factor minus 1.
  };

  Kind kind = Kind::kLayer;
  double epsilon = 1e-5;
  bool bias = kind == Kind::kLayer;
};

struct AttentionSpec {
  // With one projection, `query` names it.
  enum class Packing : uint8_t {
    kSeparate,
    kStacked,  // All queries, then all keys, then all values.
    kByHead,   // The query, key and value of each head together.
  };
  // What q_norm and k_norm normalize over.
  enum class Normed : uint8_t { kNothing, kEachHead, kAllHeads };

  std::string name;  // Within the layer. The next four are within this.
  std::string query, key, value, output;
  int64_t heads = 0;
  int64_t head_size = 0;
  bool bias = true;
  bool key_bias = bias, output_bias = bias;
  int64_t key_heads = heads;
  Packing packing = Packing::kSeparate;
  Normed normed = Normed::kNothing;
  std::optional<double> scale;  // By default 1 / sqrt(head_size).
  double soft_cap = 0;
  int64_t window = 0;  // If set, a token sees only those nearer than this.
  std::optional<RotarySpec> rotary;
};

// down(activation(up(x))), or with a gate, down(activation(gate(x)) * up(x)).
struct FeedForwardSpec {
  std::string name;  // Within the layer. It may be empty.
  std::string up, down;
  int64_t width = 0;
  Activation activation = nullptr;
  bool bias = true;
  std::string
      gate;  // If it is `up`, that holds the gate's rows and then its own.
  // For a mixture of experts, each of which is as described above.
  int64_t experts = 0, experts_per_token = 0;
  bool shares_sum_to_one = true;
};

// The norms around a residual branch: on its input, on its output, and on the
// sum.
struct BranchNorms {
  std::string input, output, sum;
};

struct LayerSpec {
  AttentionSpec attention;
  BranchNorms attention_norms;
  FeedForwardSpec feed_forward;
  BranchNorms feed_forward_norms;
  std::optional<AttentionSpec> cross_attention;
  BranchNorms cross_attention_norms;
  bool parallel = false;  // Whether both branches read the layer's input.
  double branch_scale = 1;
};

// A learned table. Tied tables are one table under several names.
struct TableSpec {
  std::vector<std::string> names;  // Whole names of weights, its own first.
  int64_t rows = 0;
};

// T5's: one bias for each head and for each range of distances.
struct RelativeBiasSpec {
  TableSpec buckets;
  int64_t max_distance = 0;
};

struct EmbeddingSpec {
  enum class Input : uint8_t { kTokens, kImage, kAudio };

  TableSpec tokens;
  double scale = 1;
  TableSpec positions;
  int64_t position_offset = 0;
  // RoBERTa counts only other tokens, and gives padding the row at the offset.
  bool positions_skip_padding = false;
  TableSpec token_types;
  bool takes_token_types = false;  // Otherwise all tokens are of type 0.
  std::string norm;

  Input input = Input::kTokens;
  std::string name;  // Of the module that embeds an image or audio.
  Dims input_shape;  // Theirs, without the batch.
  Dims patch_shape;
};

struct StackSpec {
  std::string layers_name;  // Whole, as all names here are.
  int64_t width = 0;
  NormSpec norm;
  EmbeddingSpec embedding;
  std::vector<LayerSpec> layers;
  std::string final_norm;
  bool causal = false;
  bool stores_inputs_first = false;  // GPT-2's weights are [in, out].
  std::optional<RelativeBiasSpec> relative_bias;
};

// How a head makes one vector of a sequence.
enum class Pooling : uint8_t {
  kFirst,
  kFirstUnmasked,
  kLastUnmasked,
  kLastNotPadding,  // These two go by the ids, not by the mask.
  kLastEnd,
  kMax,
  kMean,
  kMeanByRoot,  // The sum over the root of the length.
  kMeanByPosition,
};

struct HeadStep {
  // kResidual adds its input, projected if need be, to activation(linear(x)).
  enum class Kind : uint8_t {
    kLinear,
    kResidual,
    kNorm,
    kActivation,
    kScale,
    kSoftCap,
    kAddBias,
    kUnitLength,
    kTruncate
  };

  Kind kind;
  std::string name;
  int64_t size = 0;  // Of the result.
  // Whole names under which the weight and the bias may be stored too.
  std::vector<std::string> tied, tied_bias;
  bool bias = false;
  Activation activation = nullptr;
  double number = 0;
};

struct HeadSpec {
  std::vector<HeadStep> steps;
  std::vector<Pooling> poolings;  // Their results are joined before the steps.
  // With two names, each gets one of the two columns.
  std::vector<std::string> outputs = {"logits"};
  // For an encoder-decoder: whether it reads the encoder's states.
  bool skips_decoder = false;
  std::string class_name;  // In transformers, if that is not the usual one.
};

struct Architecture {
  StackSpec stack;  // The encoder, if there is also a decoder.
  std::optional<StackSpec> decoder;
  std::map<Task, HeadSpec> heads;
  // For feature extraction, if the checkpoint has its weights.
  std::optional<HeadSpec> pooler;
  // Starts of the names of weights that published checkpoints have, and that
  // transformers ignores too.
  std::vector<std::string> ignored;
  // Parts of names as they may be stored, and as they are written here.
  std::vector<std::pair<std::string, std::string>> renamed;
  std::optional<int64_t> padding_id;
  int64_t end_id = 0, decoder_start_id = 0;
  int64_t max_positions = 0;
};

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_ARCHITECTURE_H_
