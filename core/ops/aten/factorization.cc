#include "ferry/core/ops/aten/factorization.h"

#include <algorithm>

#include "ferry/core/ops/aten/iteration.h"
#include "ferry/core/ops/complex_parts.h"

namespace ferry::ops {
namespace {

Expr Steps(const Val& a) { return Min(a.size(-2), a.size(-1)); }

// Subtracts scale * v * v^H * b, for the v that has a 1 in row k and `column`
// below it.
Val Reflect(const Val& b, const Val& column, const Val& k, const Val& scale) {
  const Val i = RowNumbers(column), v = Where(i > k, column, Equal(i, k));
  return b - scale * v * (Conjugate(v) * b).Sum({-2}, true);
}

}  // namespace

Val Wide(const Call& c, size_t i) {
  const Val x = c.tensor(i);
  c.Check(IsFloat(PartType(x.dtype())), "it is only defined for floats");
  c.Check(IsComplex(x.dtype()) == IsComplex(c.self().dtype()),
          "the tensors must have one type");
  return x.To(IsComplex(x.dtype()) ? DType::kC128 : DType::kF64);
}

Val Square(const Call& c, size_t i) {
  const Val a = Wide(c, i);
  c.builder().Require(Eq(a.size(-2), a.size(-1)), "the matrix is not square");
  return a;
}

Val InOwnType(const Call& c, const Val& x) {
  const DType own = c.self().dtype();
  return x.To(IsComplex(x.dtype()) ? own : PartType(own));
}

bool HoldsVectors(const Val& a, const Val& b) {
  return b.rank() == 1 ||
         (b.rank() == a.rank() - 1 &&
          std::ranges::all_of(b.AllAxes(), [&](int64_t axis) {
            return a.builder().Choose(Eq(a.size(axis), b.size(axis)));
          }));
}

Val FirstFault(const Val& faults) {
  return faults.To(DType::kI32)
      .Call("constant_pad_nd", {Dims{1, 0}})
      .Call("argmax", {-1})
      .To(DType::kI32);
}

Val RowNumbers(const Val& a) {
  return a.builder().Iota(a.size(-2)).Unsqueeze(1);
}
Val ColumnNumbers(const Val& a) { return a.builder().Iota(a.size(-1)); }
Val Row(const Val& a, const Val& k) { return a.Take(-2, k.View({1})); }
Val Column(const Val& a, const Val& k) { return a.Take(-1, k.View({1})); }

Val Swapped(const Val& i, const Val& k, const Val& pivot) {
  return Where(Equal(i, k), pivot, Where(Equal(i, pivot), k, i));
}

Val WithBatchOf(const Val& b, const Val& a) {
  return b.Expand(Joined(b.builder().Broadcast(BatchOf(a), BatchOf(b)),
                         {b.size(-2), b.size(-1)}));
}

Val Adjoint(const Val& a) { return Conjugate(a.Transpose(-2, -1)); }

Val Hermitian(const Val& a, bool upper) {
  const Val below = (upper ? Adjoint(a) : a).Call("tril", {-1});
  return Where(Equal(RowNumbers(a), ColumnNumbers(a)), RealPart(a),
               below + Adjoint(below));
}

Val DiagonalOf(const Val& a) { return a.Call("diagonal", {0, -2, -1}); }

Val SquaredMagnitude(const Val& x) {
  return IsComplex(x.dtype()) ? SquaredMagnitude(Parts(x)).Sum({-1}) : x * x;
}

Val PivotMagnitude(const Val& x) {
  return IsComplex(x.dtype()) ? Abs(Parts(x)).Sum({-1}) : Abs(x);
}

Shape BatchOf(const Val& matrices) {
  matrices.builder().Check(matrices.rank() >= 2, "it needs at least two axes");
  return SubShape(matrices.shape(), 0, matrices.rank() - 2);
}

Val Identity(const Val& like, const Expr& rows, const Expr& columns) {
  Builder& b = like.builder();
  return Equal(b.Iota(rows).Unsqueeze(1), b.Iota(columns)).To(like.dtype());
}

Lu FactorLu(const Val& a) {
  Builder& b = a.builder();
  const Val i = RowNumbers(a), j = ColumnNumbers(a), step = b.Iota(Steps(a));
  const State last = Iterate(
      Steps(a), {a, b.Full(Joined(BatchOf(a), {Steps(a)}), 0, DType::kI64)},
      [&](const Val& k, const State& state) -> State {
        const Val best = Where(i >= k, PivotMagnitude(Column(state[0], k)), -1)
                             .Call("argmax", {-2, true});
        const Val x =
            state[0].Gather(-2, Swapped(i, k, best).Expand(a.shape()));
        const Val row = Row(x, k), pivot = Column(row, k);
        const Val factors = Column(x, k) / Where(Equal(pivot, 0), 1, pivot);
        return {Where((i > k) & (j >= k),
                      Where(j > k, x - factors * row, factors), x),
                Where(Equal(step, k), best.Squeeze(-1), state[1])};
      });
  return {last[0], last[1]};
}

Val RowOrder(const Val& pivots, const Expr& rows) {
  const Val i = pivots.builder().Iota(rows);
  return Iterate(
      pivots.size(-1),
      {i.Expand(WithSize(pivots.shape(), pivots.rank() - 1, rows))},
      [&](const Val& k, const State& order) -> State {
        return {order[0].Gather(-1, Swapped(i, k, Column(pivots, k)))};
      })[0];
}

Val SolveTriangular(const Val& a, const Val& b, bool upper, bool unit) {
  a.builder().RequireEqual({a.size(-2), a.size(-1)}, {b.size(-2), b.size(-2)},
                           "the matrix does not fit");
  const Val i = RowNumbers(a);
  return Iterate(a.size(-1), {WithBatchOf(b, a)},
                 [&](const Val& step, const State& x) -> State {
                   const Val k = upper ? a.size(-1) - 1 - step : step,
                             column = Column(a, k);
                   const Val solved =
                       unit ? Row(x[0], k) : Row(x[0], k) / Row(column, k);
                   return {Where(upper ? i < k : i > k, x[0] - column * solved,
                                 Where(Equal(i, k), solved, x[0]))};
                 })[0];
}

Val FactorCholesky(const Val& a) {
  const Val i = RowNumbers(a), j = ColumnNumbers(a);
  return Iterate(a.size(-1), {a},
                 [&](const Val& k, const State& x) -> State {
                   const Val column = Column(x[0], k),
                             head = RealPart(Row(column, k));
                   const Val l = Where(Equal(i, k), head, column) / Sqrt(head);
                   return {Where(j > k, x[0] - l * Adjoint(l),
                                 Where(Equal(j, k), l, x[0]))};
                 })[0]
      .Call("tril");
}

Qr FactorQr(const Val& a) {
  Builder& b = a.builder();
  const Val i = RowNumbers(a), j = ColumnNumbers(a), step = b.Iota(Steps(a));
  const State last = Iterate(
      Steps(a), {a, b.Full(Joined(BatchOf(a), {Steps(a)}), 0, a.dtype())},
      [&](const Val& k, const State& state) -> State {
        const Val &x = state[0], column = Column(x, k), head = Row(column, k);
        const Val tail =
            Where(i > k, SquaredMagnitude(column), 0).Sum({-2}, true);
        Val flat = Equal(tail, 0);
        if (IsComplex(a.dtype())) flat = flat & Equal(ImaginaryPart(head), 0);
        const Val peak = Where(flat, head,
                               Sqrt(SquaredMagnitude(head) + tail) *
                                   Where(RealPart(head) < 0, 1, -1));
        const Val scale = Where(flat, 0, 1 - head / peak),
                  v = Where(flat, 0, column / (head - peak));
        return {Where(j > k, Reflect(x, v, k, Conjugate(scale)),
                      Where(Equal(j, k) & (i >= k), Where(i > k, v, peak), x)),
                Where(Equal(step, k), scale.Squeeze(-1), state[1])};
      });
  return {last[0], last[1]};
}

Val ApplyQ(const Qr& qr, const Val& b, bool adjoint) {
  const Expr count = qr.scales.size(-1);
  const Val scales = adjoint ? Conjugate(qr.scales) : qr.scales;
  return Iterate(count, {WithBatchOf(b, qr.packed)},
                 [&](const Val& step, const State& x) -> State {
                   const Val k = adjoint ? step : count - 1 - step;
                   return {Reflect(x[0], Column(qr.packed, k), k,
                                   Column(scales, k).Unsqueeze(-1))};
                 })[0];
}

// Jacobi's one-sided method. Each step rotates disjoint pairs of columns, which
// meet as in a tournament: in round r, column j meets r - j modulo their count.
Orthogonalized Orthogonalize(const Val& a) {
  constexpr int kMaxSweeps = 60;
  Builder& b = a.builder();
  const Expr count = a.size(-1);
  const Val j = ColumnNumbers(a);
  const Val rotation =
      Identity(a, count, count).Expand(Joined(BatchOf(a), {count, count}));
  // A column this short is rounding noise, which no rotation would settle.
  const Val noise = SquaredMagnitude(a).Sum({-2, -1}, true) * 1e-32;
  const State last = Iterate(
      count * kMaxSweeps, {a, rotation, b.Tensor(0, DType::kI64)},
      [&](const Val& round, const State& state) -> State {
        const Val partner = (round - j).Call("remainder", {count});
        const Val &x = state[0], other = x.Take(-1, partner);
        const Val own = SquaredMagnitude(x).Sum({-2}, true),
                  theirs = own.Take(-1, partner);
        const Val shared = (Conjugate(other) * x).Sum({-2}, true),
                  overlap = Abs(shared);
        const Val turns = (overlap * overlap > own * theirs * 1e-29) &
                          (Minimum(own, theirs) > noise) & ~Equal(j, partner);
        // Both columns of a pair must find the same angle, with opposite signs.
        const Val gap = (theirs - own) / (2 * overlap);
        const Val sign =
            Where(Equal(gap, 0), Where(j < partner, 1, -1), gap.Call("sign"));
        const Val tangent = Where(
            turns, shared / overlap * (sign / (Abs(gap) + Sqrt(1 + gap * gap))),
            0);
        const Val cosine = (1 + SquaredMagnitude(tangent)).Call("rsqrt");
        return {(x - other * tangent) * cosine,
                (state[1] - state[1].Take(-1, partner) * tangent) * cosine,
                Where(turns.Call("any"), 0, state[2] + 1)};
      },
      [&](const State& state) { return state[2] < count; });
  return {last[0], last[1]};
}

}  // namespace ferry::ops
