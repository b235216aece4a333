#ifndef FERRY_CORE_OPS_ATEN_FACTORIZATION_H_
#define FERRY_CORE_OPS_ATEN_FACTORIZATION_H_

#include "ferry/core/ops/call.h"

namespace ferry::ops {

// Algorithms on batches of f64 or c128 matrices, as loops in the graph. They
// follow LAPACK's conventions, so that the factors are PyTorch's.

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
// Q times `b`, or Q's adjoint times `b`.
Val ApplyQ(const Qr& qr, const Val& b, bool adjoint);

// A unitary `rotation` that makes the columns of a * rotation orthogonal.
// Their lengths are the singular values, in no order.
struct Orthogonalized {
  Val columns;
  Val rotation;
};
Orthogonalized Orthogonalize(const Val& a);

// Argument `i` in f64 or c128.
Val Wide(const Call& c, size_t i = 0);
// The same, of square matrices.
Val Square(const Call& c, size_t i = 0);
// In the precision of the first argument. A real `x` stays real.
Val InOwnType(const Call& c, const Val& x);
// Whether `b` of A x = b holds vectors, and not matrices.
bool HoldsVectors(const Val& a, const Val& b);
// LAPACK's `info`: the place of the first fault, counted from 1, or else 0.
Val FirstFault(const Val& faults);

// Of the type of `like`.
Val Identity(const Val& like, const Expr& rows, const Expr& columns);
// The conjugate transpose.
Val Adjoint(const Val& a);
// The Hermitian matrix that one triangle stands for.
Val Hermitian(const Val& a, bool upper = false);
Val DiagonalOf(const Val& a);
Val SquaredMagnitude(const Val& x);
// |real| + |imaginary|, by which LAPACK chooses pivots.
Val PivotMagnitude(const Val& x);

// Vectors keep both axes here, so that they broadcast against matrices.
Val RowNumbers(const Val& a);
Val ColumnNumbers(const Val& a);
Val Row(const Val& a, const Val& k);
Val Column(const Val& a, const Val& k);
// The numbers `i`, with `k` and `pivot` swapped.
Val Swapped(const Val& i, const Val& k, const Val& pivot);
// `b` for each matrix of the batches of both.
Val WithBatchOf(const Val& b, const Val& a);
// The shape without its last two axes.
Shape BatchOf(const Val& matrices);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_ATEN_FACTORIZATION_H_
