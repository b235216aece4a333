#include "ferry/runtime/ops/deferred.h"

#include <utility>

#include "ferry/runtime/ops/algebra.h"
#include "ferry/runtime/ops/movement.h"

namespace ferry::runtime {
namespace {

Tensor Defer(DType dtype, const Dims& shape, Deferred deferred) {
  const bool is_stored = !deferred.matrix && !deferred.transposed;
  return {dtype, shape,
          std::make_shared<Buffer>(Buffer{
              .is_stored = is_stored,
              .deferred = std::make_shared<Deferred>(std::move(deferred))})};
}

// The shape with its last two axes swapped.
Dims Flipped(const Tensor& x) {
  return Joined(Part(x.shape, 0, x.rank() - 2), {x.dim(-1), x.dim(-2)});
}

Tensor Decode(Compute& c, const kernels::QuantizedMatrix& matrix, DType dtype,
              const Dims& shape, const Tensor& rows = {},
              const Tensor& fault = {}) {
  Tensor out = c.New(dtype, shape);
  c.Launch(kernels::Dequantize{
      out.numel(), matrix, c.View(out), c.View(rows), {c.View(fault)}});
  return out;
}

}  // namespace

Tensor PackedIntegers(DType dtype, const Dims& shape, const Tensor& bytes) {
  return Defer(dtype, shape, {{bytes}});
}

kernels::Numbers NumbersOf(Compute& c, const Tensor& x) {
  if (!x.present() || IsFloat(x.dtype) || BitsOf(x.dtype) > 8)
    return {c.View(x)};
  const Deferred* const packed = x.buffer->deferred.get();
  const int bits = BitsOf(x.dtype);
  return {c.View(packed != nullptr ? packed->operands[0] : x),
          packed != nullptr ? bits : 8,
          LowestInteger(x.dtype) < 0 ? 1 << (bits - 1) : 0};
}

Tensor Dequantized(Compute& c, const kernels::QuantizedMatrix& matrix,
                   Sequence operands, DType dtype, const Dims& shape) {
  if (!c.ok()) return {};
  bool defers = c.on_host() && operands[0].buffer->is_stored &&
                matrix.codes.bits != 0 && shape.size() >= 2;
  for (const Tensor& operand : operands) {
    // The view of such an operand would not outlive `c`.
    defers &= !operand.present() || operand.buffer->deferred == nullptr ||
              operand.buffer->is_stored;
  }
  return defers ? Defer(dtype, shape, {std::move(operands), matrix})
                : Decode(c, matrix, dtype, shape);
}

const Deferred* DeferredMatrix(const Tensor& x) {
  const Deferred* const deferred =
      x.present() ? x.buffer->deferred.get() : nullptr;
  if (deferred == nullptr || !deferred->matrix) return nullptr;
  const int64_t rows = deferred->matrix->rows,
                columns = deferred->matrix->columns;
  return x.shape == (deferred->transposed ? Dims{columns, rows}
                                          : Dims{rows, columns})
             ? deferred
             : nullptr;
}

Tensor DeferredTranspose(const Tensor& x) {
  Deferred deferred =
      x.buffer->deferred != nullptr ? *x.buffer->deferred : Deferred{{x}};
  deferred.transposed = !deferred.transposed;
  return Defer(x.dtype, Flipped(x), std::move(deferred));
}

const Tensor* TransposedMatrices(const Tensor& x) {
  const Deferred* const deferred =
      x.present() ? x.buffer->deferred.get() : nullptr;
  if (deferred == nullptr || deferred->matrix || !deferred->transposed)
    return nullptr;
  const Tensor& matrix = deferred->operands[0];
  return x.shape == Flipped(matrix) ? &matrix : nullptr;
}

Tensor DequantizedRows(Compute& c, const kernels::QuantizedMatrix& matrix,
                       DType dtype, const Tensor& indices) {
  if (matrix.rows == 0 && indices.numel() > 0)
    return c.Fail("the table has no rows");
  const Tensor fault = c.NewFault();
  Tensor out = Decode(c, matrix, dtype, Joined(indices.shape, {matrix.columns}),
                      indices, fault);
  if (const std::optional<int64_t> row = c.Raised(fault)) {
    return c.Fail("index ", *row, " is out of range for axis 0 of ", dtype,
                  Dims{matrix.rows, matrix.columns});
  }
  return out;
}

Tensor Materialize(Compute& c, const Tensor& x) {
  const Deferred& deferred = *x.buffer->deferred;
  if (!deferred.matrix && deferred.transposed) {
    const Tensor& plain = deferred.operands[0];
    return SwapAxes(c, plain, plain.rank() - 2, plain.rank() - 1)
        .Reshaped(x.shape);
  }
  if (!deferred.matrix) {
    return Decode(c,
                  {.rows = 1, .columns = x.numel(), .codes = NumbersOf(c, x)},
                  x.dtype, x.shape);
  }
  const kernels::QuantizedMatrix& matrix = *deferred.matrix;
  const Tensor whole =
      Decode(c, matrix, x.dtype, {matrix.rows, matrix.columns});
  return (deferred.transposed ? Transpose(c, whole, {1, 0}) : whole)
      .Reshaped(x.shape);
}

void Evict(const Tensor& x) {
  if (!x.present()) return;
  x.buffer->bytes.Evict();
  if (x.buffer->deferred == nullptr) return;
  for (const Tensor& operand : x.buffer->deferred->operands) Evict(operand);
}

}  // namespace ferry::runtime
