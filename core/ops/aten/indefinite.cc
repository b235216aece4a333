// The LDL factorization of symmetric or Hermitian matrices, by the method of
// Bunch and Kaufman and in LAPACK's form. D has blocks of one or two rows. A
// pivot counts from 1, and is negative in both rows of a block of two.

#include <cmath>

#include "ferry/core/ops/aten/factorization.h"
#include "ferry/core/ops/aten/iteration.h"
#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// The element at the mirrored place of the matrix.
Val Opposite(const Call& c, const Val& x) {
  return c.flag("hermitian") ? Conjugate(x) : x;
}

// Each matrix of the batch has its own `index`, of shape [..., 1, 1].
Val OwnRow(const Val& a, const Val& index) {
  return a.Gather(-2, index.Expand(WithSize(a.shape(), a.rank() - 2, 1)));
}
Val OwnColumn(const Val& a, const Val& index) {
  return a.Gather(-1, index.Expand(WithSize(a.shape(), a.rank() - 1, 1)));
}

// Step k swaps the rows and columns `last` and `pivot`. Its block is from k to
// `last`.
struct PivotBlock {
  Val last, pivot;
};

PivotBlock ChooseBlock(const Val& a, const Val& k) {
  // This bounds the growth of the elements best.
  const double alpha = (1 + std::sqrt(17.0)) / 8;
  const Val i = RowNumbers(a), column = PivotMagnitude(Column(a, k));
  const Val below = Where(i > k, column, 0),
            rival = below.Call("argmax", {-2, true});
  const Val head = Row(column, k), peak = OwnRow(below, rival);
  const Val other = PivotMagnitude(OwnColumn(a, rival));
  const Val other_peak =
      Where((i >= k) & ~Equal(i, rival), other, 0).Reduce("max", {-2}, true);
  const Val swaps =
      (head < alpha * peak) & (head < alpha * peak * (peak / other_peak));
  const Val pair = swaps & (OwnRow(other, rival) < alpha * other_peak);
  return {k + pair, Where(swaps, rival, k)};
}

// The part from row and column k on is kept whole, and not as a triangle.
Val Eliminate(const Call& c, const Val& before, const Val& k,
              const PivotBlock& block) {
  const Val i = RowNumbers(before), j = ColumnNumbers(before);
  const Val &last = block.last, pair = last > k;
  const Val a = Where(
      j >= k,
      before.Gather(-2, Swapped(i, last, block.pivot).Expand(before.shape()))
          .Gather(-1, Swapped(j, last, block.pivot).Expand(before.shape())),
      before);
  // A block of one row is treated as the block [[p, 0], [0, 1]].
  const Val u = Column(a, k), v = Where(pair, OwnColumn(a, last), 0);
  const Val p = Row(u, k), q = Where(pair, OwnRow(u, last), 0),
            r = Where(pair, OwnRow(v, last), 1);
  const Val determinant = p * r - q * Opposite(c, q);
  const Val divisor = Where(Equal(determinant, 0), 1, determinant);
  const Val first = (u * r - v * q) / divisor,
            second = (v * p - u * Opposite(c, q)) / divisor;
  const Val rest = a - first * Opposite(c, u).Transpose(-2, -1) -
                   second * Opposite(c, v).Transpose(-2, -1);
  return Where((i > last) & (j >= k),
               Where(j > last, rest, Where(Equal(j, k), first, second)), a);
}

Arg FactorLdl(const Call& c) {
  const Val given = Square(c), j = ColumnNumbers(given);
  const Val a = c.flag("hermitian") ? Hermitian(given)
                                    : Where(RowNumbers(given) >= j, given,
                                            given.Transpose(-2, -1));
  const Val unset =
      c.builder().Full(WithSize(a.shape(), a.rank() - 2, 1), 0, DType::kI64);
  const State done = Iterate(
      a.size(-1), {a, unset}, [&](const Val& k, const State& state) -> State {
        const Val open = Equal(Column(state[1], k), 0);
        const PivotBlock block = ChooseBlock(state[0], k);
        return {
            Where(open, Eliminate(c, state[0], k, block), state[0]),
            Where(open & (j >= k) & (j <= block.last),
                  (block.pivot + 1) * Where(block.last > k, -1, 1), state[1])};
      });
  const Val pivots = done[1].Squeeze(-2);
  return Tuple({InOwnType(c, done[0].Call("tril")), pivots.To(DType::kI32),
                FirstFault(Equal(DiagonalOf(done[0]), 0) & (pivots > 0))});
}

Val SolveLdl(const Call& c) {
  const Val ld = Square(c), b = WithBatchOf(Wide(c, 2), ld), i = RowNumbers(ld);
  const Expr size = ld.size(-1);
  c.builder().RequireEqual({size}, {b.size(-2)}, "the matrix does not fit");
  c.builder().RequireEqual(WithoutAxis(ld.shape(), ld.rank() - 1),
                           c.tensor(1).shape(), "the pivots do not fit");
  const Val pivots = c.tensor(1).To(DType::kI64).Unsqueeze(-1),
            paired = pivots < 0;
  const Val opens =
      paired & Equal(paired.Call("cumsum", {-2}).Call("remainder", {2}), 1);
  const Val last = i + opens, first = i - (paired & ~opens).To(DType::kI64);
  const Val pivot = Where(first < i, i, Abs(pivots) - 1);
  const auto swap = [&](const Val& x, const Val& k) {
    return x.Gather(-2,
                    Swapped(i, Row(last, k), Row(pivot, k)).Expand(x.shape()));
  };
  const auto factors = [&](const Val& k) {
    return Where(i > Row(last, k), Column(ld, k), 0);
  };
  const Val y = Iterate(size, {b}, [&](const Val& k, const State& x) -> State {
    const Val swapped = swap(x[0], k);
    return {swapped - factors(k) * Row(swapped, k)};
  })[0];

  const Val partner = first + last - i, own = DiagonalOf(ld).Unsqueeze(-1);
  const Val stored = ld.Gather(-1, first).Gather(-2, last);
  const Val shared =
                Where(opens, Opposite(c, stored), Where(paired, stored, 0)),
            theirs = Where(paired, own.Gather(-2, partner), 1);
  const Val z =
      (theirs * y - shared * y.Gather(-2, partner.Expand(y.shape()))) /
      (own * theirs - shared * Opposite(c, shared));

  const auto back = [&](const Val& step, const State& x) -> State {
    const Val k = size - 1 - step;
    const Val known = (Opposite(c, factors(k)) * x[0]).Sum({-2}, true);
    return {swap(Where(Equal(i, k), x[0] - known, x[0]), k)};
  };
  return InOwnType(c, Iterate(size, {z}, back)[0]);
}

// It needs a block of two, after a swap.
#define FERRY_INDEFINITE "f32[4,4]{0.1,0,0,0,1,0.2,0,0,4,-1,0.3,0,2,3,1,-5}"

constexpr OpDef kIndefiniteOps[] = {
    Composite("linalg_ldl_factor(Tensor self, *, bool hermitian=False)",
              FERRY_INDEFINITE "; f32[3,6,6]; c64[2,4,4]; "
                               "c128[2,5,5], hermitian=True",
              [](const Call& c) {
                const Arg all = FactorLdl(c);
                return Tuple({all.items()[0], all.items()[1]});
              }),
    Composite("linalg_ldl_factor_ex(Tensor self, *, bool hermitian=False, "
              "bool check_errors=False)",
              "f32[2,2]{1,2,2,4}; f64[2,4,4]", FactorLdl),
    Composite("linalg_ldl_solve(Tensor LD, Tensor pivots, Tensor B, *, "
              "bool hermitian=False)",
              FERRY_INDEFINITE ", i32[4]{-3,-3,4,4}, f32[2,4,3]; "
                               "c64[3,3], i32[3]{2,-3,-3}, c64[3,2]",
              SolveLdl),
};

#undef FERRY_INDEFINITE

}  // namespace

std::span<const OpDef> IndefiniteOps() { return kIndefiniteOps; }

}  // namespace ferry::ops
