#include "ferry/core/base/spill.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace ferry {

absl::StatusOr<HostTensor> Spill(const HostTensor& tensor) {
  constexpr int64_t kMinBytes = 256 << 10;
  if (tensor.byte_size() < kMinBytes) return tensor;
  const char* named = std::getenv("TMPDIR");
  const std::string folder =
      named != nullptr && *named != '\0' ? named : "/tmp";
  const auto error = [&](int number) {
    return absl::ErrnoToStatus(
        number, absl::StrCat("cannot keep a weight in the temporary folder ",
                             folder, " (TMPDIR chooses another)"));
  };
  std::string path = folder + "/ferry-weight-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return error(errno);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  unlink(path.c_str());
  // Not through the mapping, where a full disk would be a signal.
  int failure = 0;
  tensor.Stream([&](int64_t offset, std::string_view piece) {
    while (failure == 0 && !piece.empty()) {
      const ssize_t count =
          pwrite(descriptor, piece.data(), piece.size(), offset);
      if (count < 0) {
        if (errno != EINTR) failure = errno;
        continue;
      }
      offset += count;
      piece.remove_prefix(count);
    }
  });
  if (failure != 0) return error(failure);
  const auto size = static_cast<size_t>(tensor.byte_size());
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return error(errno);
  return *HostTensor::View(tensor.dtype(), tensor.shape(),
                           DenseStrides(tensor.shape()), 0,
                           Bytes::AdoptMapping(start, size));
}

}  // namespace ferry
