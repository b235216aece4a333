// Between floats and the integer codes that stand for them.
#ifndef FERRY_RUNTIME_KERNELS_QUANTIZATION_H_
#define FERRY_RUNTIME_KERNELS_QUANTIZATION_H_

#include <cmath>
#include <cstdint>

#include "ferry/runtime/kernels/cast.h"
#include "ferry/runtime/kernels/view.h"

namespace ferry::runtime::kernels {

// The codes, the scales or the zero points of a matrix.
struct Numbers {
  FERRY_HD float At(int64_t i) const {
    if (bits == 0) return view.present() ? view.Load<float>(i) : if_absent;
    const int64_t bit = i * bits;
    const int code =
        view.Get<uint8_t>(bit >> 3) >> (bit & 7) & ((1 << bits) - 1);
    return static_cast<float>((code ^ sign) - sign);
  }

  View view;
  // What each integer takes: 2, 4 or 8, with earlier ones in the lower bits of
  // a byte. If 0, the elements have the view's type.
  int bits = 0;
  int sign = 0;  // The sign bit, if they have one.
  float if_absent = 0;
  int64_t outer_stride = 0, row_stride = 0, column_stride = 0;
};

// Stands for (code - zero) * scale. A block of elements shares its scale and
// zero point. A tensor of higher rank has `period` rows for each outer index.
struct QuantizedMatrix {
  FERRY_HD int64_t Start(const Numbers& parameter, int64_t row) const {
    return row / period * parameter.outer_stride +
           row % period / row_block * parameter.row_stride;
  }
  FERRY_HD float Parameter(const Numbers& parameter, int64_t row,
                           int64_t column) const {
    return parameter.At(Start(parameter, row) +
                        column / column_block * parameter.column_stride);
  }
  FERRY_HD float Code(int64_t row, int64_t column) const {
    return codes.At(row * codes.row_stride + column);
  }
  FERRY_HD float At(int64_t row, int64_t column) const {
    return (Code(row, column) - Parameter(zeros, row, column)) *
           Parameter(scales, row, column);
  }

  int64_t rows = 0, columns = 0;
  int64_t period = INT64_MAX, row_block = 1, column_block = 1;
  Numbers codes, scales = {.if_absent = 1}, zeros;
};

struct Dequantize {
  FERRY_HD int64_t Row(int64_t i) const {
    if (!picked_rows.present()) return i;
    const auto row = picked_rows.Load<int64_t>(i);
    if (row >= -matrix.rows && row < matrix.rows)
      return row < 0 ? row + matrix.rows : row;
    bad_row.Raise(row);
    return 0;
  }

  FERRY_HD void operator()(int64_t i) const {
    const float value = matrix.At(Row(i / matrix.columns), i % matrix.columns);
    const int bits = Cast::TinyIntegerBits(out.dtype);
    if (bits == 0) return out.Store(i, value);
    out.Set<uint8_t>(i, static_cast<int>(value) & ((1 << bits) - 1));
  }

  int64_t count;
  QuantizedMatrix matrix;
  View out;
  View picked_rows;  // If present, in place of all. The matrix then has rows.
  Fault bad_row;
};

// To u8 or i8. `matrix.codes` holds the f32 that are to become codes.
struct Quantize {
  FERRY_HD void operator()(int64_t i) const {
    const int64_t row = i / matrix.columns, column = i % matrix.columns;
    const float code =
        std::nearbyint(matrix.Code(row, column) /
                       matrix.Parameter(matrix.scales, row, column)) +
        matrix.Parameter(matrix.zeros, row, column);
    out.Store(i, std::isnan(code)
                     ? 0
                     : std::fmin(std::fmax(code, lowest), lowest + 255));
  }

  int64_t count;
  QuantizedMatrix matrix;
  View out;
  float lowest;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_QUANTIZATION_H_
