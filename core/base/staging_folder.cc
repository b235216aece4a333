#include "ferry/core/base/staging_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".ferry-staging-";

std::string ParentOf(const std::string& destination) {
  const fs::path parent = fs::path(destination).parent_path();
  return parent.empty() ? "." : parent.string();
}

// A descriptor that holds the file's lock, or -1. Where the file system has no
// locks, nothing is swept and processes do not take turns.
int Lock(const std::string& path, int open_flags, int lock_flags = 0) {
  const int descriptor =
      open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | open_flags, 0644);
  if (descriptor < 0) return -1;
  while (flock(descriptor, LOCK_EX | lock_flags) != 0) {
    if (errno == EINTR) continue;
    close(descriptor);
    return -1;
  }
  return descriptor;
}

void Unlock(int descriptor) {
  if (descriptor >= 0) close(descriptor);
}

// The sole right to change Ferry's files in a folder. It locks a file of its
// own, since the caller's script may hold a lock on the folder.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder)
      : path_(folder + "/.ferry-lock") {
    // The holder before us may have removed the file that we waited for.
    struct stat info = {};
    do {
      Unlock(descriptor_);
      descriptor_ = Lock(path_, O_CREAT);
    } while (descriptor_ >= 0 && fstat(descriptor_, &info) == 0 &&
             info.st_nlink == 0);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    unlink(path_.c_str());
    Unlock(descriptor_);
  }

 private:
  std::string path_;
  int descriptor_ = -1;
};

std::vector<fs::path> FoldersIn(const std::string& parent,
                                std::string_view prefix) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator each(parent, error);
       !error && each != fs::directory_iterator(); each.increment(error)) {
    if (each->path().filename().string().starts_with(prefix))
      found.push_back(each->path());
  }
  return found;
}

absl::Status Move(const std::string& from, const std::string& to) {
  if (std::rename(from.c_str(), to.c_str()) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", to));
}

}  // namespace

StagingFolder::StagingFolder(std::string path, std::string parent,
                             int descriptor)
    : path_(std::move(path)),
      parent_(std::move(parent)),
      descriptor_(descriptor) {}

absl::StatusOr<std::unique_ptr<StagingFolder>> StagingFolder::Beside(
    const std::string& destination) {
  const std::string parent = ParentOf(destination);
  const FolderLock lock(parent);
  for (const fs::path& folder : FoldersIn(parent, kPrefix)) {
    std::error_code ignored;
    const int unused = Lock(folder, O_DIRECTORY, LOCK_NB);
    if (unused >= 0) fs::remove_all(folder, ignored);
    Unlock(unused);
  }
  std::string path = absl::StrCat(parent, "/", kPrefix, getpid(), "-XXXXXX");
  if (mkdtemp(path.data()) == nullptr)
    return absl::ErrnoToStatus(errno,
                               absl::StrCat("cannot write ", destination));
  return std::unique_ptr<StagingFolder>(
      new StagingFolder(path, parent, Lock(path, O_DIRECTORY)));
}

StagingFolder::~StagingFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  Unlock(descriptor_);
}

void StagingFolder::AbandonBeside(const std::string& destination) {
  const std::string parent = ParentOf(destination);
  const FolderLock lock(parent);
  for (const fs::path& folder :
       FoldersIn(parent, absl::StrCat(kPrefix, getpid(), "-"))) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }
}

std::string StagingFolder::PathOf(std::string_view name) const {
  return fs::path(path_) / name;
}

absl::Status StagingFolder::InTurn(
    const std::function<absl::Status()>& change) const {
  const FolderLock lock(parent_);
  return change();
}

std::string StagingFolder::SpareName(std::string_view stem) const {
  return absl::StrCat(stem, path_.substr(path_.rfind('-')));
}

// Renaming would replace a device such as /dev/null, or fail half way.
absl::Status StagingFolder::CheckReplaceable(
    const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    std::error_code error;
    const fs::path target = fs::path(parent_) / name;
    if (fs::exists(target, error) && !fs::is_regular_file(target, error)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot write ", target.string(), ": it is not a regular file"));
    }
  }
  return absl::OkStatus();
}

absl::Status StagingFolder::Publish(const std::vector<std::string>& names) {
  const FolderLock lock(parent_);
  FERRY_RETURN_IF_ERROR(CheckReplaceable(names));
  const auto target = [&](size_t i) { return fs::path(parent_) / names[i]; };
  const auto backup = [&](size_t i) {
    return PathOf(absl::StrCat(".replaced-", i));
  };
  for (size_t i = 0; i < names.size(); ++i) {
    if (i + 1 < names.size()) Move(target(i), backup(i)).IgnoreError();
    absl::Status status = Move(PathOf(names[i]), target(i));
    if (status.ok()) continue;
    for (size_t done = 0; done <= i; ++done) {
      if (done < i) std::remove(target(done).c_str());
      Move(backup(done), target(done)).IgnoreError();
    }
    return status;
  }
  return absl::OkStatus();
}

absl::Status StagingFolder::PublishPair(const std::string& file,
                                        const std::string& data,
                                        const std::string& interim) {
  const FolderLock lock(parent_);
  FERRY_RETURN_IF_ERROR(CheckReplaceable({file, data}));
  const fs::path parent = parent_, spare = parent / SpareName(data);
  std::error_code error, ignored;
  const bool replaces = fs::exists(parent / data, ignored);
  if (replaces) {
    fs::create_hard_link(PathOf(data), spare, error);
    if (error) fs::copy_file(PathOf(data), spare, error);
    const absl::Status status =
        error ? absl::ErrnoToStatus(error.value(), absl::StrCat("cannot write ",
                                                                spare.string()))
              : Move(PathOf(interim), parent / file);
    if (!status.ok()) fs::remove(spare, ignored);
    FERRY_RETURN_IF_ERROR(status);
  }
  FERRY_RETURN_IF_ERROR(Move(PathOf(data), parent / data));
  absl::Status status = Move(PathOf(file), parent / file);
  if (status.ok()) fs::remove(spare, ignored);
  if (!status.ok() && !replaces) fs::remove(parent / data, ignored);
  return status;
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
