// Singular values and eigenvalues, their vectors, and the ranks and
// least-squares solutions that they give. All are computed in f64 or c128.

#include "ferry/core/ops/aten/spectrum.h"

#include <limits>

#include "absl/strings/strip.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/ops/aten/factorization.h"
#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

Val ColumnNorms(const Val& columns) {
  return Sqrt(SquaredMagnitude(columns).Sum({-2}));
}

Val ColumnsInOrder(const Val& a, const Val& order) {
  return a.Gather(-1, order.Unsqueeze(-2).Expand(
                          WithSize(a.shape(), a.rank() - 1, order.size(-1))));
}

Condition IsWide(const Val& a) { return Lt(a.size(-2), a.size(-1)); }

// The matrices `a` if the sizes meet the condition, and otherwise `b`. Those
// chosen have this many rows and columns.
Val Either(const Condition& cond, const Val& a, const Val& b, const Expr& rows,
           const Expr& columns) {
  Builder& builder = a.builder();
  if (builder.Knows(cond)) return a;
  if (builder.Knows(!cond)) return b;
  const Val start =
      Where(builder.Tensor(cond, DType::kBool), 0, a.size(-2) * a.size(-1));
  return Cat({a.Call("flatten", {-2}), b.Call("flatten", {-2})}, -1)
      .Take(-1, builder.Iota(rows * columns) + start)
      .View(Joined(BatchOf(a), {rows, columns}));
}

// Jacobi's method is quick only with few columns. Choosing at run time also
// keeps the signs of vectors the same whether or not the sizes are known.
Val Tall(const Val& a) {
  return Either(IsWide(a), Adjoint(a), a, Max(a.size(-2), a.size(-1)),
                Min(a.size(-2), a.size(-1)));
}

Val Nothing(const Call& c, DType dtype) {
  return c.builder().Full({0}, 0, dtype);
}

// a = left * diag(values) * right^H.
struct Svd {
  Val left, values, right;
};

Svd FactorTallSvd(const Val& a, bool full) {
  const auto [columns, rotation] = Orthogonalize(a);
  const Val lengths = ColumnNorms(columns);
  const Val order = lengths.Call("argsort", {-1, true});
  // Unlike a division by the lengths, this also gives vectors for values of 0.
  const Qr qr = FactorQr(ColumnsInOrder(columns, order));
  const Val diagonal =
      Where(Equal(RowNumbers(a), ColumnNumbers(a)), RealPart(qr.packed), 0);
  const Val flipped = diagonal.Sum({-1}, true) < 0;
  const Val signs =
      Identity(a, a.size(-2), a.size(full ? -2 : -1)) * Where(flipped, -1, 1);
  return {ApplyQ(qr, signs, false), lengths.Gather(-1, order),
          ColumnsInOrder(rotation, order)};
}

Svd FactorSvd(const Val& a, bool full) {
  const Svd tall = FactorTallSvd(Tall(a), full);
  const auto vectors = [&](const Condition& turned, const Expr& size) {
    return Either(turned, tall.right, tall.left, size,
                  full ? size : tall.values.size(-1));
  };
  return {vectors(IsWide(a), a.size(-2)), tall.values,
          vectors(!IsWide(a), a.size(-1))};
}

Arg SvdWithAdjoint(const Call& c) {
  if (c.has("compute_uv") && !c.flag("compute_uv")) {
    const Val none = Nothing(c, c.self().dtype());
    return Tuple({none, InOwnType(c, SingularValues(Wide(c))), none});
  }
  const Svd svd = FactorSvd(Wide(c), c.flag("full_matrices"));
  return Tuple({InOwnType(c, svd.left), InOwnType(c, svd.values),
                InOwnType(c, Adjoint(svd.right))});
}

Arg OlderSvd(const Call& c) {
  const Val a = Wide(c);
  const auto zeros = [&](const Expr& size) {
    return c.builder().Full(Joined(BatchOf(a), {size, size}), 0, a.dtype());
  };
  const Svd svd =
      c.flag("compute_uv")
          ? FactorSvd(a, !c.flag("some"))
          : Svd{zeros(a.size(-2)), SingularValues(a), zeros(a.size(-1))};
  return Tuple({InOwnType(c, svd.left), InOwnType(c, svd.values),
                InOwnType(c, svd.right)});
}

// Adding its norm to the diagonal makes no eigenvalue negative, and so makes
// the eigenvectors singular vectors.
Arg Eigensystem(const Call& c) {
  c.Check(IsOneOf(c.text("UPLO"), {"L", "l", "U", "u"}), "UPLO is L or U");
  const Val a = Hermitian(Square(c), IsOneOf(c.text("UPLO"), {"U", "u"}));
  const Val shift = Sqrt(SquaredMagnitude(a).Sum({-2, -1}, true));
  const Val vectors =
      Orthogonalize(a + shift * Identity(a, a.size(-1), a.size(-1))).rotation;
  const Val values =
      RealPart((Conjugate(vectors) * MatMul(a, vectors)).Sum({-2}));
  const Val order = values.Call("argsort");
  return Tuple({InOwnType(c, values.Gather(-1, order)),
                c.has("compute_v") && !c.flag("compute_v")
                    ? Nothing(c, c.self().dtype())
                    : InOwnType(c, ColumnsInOrder(vectors, order))});
}

double Epsilon(const Call& c) {
  return PartType(c.self().dtype()) == DType::kF64
             ? std::numeric_limits<double>::epsilon()
             : std::numeric_limits<float>::epsilon();
}

// Relative to the largest singular value.
Val DefaultCutoff(const Call& c) {
  const Val a = c.self();
  return c.builder().Tensor(Max(a.size(-2), a.size(-1)), DType::kF64) *
         Epsilon(c);
}

// Which singular values count as more than zero.
Val Significant(const Call& c, const Val& values) {
  Builder& b = c.builder();
  const auto given = [&](const char* name, const char* older) {
    return c.has(name) || c.has(older)
               ? b.Tensor(c.arg(c.has(name) ? name : older), DType::kF64)
               : Val();
  };
  const Val zero = b.Tensor(0, DType::kF64);
  Val absolute = given("atol", "tol"), relative = given("rtol", "rcond");
  if (!absolute) absolute = zero;
  if (!relative)
    relative = c.has("tol") ? zero : Where(absolute > 0, 0, DefaultCutoff(c));
  return values > Maximum(absolute, relative * Peak(values)).Unsqueeze(-1);
}

Val Operand(const Call& c) {
  return c.flag("hermitian") ? Hermitian(Square(c)) : Wide(c);
}

// `values` are in no order.
struct PseudoInverse {
  Val inverse, values, kept;
};

template <typename Keep>
PseudoInverse Invert(const Val& a, const Keep& keep) {
  const auto [columns, rotation] = Orthogonalize(Tall(a));
  const Val values = ColumnNorms(columns), kept = keep(values);
  const Val scales = Where(kept, 1 / (values * values), 0);
  const Val inverse = MatMul(rotation * scales.Unsqueeze(-2), Adjoint(columns));
  return {Either(IsWide(a), Adjoint(inverse), inverse, a.size(-1), a.size(-2)),
          values, kept};
}

Val Pinv(const Call& c) {
  const auto keep = [&](const Val& values) { return Significant(c, values); };
  return InOwnType(c, Invert(Operand(c), keep).inverse);
}

Val Rank(const Call& c) {
  return Significant(c, SingularValues(Operand(c))).Call("sum", {-1});
}

// PyTorch gives none unless the matrices are tall and all have full rank.
Val Residuals(const Call& c, const Val& a, const Val& error, const Val& rank) {
  const Condition tall = Gt(a.size(-2), a.size(-1));
  const Val sums = InOwnType(c, SquaredMagnitude(error).Sum({-2}));
  if (c.builder().Knows(!tall) ||
      (sums.rank() > 1 && !c.builder().Choose(tall)))
    return Nothing(c, sums.dtype());
  const Val given = Equal(rank, a.size(-1)).Call("all") &
                    c.builder().Tensor(tall, DType::kBool);
  return sums.Take(0, given.Expand({sums.size(0)}).Call("nonzero").Squeeze(1));
}

Arg LeastSquares(const Call& c) {
  // Above this, the rank that pivoted QR estimates is too often another.
  constexpr double kMaxQrCutoff = 1e-4;
  Builder& builder = c.builder();
  const std::string_view driver = c.has("driver") ? c.text("driver") : "gelsy";
  const bool by_svd = IsOneOf(driver, {"gelsd", "gelss"});
  c.Check(by_svd || IsOneOf(driver, {"gels", "gelsy"}), "unknown driver");
  if (driver == "gelsy" && c.real("rcond") > kMaxQrCutoff) {
    builder.Fail({.kind = Failure::Kind::kUnsupported,
                  .cause = "the driver gelsy with rcond above 1e-4 is not "
                           "supported",
                  .remedy = "Pass driver='gelsd'."});
  }
  const bool vectors = HoldsVectors(c.self(), c.tensor(1));
  const Val b = vectors ? Wide(c, 1).Unsqueeze(-1) : Wide(c, 1),
            a = WithBatchOf(Wide(c), b);
  const double rcond = c.real("rcond") > 0 ? c.real("rcond") : Epsilon(c);
  const Val cutoff = driver == "gels" ? builder.Tensor(0, DType::kF64)
                     : c.has("rcond") ? builder.Tensor(rcond, DType::kF64)
                                      : DefaultCutoff(c);
  const auto [inverse, values, kept] = Invert(a, [&](const Val& values) {
    return values > cutoff * Peak(values).Unsqueeze(-1);
  });
  const Val x = MatMul(inverse, b), rank = kept.Call("sum", {-1});
  const Val none = Nothing(c, PartType(c.self().dtype()));
  const Expr count = Min(a.size(-2), a.size(-1));
  return Tuple(
      {InOwnType(c, vectors ? x.Squeeze(-1) : x),
       driver == "gelsy" ? none : Residuals(c, a, MatMul(a, x) - b, rank),
       driver == "gels" ? Nothing(c, DType::kI64) : rank,
       by_svd ? InOwnType(c, values.Call("topk", {count})) : none});
}

#define FERRY_TOLERANT(head) \
  head ", *, Tensor? atol=None, Tensor? rtol=None, bool hermitian=False)"

// Samples give no vectors, since those cannot be compared with PyTorch's.
// tests/linear_algebra has models that use them.
constexpr OpDef kSpectrumOps[] = {
    Composite(
        "linalg_svdvals(Tensor A, *, str? driver=None)",
        "f32[2,4,3]; f64[2,5]; f32[2,2]{1,1,1,1}",
        [](const Call& c) { return InOwnType(c, SingularValues(Wide(c))); }),
    Composite("linalg_svd(Tensor A, bool full_matrices=True, *, "
              "str? driver=None)",
              "f64[0,0]", SvdWithAdjoint),
    Composite("_linalg_svd(Tensor A, bool full_matrices=False, "
              "bool compute_uv=True, *, str? driver=None)",
              "f32[3,2], compute_uv=False", SvdWithAdjoint),
    Composite("svd(Tensor self, bool some=True, bool compute_uv=True)",
              "f32[2,2,3], compute_uv=False", OlderSvd),
    Composite("linalg_eigvalsh(Tensor self, str UPLO='L')",
              "f32[2,3,3]; f64[2,2]{0,1,5,0}, \"U\"; c64[3,3], \"U\"",
              [](const Call& c) { return c.builder().Result(Eigensystem(c)); }),
    Composite("linalg_eigh(Tensor self, str UPLO='L')", "f64[0,0]",
              Eigensystem),
    Composite("_linalg_eigh(Tensor A, str UPLO='L', bool compute_v=True)",
              "f32[3,3], compute_v=False", Eigensystem),
    Composite(FERRY_TOLERANT("linalg_pinv(Tensor self"),
              "f32[2,3,2]; f32[2,3]{1,2,3,2,4,6}; f32[3,3], hermitian=True; "
              "c64[2,3]",
              Pinv),
    Composite("linalg_pinv|pinverse(Tensor self, Tensor rcond=1e-15, "
              "bool hermitian=False)",
              "f32[2,2]{3,0,0,1}, 0.5", Pinv),
    Composite(FERRY_TOLERANT("linalg_matrix_rank(Tensor self"),
              "f32[2,3]{1,2,3,2,4,6}; f32[2,3,3], atol=1.5; "
              "f32[2,2]{1,9,2,4}, hermitian=True",
              Rank),
    Composite(FERRY_TOLERANT("linalg_matrix_rank(Tensor input"),
              "f32[2,3,3], rtol=f32[2]{0.1,0.9}", Rank),
    Composite(
        "linalg_matrix_rank(Tensor self, float tol, bool hermitian=False)",
        "f32[3,3], 1.5", Rank),
    Composite("linalg_lstsq(Tensor self, Tensor b, float? rcond=None, *, "
              "str? driver=None)",
              "f32[2,5,3], f32[2,5,4]; f32[2,4], f32[2]; "
              "f32[4,2], f32[4,3], driver=\"gels\"; "
              "f32[2,4,3], f32[2,4], driver=\"gelsd\"; "
              "f64[3,2]{1,2,2,4,3,6}, f64[3,1], 0.01, driver=\"gelss\"; "
              "c64[3,2], c64[3,1], driver=\"gelsd\"",
              LeastSquares),
};

#undef FERRY_TOLERANT

}  // namespace

Val SingularValues(const Val& a) {
  return ColumnNorms(Orthogonalize(Tall(a)).columns)
      .Call("topk", {Min(a.size(-2), a.size(-1))});
}

Val Peak(const Val& magnitudes) {
  return magnitudes.Call("constant_pad_nd", {Dims{0, 1}}).Reduce("max", {-1});
}

std::optional<VectorResults> VectorResultsOf(std::string_view op) {
  op = absl::StripPrefix(op.substr(0, op.find('.')), "aten::");
  if (IsOneOf(op, {"linalg_eigh", "_linalg_eigh"}))
    return VectorResults{.values = 0, .left = 1};
  if (!IsOneOf(op, {"linalg_svd", "_linalg_svd", "svd"})) return std::nullopt;
  return VectorResults{
      .values = 1, .left = 0, .right = 2, .right_is_adjoint = op != "svd"};
}

std::span<const OpDef> SpectrumOps() { return kSpectrumOps; }

}  // namespace ferry::ops
