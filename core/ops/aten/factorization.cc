#include "ferry/core/ops/aten/factorization.h"

#include "ferry/core/ops/aten/iteration.h"

namespace ferry::ops {
namespace {

// Vectors keep both axes here, so that they broadcast against matrices.
Val RowNumbers(const Val& a) {
  return a.builder().Iota(a.size(-2)).Unsqueeze(1);
}
Val ColumnNumbers(const Val& a) { return a.builder().Iota(a.size(-1)); }
Val Row(const Val& a, const Val& k) { return a.Take(-2, k.View({1})); }
Val Column(const Val& a, const Val& k) { return a.Take(-1, k.View({1})); }

Expr Steps(const Val& a) { return Min(a.size(-2), a.size(-1)); }

// The numbers `i`, with `k` and `pivot` swapped.
Val Swapped(const Val& i, const Val& k, const Val& pivot) {
  return Where(Equal(i, k), pivot, Where(Equal(i, pivot), k, i));
}

Val WithBatchOf(const Val& b, const Val& a) {
  return b.Expand(Joined(b.builder().Broadcast(BatchOf(a), BatchOf(b)),
                         {b.size(-2), b.size(-1)}));
}

// Subtracts scale * v * v^T * b, for the v that has a 1 in row k and `column`
// below it.
Val Reflect(const Val& b, const Val& column, const Val& k, const Val& scale) {
  const Val i = RowNumbers(column), v = Where(i > k, column, Equal(i, k));
  return b - scale * v * (v * b).Sum({-2}, true);
}

}  // namespace

Shape BatchOf(const Val& matrices) {
  matrices.builder().Check(matrices.rank() >= 2, "it needs at least two axes");
  return SubShape(matrices.shape(), 0, matrices.rank() - 2);
}

Val Identity(Builder& builder, const Expr& rows, const Expr& columns) {
  return Equal(builder.Iota(rows).Unsqueeze(1), builder.Iota(columns))
      .To(DType::kF64);
}

Lu FactorLu(const Val& a) {
  Builder& b = a.builder();
  const Val i = RowNumbers(a), j = ColumnNumbers(a), step = b.Iota(Steps(a));
  const State last = Iterate(
      Steps(a), {a, b.Full(Joined(BatchOf(a), {Steps(a)}), 0, DType::kI64)},
      [&](const Val& k, const State& state) -> State {
        const Val best = Where(i >= k, Abs(Column(state[0], k)), -1)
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
  const Val j = ColumnNumbers(a);
  return Iterate(a.size(-1), {a},
                 [&](const Val& k, const State& x) -> State {
                   const Val column = Column(x[0], k),
                             l = column / Sqrt(Row(column, k));
                   return {Where(j > k, x[0] - l * l.Transpose(-2, -1),
                                 Where(Equal(j, k), l, x[0]))};
                 })[0]
      .Call("tril");
}

Qr FactorQr(const Val& a) {
  Builder& b = a.builder();
  const Val i = RowNumbers(a), j = ColumnNumbers(a), step = b.Iota(Steps(a));
  const State last = Iterate(
      Steps(a), {a, b.Full(Joined(BatchOf(a), {Steps(a)}), 0, DType::kF64)},
      [&](const Val& k, const State& state) -> State {
        const Val &x = state[0], column = Column(x, k), head = Row(column, k);
        const Val tail = Where(i > k, column * column, 0).Sum({-2}, true),
                  flat = Equal(tail, 0);
        const Val peak = Where(
            flat, head, Sqrt(head * head + tail) * Where(head < 0, 1, -1));
        const Val scale = Where(flat, 0, 1 - head / peak),
                  v = Where(flat, 0, column / (head - peak));
        return {Where(j > k, Reflect(x, v, k, scale),
                      Where(Equal(j, k) & (i >= k), Where(i > k, v, peak), x)),
                Where(Equal(step, k), scale.Squeeze(-1), state[1])};
      });
  return {last[0], last[1]};
}

Val ApplyQ(const Qr& qr, const Val& b, bool transposed) {
  const Expr count = qr.scales.size(-1);
  return Iterate(count, {WithBatchOf(b, qr.packed)},
                 [&](const Val& step, const State& x) -> State {
                   const Val k = transposed ? step : count - 1 - step;
                   return {Reflect(x[0], Column(qr.packed, k), k,
                                   Column(qr.scales, k).Unsqueeze(-1))};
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
      Identity(b, count, count).Expand(Joined(BatchOf(a), {count, count}));
  // A column this short is rounding noise, which no rotation would settle.
  const Val noise = (a * a).Sum({-2, -1}, true) * 1e-32;
  const State last = Iterate(
      count * kMaxSweeps, {a, rotation, b.Tensor(0, DType::kI64)},
      [&](const Val& round, const State& state) -> State {
        const Val partner = (round - j).Call("remainder", {count});
        const Val &x = state[0], other = x.Take(-1, partner);
        const Val own = (x * x).Sum({-2}, true), theirs = own.Take(-1, partner);
        const Val shared = (x * other).Sum({-2}, true);
        const Val turns = (shared * shared > own * theirs * 1e-29) &
                          (Minimum(own, theirs) > noise) & ~Equal(j, partner);
        // Both columns of a pair must find the same angle, with opposite signs.
        const Val gap = (theirs - own) / (2 * shared);
        const Val sign =
            Where(Equal(gap, 0), Where(j < partner, 1, -1), gap.Call("sign"));
        const Val tangent =
            Where(turns, sign / (Abs(gap) + Sqrt(1 + gap * gap)), 0);
        const Val cosine = (1 + tangent * tangent).Call("rsqrt");
        return {(x - other * tangent) * cosine,
                (state[1] - state[1].Take(-1, partner) * tangent) * cosine,
                Where(turns.Call("any"), 0, state[2] + 1)};
      },
      [&](const State& state) { return state[2] < count; });
  return {last[0], last[1]};
}

}  // namespace ferry::ops
