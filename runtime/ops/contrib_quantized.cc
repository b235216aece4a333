// The operators of com.microsoft whose weights are quantized in blocks.

#include <bit>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/deferred.h"
#include "ferry/runtime/ops/movement.h"
#include "ferry/runtime/ops/operators.h"
#include "ferry/runtime/ops/quantization.h"

namespace ferry::runtime {
namespace {

constexpr int64_t kLeastBlock = 16, kMaxMatrixSide = int64_t{1} << 31;

struct BlockFormat {
  int64_t BlocksOf(int64_t columns) const {
    return kernels::CeilDivide(columns, block);
  }
  int64_t BytesOf(int64_t count) const {
    return kernels::CeilDivide(count * bits, 8);
  }

  int bits;
  int64_t block;
};

std::optional<BlockFormat> FormatOf(Call& c, int64_t usual_block) {
  const int64_t bits = c.IntAttribute("bits", 4),
                block = c.IntAttribute("block_size", usual_block);
  if (bits != 2 && bits != 4 && bits != 8)
    return c.Fail("bits must be 2, 4 or 8, not ", bits);
  if (block < kLeastBlock || block > kMaxMatrixSide ||
      !std::has_single_bit(static_cast<uint64_t>(block))) {
    return c.Fail("block_size must be a power of two from 16 on, not ", block);
  }
  return BlockFormat{static_cast<int>(bits), block};
}

// Unsigned codes that are packed into bytes, with blocks along each row. The
// scales and the zero points are inputs 2 and 3.
std::optional<kernels::QuantizedMatrix> PackedRows(Call& c, const Tensor& codes,
                                                   const BlockFormat& format,
                                                   int64_t rows,
                                                   int64_t columns,
                                                   int64_t row_bytes) {
  const Tensor &scales = c.input(2), &zeros = c.input(3);
  const int64_t blocks = format.BlocksOf(columns), per_byte = 8 / format.bits;
  const bool packed = zeros.dtype == DType::kU8;
  const int64_t zeros_in_row = packed ? format.BytesOf(blocks) : blocks;
  const auto check = [&](const char* name, const Tensor& x, int64_t in_row) {
    if (!x.present() || x.numel() == CheckedProduct(rows, in_row)) return;
    c.Fail("the ", name, " are ", x, ", but ", rows, " rows of ", columns,
           " with ", format.bits, " bits in blocks of ", format.block, " need ",
           Dims{rows, in_row});
  };
  check("codes", codes, row_bytes);
  check("scales", scales, blocks);
  check("zero points", zeros, zeros_in_row);
  if (!c.ok()) return std::nullopt;
  return kernels::QuantizedMatrix{
      .rows = rows,
      .columns = columns,
      .column_block = format.block,
      .codes = {.view = c.View(codes),
                .bits = format.bits,
                .row_stride = row_bytes * per_byte},
      .scales = {.view = c.View(scales),
                 .row_stride = blocks,
                 .column_stride = 1},
      .zeros = {.view = c.View(zeros),
                .bits = packed ? format.bits : 0,
                .if_absent = static_cast<float>(1 << (format.bits - 1)),
                .row_stride = !zeros.present() ? 0
                              : packed         ? zeros_in_row * per_byte
                                               : blocks,
                .column_stride = zeros.present() ? 1 : 0}};
}

// It is exact whatever `accuracy_level` allows.
Values RunMatMulNBits(Call& c) {
  const Tensor &a = c.input(0), &codes = c.input(1), &bias = c.input(5);
  if (c.input(4).present()) return c.Unsupported("g_idx is not supported");
  const int64_t depth = c.IntAttribute("K"), columns = c.IntAttribute("N");
  const std::optional<BlockFormat> format = FormatOf(c, 0);
  if (!format) return {};
  if (depth < 1 || depth > kMaxMatrixSide || columns < 1 ||
      columns > kMaxMatrixSide)
    return c.Fail("K and N cannot be ", depth, " and ", columns);
  if (a.rank() == 0 || a.dim(-1) != depth)
    return c.Fail("the last axis of ", a, " is not K, which is ", depth);
  if (bias.present() && bias.shape != Dims{columns})
    return c.Fail("the bias ", bias, " does not fit N, which is ", columns);
  const auto matrix =
      PackedRows(c, codes, *format, columns, depth,
                 format->BlocksOf(depth) * format->BytesOf(format->block));
  if (!matrix) return {};
  const Tensor weight = Dequantized(c, *matrix, {codes, c.input(2), c.input(3)},
                                    DType::kF32, {columns, depth});
  const Dims shape = Replaced(a.shape, a.rank() - 1, columns);
  const Tensor out =
      MatMul(c, a.Reshaped({a.Volume(0, a.rank() - 1), depth}), weight,
             {.transpose_b = true,
              .bias = bias,
              .epilogue = c.epilogue(),
              .final_shape = shape});
  return {Cast(c, out, a.dtype).Reshaped(shape)};
}

Values RunGatherBlockQuantized(Call& c) {
  const Tensor &codes = c.input(0), &indices = c.input(1), &scales = c.input(2),
               &zeros = c.input(3);
  const int axis = c.Axis(c.IntAttribute("gather_axis"), codes.rank()),
            block_axis =
                c.Axis(c.IntAttribute("quantize_axis", 1), codes.rank());
  const std::optional<BlockFormat> format = FormatOf(c, 128);
  if (!format || !c.ok()) return {};
  if (codes.rank() < 2) return c.Fail(codes, " must have at least two axes");
  if (zeros.present() && zeros.dtype != codes.dtype)
    return c.Fail("the zero points ", zeros, " do not fit the codes ", codes);
  Dims shape = codes.shape;
  std::optional<kernels::QuantizedMatrix> matrix;
  if (codes.dtype == DType::kU8) {
    if (axis != 0 || block_axis != codes.rank() - 1) {
      return c.Fail(
          "for u8, gather_axis must be the first axis and quantize_axis the "
          "last");
    }
    shape.back() *= 8 / format->bits;
    matrix = PackedRows(c, codes, *format, codes.Volume(0, block_axis),
                        shape.back(), codes.dim(-1));
  } else if (format->bits != 4) {
    return c.Fail("bits must be 4 for ", codes);
  } else {
    matrix =
        QuantizedMatrixOf(c, codes, scales, zeros, block_axis, format->block);
  }
  if (!c.ok()) return {};
  if (codes.rank() == 2 && axis == 0)
    return {DequantizedRows(c, *matrix, scales.dtype, indices)};
  const Tensor table =
      Dequantized(c, *matrix, {codes, scales, zeros}, scales.dtype, shape);
  return {Gather(c, table, SelectSlices(table, indices, axis))};
}

constexpr Operator kContribQuantizedOperators[] = {
    {"com.microsoft::GatherBlockQuantized", RunGatherBlockQuantized},
    {"com.microsoft::MatMulNBits", RunMatMulNBits, Placement::kDevice,
     Trait::kProduct},
};

}  // namespace

Operators ContribQuantizedOperators() { return kContribQuantizedOperators; }

}  // namespace ferry::runtime
