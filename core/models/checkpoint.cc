#include "ferry/core/models/checkpoint.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/cause.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/weight_files.h"
#include "ferry/core/models/families.h"
#include "ferry/core/models/graphs.h"
#include "ferry/core/models/sentence_modules.h"
#include "nlohmann/json.hpp"

namespace ferry::models {
namespace {

template <typename... Parts>
absl::Status NeedsCapture(const Parts&... parts) {
  return WithCause(absl::UnimplementedError(absl::StrCat(parts...)),
                   Cause::kNeedsCapture);
}

// A string of JSON is one of Python too.
std::string AsPythonString(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false,
                                   nlohmann::json::error_handler_t::replace);
}

const Family* FindFamily(std::string_view model_type) {
  for (const auto families : {Decoders(), Encoders(), EncoderDecoders()}) {
    const auto found =
        std::ranges::find(families, model_type, &Family::model_type);
    if (found != families.end()) return &*found;
  }
  return nullptr;
}

// The first class of the checkpoint's own code that stands for the model.
std::string CustomClass(const Config& config) {
  const nlohmann::json& classes = config["auto_map"].json();
  for (const auto& [role, name] : classes.items()) {
    // Phi-3's publisher has put that very code into transformers.
    if (role.starts_with("AutoModel") && name.is_string() &&
        !(config["model_type"].Text() == "phi3" &&
          name.get<std::string>().find("modeling_phi3.Phi3For") !=
              std::string::npos))
      return name;
  }
  return "";
}

// Settings that any family may have, and that change its result.
absl::Status CheckCommonSettings(const Config& config,
                                 const std::string& folder) {
  if (IsPresent(folder + "/adapter_config.json"))
    return Invalid(folder,
                   " holds a PEFT adapter (adapter_config.json); merge it into "
                   "its base model with merge_and_unload(), and save that");
  if (const std::string custom = CustomClass(config); !custom.empty()) {
    return NeedsCapture(folder, " needs custom code (auto_map names ", custom,
                        "), which Ferry does not run",
                        FindFamily(config["model_type"].Text()) != nullptr
                            ? "\n  If transformers' own class is meant, remove "
                              "auto_map from config.json."
                            : "");
  }
  if (config["add_cross_attention"].Flag(false))
    config["add_cross_attention"].Unsupported();
  for (const std::string_view key :
       {"pruned_heads", "per_layer_config", "transformers_weights"}) {
    if (config[key].is_set()) config[key].Unsupported();
  }
  return config.status();
}

absl::StatusOr<TensorsByName> ReadCheckpointWeights(const std::string& folder) {
  absl::StatusOr<TensorsByName> tensors = ReadWeightFiles(folder);
  if (!absl::IsNotFound(tensors.status()) || !IsPresent(folder + "/onnx"))
    return tensors;
  return absl::NotFoundError(absl::StrCat(
      tensors.status().message(),
      "\n  If it is an export already, its graphs are the files in ", folder,
      "/onnx."));
}

// Llama's head for question answering has the prefix of GPT-2's.
std::string BaseIn(const TensorsByName& tensors, const Family& family) {
  for (const std::string_view base :
       {family.base, family.base == "model" ? "transformer" : family.base}) {
    std::string prefix = absl::StrCat(base, ".");
    const auto first = tensors.lower_bound(prefix);
    if (first != tensors.end() && first->first.starts_with(prefix))
      return prefix;
  }
  return "";
}

std::string TasksOf(const Architecture& model) {
  return absl::StrJoin(model.heads, ", ",
                       [](std::string* out, const auto& head) {
                         out->append(TaskName(head.first));
                       });
}

std::optional<Task> TaskOfClass(const std::string& name,
                                const Architecture& model) {
  for (const auto& [task, head] : model.heads) {
    // T5Model has a decoder, which feature extraction would leave out.
    if (IsClassFor(name, task) &&
        (!head.skips_decoder || name.ends_with("EncoderModel")))
      return task;
  }
  return std::nullopt;
}

// The starts of the names of weights that the task has no use for.
std::vector<std::string> IgnoredWeights(const Architecture& model, Task task,
                                        bool has_other_head) {
  std::vector<std::string> ignored = model.ignored;
  if (model.heads.at(task).skips_decoder) {
    const std::string& layers = model.decoder->layers_name;
    ignored.push_back(layers.substr(0, layers.rfind('.') + 1));
  }
  for (const auto& [other, head] : model.heads) {
    for (const HeadStep& step : head.steps) {
      if (has_other_head && other != task && !step.name.empty())
        ignored.push_back(step.name + ".");
    }
  }
  return ignored;
}

absl::StatusOr<Checkpoint> ReadWithConfig(const Config& config,
                                          const std::string& folder,
                                          std::optional<Task> asked) {
  FERRY_ASSIGN_OR_RETURN(const std::optional<Packing> packing,
                         ReadPacking(config["quantization_config"], folder));
  FERRY_RETURN_IF_ERROR(CheckCommonSettings(config, folder));
  const std::string model_type = config["model_type"].Text();
  if (model_type.empty())
    config["model_type"].Reject("must name the architecture");
  FERRY_RETURN_IF_ERROR(config.status());
  const Family* family = FindFamily(model_type);
  if (family == nullptr)
    return NeedsCapture(folder,
                        ": Ferry has no definition of the architecture '",
                        model_type, "'");
  FERRY_ASSIGN_OR_RETURN(TensorsByName tensors, ReadCheckpointWeights(folder));
  const Architecture model = family->describe(config, BaseIn(tensors, *family));
  const std::vector<Config> classes = config["architectures"].items();
  const std::string saved_class = classes.empty() ? "" : classes[0].Text();
  FERRY_RETURN_IF_ERROR(config.status());

  Checkpoint checkpoint = {.folder = folder,
                           .max_positions = model.max_positions};
  std::optional<HeadSpec> sentence_head;
  if (asked.value_or(Task::kFeatureExtraction) == Task::kFeatureExtraction &&
      model.stack.embedding.input == EmbeddingSpec::Input::kTokens) {
    FERRY_ASSIGN_OR_RETURN(
        sentence_head, ReadSentenceHead(folder, tensors, checkpoint.warnings));
  }
  const std::optional<Task> saved = TaskOfClass(saved_class, model),
                            task = sentence_head ? Task::kFeatureExtraction
                                   : asked       ? asked
                                                 : saved;
  const std::string choice =
      absl::StrCat("; for ", model_type, ", --task can be ", TasksOf(model));
  if (!task && (saved_class.empty() ||
                IsClassFor(saved_class, Task::kFeatureExtraction)))
    return Invalid(folder, ": config.json does not say which head is meant",
                   choice);
  if (!task || !model.heads.contains(*task))
    return NeedsCapture(folder, ": Ferry has no definition of ",
                        task ? TaskName(*task) : saved_class, choice);
  if (task == Task::kTextGeneration && !model.stack.causal)
    return Invalid(folder,
                   ": its attention looks both ways (is_causal, "
                   "use_bidirectional_attention), so it cannot generate with a "
                   "cache; use --task feature-extraction");

  Weights weights(tensors, model.renamed, packing);
  std::vector<HeadSpec> heads = {model.heads.at(*task)};
  if (task == Task::kFeatureExtraction && model.pooler &&
      (weights.Has(model.pooler->steps[0].name + ".weight") ||
       weights.IsPacked(model.pooler->steps[0].name)))
    heads.push_back(*model.pooler);
  if (sentence_head) heads.push_back(*sentence_head);
  absl::StatusOr<std::vector<Graph>> graphs =
      TraceGraphs(model, *task, heads, weights,
                  IgnoredWeights(model, *task, task != saved));
  FERRY_RETURN_IF_ERROR(WithContext(graphs.status(), folder));
  checkpoint.graphs = *std::move(graphs);
  checkpoint.task = TaskName(*task);
  if (task != saved)
    checkpoint.class_name =
        !heads[0].class_name.empty()
            ? heads[0].class_name
            : absl::StrCat(family->class_prefix, ClassSuffix(*task));
  return checkpoint;
}

}  // namespace

absl::StatusOr<std::string> FindConfig(const std::string& folder) {
  const std::filesystem::path root = folder;
  if (IsPresent(root / "config.json")) return root / "config.json";
  if (IsPresent(root / "adapter_config.json"))
    return Invalid(folder,
                   " holds only a PEFT adapter; merge it into its base model "
                   "with merge_and_unload(), and save that");
  return absl::NotFoundError(absl::StrCat(
      folder, " has no config.json, so it is not a Hugging Face checkpoint",
      IsPresent(root / "snapshots")
          ? absl::StrCat("\n  It is a repository in Hugging Face's cache; give "
                         "one of the folders in ",
                         (root / "snapshots").string(), ".")
          : ""));
}

absl::StatusOr<Checkpoint> ReadCheckpoint(const std::string& folder,
                                          const std::string& task) {
  std::optional<Task> asked;
  if (!task.empty()) {
    FERRY_ASSIGN_OR_RETURN(asked, ParseTask(task));
  }
  FERRY_ASSIGN_OR_RETURN(const std::string path, FindConfig(folder));
  FERRY_ASSIGN_OR_RETURN(const Config config, Config::Read(path));
  absl::StatusOr<Checkpoint> checkpoint = ReadWithConfig(config, folder, asked);
  if (!HasCause(checkpoint.status(), Cause::kNeedsCapture)) return checkpoint;
  return NeedsCapture(
      checkpoint.status().message(),
      "\n  Python can capture it, with torch and transformers installed:\n    "
      "import ferry\n    ferry.export_pretrained(",
      AsPythonString(folder), ", \"OUT\"",
      asked ? absl::StrCat(", task=\"", TaskName(*asked), "\"") : "",
      CustomClass(config).empty() ? "" : ", trust_remote_code=True", ")");
}

}  // namespace ferry::models
