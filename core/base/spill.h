#ifndef FERRY_CORE_BASE_SPILL_H_
#define FERRY_CORE_BASE_SPILL_H_

#include "absl/status/statusor.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry {

// Moves a computed weight out of memory. A tensor of 256 KiB or more is written
// to an unlinked file in the temporary folder, and comes back dense, read-only
// and mapped, so that its pages can be evicted. A smaller one comes back as it
// is. A full disk is an error.
absl::StatusOr<HostTensor> Spill(const HostTensor& tensor);

}  // namespace ferry

#endif  // FERRY_CORE_BASE_SPILL_H_
