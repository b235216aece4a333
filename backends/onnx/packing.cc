#include "ferry/backends/onnx/packing.h"

#include <algorithm>

#include "ferry/core/base/spill.h"

namespace ferry::onnx_backend {

absl::StatusOr<HostTensor> PackRows(const HostTensor& codes, int bits,
                                    int64_t row_bytes) {
  const int64_t rows = codes.shape()[0], columns = codes.shape()[1];
  const bool is_unsigned = IsUnsigned(codes.dtype());
  if (bits == 8 && is_unsigned && row_bytes == columns) return codes;
  const int shift = is_unsigned ? 0 : 1 << (bits - 1);
  const HostTensor dense = codes.Dense(), packed = HostTensor::Uninitialized(
                                              DType::kU8, {rows, row_bytes});
  for (int64_t row = 0; row < rows; ++row) {
    const char* in = dense.bytes().data() + row * columns;
    char* out = packed.bytes().mutable_data() + row * row_bytes;
    std::fill_n(out, row_bytes, 0);
    if (bits == 8) {
      for (int64_t i = 0; i < columns; ++i)
        out[i] = static_cast<char>(in[i] + shift);
      continue;
    }
    for (int64_t i = 0; i < columns; i += 2) {
      const int high = i + 1 < columns ? in[i + 1] + shift : 0;
      out[i / 2] = static_cast<char>(((in[i] + shift) & 15) | (high & 15) << 4);
    }
  }
  codes.bytes().Evict();
  return Spill(packed);
}

HostTensor AsNibbles(const HostTensor& codes) {
  return *HostTensor::View(IsUnsigned(codes.dtype()) ? DType::kU4 : DType::kI4,
                           codes.shape(), codes.strides(), 0, codes.bytes());
}

}  // namespace ferry::onnx_backend
