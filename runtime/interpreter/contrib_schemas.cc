#include "ferry/runtime/interpreter/contrib_schemas.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "onnx/defs/schema.h"

namespace ferry::runtime {
namespace {

// Lists of words. A word that ends with "?" is optional, and one with ":TYPE"
// is a tensor of that type instead of floats. "|" separates a choice of types.
struct ContribSignature {
  const char *name, *inputs, *outputs, *int_attributes, *float_attributes;
  const char* string_attributes = "";
};

// As in ONNX Runtime 1.26.
constexpr ContribSignature kContribSignatures[] = {
    {"Attention",
     "input weights bias? mask_index:int32? past? attention_bias? "
     "past_sequence_length:int32?",
     "output present?",
     "num_heads unidirectional? do_rotary? rotary_embedding_dim? "
     "past_present_share_buffer?",
     "scale? mask_filter_value?"},
    {"BiasGelu", "A B", "C", "", ""},
    {"GatherBlockQuantized",
     "data:uint8|uint4|int4 indices:int32|int64 scales "
     "zero_points:uint8|uint4|int4?",
     "output", "gather_axis? quantize_axis? block_size? bits?", ""},
    {"GroupQueryAttention",
     "query key? value? past_key? past_value? seqlens_k:int32 "
     "total_sequence_length:int32 cos_cache? sin_cache? position_ids:int64? "
     "attention_bias? head_sink? k_scale? v_scale?",
     "output present_key present_value output_qk?",
     "num_heads kv_num_heads local_window_size? do_rotary? rotary_interleaved? "
     "smooth_softmax? qk_output? kv_cache_bit_width?",
     "scale? softcap?", "k_quant_type? v_quant_type?"},
    {"MatMulNBits",
     "A B:uint8 scales zero_points:uint8|float|float16? g_idx:int32? bias?",
     "Y", "K N bits? block_size accuracy_level?", ""},
    {"MultiHeadAttention",
     "query key? value? bias? key_padding_mask:int32? attention_bias? "
     "past_key? past_value? past_sequence_length:int32? "
     "cache_indirection:int32?",
     "output present_key? present_value? qk?", "num_heads unidirectional?",
     "scale? mask_filter_value?"},
    {"RotaryEmbedding", "input position_ids:int64 cos_cache sin_cache",
     "output",
     "num_heads? rotary_embedding_dim? interleaved? is_packed_batching?",
     "scale?"},
    {"SkipLayerNormalization", "input skip gamma beta? bias?",
     "output mean? inv_std_var? input_skip_bias_sum?", "", "epsilon?"},
    {"SkipSimplifiedLayerNormalization", "input skip gamma bias?",
     "output mean? inv_std_var? input_skip_bias_sum?", "", "epsilon?"},
};

// Calls `visit(index, name, type, is_optional)`.
void ForEachWord(const char* words, const auto& visit) {
  int index = 0;
  for (std::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty())) {
    const bool is_optional = absl::ConsumeSuffix(&word, "?");
    const std::pair<std::string, std::string> parts = absl::StrSplit(word, ':');
    visit(index++, parts.first,
          parts.second.empty() ? "T" : "tensor(" + parts.second + ")",
          is_optional);
  }
}

onnx::OpSchema SchemaOf(const ContribSignature& signature) {
  using onnx::AttributeProto;
  using onnx::OpSchema;
  OpSchema schema;
  schema.SetName(signature.name)
      .SetDomain(std::string(kContribDomain))
      .SinceVersion(1)
      .TypeConstraint("T", {"tensor(float)", "tensor(float16)"}, "");
  using Text = const std::string&;
  ForEachWord(
      signature.inputs, [&](int i, Text name, Text type, bool optional) {
        const bool is_choice = type.find('|') != std::string::npos;
        if (is_choice) {
          schema.TypeConstraint(
              name,
              std::vector<std::string>(absl::StrSplit(
                  absl::StrReplaceAll(type, {{"|", ")|tensor("}}), '|')),
              "");
        }
        schema.Input(i, name, "", is_choice ? name : type,
                     optional ? OpSchema::Optional : OpSchema::Single);
      });
  ForEachWord(signature.outputs,
              [&](int i, Text name, Text type, bool optional) {
                schema.Output(i, name, "", type,
                              optional ? OpSchema::Optional : OpSchema::Single);
              });
  const auto add = [&](const char* words, AttributeProto::AttributeType kind) {
    ForEachWord(words, [&](int, Text name, Text, bool optional) {
      schema.Attr(name, "", kind, /*required=*/!optional);
    });
  };
  add(signature.int_attributes, AttributeProto::INT);
  add(signature.float_attributes, AttributeProto::FLOAT);
  add(signature.string_attributes, AttributeProto::STRING);
  if (schema.Name() == "Attention")
    add("qkv_hidden_sizes?", AttributeProto::INTS);
  schema.Finalize();
  return schema;
}

}  // namespace

const onnx::OpSchema* FindContribSchema(std::string_view name) {
  static const absl::NoDestructor schemas([] {
    std::map<std::string_view, onnx::OpSchema> all;
    for (const ContribSignature& signature : kContribSignatures)
      all.emplace(signature.name, SchemaOf(signature));
    return all;
  }());
  const auto found = schemas->find(name);
  return found != schemas->end() ? &found->second : nullptr;
}

}  // namespace ferry::runtime
