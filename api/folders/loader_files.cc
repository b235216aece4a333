#include "ferry/api/folders/loader_files.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "ferry/api/folders/genai_config.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/core/io/weight_files.h"
#include "ferry/core/models/config.h"
#include "ferry/core/models/sentence_modules.h"
#include "nlohmann/json.hpp"

namespace ferry::folders {
namespace {

constexpr const char* kLoaderFilePatterns[] = {
    "*.codes",
    "*.model",
    "*.spm",
    "*.tiktoken",
    "*processor_config.json",
    "*vocab*.json",
    "*vocab*.txt",
    "added_tokens.json",
    "chat_template.j*",
    "config_sentence_transformers.json",
    "generation_config.json",
    "merges.txt",
    "modules.json",
    "normalizer.json",
    "sentence_*_config.json",
    "special_tokens_map.json",
    "tekken.json",
    "tokenizer*.json",
    "tokenizer.model*"};

bool IsLoaderFile(const std::string& name) {
  return std::ranges::any_of(kLoaderFilePatterns, [&](const char* pattern) {
    return fnmatch(pattern, name.c_str(), FNM_PERIOD) == 0;
  });
}

// Of a subfolder, it copies every file that is not hidden.
absl::Status CopyFrom(const std::filesystem::path& checkpoint,
                      const std::filesystem::path& subfolder,
                      const OutputFolder& output) {
  std::error_code error, ignored;
  if (!std::filesystem::is_directory(checkpoint / subfolder, ignored))
    return absl::OkStatus();
  for (std::filesystem::directory_iterator each(checkpoint / subfolder, error);
       !error && each != std::filesystem::directory_iterator();
       each.increment(error)) {
    const std::string name = each->path().filename();
    if (each->is_directory(ignored) ||
        (subfolder.empty() ? !IsLoaderFile(name) : name.starts_with('.')))
      continue;
    FERRY_ASSIGN_OR_RETURN(const Bytes content,
                           MapDownloadedFile(each->path()));
    FERRY_RETURN_IF_ERROR(output.Write(subfolder / name, content.view()));
  }
  return error ? absl::ErrnoToStatus(
                     error.value(),
                     absl::StrCat("cannot read ", checkpoint.string()))
               : absl::OkStatus();
}

absl::Status WriteJson(const std::string& name, const nlohmann::json& json,
                       const OutputFolder& output) {
  return output.Write(name, json.dump(2) + "\n");
}

}  // namespace

absl::Status CopyLoaderFiles(const std::string& checkpoint,
                             const OutputFolder& output) {
  FERRY_ASSIGN_OR_RETURN(const std::vector<std::string> modules,
                         models::SentenceModuleFolders(checkpoint));
  std::set<std::string> subfolders = {"", "additional_chat_templates"};
  subfolders.insert(modules.begin(), modules.end());
  for (const std::string& subfolder : subfolders)
    FERRY_RETURN_IF_ERROR(CopyFrom(checkpoint, subfolder, output));
  return absl::OkStatus();
}

absl::Status WriteConfigs(const models::Checkpoint& checkpoint,
                          const std::vector<std::string>& graphs,
                          const OutputFolder& output) {
  FERRY_ASSIGN_OR_RETURN(
      const models::Config config,
      models::Config::Read(checkpoint.folder + "/config.json"));
  if (!config.json().is_object()) config.Reject("must be an object");
  FERRY_RETURN_IF_ERROR(config.status());
  nlohmann::json json = config.json();
  if (!checkpoint.class_name.empty())
    json["architectures"] = {checkpoint.class_name};
  for (const char* key : {"dtype", "torch_dtype"}) {
    if (json.contains(key)) json[key] = "float32";
  }
  if (checkpoint.max_positions > 0 &&
      !config.Either({"max_position_embeddings", "n_positions"}).is_set())
    json["max_position_embeddings"] = checkpoint.max_positions;
  // There, fp32 selects the files whose names have no suffix.
  nlohmann::json& for_browsers =
      json["transformers.js_config"] = {{"dtype", "fp32"}};
  for (const std::filesystem::path graph : graphs) {
    if (IsPresent(output.StagedPath(graph) + kDataSuffix))
      for_browsers["use_external_data_format"][graph.filename()] = 1;
  }
  FERRY_RETURN_IF_ERROR(WriteJson("config.json", json, output));

  if (graphs[0] != models::kModelFile) return absl::OkStatus();
  FERRY_ASSIGN_OR_RETURN(const ModelFile model,
                         ModelFile::Open(output.StagedPath(graphs[0])));
  FERRY_ASSIGN_OR_RETURN(const nlohmann::json genai,
                         GenAiConfig(checkpoint, config, model));
  return genai.is_null() ? absl::OkStatus()
                         : WriteJson("genai_config.json", genai, output);
}

}  // namespace ferry::folders
