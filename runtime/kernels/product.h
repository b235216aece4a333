#ifndef FERRY_RUNTIME_KERNELS_PRODUCT_H_
#define FERRY_RUNTIME_KERNELS_PRODUCT_H_

#include <cstdint>

#include "ferry/runtime/kernels/layout.h"
#include "ferry/runtime/kernels/quantization.h"
#include "ferry/runtime/kernels/unary.h"
#include "ferry/runtime/kernels/view.h"
#include "ferry/runtime/kernels/window.h"

namespace ferry::runtime {
struct PackedWeight;
}  // namespace ferry::runtime

namespace ferry::runtime::kernels {

struct Matrix {
  FERRY_HD int64_t At(int64_t row, int64_t column) const {
    return row * row_stride + column * column_stride;
  }

  View view;
  int64_t row_stride, column_stride;
};

// What is added to an f32 product after its bias, and what is then applied.
struct Epilogue {
  struct Addend {
    View view;            // Optional.
    bool is_row = false;  // If not, it has the shape of the result.
  };
  static constexpr int kMaxAddends = 2;

  Addend addends[kMaxAddends];
  bool activates = false;
  UnaryFunction activation = {};
};

// out[batch] = a[batch] * b[batch] + bias[batch], which each device tiles in
// its own way. All are f32, f64 or i64, and `out` is dense.
struct Product {
  // Where b[row, column] lies, or a negative number if it is padding.
  FERRY_HD int64_t OffsetInB(int64_t row, int64_t column) const {
    if (!convolves) return b.At(row, column);
    const int64_t taps = Volume(window.taps);
    const int64_t at = Ravel(window.Pixel(Unravel(column, window.places),
                                          Unravel(row % taps, window.taps)),
                             window.image);
    return at < 0 ? at : row / taps * Volume(window.image) + at;
  }

  int64_t batches, rows, columns, depth;
  Layout<3> batch;  // Of `a`, `b` and `bias`.
  Matrix a, b, bias;
  View out;
  // In a convolution `b` holds image planes, and stands for the matrix with a
  // row for each plane and tap, and a column for each place of the window.
  bool convolves = false;
  Window window;
  // Also in a convolution whose `b` is that matrix already. `a` is then dense.
  bool has_pixel_columns = false;
  // Only on the CPU: a matrix with `codes.bits` that stands for `b`, or for its
  // transpose. Then `a` is f32. So is `out`, or else it is i32 and gets exact
  // sums, for which both factors must be whole numbers of at most 255.
  const QuantizedMatrix* quantized = nullptr;
  bool quantized_is_transposed = false;
  // Only on the CPU. `packed` is set if the weight is one matrix that never
  // changes. That is `a` if `has_pixel_columns`, and else `b`.
  const Epilogue* epilogue = nullptr;
  PackedWeight* packed = nullptr;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_PRODUCT_H_
