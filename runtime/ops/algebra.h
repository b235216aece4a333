// Arithmetic on tensors, from which operators are composed. Axes are in range
// and not negative; shapes are checked.
#ifndef FERRY_RUNTIME_OPS_ALGEBRA_H_
#define FERRY_RUNTIME_OPS_ALGEBRA_H_

#include <cstdint>

#include "ferry/runtime/ops/compute.h"

namespace ferry::runtime {

struct Epilogue;

using kernels::BinaryOp;
using kernels::UnaryOp;

// These are made on the host.
Tensor Scalar(DType dtype, double value);
Tensor IntScalar(int64_t value);
Tensor IntVector(const Dims& values);
// 0, 1, ... as i64, followed by `trailing` axes of size 1.
Tensor Iota(Compute& c, int64_t count, int trailing = 0);

Tensor Cast(Compute& c, const Tensor& x, DType dtype, bool saturate = true,
            kernels::Rounding rounding = kernels::Rounding::kUp);
// As f32, f64, i64 or u64, which are the types that kernels compute in.
Tensor Widen(Compute& c, const Tensor& x);

Tensor Map(Compute& c, const kernels::UnaryFunction& function, const Tensor& x);
inline Tensor Map(Compute& c, UnaryOp op, const Tensor& x) {
  return Map(c, kernels::UnaryFunction{op}, x);
}
// The result has the type of `a`, or is bool for a comparison.
Tensor Zip(Compute& c, BinaryOp op, const Tensor& a, const Tensor& b);
inline Tensor Add(Compute& c, const Tensor& a, const Tensor& b) {
  return Zip(c, BinaryOp::kAdd, a, b);
}
inline Tensor Sub(Compute& c, const Tensor& a, const Tensor& b) {
  return Zip(c, BinaryOp::kSub, a, b);
}
inline Tensor Mul(Compute& c, const Tensor& a, const Tensor& b) {
  return Zip(c, BinaryOp::kMul, a, b);
}
inline Tensor Div(Compute& c, const Tensor& a, const Tensor& b) {
  return Zip(c, BinaryOp::kDiv, a, b);
}
// scale * x + shift.
Tensor Affine(Compute& c, const Tensor& x, double scale, double shift = 0);
// Either bound may be absent.
Tensor Clamp(Compute& c, const Tensor& x, const Tensor& low,
             const Tensor& high);
Tensor Where(Compute& c, const Tensor& condition, const Tensor& chosen,
             const Tensor& otherwise);

// Reductions keep their axes, with size 1. `op` is kAdd, kMul, kMax or kMin.
Tensor Reduce(Compute& c, BinaryOp op, const Tensor& x, Dims axes,
              bool mean = false);
inline Tensor Mean(Compute& c, const Tensor& x, const Dims& axes) {
  return Reduce(c, BinaryOp::kAdd, x, axes, true);
}
Tensor ArgReduce(Compute& c, const Tensor& x, int axis, bool largest,
                 bool last = false);
Tensor Softmax(Compute& c, const Tensor& x, int axis, bool logarithm = false);
// The stable order of the last axis.
Tensor ArgSort(Compute& c, const Tensor& x, bool descending);
// The flat positions of the elements that are not zero.
Tensor FlatNonZero(Compute& c, const Tensor& x);

struct ProductOptions {
  bool transpose_a = false, transpose_b = false;
  Tensor bias;
  // With one, `b` is [..., planes, pixels]; see kernels::Product.
  const kernels::Window* window = nullptr;
  bool has_pixel_columns = false;  // Set with `window`, and may be without.
  // For a deferred f32 `b`: both factors are whole numbers of at most 255, and
  // the result is exact, as i32.
  bool of_bytes = false;
  // If not null, the product takes what it can of this, given that the node
  // reshapes the result to `final_shape`.
  Epilogue* epilogue = nullptr;
  Dims final_shape;
};
// Of matrices with leading axes that broadcast. The result is widened.
Tensor MatMul(Compute& c, const Tensor& a, const Tensor& b,
              const ProductOptions& options = {});
// The same, but either operand may be a vector. It finds `final_shape` itself.
Tensor NumpyMatMul(Compute& c, const Tensor& a, const Tensor& b,
                   ProductOptions options = {});

// begin, begin + 1, ..., end - 1.
Dims AxisRange(int begin, int end);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_OPS_ALGEBRA_H_
