// Factorizations, and the inverses, determinants and solutions that they give.
// All are computed in f64 or c128.

#include "ferry/core/ops/aten/factorization.h"
#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

Val Turned(const Val& a, bool turn = true) {
  return turn ? a.Transpose(-2, -1) : a;
}

Val AdjointIf(const Val& a, bool turn) { return turn ? Adjoint(a) : a; }

Val IdentityLike(const Val& a) { return Identity(a, a.size(-1), a.size(-1)); }

Val Singularity(const Lu& lu) {
  return FirstFault(Equal(DiagonalOf(lu.packed), 0));
}

// From the arguments `first` and the next.
Lu Given(const Call& c, size_t first) {
  return {Wide(c, first), c.tensor(first + 1).To(DType::kI64) - 1};
}

// The P of A = PLU.
Val Permutation(const Lu& lu) {
  const Expr rows = lu.packed.size(-2);
  return Equal(lu.packed.builder().Iota(rows).Unsqueeze(1),
               RowOrder(lu.pivots, rows).Unsqueeze(-2))
      .To(lu.packed.dtype());
}

// Solves A x = b or, with `left` false, x A = b.
Val Solve(const Lu& lu, const Val& b, bool left = true,
          bool transposed = false) {
  if (!left) return Turned(Solve(lu, Turned(b), true, !transposed));
  const Val a = Turned(lu.packed, transposed);
  const Val order = RowOrder(lu.pivots, a.size(-1));
  const auto reorder = [&](const Val& x, const Val& rows) {
    const Shape shape = Joined(x.builder().Broadcast(BatchOf(a), BatchOf(x)),
                               {x.size(-2), x.size(-1)});
    return x.Expand(shape).Gather(-2, rows.Unsqueeze(-1).Expand(shape));
  };
  Val x = SolveTriangular(a, transposed ? b : reorder(b, order), false,
                          !transposed);
  x = SolveTriangular(a, x, true, transposed);
  return transposed ? reorder(x, order.Call("argsort")) : x;
}

Arg SolveWithInfo(const Call& c) {
  const Val a = Square(c), b = Wide(c, 1);
  const bool vectors = HoldsVectors(a, b);
  const Lu lu = FactorLu(a);
  const Val x = Solve(lu, vectors ? b.Unsqueeze(-1) : b, c.flag("left"));
  return Tuple({InOwnType(c, vectors ? x.Squeeze(-1) : x), Singularity(lu)});
}

Arg InverseWithInfo(const Call& c) {
  const Lu lu = FactorLu(Square(c));
  return Tuple(
      {InOwnType(c, Solve(lu, IdentityLike(lu.packed))), Singularity(lu)});
}

// Numbers whose product is the determinant.
Val DeterminantFactors(const Call& c) {
  const Lu lu = FactorLu(Square(c));
  return DiagonalOf(lu.packed) *
         Where(Equal(lu.pivots, c.builder().Iota(lu.pivots.size(-1))), 1, -1);
}

Arg SignAndLogarithm(const Call& c) {
  const Val factors = DeterminantFactors(c);
  return Tuple({InOwnType(c, factors.Call("sign").Reduce("prod", {-1})),
                InOwnType(c, Log(Abs(factors)).Sum({-1}))});
}

Lu Pivoted(const Call& c) {
  if (!c.flag("pivot")) c.builder().Unsupported("LU without pivoting");
  return FactorLu(Wide(c));
}

Arg PackedLu(const Call& c) {
  const Lu lu = Pivoted(c);
  return Tuple({InOwnType(c, lu.packed), (lu.pivots + 1).To(DType::kI32),
                Singularity(lu)});
}

Arg Unpacked(const Call& c, const Lu& lu, bool data, bool pivots) {
  const Val& a = lu.packed;
  const Expr count = Min(a.size(-2), a.size(-1));
  const Val nothing = c.builder().Full({0}, 0, a.dtype());
  const Val lower =
      a.Slice(-1, 0, count).Call("tril", {-1}) + Identity(a, a.size(-2), count);
  return Tuple(
      {InOwnType(c, pivots ? Permutation(lu) : nothing),
       InOwnType(c, data ? lower : nothing),
       InOwnType(c, data ? a.Slice(-2, 0, count).Call("triu") : nothing)});
}

Arg CholeskyWithInfo(const Call& c) {
  const Val l = FactorCholesky(Turned(Square(c), c.flag("upper")));
  return Tuple({InOwnType(c, Turned(l, c.flag("upper"))),
                FirstFault(~(RealPart(DiagonalOf(l)) > 0))});
}

Val SolveByCholesky(const Call& c, const Val& factor, const Val& b) {
  const Val l = AdjointIf(factor, c.flag("upper"));
  return InOwnType(
      c, SolveTriangular(Adjoint(l), SolveTriangular(l, b, false, false), true,
                         false));
}

Val TriangularSolution(const Call& c) {
  const bool right = !c.flag("left");
  return InOwnType(
      c,
      Turned(SolveTriangular(Turned(Wide(c), right), Turned(Wide(c, 1), right),
                             c.flag("upper") != right, c.flag("unitriangular")),
             right));
}

Arg OlderTriangularSolution(const Call& c) {
  const Val a = Wide(c, 1);
  const bool turned = c.flag("transpose");
  const Val x =
      SolveTriangular(Turned(a, turned), Wide(c), c.flag("upper") != turned,
                      c.flag("unitriangular"));
  return Tuple(
      {InOwnType(c, x),
       InOwnType(c, a.Expand(Joined(BatchOf(x), {a.size(-2), a.size(-1)})))});
}

Arg QAndR(const Call& c, std::string_view mode) {
  c.Check(mode == "reduced" || mode == "complete" || mode == "r",
          "unknown mode");
  const Val a = Wide(c);
  const Expr count =
      mode == "complete" ? a.size(-2) : Min(a.size(-2), a.size(-1));
  const Qr qr = FactorQr(a);
  const Val q = mode == "r" ? c.builder().Full({0}, 0, a.dtype())
                            : ApplyQ(qr, Identity(a, a.size(-2), count), false);
  return Tuple({InOwnType(c, q),
                InOwnType(c, qr.packed.Slice(-2, 0, count).Call("triu"))});
}

Val TimesQ(const Call& c) {
  const bool right = !c.flag("left");
  return InOwnType(
      c, AdjointIf(ApplyQ({Wide(c), Wide(c, 1)}, AdjointIf(Wide(c, 2), right),
                          c.flag("transpose") != right),
                   right));
}

Val TensorInverse(const Call& c) {
  const Val x = c.self();
  const Shape front = SubShape(x.shape(), 0, c.integer("ind")),
              back = SubShape(x.shape(), c.integer("ind"));
  return x.View({Product(front), Product(back)})
      .Call("linalg_inv")
      .View(Joined(back, front));
}

Val TensorSolution(const Call& c) {
  const Dims moved = c.ints("dims");
  const Val a = c.self().Call("movedim",
                              {moved, AxisRange(-std::ssize(moved), 0)}),
            b = c.tensor(1);
  const Shape shape = SubShape(a.shape(), b.rank());
  return a.View({b.numel(), Product(shape)})
      .Call("linalg_solve", {b.Flatten()})
      .View(shape);
}

// The form without the last result, `info`.
template <Arg (*kRule)(const Call&)>
Arg Unchecked(const Call& c) {
  const Arg all = kRule(c);
  return all.items().size() == 2 ? all.items()[0]
                                 : Tuple({all.items()[0], all.items()[1]});
}

#define FERRY_POSITIVE "f32[2,2,2]{4,1,1,3,2,-1,-1,5}"
#define FERRY_HERMITIAN "c64[2,2]{4,0,1,-2,1,2,3,0}"
#define FERRY_PACKED_LU "f32[3,3]{3,1,-1,0.5,2,1,-0.3,0.2,4}, i32[3]{3,3,3}"

constexpr OpDef kLinearSystemOps[] = {
    Composite("linalg_inv(Tensor A)", "f32[2,3,3]; f64[0,0]; c64[2,3,3]",
              Unchecked<InverseWithInfo>),
    Composite("inverse(Tensor self)", "f64[2,2]", Unchecked<InverseWithInfo>),
    Composite("linalg_inv_ex(Tensor A, *, bool check_errors=False)", "f32[3,3]",
              InverseWithInfo),
    Composite("linalg_solve(Tensor A, Tensor B, *, bool left=True)",
              "f32[2,3,3], f32[3,2]; f32[2,3,3], f32[2,3]; "
              "f64[3,3], f64[2,3], left=False; c64[2,3,3], c64[3,2]; "
              "c128[2,2], c128[3,2], left=False",
              Unchecked<SolveWithInfo>),
    Composite("linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, "
              "bool check_errors=False)",
              "f32[3,3], f32[3]", SolveWithInfo),
    Composite("linalg_det(Tensor A)",
              "f32[2,3,3]; f32[2,2]{1,2,2,4}; f32[0,0]; c64[2,3,3]",
              [](const Call& c) {
                return InOwnType(c, DeterminantFactors(c).Reduce("prod", {-1}));
              }),
    Composite("det(Tensor self)", "f64[2,2]",
              [](const Call& c) { return c.self().Call("linalg_det"); }),
    Composite("linalg_slogdet(Tensor A)", "f32[2,3,3]; c64[3,3]",
              SignAndLogarithm),
    Composite("slogdet(Tensor self)", "f32[2,2]{1,2,2,4}", SignAndLogarithm),
    Composite("logdet(Tensor self)", "f32[4,2,2]; c64[2,2]",
              [](const Call& c) {
                const Arg both = SignAndLogarithm(c);
                const Val sign = c.builder().Result(both),
                          size = c.builder().Result(both, 1);
                return IsComplex(sign.dtype())
                           ? Complex(size, sign.Call("angle"))
                           : Where(sign < 0, kNaN, size);
              }),
    // These three also give a factorization, for the backward pass.
    Composite("_linalg_det(Tensor A)", "f32[2,2]",
              [](const Call& c) {
                return Tuple({c.self().Call("linalg_det"), {}, {}});
              }),
    Composite("_linalg_slogdet(Tensor A)", "f32[2,2]",
              [](const Call& c) {
                const Arg both = SignAndLogarithm(c);
                return Tuple({both.items()[0], both.items()[1], {}, {}});
              }),
    Composite("_linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, "
              "bool check_errors=False)",
              "f32[3,3], f32[3]",
              [](const Call& c) {
                const Arg both = SolveWithInfo(c);
                return Tuple({both.items()[0], {}, {}, both.items()[1]});
              }),
    Composite("linalg_lu_factor(Tensor A, *, bool pivot=True)", "f32[2,3,2]",
              Unchecked<PackedLu>),
    Composite("linalg_lu_factor_ex(Tensor A, *, bool pivot=True, "
              "bool check_errors=False)",
              "f32[2,3]; f32[2,2]{1,2,2,4}", PackedLu),
    Composite(
        "_lu_with_info(Tensor self, bool pivot=True, bool check_errors=True)",
        "f32[3,3]", PackedLu),
    Composite(
        "linalg_lu(Tensor A, *, bool pivot=True)",
        "f32[4,3]; f32[2,2,3]; c64[3,3]",
        [](const Call& c) { return Unpacked(c, Pivoted(c), true, true); }),
    Composite("lu_unpack(Tensor LU_data, Tensor LU_pivots, "
              "bool unpack_data=True, bool unpack_pivots=True)",
              FERRY_PACKED_LU,
              [](const Call& c) {
                return Unpacked(c, Given(c, 0), c.flag("unpack_data"),
                                c.flag("unpack_pivots"));
              }),
    Composite("linalg_lu_solve(Tensor LU, Tensor pivots, Tensor B, *, "
              "bool left=True, bool adjoint=False)",
              FERRY_PACKED_LU ", f32[3,2], adjoint=True; c64[2,2], "
                              "i32[2]{2,2}, c64[2,2], adjoint=True",
              [](const Call& c) {
                Lu lu = Given(c, 0);
                if (c.flag("adjoint")) lu.packed = Conjugate(lu.packed);
                return InOwnType(c, Solve(lu, Wide(c, 2), c.flag("left"),
                                          c.flag("adjoint")));
              }),
    Composite("lu_solve(Tensor self, Tensor LU_data, Tensor LU_pivots)",
              "f32[2,3,1], " FERRY_PACKED_LU,
              [](const Call& c) {
                return InOwnType(c, Solve(Given(c, 1), Wide(c)));
              }),
    Composite("linalg_cholesky|cholesky(Tensor self, bool upper=False)",
              FERRY_POSITIVE "; " FERRY_HERMITIAN, Unchecked<CholeskyWithInfo>),
    Composite("linalg_cholesky_ex(Tensor self, *, bool upper=False, "
              "bool check_errors=False)",
              FERRY_POSITIVE ", upper=True; " FERRY_HERMITIAN ", upper=True",
              CholeskyWithInfo),
    Composite(
        "cholesky_solve(Tensor self, Tensor input2, bool upper=False)",
        "f32[2,1], " FERRY_POSITIVE "; c64[2,1], " FERRY_HERMITIAN ", True",
        [](const Call& c) { return SolveByCholesky(c, Wide(c, 1), Wide(c)); }),
    Composite("cholesky_inverse(Tensor self, bool upper=False)",
              FERRY_POSITIVE ", True; " FERRY_HERMITIAN,
              [](const Call& c) {
                return SolveByCholesky(c, Wide(c), IdentityLike(Wide(c)));
              }),
    Composite("linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, "
              "bool left=True, bool unitriangular=False)",
              FERRY_POSITIVE
              ", f32[2,3], upper=True; f32[3,3], f32[2,3], "
              "upper=True, left=False, unitriangular=True; " FERRY_HERMITIAN
              ", c64[3,2], upper=False, left=False",
              TriangularSolution),
    Composite("triangular_solve(Tensor self, Tensor A, bool upper=True, "
              "bool transpose=False, bool unitriangular=False)",
              "f32[2,1], " FERRY_POSITIVE ", True, True",
              OlderTriangularSolution),
    Composite("linalg_qr(Tensor A, str mode='reduced')",
              "f32[2,3,2]; f32[3,2], \"complete\"; f32[2,3], \"r\"; c64[3,3]",
              [](const Call& c) { return QAndR(c, c.text("mode")); }),
    Composite("qr(Tensor self, bool some=True)", "f32[3,3]",
              [](const Call& c) {
                return QAndR(c, c.flag("some") ? "reduced" : "complete");
              }),
    Composite("geqrf(Tensor self)", "f32[3,2]",
              [](const Call& c) {
                const Qr qr = FactorQr(Wide(c));
                return Tuple(
                    {InOwnType(c, qr.packed), InOwnType(c, qr.scales)});
              }),
    Composite("linalg_householder_product(Tensor input, Tensor tau)",
              "f32[2,3,2], f32[2,2]",
              [](const Call& c) {
                const Val a = Wide(c);
                return InOwnType(
                    c, ApplyQ({a, Wide(c, 1)},
                              Identity(a, a.size(-2), a.size(-1)), false));
              }),
    Composite("ormqr(Tensor self, Tensor input2, Tensor input3, "
              "bool left=True, bool transpose=False)",
              "f32[3,2], f32[2], f32[3,2]; f32[3,2], f32[2], f32[1,3], False; "
              "c64[3,2], c64[2], c64[1,3], False",
              TimesQ),
    Composite("linalg_tensorinv(Tensor self, int ind=2)", "f32[2,2,4]",
              TensorInverse),
    Composite("linalg_tensorsolve(Tensor self, Tensor other, int[]? dims=None)",
              "f32[4,2,2], f32[4]; f32[2,4,2], f32[4], [0,2]", TensorSolution),
};

#undef FERRY_POSITIVE
#undef FERRY_HERMITIAN
#undef FERRY_PACKED_LU

}  // namespace

std::span<const OpDef> LinearSystemOps() { return kLinearSystemOps; }

}  // namespace ferry::ops
