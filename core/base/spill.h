#ifndef FERRY_CORE_BASE_SPILL_H_
#define FERRY_CORE_BASE_SPILL_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry {

// An unlinked file in the temporary folder, which holds tensors that memory
// need not. It is gone once nothing reads it. A full disk is an error.
class SpillFile {
 public:
  static absl::StatusOr<std::unique_ptr<SpillFile>> Create();
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  // Writes the elements in row-major order, and gives the offset of the first
  // byte, which suits their type.
  absl::StatusOr<int64_t> Append(const HostTensor& tensor);
  // All that has been written.
  absl::StatusOr<Bytes> Map() const;

 private:
  SpillFile() = default;
  absl::Status Error(int number) const;

  std::string folder_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

// The dense tensor that starts at this byte of a mapped `SpillFile`.
HostTensor SpilledAt(const Bytes& file, int64_t offset, DType dtype,
                     const Dims& shape);

// Moves a computed weight out of memory. A tensor of 256 KiB or more gets a
// file, and comes back dense, read-only and mapped, so that its pages can be
// evicted. A smaller one comes back as it is.
absl::StatusOr<HostTensor> Spill(const HostTensor& tensor);

}  // namespace ferry

#endif  // FERRY_CORE_BASE_SPILL_H_
