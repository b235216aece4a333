// Weights that stay as compact as the file has them. A product or a lookup
// decodes the part that it is working on. For any other operator, `Compute`
// makes the whole tensor, and frees it with the call.
#ifndef FERRY_RUNTIME_OPS_DEFERRED_H_
#define FERRY_RUNTIME_OPS_DEFERRED_H_

#include <optional>

#include "ferry/runtime/ops/compute.h"

namespace ferry::runtime {

struct Deferred {
  Sequence operands;
  // Views of the operands in host memory. Without them, the only operand holds
  // f32 matrices if `transposed`, and else holds the packed bytes of integers
  // of 2 or 4 bits.
  std::optional<kernels::QuantizedMatrix> matrix;
  bool transposed = false;
};

// A stored tensor of a 2-bit or 4-bit integer type, given its bytes as u8.
Tensor PackedIntegers(DType dtype, const Dims& shape, const Tensor& bytes);
// The codes, scales or zero points that `x` holds, without strides. Valid while
// `x` and `c` live.
kernels::Numbers NumbersOf(Compute& c, const Tensor& x);

// What `matrix`, which reads `operands`, stands for. On the CPU, this is
// deferred if the first operand is stored in the model.
Tensor Dequantized(Compute& c, const kernels::QuantizedMatrix& matrix,
                   Sequence operands, DType dtype, const Dims& shape);
// Not null if `x` is a deferred matrix, or the transpose of one.
const Deferred* DeferredMatrix(const Tensor& x);
// Swaps the last two axes of such an `x`, or of plain f32 matrices in host
// memory, without moving an element.
Tensor DeferredTranspose(const Tensor& x);
// Those plain matrices, if `x` is their deferred transpose.
const Tensor* TransposedMatrices(const Tensor& x);
// As ONNX's Gather along the first axis of the matrix.
Tensor DequantizedRows(Compute& c, const kernels::QuantizedMatrix& matrix,
                       DType dtype, const Tensor& indices);

// A deferred tensor with all its elements.
Tensor Materialize(Compute& c, const Tensor& x);
// Takes the mapped pages behind any tensor out of memory.
void Evict(const Tensor& x);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_DEFERRED_H_
