#include "ferry/core/base/staging_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/folder_lock.h"
#include "ferry/core/base/leftovers.h"
#include "ferry/core/base/moves.h"
#include "ferry/core/base/status_macros.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

std::string ParentOf(const std::string& destination) {
  const fs::path parent = fs::path(destination).parent_path();
  return parent.empty() ? "." : parent.string();
}

// Guarded by `ProcessMutex`.
std::set<std::string>& LiveFolders() {
  static absl::NoDestructor<std::set<std::string>> folders;
  return *folders;
}

}  // namespace

StagingFolder::StagingFolder(std::string path, std::string parent, int claim)
    : path_(std::move(path)), parent_(std::move(parent)), claim_(claim) {
  LiveFolders().insert(path_);
}

absl::StatusOr<std::unique_ptr<StagingFolder>> StagingFolder::Beside(
    const std::string& destination) {
  const std::string parent = ParentOf(destination);
  const staging::FolderLock lock(parent);
  staging::Sweep(parent);
  std::string path =
      absl::StrCat(parent, "/", staging::kPrefix, getpid(), "-XXXXXX");
  const bool is_made = mkdtemp(path.data()) != nullptr;
  if (!is_made || mkdir((fs::path(path) / staging::kNew).c_str(), 0777) != 0) {
    const int number = errno;
    if (is_made) staging::Discard(path);
    return absl::ErrnoToStatus(number,
                               absl::StrCat("cannot write ", destination));
  }
  return std::unique_ptr<StagingFolder>(
      new StagingFolder(path, parent, staging::Claim(path)));
}

StagingFolder::~StagingFolder() {
  const std::lock_guard lock(staging::ProcessMutex());
  staging::Discard(path_);
  LiveFolders().erase(path_);
  if (claim_ >= 0) close(claim_);
}

void StagingFolder::SweepAbove(const std::string& path) {
  std::error_code ignored;
  for (fs::path folder =
           fs::weakly_canonical(fs::absolute(path, ignored), ignored);
       folder.has_relative_path();) {
    folder = folder.parent_path();
    if (!staging::HasHiddenFiles(folder)) continue;
    const staging::FolderLock lock(folder);
    staging::Sweep(folder);
  }
}

void StagingFolder::AbandonAll() {
  staging::ProcessMutex().lock();
  for (const std::string& folder : LiveFolders()) staging::Discard(folder);
}

std::string StagingFolder::PathOf(std::string_view name) const {
  return fs::path(path_) / staging::kNew / name;
}

std::string StagingFolder::MakePathOf(std::string_view name) const {
  // Unlike `create_directories`, this cannot bring back an abandoned folder.
  fs::path folder = PathOf("");
  for (const fs::path& part : fs::path(name).parent_path())
    mkdir((folder /= part).c_str(), 0777);
  return PathOf(name);
}

std::string StagingFolder::SpareName(std::string_view stem) const {
  return absl::StrCat(stem, path_.substr(path_.rfind('-')));
}

std::string StagingFolder::Target(std::string_view name) const {
  return parent_ == "." ? fs::path(name) : fs::path(parent_) / name;
}

StagingFolder::Names StagingFolder::Existing(const Names& names) const {
  Names existing;
  for (const std::string& name : names) {
    if (staging::IsTaken(Target(name))) existing.push_back(name);
  }
  return existing;
}

// Renaming would replace a device such as /dev/null, or fail half way.
absl::Status StagingFolder::CheckReplaceable(const Names& names) const {
  for (const std::string& name : names) {
    std::error_code error;
    const std::string target = Target(name);
    if (fs::exists(target, error) && !fs::is_regular_file(target, error)) {
      return absl::FailedPreconditionError(
          absl::StrCat("cannot write ", target, ": it is not a regular file"));
    }
  }
  return absl::OkStatus();
}

absl::Status StagingFolder::Install(const std::string& staged,
                                    const std::string& name) const {
  return staging::Rename(PathOf(staged), Target(name), Target(name));
}

absl::Status StagingFolder::Sync(const Names& names) {
  for (const std::string& name : names) {
    if (synced_.contains(name)) continue;
    FERRY_RETURN_IF_ERROR(staging::SyncFile(PathOf(name), Target(name)));
    synced_.insert(name);
  }
  return absl::OkStatus();
}

absl::Status StagingFolder::InTurn(
    const std::function<absl::Status()>& change) const {
  const staging::FolderLock lock(parent_);
  const bool is_clean = staging::Sweep(parent_);
  absl::Status status = change();
  // That may have replaced the model that needed a leftover.
  if (!is_clean) staging::Sweep(parent_);
  return status;
}

absl::Status StagingFolder::Exchange(const Names& leaving,
                                     const Names& arriving) {
  const bool replaces = !leaving.empty() || !Existing(arriving).empty();
  if (replaces) FERRY_RETURN_IF_ERROR(Sync(arriving));
  if (leaving.empty() && arriving.size() == 1)
    return Install(arriving[0], arriving[0]);
  const fs::path own = fs::path(path_).filename();
  std::vector<staging::Move> moves;
  moves.reserve(leaving.size() + arriving.size());
  for (const std::string& name : leaving) {
    moves.push_back(
        {name, own / staging::kOld / absl::StrCat(moves.size()), Target(name)});
  }
  for (const std::string& name : arriving)
    moves.push_back({own / staging::kNew / name, name, Target(name)});
  return staging::MoveAll(parent_, moves,
                          fs::path(path_) / staging::kMovesRecord, replaces);
}

absl::Status StagingFolder::Publish(const Names& names, const Names& obsolete) {
  Names all(names.rbegin(), names.rend());
  all.insert(all.end(), obsolete.begin(), obsolete.end());
  if (!Existing(all).empty()) FERRY_RETURN_IF_ERROR(Sync(names));
  return InTurn([&] {
    FERRY_RETURN_IF_ERROR(CheckReplaceable(all));
    return Exchange(
        names.size() == 1 && obsolete.empty() ? Names() : Existing(all), names);
  });
}

absl::Status StagingFolder::MakeSpare(const std::string& data) const {
  const std::string spare = Target(SpareName(data));
  std::error_code error;
  fs::create_hard_link(PathOf(data), spare, error);
  if (!error) return absl::OkStatus();
  fs::copy_file(PathOf(data), spare, error);
  return error ? absl::ErrnoToStatus(error.value(), "cannot write " + spare)
               : staging::SyncFile(spare, spare);
}

absl::Status StagingFolder::ReplacePair(const std::string& file,
                                        const std::string& data,
                                        const std::string& interim) {
  const std::string spare = Target(SpareName(data));
  if (staging::IsTaken(spare))
    return absl::ErrnoToStatus(EEXIST, "cannot write " + spare);
  FERRY_RETURN_IF_ERROR(Sync({data, file}));
  FERRY_RETURN_IF_ERROR(staging::SyncFile(PathOf(interim), Target(file)));
  // The record is how a later process knows that the spare is not the user's.
  const fs::path record = fs::path(path_) / staging::kSpareRecord;
  std::error_code ignored;
  FERRY_RETURN_IF_ERROR(staging::WriteRecord(
      record,
      Names{SpareName(data), file,
            absl::StrCat(fs::file_size(PathOf(interim), ignored))},
      /*durable=*/true, Target(file)));
  // Each step relies on the one before it, also after a power failure.
  const auto install = [&](const std::string& staged, const std::string& name) {
    staging::SyncFolder(parent_);
    return Install(staged, name);
  };
  absl::Status status = MakeSpare(data);
  if (status.ok()) status = install(interim, file);
  if (status.ok()) {
    // If one of these fails, the model in place needs the spare.
    FERRY_RETURN_IF_ERROR(install(data, data));
    FERRY_RETURN_IF_ERROR(install(file, file));
    staging::SyncFolder(parent_);
  }
  unlink(spare.c_str());
  unlink(record.c_str());
  return status;
}

absl::Status StagingFolder::PublishPair(const std::string& file,
                                        const std::string& data,
                                        const std::string& interim) {
  if (!Existing({data, file}).empty())
    FERRY_RETURN_IF_ERROR(Sync({data, file}));
  return InTurn([&] {
    FERRY_RETURN_IF_ERROR(CheckReplaceable({file, data}));
    return staging::IsTaken(Target(data)) ? ReplacePair(file, data, interim)
                                          : Exchange({}, {data, file});
  });
}

absl::Status WriteWholeFile(const std::string& path, std::string_view content) {
  const std::string name = fs::path(path).filename();
  FERRY_ASSIGN_OR_RETURN(const auto folder, StagingFolder::Beside(path));
  OutputFile file(folder->PathOf(name), path);
  file.WriteAt(0, content);
  FERRY_RETURN_IF_ERROR(file.Close());
  return folder->Publish({name});
}

}  // namespace ferry
