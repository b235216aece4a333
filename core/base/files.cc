#include "ferry/core/base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

absl::Status CannotRead(const std::string& path) {
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", path));
}

absl::StatusOr<Bytes> ReadStream(int descriptor, const std::string& path) {
  std::string contents;
  char buffer[1 << 16];
  while (const ssize_t count = read(descriptor, buffer, sizeof buffer)) {
    if (count < 0 && errno != EINTR) return CannotRead(path);
    if (count > 0) contents.append(buffer, count);
  }
  return Bytes::CopyOf(contents);
}

}  // namespace

absl::StatusOr<Bytes> MapFile(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return CannotRead(path);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat info = {};
  if (fstat(descriptor, &info) != 0) return CannotRead(path);
  if (S_ISFIFO(info.st_mode) || S_ISDIR(info.st_mode)) {
    return ReadStream(descriptor, path);
  }
  const auto size = static_cast<size_t>(info.st_size);
  if (size == 0) return Bytes();
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return CannotRead(path);
  return Bytes::AdoptMapping(start, size);
}

bool IsSameFile(const std::string& a, const std::string& b) {
  std::error_code error;
  return fs::equivalent(a, b, error);
}

OutputFile::OutputFile(const std::string& path, std::string label)
    : label_(std::move(label)),
      descriptor_(
          open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) RecordErrno();
}

OutputFile::~OutputFile() { Close().IgnoreError(); }

void OutputFile::WriteAt(int64_t offset, std::string_view data) {
  while (ok() && !data.empty()) {
    const ssize_t count = pwrite(descriptor_, data.data(), data.size(), offset);
    if (count < 0) {
      if (errno != EINTR) RecordErrno();
      continue;
    }
    offset += count;
    data.remove_prefix(count);
  }
}

absl::Status OutputFile::Close() {
  if (descriptor_ >= 0 && close(std::exchange(descriptor_, -1)) != 0) {
    RecordErrno();
  }
  return status_;
}

void OutputFile::RecordErrno() {
  status_.Update(
      absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", label_)));
}

StagingFolder::StagingFolder(std::string path, std::string parent)
    : path_(std::move(path)), parent_(std::move(parent)) {}

absl::StatusOr<std::unique_ptr<StagingFolder>> StagingFolder::Beside(
    const std::string& destination) {
  const fs::path parent = fs::path(destination).parent_path();
  std::string path = parent / ".ferry-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    return absl::ErrnoToStatus(errno,
                               absl::StrCat("cannot write ", destination));
  }
  return std::unique_ptr<StagingFolder>(new StagingFolder(path, parent));
}

StagingFolder::~StagingFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string StagingFolder::PathOf(std::string_view name) const {
  return fs::path(path_) / name;
}

absl::Status StagingFolder::Publish(const std::vector<std::string>& names) {
  const auto target = [&](size_t i) { return fs::path(parent_) / names[i]; };
  const auto backup = [&](size_t i) {
    return PathOf(absl::StrCat(".replaced-", i));
  };
  std::error_code error;
  for (size_t i = 0; i < names.size(); ++i) {
    // Renaming would replace a device such as /dev/null, or fail half way.
    if (fs::exists(target(i), error) &&
        !fs::is_regular_file(target(i), error)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot write ", target(i).string(), ": it is not a regular file"));
    }
  }
  for (size_t i = 0; i < names.size(); ++i) {
    std::error_code ignored;
    if (i + 1 < names.size()) fs::rename(target(i), backup(i), ignored);
    fs::rename(PathOf(names[i]), target(i), error);
    if (!error) continue;
    for (size_t done = 0; done <= i; ++done) {
      if (done < i) fs::remove(target(done), ignored);
      fs::rename(backup(done), target(done), ignored);
    }
    return absl::ErrnoToStatus(
        error.value(), absl::StrCat("cannot write ", target(i).string()));
  }
  return absl::OkStatus();
}

}  // namespace ferry
