#include "ferry/core/models/sentence_modules.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/weight_files.h"
#include "ferry/core/models/families.h"
#include "nlohmann/json.hpp"

namespace ferry::models {
namespace {

struct PoolingMode {
  std::string_view name, flag;  // Older configs have a flag for each.
  Pooling pooling;
};

// In the order in which the flags' results are joined.
constexpr PoolingMode kPoolingModes[] = {
    {"cls", "pooling_mode_cls_token", Pooling::kFirstUnmasked},
    {"max", "pooling_mode_max_tokens", Pooling::kMax},
    {"mean", "pooling_mode_mean_tokens", Pooling::kMean},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens",
     Pooling::kMeanByRoot},
    {"weightedmean", "pooling_mode_weightedmean_tokens",
     Pooling::kMeanByPosition},
    {"lasttoken", "pooling_mode_lasttoken", Pooling::kLastUnmasked},
};

std::string AfterLastDot(const std::string& dotted) {
  return dotted.substr(dotted.rfind('.') + 1);
}

// The package has moved its classes between modules. Empty for another's class.
std::string ClassOf(const Config& module) {
  const std::string type = module["type"].Text();
  return type.starts_with("sentence_transformers.") ? AfterLastDot(type) : "";
}

std::string SubfolderOf(const Config& module) {
  std::string path = module["path"].Text();
  if (path.find('/') == std::string::npos && !path.starts_with('.'))
    return path;
  module["path"].Reject("must name a folder beside modules.json");
  return "";
}

std::vector<Pooling> ReadPoolings(const Config& config) {
  std::vector<Pooling> poolings;
  const Config modes = config["pooling_mode"];
  if (!modes.is_set()) {
    for (const PoolingMode& mode : kPoolingModes) {
      if (config[mode.flag].Flag(false)) poolings.push_back(mode.pooling);
    }
    return poolings.empty() ? std::vector{Pooling::kMean} : poolings;
  }
  for (const Config& item :
       modes.json().is_array() ? modes.items() : std::vector{modes}) {
    const auto* mode =
        std::ranges::find(kPoolingModes, item.Text(), &PoolingMode::name);
    if (mode != std::end(kPoolingModes)) {
      poolings.push_back(mode->pooling);
    } else {
      item.Unsupported();
    }
  }
  if (poolings.empty()) modes.Reject("must name a way to pool");
  return poolings;
}

void AddDense(const Config& config, const std::string& name, HeadSpec& head) {
  const Config setting = config["activation_function"];
  const std::string type = setting.Text("torch.nn.Tanh"),
                    function = absl::AsciiStrToLower(AfterLastDot(type));
  const Activation activation =
      FindActivation(function == "identity" ? "linear" : function);
  if (activation == nullptr || !type.starts_with("torch.nn."))
    setting.Unsupported();
  HeadStep linear = LinearStep(name + ".linear", config["out_features"].Size(0),
                               config["bias"].Flag(true));
  if (!config["use_residual"].Flag(false)) {
    head.steps.insert(head.steps.end(), {linear, ActivationStep(activation)});
    return;
  }
  head.steps.push_back({.kind = HeadStep::Kind::kResidual,
                        .name = name,
                        .size = linear.size,
                        .bias = linear.bias,
                        .activation = activation});
}

absl::Status AddModule(const std::filesystem::path& folder,
                       const Config& module, HeadSpec& head,
                       TensorsByName& tensors,
                       std::vector<std::string>& warnings) {
  const std::string kind = ClassOf(module), name = SubfolderOf(module);
  const bool pools = kind == "Pooling";
  if (pools != head.poolings.empty() ||
      (!pools && kind != "Dense" && kind != "Normalize" && kind != "Dropout"))
    module["type"].Unsupported();
  FERRY_RETURN_IF_ERROR(module.status());
  if (kind == "Normalize") head.steps.push_back({HeadStep::Kind::kUnitLength});
  const std::string path = folder / name / "config.json";
  if (!pools && kind != "Dense" && !IsPresent(path)) return absl::OkStatus();
  FERRY_ASSIGN_OR_RETURN(const Config config, Config::Read(path));
  for (const std::string_view key :
       {"module_input_name", "module_output_name"}) {
    if (config[key].Text(head.outputs[0]) != head.outputs[0])
      config[key].Unsupported();
  }
  if (pools) head.poolings = ReadPoolings(config);
  if (pools && !config["include_prompt"].Flag(true))
    warnings.push_back(absl::StrCat(
        path,
        " leaves prompts out of the pooling, but sentence_embedding pools "
        "every token; with a prompt, pool last_hidden_state yourself"));
  if (kind == "Dense") {
    AddDense(config, name, head);
    FERRY_ASSIGN_OR_RETURN(const TensorsByName own,
                           ReadWeightFiles(folder / name));
    for (const auto& [key, tensor] : own)
      tensors[absl::StrCat(name, ".", key)] = tensor;
  }
  return config.status();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> SentenceModuleFolders(
    const std::string& folder) {
  std::vector<std::string> folders;
  if (!IsPresent(folder + "/modules.json")) return folders;
  FERRY_ASSIGN_OR_RETURN(const Config list,
                         Config::Read(folder + "/modules.json"));
  for (const Config& module : list.items()) {
    if (std::string name = SubfolderOf(module); !name.empty())
      folders.push_back(std::move(name));
  }
  FERRY_RETURN_IF_ERROR(list.status());
  return folders;
}

absl::StatusOr<std::optional<HeadSpec>> ReadSentenceHead(
    const std::string& folder, TensorsByName& tensors,
    std::vector<std::string>& warnings) {
  const std::filesystem::path root = folder;
  if (!IsPresent(root / "modules.json")) return std::nullopt;
  FERRY_ASSIGN_OR_RETURN(const Config list,
                         Config::Read(root / "modules.json"));
  const std::vector<Config> modules = list.items();
  const bool pools = std::ranges::count(modules, "Pooling", ClassOf) > 0;
  FERRY_RETURN_IF_ERROR(list.status());
  if (!pools) {
    if (modules.size() > 1)
      warnings.emplace_back(
          "modules.json lists no Pooling, so the export ends with the "
          "transformer, without the modules after it");
    return std::nullopt;
  }
  if (ClassOf(modules[0]) != "Transformer") modules[0]["type"].Unsupported();
  if (!SubfolderOf(modules[0]).empty()) modules[0]["path"].Unsupported();
  HeadSpec head = {.outputs = {"sentence_embedding"}};
  for (const Config& module : std::span(modules).subspan(1))
    FERRY_RETURN_IF_ERROR(AddModule(root, module, head, tensors, warnings));
  FERRY_RETURN_IF_ERROR(list.status());
  if (const std::string path = root / "config_sentence_transformers.json";
      IsPresent(path)) {
    FERRY_ASSIGN_OR_RETURN(const Config config, Config::Read(path));
    if (const int64_t size = config["truncate_dim"].SizeOrZero(0); size > 0)
      head.steps.push_back({.kind = HeadStep::Kind::kTruncate, .size = size});
    FERRY_RETURN_IF_ERROR(config.status());
  }
  return head;
}

}  // namespace ferry::models
