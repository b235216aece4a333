#include "ferry/api/folders/genai_config.h"

#include <algorithm>
#include <optional>
#include <set>

#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/weight_files.h"
#include "nlohmann/json.hpp"
#include "onnx/onnx_pb.h"

namespace ferry::folders {
namespace {

using models::Config;

std::optional<int64_t> StaticSize(const ValueInfo& port, size_t rank,
                                  size_t axis) {
  return port.dims && port.dims->size() == rank ? (*port.dims)[axis].size
                                                : std::nullopt;
}

nlohmann::json DescribeDecoder(const ModelFile& model) {
  nlohmann::json inputs = {{"past_key_names", "past_key_values.%d.key"},
                           {"past_value_names", "past_key_values.%d.value"}};
  std::set<std::pair<int64_t, int64_t>> shapes;
  int64_t caches = 0;
  for (const ValueInfo& input : model.inputs()) {
    if (!input.name.starts_with("past_key_values.")) {
      inputs[input.name] = input.name;
      continue;
    }
    shapes.emplace(StaticSize(input, 4, 1).value_or(0),
                   StaticSize(input, 4, 3).value_or(0));
    ++caches;
  }
  // Flags may have renamed ports, or left some out.
  const int64_t presents =
      std::ranges::count_if(model.outputs(), [](const ValueInfo& output) {
        return output.name.starts_with("present.");
      });
  if (shapes.size() != 1 || shapes.begin()->first == 0 ||
      shapes.begin()->second == 0 || presents != caches ||
      !inputs.contains("input_ids"))
    return nullptr;
  return {{"filename", models::kModelFile},
          {"session_options", {{"provider_options", nlohmann::json::array()}}},
          {"num_hidden_layers", caches / 2},
          {"num_key_value_heads", shapes.begin()->first},
          {"head_size", shapes.begin()->second},
          {"inputs", inputs},
          {"outputs",
           {{"logits", "logits"},
            {"present_key_names", "present.%d.key"},
            {"present_value_names", "present.%d.value"}}}};
}

// Whether the caches may be buffers that are longer than the past. Only
// GroupQueryAttention takes those, and nothing else may see their length.
bool CanShareCacheBuffers(const ModelFile& model) {
  const auto is_past = [](const std::string& name) {
    return name.starts_with("past_key_values.");
  };
  const auto is_present = [](const std::string& name) {
    return name.starts_with("present.");
  };
  std::set<std::string> caches;
  for (const ValueInfo& input : model.inputs()) {
    if (is_past(input.name)) caches.insert(input.name);
  }
  for (const onnx::NodeProto& node : model.proto().graph().node()) {
    const bool is_fused = node.op_type() == "GroupQueryAttention";
    for (int i = 0; i < node.input_size(); ++i) {
      const std::string& name = node.input(i);
      if (is_present(name)) return false;
      if (!is_past(name)) continue;
      // Its inputs 3 and 4 grow into its outputs 1 and 2.
      if (!is_fused || i < 3 || i > 4 || i - 2 >= node.output_size() ||
          node.output(i - 2) != "present" + name.substr(name.find('.')) ||
          caches.erase(name) == 0)
        return false;
    }
    // A subgraph could read a cache too.
    if (std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g))
      return false;
  }
  return caches.empty();
}

void AddTokenIds(const Config& generation, const Config& config,
                 nlohmann::json& model) {
  const auto ids = [&](std::string_view key) {
    const Config setting = generation[key].Or(config[key]);
    Dims found;
    for (const Config& item :
         setting.json().is_array() ? setting.items() : std::vector{setting}) {
      if (item.Integer(-1) >= 0) found.push_back(item.Integer(0));
    }
    return found;
  };
  const Dims starts = ids("bos_token_id"), ends = ids("eos_token_id"),
             padding = ids("pad_token_id");
  if (!starts.empty()) model["bos_token_id"] = starts[0];
  if (!ends.empty()) model["eos_token_id"] = ends;
  if (!padding.empty() || !ends.empty())
    model["pad_token_id"] = (padding.empty() ? ends : padding)[0];
}

}  // namespace

absl::StatusOr<nlohmann::json> GenAiConfig(const models::Checkpoint& checkpoint,
                                           const Config& config,
                                           const ModelFile& model) {
  // The library needs a length, also of a model that has no limit.
  constexpr int64_t kUsualLength = 2048;
  nlohmann::json decoder = DescribeDecoder(model);
  const std::optional<int64_t> vocabulary =
      !model.outputs().empty() && model.outputs()[0].name == "logits"
          ? StaticSize(model.outputs()[0], 3, 2)
          : std::nullopt;
  if (decoder.is_null() || !vocabulary) return nlohmann::json();
  Config generation = config;
  if (const std::string path = checkpoint.folder + "/generation_config.json";
      IsPresent(path)) {
    FERRY_ASSIGN_OR_RETURN(generation, Config::Read(path));
  }
  if (const Config width = config.Either({"hidden_size", "n_embd", "d_model"});
      width.is_set())
    decoder["hidden_size"] = width.Size(1);
  if (const Config heads = config.Either({"num_attention_heads", "n_head"});
      heads.is_set())
    decoder["num_attention_heads"] = heads.Size(1);
  const int64_t length =
      config.Either({"max_position_embeddings", "n_positions", "max_seq_len"})
          .Size(checkpoint.max_positions > 0 ? checkpoint.max_positions
                                             : kUsualLength);
  nlohmann::json json = {
      {"model",
       {{"type", "decoder"},
        {"context_length", length},
        {"vocab_size", *vocabulary},
        {"decoder", decoder}}},
      {"search",
       {{"max_length", length},
        {"past_present_share_buffer", CanShareCacheBuffers(model)},
        {"do_sample", generation["do_sample"].Flag(false)},
        {"temperature", generation["temperature"].Real(1)},
        {"top_k", generation["top_k"].Integer(50)},
        {"top_p", generation["top_p"].Real(1)},
        {"repetition_penalty", generation["repetition_penalty"].Real(1)}}}};
  AddTokenIds(generation, config, json["model"]);
  FERRY_RETURN_IF_ERROR(config.status());
  FERRY_RETURN_IF_ERROR(generation.status());
  return json;
}

}  // namespace ferry::folders
