#include "ferry/core/io/weight_files.h"

#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/json.h"
#include "ferry/core/io/value_files.h"
#include "ferry/core/io/zip.h"

namespace ferry {
namespace {

// In the order in which transformers looks for them.
constexpr std::string_view kUsualNames[] = {
    "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
    "pytorch_model.bin.index.json"};

absl::StatusOr<TensorsByName> ReadShard(const std::string& path) {
  FERRY_ASSIGN_OR_RETURN(const Bytes content, MapDownloadedFile(path));
  if (ZipArchive::LooksLike(content.view()) ||
      IsLegacyTorchSave(content.view())) {
    absl::StatusOr<TensorsByName> tensors = ReadStateDict(content);
    FERRY_RETURN_IF_ERROR(WithContext(tensors.status(), path));
    content.Evict();
    return tensors;
  }
  FERRY_ASSIGN_OR_RETURN(const TensorFile file, ParseTensorFile(content, path));
  // Every weight of a model is needed.
  if (!file.skipped.empty())
    return WithContext(CheckNotSkipped(file, file.skipped[0].name), path);
  TensorsByName tensors;
  for (const auto& [name, tensor] : file.tensors) tensors[name] = tensor;
  return tensors;
}

absl::StatusOr<TensorsByName> ReadShardIndex(
    const std::filesystem::path& path) {
  FERRY_ASSIGN_OR_RETURN(const Bytes content, MapDownloadedFile(path));
  const absl::StatusOr<JsonDocument> index =
      JsonDocument::Parse(AsUtf8(content.view()));
  FERRY_RETURN_IF_ERROR(WithContext(index.status(), path.string()));
  const Json weight_map = index->root()["weight_map"];
  if (!weight_map) return Invalid(path.string(), " has no weight_map");
  std::map<std::string_view, TensorsByName> shards;
  TensorsByName tensors;
  for (const auto& [name, file] : weight_map.members()) {
    const auto [shard, is_new] = shards.try_emplace(file.text());
    if (is_new) {
      const std::filesystem::path relative = file.text();
      if (relative.empty() || relative.has_parent_path())
        return Invalid(path.string(), ": the shard of ", name,
                       " is not a file beside the index");
      if (!IsPresent(path.parent_path() / relative))
        return absl::NotFoundError(absl::StrCat("the shard ", file.text(),
                                                " is missing; ", path.string(),
                                                " lists it"));
      FERRY_ASSIGN_OR_RETURN(shard->second,
                             ReadShard(path.parent_path() / relative));
    }
    const auto found = shard->second.find(name);
    if (found == shard->second.end())
      return Invalid(file.text(), " lacks ", name, ", unlike its index");
    tensors.insert(*found);
  }
  // transformers also reads those that the index leaves out.
  for (auto& [file, shard] : shards) tensors.merge(shard);
  return tensors;
}

}  // namespace

bool IsPresent(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(
      std::filesystem::symlink_status(path, ignored));
}

absl::StatusOr<Bytes> MapDownloadedFile(const std::string& path) {
  std::error_code error;
  if (IsPresent(path) && !std::filesystem::exists(path, error) && !error) {
    return absl::NotFoundError(
        absl::StrCat(path, " is a link to ",
                     std::filesystem::read_symlink(path, error).string(),
                     ", which does not exist\n  Copy a snapshot out of Hugging "
                     "Face's cache with `cp -rL`, or download it again."));
  }
  FERRY_ASSIGN_OR_RETURN(Bytes content, MapFile(path));
  const std::string_view start = absl::StripLeadingAsciiWhitespace(
      WithoutByteOrderMark(content.view().substr(0, 200)));
  if (start.starts_with("version https://git-lfs"))
    return Invalid(path,
                   " is a Git LFS pointer; fetch the file with `git lfs pull`");
  if (absl::StartsWithIgnoreCase(start, "<!doctype html"))
    return Invalid(
        path,
        " is a web page, as a failed download leaves; download the file again");
  return content;
}

absl::StatusOr<TensorsByName> ReadWeightFiles(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored))
    return path.ends_with(".json") ? ReadShardIndex(path) : ReadShard(path);
  for (const std::string_view name : kUsualNames) {
    const std::string file = std::filesystem::path(path) / name;
    if (IsPresent(file) && !std::filesystem::is_directory(file, ignored))
      return ReadWeightFiles(file);
  }
  return absl::NotFoundError(
      absl::StrCat(path, " has none of ", absl::StrJoin(kUsualNames, ", ")));
}

}  // namespace ferry
