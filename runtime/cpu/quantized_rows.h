#ifndef FERRY_RUNTIME_CPU_QUANTIZED_ROWS_H_
#define FERRY_RUNTIME_CPU_QUANTIZED_ROWS_H_

#include <array>
#include <cstdint>

#include "ferry/runtime/cpu/product_routines.h"
#include "ferry/runtime/kernels/quantization.h"

namespace ferry::runtime {

// Converts pieces of the rows of a quantized matrix. It keeps the scales and
// zero points of the last piece, which the next one mostly shares.
class QuantizedRows {
 public:
  static constexpr int64_t kMaxPiece = 512;

  // Both arguments must outlive this.
  QuantizedRows(const QuantizationRoutines& routines,
                const kernels::QuantizedMatrix& matrix)
      : routines_(routines), matrix_(matrix) {}

  // For a matrix with `codes.bits`.
  void Decode(int64_t row, int64_t column, int64_t count, float* out);
  // As `kernels::Quantize`, for aligned floats.
  void Encode(int64_t row, int64_t column, int64_t count, float lowest,
              char* out);

 private:
  struct Repeated {
    alignas(kCacheLine) float values[kMaxPiece];
    std::array<int64_t, 3> piece = {-1};  // Its start, column and count.
  };

  CodeRun RunAt(int64_t row, int64_t column, int64_t count);
  void Fill(const kernels::Numbers& parameter, int64_t row, int64_t column,
            int64_t count, Repeated& repeated) const;

  const QuantizationRoutines& routines_;
  const kernels::QuantizedMatrix& matrix_;
  Repeated zeros_, scales_;
  // The pieces that those are known to serve.
  int64_t first_row_ = 0, end_row_ = 0, column_ = 0, count_ = 0;
};

// out[j] = numbers.At(first + j * step), for each j below `count`.
void ReadNumbers(const kernels::Numbers& numbers, int64_t first, int64_t step,
                 int64_t count, float* out);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_QUANTIZED_ROWS_H_
