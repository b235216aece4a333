// Comparisons, logic and tests of floats.
#include <limits>

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

using enum Promote;

Val AsFlags(const Call& c, size_t i) { return c.tensor(i).To(DType::kBool); }

Val TestFloats(const Call& c, std::string_view op) {
  const Val x = c.self();
  return IsFloat(x.dtype()) ? x.Call(op)
                            : c.builder().Full(x.shape(), false, DType::kBool);
}

Val IsClose(const Call& c) {
  const Val a = c.self(), b = c.tensor("other");
  const Val error = Abs(a.Widened() * 1.0 - b);
  const Val allowed = c.arg("atol") + Abs(c.arg("rtol") * b.Widened());
  const Val close = Equal(a, b) | (error.Call("isfinite") & (error <= allowed));
  return c.flag("equal_nan") ? close | (IsNaN(a) & IsNaN(b)) : close;
}

Val IsIn(const Call& c) {
  const Val found =
      Equal(c.self().Unsqueeze(-1), c.tensor(1).Flatten()).Any({-1});
  return c.flag("invert") ? ~found : found;
}

double Largest(DType dtype) {
  if (dtype == DType::kF16) return 65504;
  if (dtype == DType::kBF16) return 0x1.FEp127;
  return dtype == DType::kF32 ? std::numeric_limits<float>::max()
                              : std::numeric_limits<double>::max();
}

Val NanToNum(const Call& c) {
  const Val x = c.self();
  if (!IsFloat(x.dtype())) return x;
  const double largest = Largest(x.dtype());
  return Where(
      IsNaN(x), c.real("nan"),
      Where(Equal(x, kInfinity), c.real("posinf", largest),
            Where(Equal(x, -kInfinity), c.real("neginf", -largest), x)));
}

// 1 / x tells the zeros apart.
Val SignBit(const Val& x) {
  return IsFloat(x.dtype()) ? (x < 0) | (1 / x < 0) : x < 0;
}

Val IgnoringNaN(const Call& c, std::string_view op) {
  const Val a = c.self(), b = c.tensor(1);
  return Where(IsNaN(a), b, Where(IsNaN(b), a, a.Call(op, {b})));
}

constexpr std::string_view kPair = "f32[2,3], f32[3]; i64[4], 1";

Val AreEqual(const Call& c) {
  const Val a = c.self(), b = c.tensor(1);
  Condition same(a.rank() == b.rank());
  for (const int64_t axis : a.AllAxes())
    same = same && Eq(a.size(axis), b.size(axis));
  const Val equal = c.builder().Choose(same)
                        ? Equal(a, b).Call("all")
                        : c.builder().Tensor(false, DType::kBool);
  return equal.Call("ferry::number");
}

constexpr OpDef kComparisonOps[] = {
    Composite("ne|not_equal(Tensor self, Tensor other)", kPair,
              [](const Call& c) { return ~Equal(c.self(), c.arg(1)); }),
    Composite("gt|greater(Tensor self, Tensor other)", kPair,
              [](const Call& c) { return c.self() > c.arg(1); }),
    Composite("ge|greater_equal(Tensor self, Tensor other)", kPair,
              [](const Call& c) { return c.self() >= c.arg(1); }),
    Composite("logical_not(Tensor self)", "f32[3]{0,1,nan}",
              [](const Call& c) { return ~AsFlags(c, 0); }),
    Composite("logical_and(Tensor self, Tensor other)", "i64[5], bool[5]",
              [](const Call& c) { return AsFlags(c, 0) & AsFlags(c, 1); }),
    Composite("logical_or(Tensor self, Tensor other)", "bool[5], bool[5]",
              [](const Call& c) { return AsFlags(c, 0) | AsFlags(c, 1); }),
    Composite("logical_xor(Tensor self, Tensor other)", "bool[5], f32[5]",
              [](const Call& c) {
                return AsFlags(c, 0).Call("bitwise_xor", {AsFlags(c, 1)});
              }),
    Composite("masked_fill(Tensor self, Tensor mask, Tensor value)",
              "f32[2,3], bool[3], -inf; i64[3], bool[2,3], f32[]; "
              "bool[4], bool[4], True",
              [](const Call& c) {
                const Val x = c.self();
                return Where(c.tensor("mask"),
                             c.builder().Tensor(c.arg("value"), x.dtype()), x);
              }),

    Composite("isnan(Tensor self)", "f32[3]{1,nan,inf}; i64[2]",
              [](const Call& c) { return TestFloats(c, "ferry::isnan"); }),
    Composite("isinf(Tensor self)", "f32[3]{-inf,nan,inf}; f16[2]{1,inf}",
              [](const Call& c) { return TestFloats(c, "ferry::isinf"); }),
    Composite(
        "isfinite(Tensor self)", "f32[3]{1,nan,inf}",
        [](const Call& c) { return ~(IsNaN(c.self()) | IsInf(c.self())); }),
    Composite("isposinf(Tensor self)", "f32[3]{-inf,nan,inf}",
              [](const Call& c) { return Equal(c.self(), kInfinity); }),
    Composite("isneginf(Tensor self)", "f32[3]{-inf,nan,inf}",
              [](const Call& c) { return Equal(c.self(), -kInfinity); }),
    Composite("signbit(Tensor self)", "f32[4]{-1,-0.0,0,2}",
              [](const Call& c) { return SignBit(c.self()); }),
    Arithmetic(kFloat, "copysign(Tensor self, Tensor other)",
               "f32[4], f32[4]{-1,-0.0,0,2}",
               [](const Call& c) {
                 return Abs(c.self()) * Where(SignBit(c.tensor(1)), -1, 1);
               }),
    Composite(
        "isclose(Tensor self, Tensor other, float rtol=1e-5, float atol=1e-8, "
        "bool equal_nan=False)",
        "f32[4]{1,nan,inf,2}, f32[4]{1.05,nan,inf,3}, 0.1, 0.0, True", IsClose),
    Composite("isin(Tensor elements, Tensor test_elements, *, "
              "bool assume_unique=False, bool invert=False)",
              "i64[2,3], i64[4]; i64[3], i64[0], invert=True", IsIn),
    Composite("nan_to_num(Tensor self, float? nan=None, float? posinf=None, "
              "float? neginf=None)",
              "f32[4]{1,nan,inf,-inf}, 2.0, 9.0", NanToNum),
    Arithmetic(kCommon, "fmax(Tensor self, Tensor other)",
               "f32[3]{1,nan,3}, f32[3]{2,0,nan}",
               [](const Call& c) { return IgnoringNaN(c, "maximum"); }),
    Arithmetic(kCommon, "fmin(Tensor self, Tensor other)",
               "f32[3]{1,nan,3}, f32[3]{2,0,nan}",
               [](const Call& c) { return IgnoringNaN(c, "minimum"); }),
    Arithmetic(kCommon, "heaviside(Tensor self, Tensor values)",
               "f32[3]{-1,0,2}, f32[3]",
               [](const Call& c) {
                 return Where(Equal(c.self(), 0), c.tensor(1), c.self() > 0);
               }),
    Composite("equal(Tensor self, Tensor other)",
              "i64[2]{1,2}, i64[2]{1,2}; f32[2], f32[2]; f32[2], f32[2,1]",
              AreEqual),
    Composite("allclose(Tensor self, Tensor other, float rtol=1e-5, "
              "float atol=1e-8, bool equal_nan=False)",
              "f32[3], f32[3], 0.0, 9.0; f32[3], f32[3]",
              [](const Call& c) {
                return IsClose(c).Call("all").Call("ferry::number");
              }),
    Composite("isin(Tensor elements, Scalar test_element, *, "
              "bool assume_unique=False, bool invert=False)",
              "i64[4], test_element=2", IsIn),
    Composite("isin(Scalar element, Tensor test_elements, *, "
              "bool assume_unique=False, bool invert=False)",
              "element=2, test_elements=i64[2]{2,3}", IsIn),
};

}  // namespace

std::span<const OpDef> ComparisonOps() { return kComparisonOps; }

}  // namespace ferry::ops
