#ifndef FERRY_CORE_IO_STORAGE_H_
#define FERRY_CORE_IO_STORAGE_H_

// How every archive of PyTorch's holds the elements of tensors.

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/core/io/zip.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry {

// Storages are read in place, so they must be little-endian.
absl::Status CheckByteOrder(ZipArchive& archive);

// The entry that holds a tensor's elements, compared with its checksum.
absl::StatusOr<Bytes> ReadStorage(ZipArchive& archive, std::string_view name);

// While one lives, `ReadStorage` on its thread skips the checksums of large
// entries, which would read every weight from the disk. It is for describing a
// model; a program that is read this way must not be exported or run.
class UncheckedWeights {
 public:
  UncheckedWeights();
  ~UncheckedWeights();
  UncheckedWeights(const UncheckedWeights&) = delete;
  UncheckedWeights& operator=(const UncheckedWeights&) = delete;
};

// The tensor that a file describes by its layout in `storage`. An error starts
// with `name`.
absl::StatusOr<HostTensor> ViewOfStorage(std::string_view name, DType dtype,
                                         const Dims& shape, const Dims& strides,
                                         int64_t offset, const Bytes& storage);

}  // namespace ferry

#endif  // FERRY_CORE_IO_STORAGE_H_
