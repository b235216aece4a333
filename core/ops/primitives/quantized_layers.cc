// Layers that read a quantized weight, and so never hold it as floats.

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

void CheckQuantizedMatrix(const Call& c) {
  const Val codes = c.tensor("codes"), scales = c.tensor("scales"),
            zeros = c.tensor("zero_points");
  const int64_t block = c.integer("block");
  if (!c.Check(codes.rank() == 2 && block > 0 && SizeOf(codes.dtype()) == 1 &&
                   IsInteger(codes.dtype()) && zeros.dtype() == codes.dtype() &&
                   scales.dtype() == DType::kF32,
               "a quantized matrix has bytes in blocks, and f32 scales"))
    return;
  const Shape grid = {codes.size(0),
                      FloorDiv(codes.size(1) + (block - 1), block)};
  for (const Val& each : {scales, zeros})
    c.builder().RequireEqual(each.shape(), grid, "the blocks do not fit");
}

std::vector<Type> QuantizedProductType(const Call& c) {
  const Val x = c.self(), codes = c.tensor("codes");
  CheckQuantizedMatrix(c);
  c.Check(x.rank() > 0 && x.dtype() == DType::kF32, "the input must be f32");
  c.builder().RequireEqual({x.size(-1)}, {codes.size(1)},
                           "the inner sizes differ");
  return {{DType::kF32, WithSize(x.shape(), x.rank() - 1, codes.size(0))}};
}

std::vector<Type> QuantizedRowsType(const Call& c) {
  CheckQuantizedMatrix(c);
  return {{DType::kF32,
           Joined(c.tensor("indices").shape(), {c.tensor("codes").size(1)})}};
}

// The matrix is (codes - zero_points) * scales. Each scale and zero point
// serves `block` neighbours in a row, and the last block may be short.
constexpr OpDef kQuantizedLayerPrimitives[] = {
    // self times the transpose of the matrix. `activations` is one of:
    //   float    self is used as it is;
    //   blocks   a runtime may round each block of self to 8 bits;
    //   dynamic  self is `unrounded`, rounded to 256 levels over its range.
    Primitive("ferry::quantized_linear(Tensor self, Tensor codes, "
              "Tensor scales, Tensor zero_points, int bits, int block, "
              "str activations, Tensor? unrounded=None)",
              QuantizedProductType),
    // Rows of the matrix. If `tied`, a quantized_linear reads it too.
    Primitive("ferry::quantized_embedding(Tensor codes, Tensor scales, "
              "Tensor zero_points, Tensor indices, int bits, int block, "
              "bool tied=False)",
              QuantizedRowsType),
};

}  // namespace

std::span<const OpDef> QuantizedLayerPrimitives() {
  return kQuantizedLayerPrimitives;
}

}  // namespace ferry::ops
