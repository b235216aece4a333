#include "ferry/runtime/cpu/quantized_rows.h"

#include <algorithm>
#include <cstring>

#include "ferry/core/tensor/unaligned.h"

namespace ferry::runtime {

void ReadNumbers(const kernels::Numbers& numbers, int64_t first, int64_t step,
                 int64_t count, float* out) {
  const char* const data = numbers.view.data;
  if (step == 0) {
    std::fill_n(out, count, numbers.At(first));
  } else if (const int bits = numbers.bits, sign = numbers.sign; bits != 0) {
    const int mask = (1 << bits) - 1;
    for (int64_t j = 0, bit = first * bits; j < count;
         ++j, bit += step * bits) {
      const int code = static_cast<uint8_t>(data[bit >> 3]) >> (bit & 7) & mask;
      out[j] = static_cast<float>((code ^ sign) - sign);
    }
  } else if (numbers.view.dtype != DType::kF32) {
    for (int64_t j = 0; j < count; ++j) out[j] = numbers.At(first + j * step);
  } else if (step == 1) {
    std::memcpy(out, data + first * sizeof(float), count * sizeof(float));
  } else {
    for (int64_t j = 0; j < count; ++j)
      out[j] = LoadUnaligned<float>(data + (first + j * step) * sizeof(float));
  }
}

void QuantizedRows::Fill(const kernels::Numbers& parameter, int64_t row,
                         int64_t column, int64_t count,
                         Repeated& repeated) const {
  const int64_t start = matrix_.Start(parameter, row),
                step = parameter.column_stride, block = matrix_.column_block;
  const std::array piece = {start, step == 0 ? 0 : column, count};
  if (piece == repeated.piece) return;
  repeated.piece = piece;
  if (step == 0 || block == 1) {
    return ReadNumbers(parameter, start + column * step, step, count,
                       repeated.values);
  }
  for (int64_t j = 0, length = 0; j < count; j += length) {
    length = std::min(block - (column + j) % block, count - j);
    std::fill_n(repeated.values + j, length,
                parameter.At(start + (column + j) / block * step));
  }
}

CodeRun QuantizedRows::RunAt(int64_t row, int64_t column, int64_t count) {
  if (row < first_row_ || row >= end_row_ || column != column_ ||
      count != count_) {
    Fill(matrix_.zeros, row, column, count, zeros_);
    Fill(matrix_.scales, row, column, count, scales_);
    const auto varies = [](const kernels::Numbers& parameter) {
      return parameter.row_stride != 0 || parameter.outer_stride != 0;
    };
    const int64_t place = row % matrix_.period;
    first_row_ = row;
    end_row_ =
        varies(matrix_.zeros) || varies(matrix_.scales)
            ? row + std::min(matrix_.row_block - place % matrix_.row_block,
                             matrix_.period - place)
            : matrix_.rows;
    column_ = column;
    count_ = count;
  }
  return {count, matrix_.codes.bits, matrix_.codes.sign, zeros_.values,
          scales_.values};
}

void QuantizedRows::Decode(int64_t row, int64_t column, int64_t count,
                           float* out) {
  const kernels::Numbers& codes = matrix_.codes;
  const int64_t first = row * codes.row_stride + column;
  const CodeRun run = RunAt(row, column, count);
  if (first * codes.bits % 8 == 0)
    return routines_.decode(run, codes.view.data + first * codes.bits / 8, out);
  ReadNumbers(codes, first, 1, count, out);
  for (int64_t j = 0; j < count; ++j)
    out[j] = (out[j] - run.zeros[j]) * run.scales[j];
}

void QuantizedRows::Encode(int64_t row, int64_t column, int64_t count,
                           float lowest, char* out) {
  const auto* const x = reinterpret_cast<const float*>(matrix_.codes.view.data);
  routines_.encode(RunAt(row, column, count),
                   x + row * matrix_.codes.row_stride + column, lowest, out);
}

}  // namespace ferry::runtime
