#include "ferry/runtime/cpu/code_packing.h"

#include <algorithm>
#include <bit>

#include "ferry/core/tensor/unaligned.h"
#include "ferry/runtime/cpu/quantized_rows.h"

namespace ferry::runtime {
namespace {

// Decodes a block of a quantized b straight into the multiplier's layout.
struct CodePacker {
  void PutRow(int64_t k, const float* row) const {
    const int64_t line = routines.f32.panel_width * sizeof(float);
    routines.f32.pack({.rows = 1,
                       .columns = columns.size,
                       .from = reinterpret_cast<const char*>(row),
                       .from_column = sizeof(float),
                       .to = reinterpret_cast<char*>(packed) + k * line,
                       .to_panel = depth.size * line});
  }

  void PackRows() const {
    static_assert(kBlockColumns <= QuantizedRows::kMaxPiece);
    QuantizedRows rows(routines.quantization, matrix);
    alignas(kCacheLine) float row[kBlockColumns];
    for (int64_t k = 0; k < depth.size; ++k) {
      rows.Decode(depth.start + k, columns.start, columns.size, row);
      PutRow(k, row);
    }
  }

  // What the columns of b have at this depth.
  void Read(const kernels::Numbers& parameter, int64_t k, float* out) const {
    const int64_t at =
        (depth.start + k) / matrix.column_block * parameter.column_stride;
    if (matrix.row_block == 1 && matrix.period >= matrix.rows) {
      return ReadNumbers(parameter, at + columns.start * parameter.row_stride,
                         parameter.row_stride, columns.size, out);
    }
    for (int64_t j = 0; j < columns.size; ++j)
      out[j] = parameter.At(matrix.Start(parameter, columns.start + j) + at);
  }

  // Whole words are transposed, which takes a fraction of the moves that their
  // codes would.
  void PackColumns() const {
    const kernels::Numbers& codes = matrix.codes;
    const int64_t per_word = 32 / codes.bits, block = matrix.column_block;
    const bool varies = matrix.scales.column_stride != 0 ||
                        matrix.zeros.column_stride != 0,
               by_words = codes.row_stride * codes.bits % 8 == 0 &&
                          (!varies || block % per_word == 0);
    const int64_t count = by_words ? depth.size / per_word : 0;
    // The padding keeps the rows apart in the cache.
    alignas(kCacheLine)
        uint32_t words[kBlockDepth / 4][kBlockColumns + kColumnUnit];
    const MemoryRows source = SourceOfCodes(product, {depth, columns});
    for (int64_t j = 0; j < columns.size; ++j) {
      const char* const from = source.start + j * source.stride;
      for (int64_t w = 0; w < count; ++w)
        words[w][j] = LoadUnaligned<uint32_t>(from + w * sizeof(uint32_t));
    }
    for (int64_t w = 0; w < count; ++w)
      std::fill_n(&words[w][columns.size], kColumnUnit, 0);
    alignas(kCacheLine) float zeros[kBlockColumns] = {},
                              scales[kBlockColumns] = {}, row[kBlockColumns];
    for (int64_t k = 0; k < depth.size;) {
      if (k == 0 || (varies && (depth.start + k) % block == 0)) {
        Read(matrix.zeros, k, zeros);
        Read(matrix.scales, k, scales);
      }
      if (k < count * per_word) {
        routines.quantization.spread(
            {columns.size, codes.bits, codes.sign, zeros, scales},
            words[k / per_word], depth.size,
            packed + k * routines.f32.panel_width);
        k += per_word;
        continue;
      }
      ReadNumbers(codes, columns.start * codes.row_stride + depth.start + k,
                  codes.row_stride, columns.size, row);
      for (int64_t j = 0; j < columns.size; ++j)
        row[j] = (row[j] - zeros[j]) * scales[j];
      PutRow(k++, row);
    }
  }

  void Pack() const {
    return product.quantized_is_transposed ? PackColumns() : PackRows();
  }

  const ProductRoutines& routines;
  const kernels::Product& product;
  Span depth, columns;
  float* packed;
  const kernels::QuantizedMatrix& matrix = *product.quantized;
};

}  // namespace

void DecodeBlock(const ProductRoutines& routines,
                 const kernels::Product& product, Block block, float* packed) {
  CodePacker{routines, product, block.depth, block.columns, packed}.Pack();
}

MemoryRows SourceOfCodes(const kernels::Product& product, Block block) {
  const kernels::Numbers& codes = product.quantized->codes;
  const bool transposed = product.quantized_is_transposed;
  const Span down = transposed ? block.columns : block.depth,
             across = transposed ? block.depth : block.columns;
  return {codes.view.data +
              (down.start * codes.row_stride + across.start) * codes.bits / 8,
          down.size, kernels::CeilDivide(across.size * codes.bits, 8),
          codes.row_stride * codes.bits / 8};
}

std::optional<CodePanels> CodePanels::Of(const ProductRoutines& routines,
                                         const kernels::Product& product) {
  const kernels::QuantizedMatrix& matrix = *product.quantized;
  const bool transposed = product.quantized_is_transposed;
  const auto varies = [&](const kernels::Numbers& parameter) {
    return (transposed ? parameter.column_stride : parameter.row_stride) != 0;
  };
  const int64_t per_word = 32 / matrix.codes.bits,
                block = !varies(matrix.scales) && !varies(matrix.zeros)
                            ? kBlockDepth
                        : transposed ? matrix.column_block
                                     : matrix.row_block,
                group = std::min(block, kBlockDepth);
  if (matrix.period < matrix.rows || product.depth % per_word != 0 ||
      group % per_word != 0 || std::max(block, kBlockDepth) % group != 0)
    return std::nullopt;
  return CodePanels{routines.quantization.panel_width, group, per_word};
}

void CodePanels::Pack(const kernels::Product& product, int64_t panel,
                      uint32_t* words) const {
  const kernels::QuantizedMatrix& matrix = *product.quantized;
  const kernels::Numbers& codes = matrix.codes;
  const bool transposed = product.quantized_is_transposed;
  const int64_t first = panel * width,
                count = std::min(width, product.columns - first);
  const int64_t down = (transposed ? 1 : codes.row_stride) * codes.bits,
                across = (transposed ? codes.row_stride : 1) * codes.bits;
  // Flipping their sign bits makes codes unsigned, and adds `sign` to them.
  uint32_t signs = 0;
  for (int k = 0; k < per_word; ++k)
    signs |= static_cast<uint32_t>(codes.sign) << (k * codes.bits);
  const auto word_at = [&](int64_t bit) {
    if (down == codes.bits && bit % 8 == 0)
      return LoadUnaligned<uint32_t>(codes.view.data + bit / 8);
    uint32_t word = 0;
    for (int k = 0; k < per_word; ++k, bit += down) {
      const uint32_t byte = static_cast<uint8_t>(codes.view.data[bit >> 3]);
      word |= (byte >> (bit & 7) & ((1 << codes.bits) - 1)) << (k * codes.bits);
    }
    return word;
  };
  std::fill_n(words, WordsBefore(product.depth), 0);
  for (int64_t k = 0; k < product.depth; k += per_word, words += width) {
    if (k % group == 0) {
      for (int64_t j = 0; j < count; ++j) {
        const int64_t row = transposed ? first + j : k,
                      column = transposed ? k : first + j;
        words[j] = std::bit_cast<uint32_t>(
            matrix.Parameter(matrix.zeros, row, column) +
            static_cast<float>(codes.sign));
        words[width + j] = std::bit_cast<uint32_t>(
            matrix.Parameter(matrix.scales, row, column));
      }
      words += 2 * width;
    }
    for (int64_t j = 0; j < count; ++j)
      words[j] = word_at(k * down + (first + j) * across) ^ signs;
  }
}

}  // namespace ferry::runtime
