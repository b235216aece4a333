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

// Unlike a file, a pipe takes memory for all that it gives.
constexpr size_t kMaxPipeBytes = size_t{2} << 30;

absl::Status CannotRead(const std::string& path) {
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", path));
}

absl::StatusOr<Bytes> MapWhole(int descriptor, size_t size,
                               const std::string& path) {
  if (size == 0) return Bytes();
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return CannotRead(path);
  return Bytes::AdoptMapping(start, size);
}

// Through a file in memory, which grows without being copied.
absl::StatusOr<Bytes> ReadStream(int descriptor, const std::string& path) {
  const int copy = memfd_create("ferry", MFD_CLOEXEC);
  if (copy < 0) return CannotRead(path);
  const absl::Cleanup closer = [copy] { close(copy); };
  size_t size = 0;
  char buffer[1 << 16];
  while (const ssize_t count = read(descriptor, buffer, sizeof buffer)) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return CannotRead(path);
    size += count;
    if (size > kMaxPipeBytes) {
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot read ", path, ": a pipe may give at most ",
                       kMaxPipeBytes >> 30, " GiB; save it to a file first"));
    }
    for (ssize_t done = 0; done < count;) {
      const ssize_t written = write(copy, buffer + done, count - done);
      if (written < 0) return CannotRead(path);
      done += written;
    }
  }
  return MapWhole(copy, size, path);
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
  return MapWhole(descriptor, info.st_size, path);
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

void OutputFile::Reserve(int64_t size) {
  if (ok() && fallocate(descriptor_, 0, 0, size) != 0 &&
      (errno == ENOSPC || errno == EDQUOT))
    RecordErrno();
}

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

}  // namespace ferry
