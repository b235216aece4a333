#ifndef FERRY_CORE_OPS_ATEN_FACTORIZATION_H_
#define FERRY_CORE_OPS_ATEN_FACTORIZATION_H_

#include "ferry/core/ops/val.h"

namespace ferry::ops {

// Algorithms on batches of f64 matrices, as loops in the graph. They follow
// LAPACK's conventions, so that the factors are PyTorch's.

// With partial pivoting. Step k swaps the rows k and pivots[k], counted from 0.
struct Lu {
  Val packed;
  Val pivots;
};
Lu FactorLu(const Val& a);
// The original row that each of `rows` rows holds after the swaps.
Val RowOrder(const Val& pivots, const Expr& rows);

// Reads one triangle of `a`, and with `unit` takes its diagonal as ones.
Val SolveTriangular(const Val& a, const Val& b, bool upper, bool unit);

// Reads and gives the lower triangle.
Val FactorCholesky(const Val& a);

// R on and above the diagonal, and below it the reflectors that make up Q.
struct Qr {
  Val packed;
  Val scales;
};
Qr FactorQr(const Val& a);
// Q times `b`, or Q's transpose times `b`.
Val ApplyQ(const Qr& qr, const Val& b, bool transposed);

// An orthogonal `rotation` that makes the columns of a * rotation orthogonal.
// Their lengths are the singular values, in no order.
struct Orthogonalized {
  Val columns;
  Val rotation;
};
Orthogonalized Orthogonalize(const Val& a);

Val Identity(Builder& builder, const Expr& rows, const Expr& columns);
// The shape without its last two axes.
Shape BatchOf(const Val& matrices);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_ATEN_FACTORIZATION_H_
