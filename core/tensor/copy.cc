// Gathers strided tensors into row-major order, by element size.
#include <algorithm>
#include <cstring>

#include "ferry/core/tensor/tensor.h"

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

namespace ferry {
namespace {

constexpr int64_t kPieceBytes = 4 << 20;
// A band of a transposed matrix is written one row piece at a time, so larger
// bands mean fewer and larger writes.
constexpr int64_t kBandBytes = 32 << 20;
// Writing in order is several times as fast, which is worth some more memory.
constexpr int64_t kUndividedBytes = 64 << 20;
constexpr int64_t kLineFloats = 16;  // In a line of the cache.

int64_t CeilQuotient(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Blocks with such sides take the fast path of GatherFloats.
int64_t WholeLines(int64_t count) {
  return CeilQuotient(std::max<int64_t>(count, 1), kLineFloats) * kLineFloats;
}

struct Matrix {
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

// Tiles keep both sides in cache when the source is transposed.
template <int64_t kSize>
void GatherMatrix(const Matrix m, const char* from, char* to) {
  constexpr int64_t kTall = 256 / kSize, kWide = 8;
  const int64_t wide = m.column_stride > 1 && m.rows > 1 ? kWide : m.columns;
  for (int64_t top = 0; top < m.rows; top += kTall) {
    const int64_t bottom = std::min(top + kTall, m.rows);
    for (int64_t left = 0; left < m.columns; left += wide) {
      const int64_t right = std::min(left + wide, m.columns);
      for (int64_t i = top; i < bottom; ++i) {
        for (int64_t j = left; j < right; ++j) {
          std::memcpy(to + (i * m.columns + j) * kSize,
                      from + (i * m.row_stride + j * m.column_stride) * kSize,
                      kSize);
        }
      }
    }
  }
}

#if defined(__SSE2__)
// The common case, a transposed matrix of 4-byte elements, in blocks of 4 by 4.
void GatherFloats(const Matrix m, const char* from, char* to) {
  if (m.row_stride != 1 || m.rows % 4 != 0 || m.columns % 4 != 0) {
    GatherMatrix<4>(m, from, to);
    return;
  }
  constexpr int64_t kTall = 64, kWide = 16;
  const auto block = [&](int64_t i, int64_t j) {
    __m128 lines[4];
    for (int k = 0; k < 4; ++k)
      std::memcpy(&lines[k], from + (i + (j + k) * m.column_stride) * 4, 16);
    _MM_TRANSPOSE4_PS(lines[0], lines[1], lines[2], lines[3]);
    for (int k = 0; k < 4; ++k)
      std::memcpy(to + ((i + k) * m.columns + j) * 4, &lines[k], 16);
  };
  for (int64_t top = 0; top < m.rows; top += kTall) {
    const int64_t bottom = std::min(top + kTall, m.rows);
    for (int64_t left = 0; left < m.columns; left += kWide) {
      // Each column lies in another page, so the processor does not look ahead.
      const int64_t next = left + kWide;
      for (int64_t j = next; j < std::min(next + kWide, m.columns); ++j) {
        for (int64_t i = top; i < bottom; i += kLineFloats)
          __builtin_prefetch(from + (i + j * m.column_stride) * 4);
      }
      for (int64_t i = top; i < bottom; i += 4) {
        for (int64_t j = left; j < std::min(next, m.columns); j += 4)
          block(i, j);
      }
    }
  }
}
#else
constexpr auto GatherFloats = GatherMatrix<4>;
#endif

auto MatrixGatherer(int64_t element_size) {
  switch (element_size) {
    case 1:
      return GatherMatrix<1>;
    case 2:
      return GatherMatrix<2>;
    case 4:
      return GatherFloats;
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

// Reads a band of the source once, however many output rows it feeds.
void StreamTransposed(const HostTensor& matrix, int64_t start,
                      const Writer& write) {
  const int64_t size = SizeOf(matrix.dtype());
  const int64_t rows = matrix.shape()[0], columns = matrix.shape()[1];
  const int64_t bands = matrix.byte_size() <= kUndividedBytes
                            ? 1
                            : CeilQuotient(matrix.byte_size(), kBandBytes);
  const int64_t width =
      std::min(WholeLines(CeilQuotient(columns, bands)), columns);
  const int64_t height = WholeLines(kPieceBytes / 8 / (width * size));
  const Bytes buffer = Bytes::Uninitialized(height * width * size);
  for (int64_t left = 0; left < columns; left += width) {
    const HostTensor band =
        matrix.Slice(1, left, std::min(width, columns - left));
    const int64_t row_bytes = band.shape()[1] * size;
    for (int64_t top = 0; top < rows; top += height) {
      const HostTensor block = band.Slice(0, top, std::min(height, rows - top));
      Gather(block, buffer.mutable_data());
      const int64_t at_once = width == columns ? block.shape()[0] : 1;
      for (int64_t i = 0; i < block.shape()[0]; i += at_once) {
        write(start + ((top + i) * columns + left) * size,
              buffer.view().substr(i * row_bytes, at_once * row_bytes));
      }
    }
    band.bytes().Evict();
  }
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
