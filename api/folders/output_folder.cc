#include "ferry/api/folders/output_folder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/weight_files.h"
#include "ferry/core/models/config.h"
#include "nlohmann/json.hpp"

namespace ferry::folders {
namespace {

namespace fs = std::filesystem;

constexpr char kManifest[] = "ferry_manifest.json";
constexpr int kManifestFormat = 1;
// No loader reads a folder without it, so it leaves first and arrives last.
constexpr char kKeystone[] = "config.json";

std::pair<fs::path, fs::path> SplitAtExisting(const std::string& path) {
  fs::path existing, rest;
  for (const fs::path& part : fs::path(path)) {
    if (part.empty()) continue;
    (rest.empty() && IsPresent(existing / part) ? existing : rest) /= part;
  }
  return {existing.empty() ? "." : existing, rest};
}

bool StaysInside(const fs::path& name) {
  return !name.empty() && name.is_relative() &&
         std::ranges::count(name, fs::path("..")) == 0;
}

bool HaveSameContent(const std::string& a, const std::string& b) {
  const absl::StatusOr<Bytes> first = MapFile(a), second = MapFile(b);
  return first.ok() && second.ok() && first->view() == second->view();
}

}  // namespace

absl::StatusOr<OutputFolder> OutputFolder::Stage(const std::string& path) {
  OutputFolder folder;
  folder.path_ = path;
  std::tie(folder.existing_, folder.rest_) = SplitAtExisting(path);
  std::error_code ignored;
  if (!fs::is_directory(folder.existing_, ignored))
    return Invalid("cannot write the folder ", path, ": ",
                   folder.existing_.string(), " is not a folder");
  if (!folder.rest_.empty() && !StaysInside(folder.rest_))
    return Invalid("cannot write the folder ", path,
                   ": it leads through a folder that does not exist");
  // An export that was killed may have staged there, before the folder existed.
  StagingFolder::SweepAbove(folder.existing_);
  const std::string anchor = folder.existing_ / kManifest;
  absl::StatusOr<std::unique_ptr<StagingFolder>> staging =
      StagingFolder::Beside(anchor);
  if (!staging.ok())
    return absl::Status(
        staging.status().code(),
        absl::StrReplaceAll(staging.status().message(), {{anchor, path}}));
  folder.staging_ = *std::move(staging);
  return folder;
}

std::string OutputFolder::StagedPath(const std::string& name) const {
  return staging_->MakePathOf((rest_ / name).native());
}

absl::Status OutputFolder::Write(const std::string& name,
                                 std::string_view content) const {
  OutputFile file(StagedPath(name), path_ / name);
  file.WriteAt(0, content);
  return file.Close();
}

absl::Status OutputFolder::AtFinalPath(const absl::Status& status) const {
  if (status.ok()) return status;
  absl::Status renamed(
      status.code(),
      absl::StrReplaceAll(status.message(),
                          {{StagedPath(""), (path_ / "").string()}}));
  status.ForEachPayload([&](std::string_view key, const absl::Cord& payload) {
    renamed.SetPayload(key, payload);
  });
  return renamed;
}

OutputFolder::Names OutputFolder::StagedNames() const {
  const fs::path root = StagedPath("");
  Names names;
  std::error_code error;
  for (fs::recursive_directory_iterator each(root, error);
       !error && each != fs::recursive_directory_iterator();
       each.increment(error)) {
    if (each->is_regular_file(error))
      names.insert(each->path().lexically_relative(root));
  }
  return names;
}

absl::StatusOr<OutputFolder::Names> OutputFolder::EarlierNames() const {
  Names names;
  if (!IsPresent(path_ / kManifest)) return names;
  FERRY_ASSIGN_OR_RETURN(const models::Config manifest,
                         models::Config::Read(path_ / kManifest));
  if (manifest["format"].Integer(0) != kManifestFormat)
    manifest["format"].Reject(absl::StrCat("must be ", kManifestFormat));
  for (const models::Config& item : manifest["files"].items()) {
    const std::string name = item.Text();
    if (!StaysInside(name)) item.Reject("must be a file in the folder");
    std::error_code ignored;
    if (name != kManifest && IsPresent(path_ / name) &&
        !fs::is_directory(path_ / name, ignored))
      names.insert(name);
  }
  FERRY_RETURN_IF_ERROR(manifest.status());
  return names;
}

absl::StatusOr<OutputFolder::Names> OutputFolder::NamesToMove(
    Names names, const Names& earlier) const {
  for (const std::string& name : Names(names)) {
    if (earlier.contains(name) || !IsPresent(path_ / name)) continue;
    if (!HaveSameContent(StagedPath(name), path_ / name)) {
      return absl::FailedPreconditionError(
          absl::StrCat((path_ / name).string(),
                       " is in the way, and Ferry did not write it; remove it, "
                       "or choose another folder"));
    }
    names.erase(name);
  }
  return names;
}

absl::Status OutputFolder::CheckRoom(
    const std::vector<std::string>& planned) const {
  FERRY_ASSIGN_OR_RETURN(const Names earlier, EarlierNames());
  Names names = StagedNames();
  names.insert(planned.begin(), planned.end());
  return NamesToMove(names, earlier).status();
}

absl::Status OutputFolder::WriteManifest(const Names& names) const {
  const nlohmann::ordered_json manifest = {{"format", kManifestFormat},
                                           {"files", names}};
  return Write(
      kManifest,
      manifest.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) +
          "\n");
}

// At every moment, the manifest that is in the folder lists all of Ferry's
// files there.
absl::Status OutputFolder::Replace() const {
  FERRY_ASSIGN_OR_RETURN(Names earlier, EarlierNames());
  FERRY_ASSIGN_OR_RETURN(Names names, NamesToMove(StagedNames(), earlier));
  FERRY_RETURN_IF_ERROR(WriteManifest(names));
  StagingFolder::Names leaving, arriving;
  const auto retire = [&](const std::string& name) {
    leaving.push_back(rest_ / name);
  };
  const auto install = [&](const std::string& name) {
    arriving.push_back(rest_ / name);
  };
  if (earlier.erase(kKeystone) > 0) retire(kKeystone);
  std::ranges::for_each(earlier, retire);
  if (IsPresent(path_ / kManifest)) retire(kManifest);
  install(kManifest);
  const bool has_keystone = names.erase(kKeystone) > 0;
  // Backwards, so that NAME.onnx_data is there before NAME.onnx.
  std::for_each(names.rbegin(), names.rend(), install);
  if (has_keystone) install(kKeystone);
  FERRY_RETURN_IF_ERROR(staging_->Exchange(leaving, arriving));
  for (const fs::path name : earlier) {
    // This removes only a subfolder that is empty now.
    std::error_code ignored;
    if (name.has_parent_path() &&
        !fs::is_symlink(path_ / name.parent_path(), ignored))
      fs::remove(path_ / name.parent_path(), ignored);
  }
  return absl::OkStatus();
}

absl::Status OutputFolder::Publish() const {
  if (IsPresent(path_ / kManifest)) {
    for (const std::string& name : StagedNames())
      FERRY_RETURN_IF_ERROR(staging_->Sync({rest_ / name}));
  }
  return staging_->InTurn([&]() -> absl::Status {
    if (rest_.empty() || IsPresent(existing_ / *rest_.begin()))
      return Replace();
    FERRY_RETURN_IF_ERROR(WriteManifest(StagedNames()));
    return staging_->Exchange({}, {*rest_.begin()});
  });
}

}  // namespace ferry::folders
