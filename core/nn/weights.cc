#include "ferry/core/nn/weights.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/json.h"
#include "ferry/core/io/torch_save.h"
#include "ferry/core/io/value_files.h"
#include "ferry/core/trace/context.h"

namespace ferry::nn {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<TensorsByName> ReadShard(const std::string& path) {
  FERRY_ASSIGN_OR_RETURN(const Bytes content, MapFile(path));
  if (content.view().starts_with("PK\3\4")) {
    absl::StatusOr<TensorsByName> tensors = ReadStateDict(content);
    FERRY_RETURN_IF_ERROR(WithContext(tensors.status(), path));
    return tensors;
  }
  FERRY_ASSIGN_OR_RETURN(const TensorFile file, ReadTensorFile(path));
  TensorsByName tensors;
  for (const auto& [name, tensor] : file.tensors) tensors[name] = tensor;
  return tensors;
}

absl::StatusOr<TensorsByName> ReadIndex(const fs::path& path) {
  FERRY_ASSIGN_OR_RETURN(const Bytes content, MapFile(path));
  const absl::StatusOr<JsonDocument> index =
      JsonDocument::Parse(content.view());
  FERRY_RETURN_IF_ERROR(WithContext(index.status(), path.string()));
  const Json weight_map = index->root()["weight_map"];
  if (!weight_map)
    return absl::InvalidArgumentError(
        absl::StrCat(path.string(), " has no weight_map"));
  std::map<std::string_view, TensorsByName> shards;
  TensorsByName tensors;
  for (const auto& [name, file] : weight_map.members()) {
    const fs::path shard = file.text();
    if (shard.empty() || shard.has_parent_path()) {
      return absl::InvalidArgumentError(
          absl::StrCat(path.string(), ": the shard of ", name,
                       " is not a file beside the index"));
    }
    if (!shards.contains(file.text())) {
      FERRY_ASSIGN_OR_RETURN(shards[file.text()],
                             ReadShard(path.parent_path() / shard));
    }
    const auto found = shards[file.text()].find(name);
    if (found == shards[file.text()].end())
      return absl::InvalidArgumentError(
          absl::StrCat(shard.string(), " lacks ", name, ", unlike its index"));
    tensors.insert(*found);
  }
  return tensors;
}

absl::StatusOr<TensorsByName> ReadCheckpoint(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored))
    return path.extension() == ".json" ? ReadIndex(path) : ReadShard(path);
  constexpr std::string_view kUsual[] = {
      "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
      "pytorch_model.bin.index.json"};
  for (const std::string_view name : kUsual) {
    if (fs::is_regular_file(path / name, ignored))
      return ReadCheckpoint(path / name);
  }
  return absl::NotFoundError(absl::StrCat(path.string(), " has none of ",
                                          absl::StrJoin(kUsual, ", ")));
}

}  // namespace

absl::Status LoadWeights(const Module& module, const std::string& path,
                         const LoadOptions& options) {
  FERRY_ASSIGN_OR_RETURN(const TensorsByName all, ReadCheckpoint(path));
  const Dict state = module.state_dict();
  const auto ignored = [&](const std::string& name) {
    return std::ranges::any_of(options.ignore, [&](const std::string& start) {
      return name.starts_with(start);
    });
  };
  std::map<std::string, std::vector<std::string>> problems;
  std::map<trace::TracedValue*, HostTensor> loaded;
  for (const auto& [full_name, tensor] : all) {
    if (!full_name.starts_with(options.prefix)) continue;
    const std::string name = full_name.substr(options.prefix.size());
    if (!state.contains(name)) {
      if (!ignored(name)) problems["extra"].push_back(name);
      continue;
    }
    const Tensor target = state[name];
    FERRY_RETURN_IF_ERROR(target.status());
    const HostTensor& now = *target.traced()->example.tensor();
    const bool converts = IsFloat(now.dtype()) && IsFloat(tensor.dtype()) &&
                          IsArithmetic(tensor.dtype());
    const auto [entry, added] =
        loaded.try_emplace(target.traced().get(), tensor);
    if (now.shape() != tensor.shape() ||
        (now.dtype() != tensor.dtype() && !converts)) {
      problems["misshapen"].push_back(
          absl::StrCat(name, " is ", Type::Of(tensor).ToString(), ", not ",
                       Type::Of(now).ToString()));
    } else if (!added && !entry->second.IsSameView(tensor) &&
               entry->second != tensor) {
      problems["tied in the module, but different in the file"].push_back(name);
    }
  }
  for (const auto& [name, tensor] : state) {
    if (!loaded.contains(tensor.traced().get()) && !ignored(name) &&
        !name.ends_with("num_batches_tracked"))
      problems["missing"].push_back(name);
  }
  if (!problems.empty()) {
    std::string message = absl::StrCat(path, " does not fit the module");
    for (const auto& [kind, names] : problems)
      absl::StrAppend(&message, "\n  ", kind, ": ", absl::StrJoin(names, "; "));
    return absl::InvalidArgumentError(message);
  }
  for (const auto& [traced, tensor] : loaded) {
    const DType dtype = traced->example.tensor()->dtype();
    traced->example = tensor.dtype() != dtype ? tensor.Cast(dtype)
                      : traced->is_parameter  ? tensor
                                              : tensor.Copy();
  }
  return absl::OkStatus();
}

}  // namespace ferry::nn
