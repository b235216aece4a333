#include "ferry/core/base/spill.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/folder_lock.h"
#include "ferry/core/base/status_macros.h"

namespace ferry {

absl::StatusOr<std::unique_ptr<SpillFile>> SpillFile::Create() {
  std::unique_ptr<SpillFile> file(new SpillFile);
  const char* named = std::getenv("TMPDIR");
  file->folder_ = named != nullptr && *named != '\0' ? named : "/tmp";
  // A file that never has a name cannot be left behind.
  file->descriptor_ =
      open(file->folder_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (file->descriptor_ >= 0) return file;
  // Network file systems have no such files.
  std::string path = file->folder_ + "/ferry-tensors-XXXXXX";
  const std::lock_guard no_signal(staging::ProcessMutex());
  file->descriptor_ = mkostemp(path.data(), O_CLOEXEC);
  if (file->descriptor_ < 0) return file->Error(errno);
  unlink(path.c_str());
  return file;
}

SpillFile::~SpillFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status SpillFile::Error(int number) const {
  return absl::ErrnoToStatus(
      number, absl::StrCat("cannot keep a tensor in the temporary folder ",
                           folder_, " (TMPDIR chooses another)"));
}

absl::StatusOr<int64_t> SpillFile::Append(const HostTensor& tensor) {
  if (tensor.byte_size() == 0) return 0;
  const int64_t unit = SizeOf(tensor.dtype()),
                start = (size_ + unit - 1) / unit * unit;
  // Not through a mapping, where a full disk would be a signal.
  int failure = 0;
  tensor.Stream([&](int64_t offset, std::string_view piece) {
    while (failure == 0 && !piece.empty()) {
      const ssize_t count =
          pwrite(descriptor_, piece.data(), piece.size(), start + offset);
      if (count < 0) {
        if (errno != EINTR) failure = errno;
        continue;
      }
      offset += count;
      piece.remove_prefix(count);
    }
  });
  if (failure != 0) return Error(failure);
  size_ = start + tensor.byte_size();
  return start;
}

absl::StatusOr<Bytes> SpillFile::Map() const {
  if (size_ == 0) return Bytes();
  void* start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (start == MAP_FAILED) return Error(errno);
  return Bytes::AdoptMapping(start, size_);
}

HostTensor SpilledAt(const Bytes& file, int64_t offset, DType dtype,
                     const Dims& shape) {
  return *HostTensor::View(dtype, shape, DenseStrides(shape),
                           offset / SizeOf(dtype), file);
}

absl::StatusOr<HostTensor> Spill(const HostTensor& tensor) {
  constexpr int64_t kMinBytes = 256 << 10;
  if (tensor.byte_size() < kMinBytes) return tensor;
  FERRY_ASSIGN_OR_RETURN(const auto file, SpillFile::Create());
  FERRY_RETURN_IF_ERROR(file->Append(tensor).status());
  FERRY_ASSIGN_OR_RETURN(const Bytes content, file->Map());
  return SpilledAt(content, 0, tensor.dtype(), tensor.shape());
}

}  // namespace ferry
