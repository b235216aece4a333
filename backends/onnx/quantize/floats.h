#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_FLOATS_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_FLOATS_H_

// Dense f32 tensors as spans.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "ferry/core/tensor/tensor.h"

namespace ferry::quantize {

// The tensor must be dense and aligned, as one from `Copy` is, and outlive the
// span.
inline std::span<float> FloatsOf(const HostTensor& x) {
  return {reinterpret_cast<float*>(x.bytes().mutable_data()),
          static_cast<size_t>(x.numel())};
}

inline std::span<float> RowOf(const HostTensor& matrix, int64_t row) {
  const int64_t columns = matrix.shape()[1];
  return {
      reinterpret_cast<float*>(matrix.bytes().mutable_data()) + row * columns,
      static_cast<size_t>(columns)};
}

inline HostTensor VectorOf(std::span<const float> elements) {
  HostTensor vector =
      HostTensor::Uninitialized(DType::kF32, {std::ssize(elements)});
  std::ranges::copy(elements, FloatsOf(vector).begin());
  return vector;
}

// Without a branch, so that the compiler can vectorize it.
inline bool AllFinite(std::span<const float> elements) {
  uint32_t carries = 0;
  for (const float x : elements)
    carries |= (std::bit_cast<uint32_t>(x) & 0x7F800000) + 0x00800000;
  return carries >> 31 == 0;
}

// A weight is converted so many rows at a time.
inline int64_t RowsPerPanel(int64_t columns) {
  return std::clamp<int64_t>((1 << 20) / columns, 1, 128);
}

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_FLOATS_H_
