#ifndef FERRY_BACKENDS_ONNX_PACKING_H_
#define FERRY_BACKENDS_ONNX_PACKING_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry::onnx_backend {

// A u8 matrix with `row_bytes` for each row of `codes`, which are of 4 or 8
// `bits`. Earlier codes take the lower bits, signed ones are shifted to start
// at 0, and zeros fill the rest of a row. A large result is spilled.
absl::StatusOr<HostTensor> PackRows(const HostTensor& codes, int bits,
                                    int64_t row_bytes);

// The same bytes as u4 or i4, of which the writer keeps the low four bits.
HostTensor AsNibbles(const HostTensor& codes);

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_PACKING_H_
