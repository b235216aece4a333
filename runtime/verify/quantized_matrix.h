#ifndef FERRY_RUNTIME_VERIFY_QUANTIZED_MATRIX_H_
#define FERRY_RUNTIME_VERIFY_QUANTIZED_MATRIX_H_

#include <cstdint>

#include "ferry/core/tensor/tensor.h"

namespace ferry::verify {

// Rows that stand for (codes - zero_points) * scales.
struct QuantizedRows {
  HostTensor codes;                // [N, K], i8 if they have a sign, or u8.
  HostTensor scales, zero_points;  // f32 [N, ceil(K / block)].
};

// A quantized tensor of any layout, seen as a matrix: one of its axes gives the
// rows, and the others are flattened. Nothing is read until it is asked for.
class QuantizedMatrix {
 public:
  // The codes, the scales or the zero points.
  struct Part {
    // For a tensor of an arithmetic type. Axes of size 1 broadcast.
    static Part Of(const HostTensor& tensor);
    static Part All(float value) { return {.if_absent = value}; }

    float At(int64_t offset) const;

    Bytes bytes;
    DType dtype = DType::kUnknown;  // Narrow integers are packed as in ONNX.
    Dims strides;                   // In elements; empty if all are 0.
    float if_absent = 0;
  };
  struct Element {
    float code, scale, zero_point;
  };

  // The codes are integers of at most 8 bits, and the parts cover `shape`. Each
  // scale and zero point serves `block` neighbours along `block_axis`.
  QuantizedMatrix(Dims shape, int row_axis, Part codes, Part scales,
                  Part zero_points, int block_axis = 0, int64_t block = 1);

  int64_t rows() const { return shape_[row_axis_]; }
  int64_t columns() const { return columns_; }
  // How many neighbours in a row share a scale and a zero point. The last block
  // may be short.
  int64_t block() const { return row_block_; }
  int bits() const { return BitsOf(codes_.dtype); }
  DType scale_type() const { return scales_.dtype; }

  Element At(int64_t row, int64_t column) const;
  // The rows must exist. The mapped pages that it reads are evicted again.
  QuantizedRows Decode(int64_t first, int64_t count) const;
  QuantizedRows Decode() const { return Decode(0, rows()); }
  void Evict() const;

 private:
  int64_t Offset(const Part& part, int axis, int64_t index) const;
  int64_t ColumnOffset(const Part& part, int64_t column) const;
  HostTensor DecodeCodes(int64_t first, int64_t count) const;
  HostTensor DecodeBlocks(const Part& part, int64_t first, int64_t count) const;

  Dims shape_;
  int row_axis_;
  Part codes_, scales_, zero_points_;
  int block_axis_;
  int64_t block_;
  int64_t columns_ = 1, row_block_ = 1;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_QUANTIZED_MATRIX_H_
