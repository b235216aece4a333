// Gathers strided tensors into row-major order, by element size.
#include <algorithm>
#include <cstring>

#include "ferry/core/tensor/tensor.h"

namespace ferry {
namespace {

constexpr int64_t kPieceBytes = 4 << 20;
// A piece of this size is still in the cache when its reader gets it.
constexpr int64_t kCachedBytes = 512 << 10;
// A larger transposed matrix is gathered in strips of this size. Each strip
// maps all of the source again, so fewer are faster.
constexpr int64_t kStripBytes = 32 << 20;
constexpr int64_t kLineBytes = 64;  // Of the cache.

int64_t CeilQuotient(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Blocks with such sides take the fast path of GatherByVectors.
int64_t WholeLines(int64_t count) {
  constexpr int64_t kElements = kLineBytes / 2;
  return CeilQuotient(std::max<int64_t>(count, 1), kElements) * kElements;
}

struct Matrix {
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
  int64_t target_stride = columns;  // Between the rows that are written.
};

// Tiles keep both sides in cache when the source is transposed.
template <int64_t kSize>
void GatherMatrix(const Matrix m, const char* from, char* to) {
  if (m.column_stride == 1 && m.columns * kSize >= kLineBytes) {
    for (int64_t i = 0; i < m.rows; ++i) {
      std::memcpy(to + i * m.target_stride * kSize,
                  from + i * m.row_stride * kSize, m.columns * kSize);
    }
    return;
  }
  constexpr int64_t kTall = 256 / kSize, kWide = 8;
  const int64_t wide = m.column_stride > 1 && m.rows > 1 ? kWide : m.columns;
  for (int64_t top = 0; top < m.rows; top += kTall) {
    const int64_t bottom = std::min(top + kTall, m.rows);
    for (int64_t left = 0; left < m.columns; left += wide) {
      const int64_t right = std::min(left + wide, m.columns);
      for (int64_t i = top; i < bottom; ++i) {
        for (int64_t j = left; j < right; ++j) {
          std::memcpy(to + (i * m.target_stride + j) * kSize,
                      from + (i * m.row_stride + j * m.column_stride) * kSize,
                      kSize);
        }
      }
    }
  }
}

// The compiler's vector types, which it maps to those of any processor.
using Lanes16 = uint16_t __attribute__((vector_size(16)));
using Lanes32 = uint32_t __attribute__((vector_size(16)));

void Interleave(Lanes16 a, Lanes16 b, Lanes16* out) {
  out[0] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
  out[1] = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
}
void Interleave(Lanes32 a, Lanes32 b, Lanes32* out) {
  out[0] = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  out[1] = __builtin_shufflevector(a, b, 2, 6, 3, 7);
}

// Interleaving the two halves of a square's lines, once for each bit of their
// index, transposes it. The strides are in bytes.
template <typename Lanes, int kSide>
void TransposeSquare(const char* from, int64_t from_stride, char* to,
                     int64_t to_stride) {
  Lanes lines[kSide], mixed[kSide];
#pragma GCC unroll 8
  for (int k = 0; k < kSide; ++k)
    std::memcpy(&lines[k], from + k * from_stride, sizeof(Lanes));
#pragma GCC unroll 3
  for (int bit = 1; bit < kSide; bit *= 2) {
#pragma GCC unroll 8
    for (int k = 0; k < kSide; k += 2)
      Interleave(lines[k / 2], lines[(k + kSide) / 2], &mixed[k]);
#pragma GCC unroll 8
    for (int k = 0; k < kSide; ++k) lines[k] = mixed[k];
  }
#pragma GCC unroll 8
  for (int k = 0; k < kSide; ++k)
    std::memcpy(to + k * to_stride, &lines[k], sizeof(Lanes));
}

// The common case, a transposed matrix of floats.
template <typename Lanes, int64_t kSize>
void GatherByVectors(const Matrix m, const char* from, char* to) {
  constexpr int kSide = sizeof(Lanes) / kSize;
  if (m.row_stride != 1 || m.rows % kSide != 0 || m.columns % kSide != 0) {
    GatherMatrix<kSize>(m, from, to);
    return;
  }
  constexpr int64_t kTall = 256 / kSize, kWide = kLineBytes / kSize;
  const auto source = [&](int64_t i, int64_t j) {
    return from + (i + j * m.column_stride) * kSize;
  };
  for (int64_t top = 0; top < m.rows; top += kTall) {
    const int64_t bottom = std::min(top + kTall, m.rows);
    for (int64_t left = 0; left < m.columns; left += kWide) {
      // Each column lies in another page, so the processor does not look ahead.
      const int64_t next = left + kWide;
      for (int64_t j = next; j < std::min(next + kWide, m.columns); ++j) {
        for (int64_t i = top; i < bottom; i += kWide)
          __builtin_prefetch(source(i, j));
      }
      for (int64_t i = top; i < bottom; i += kSide) {
        for (int64_t j = left; j < std::min(next, m.columns); j += kSide)
          TransposeSquare<Lanes, kSide>(source(i, j), m.column_stride * kSize,
                                        to + (i * m.target_stride + j) * kSize,
                                        m.target_stride * kSize);
      }
    }
  }
}

auto MatrixGatherer(int64_t element_size) {
  switch (element_size) {
    case 1:
      return GatherMatrix<1>;
    case 2:
      return GatherByVectors<Lanes16, 2>;
    case 4:
      return GatherByVectors<Lanes32, 4>;
    case 8:
      return GatherMatrix<8>;
    default:
      return GatherMatrix<16>;
  }
}

// `tensor` is not empty.
void Gather(const HostTensor& tensor, char* to) {
  Dims shape = {1, 1}, strides = {0, 0};
  for (int i = 0; i < tensor.rank(); ++i) {
    if (tensor.shape()[i] == 1) continue;
    shape.push_back(tensor.shape()[i]);
    strides.push_back(tensor.strides()[i]);
  }
  const size_t outer = shape.size() - 2;
  const Matrix matrix = {shape[outer], shape[outer + 1], strides[outer],
                         strides[outer + 1]};
  const int64_t size = SizeOf(tensor.dtype());
  const int64_t area = matrix.rows * matrix.columns;
  const auto gather = MatrixGatherer(size);
  for (int64_t n = 0, count = tensor.numel() / area; n < count; ++n) {
    int64_t offset = 0, rest = n;
    for (size_t i = outer; i-- > 0; rest /= shape[i]) {
      offset += rest % shape[i] * strides[i];
    }
    gather(matrix, tensor.bytes().data() + offset * size, to + n * area * size);
  }
}

using Writer = std::function<void(int64_t, std::string_view)>;

// Every row of the result draws on all of the source. So a large one is mapped
// band by band, and again for each strip of the result.
void StreamTransposed(const HostTensor& matrix, int64_t start,
                      const Writer& write) {
  const int64_t size = SizeOf(matrix.dtype());
  const int64_t rows = matrix.shape()[0], columns = matrix.shape()[1],
                row_bytes = columns * size;
  const bool large = std::ssize(matrix.bytes()) > kStripBytes;
  const int64_t height = std::min(
      WholeLines(large ? CeilQuotient(rows, CeilQuotient(matrix.byte_size(),
                                                         kStripBytes))
                       : kCachedBytes / row_bytes),
      rows);
  const int64_t width =
      large ? WholeLines(kPieceBytes / (matrix.strides()[1] * size)) : columns;
  const Bytes buffer = Bytes::Uninitialized(height * row_bytes);
  for (int64_t top = 0; top < rows; top += height) {
    const int64_t count = std::min(height, rows - top);
    for (int64_t left = 0; left < columns; left += width) {
      const HostTensor band =
          matrix.Slice(1, left, std::min(width, columns - left));
      MatrixGatherer(size)({count, band.shape()[1], matrix.strides()[0],
                            matrix.strides()[1], columns},
                           band.Slice(0, top, count).bytes().data(),
                           buffer.mutable_data() + left * size);
      if (large) band.bytes().Evict();
    }
    const std::string_view strip = buffer.view().substr(0, count * row_bytes);
    for (int64_t done = 0; done < std::ssize(strip); done += kPieceBytes)
      write(start + top * row_bytes + done, strip.substr(done, kPieceBytes));
  }
  matrix.bytes().Evict();
}

void StreamFrom(const HostTensor& tensor, int64_t start, const Writer& write) {
  if (tensor.byte_size() <= kPieceBytes) {
    write(start, tensor.Dense().bytes().view());
    tensor.bytes().Evict();
    return;
  }
  const Dims& shape = tensor.shape();
  if (shape[0] == 1) {
    StreamFrom(tensor.Reshape({shape.begin() + 1, shape.end()}), start, write);
  } else if (tensor.rank() == 2 && tensor.strides()[0] < tensor.strides()[1]) {
    StreamTransposed(tensor, start, write);
  } else {
    const int64_t row_bytes = tensor.byte_size() / shape[0];
    const int64_t rows = std::max<int64_t>(kPieceBytes / row_bytes, 1);
    for (int64_t top = 0; top < shape[0]; top += rows) {
      StreamFrom(tensor.Slice(0, top, std::min(rows, shape[0] - top)),
                 start + top * row_bytes, write);
    }
  }
}

}  // namespace

HostTensor HostTensor::Dense() const { return is_dense() ? *this : Copy(); }

HostTensor HostTensor::Copy() const {
  HostTensor copy = Uninitialized(dtype_, shape_);
  if (is_dense()) {
    std::copy_n(bytes_.data(), byte_size(), copy.bytes_.mutable_data());
  } else {
    Gather(*this, copy.bytes_.mutable_data());
  }
  return copy;
}

void HostTensor::Stream(const Writer& write) const {
  StreamFrom(*this, 0, write);
}

}  // namespace ferry
