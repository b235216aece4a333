// Functions of real numbers that ONNX lacks.
#include <numbers>

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

using enum Promote;
using std::numbers::pi;

// The rounding error of 1 + x cancels in the ratio.
Val Log1p(const Val& x) {
  const Val sum = x + 1;
  return Where(Equal(sum, 1) | Equal(x, kInfinity), x,
               Log(sum) * (x / (sum - 1)));
}

// Near 0, where exp(x) - 1 loses its digits, a series takes over.
Val Expm1(const Val& x) {
  const double near = x.dtype() == DType::kF64 ? 1e-3 : 0.1;
  const Val series =
      x * (1 + x * (0.5 + x * (1.0 / 6 + x * (1.0 / 24 + x / 120))));
  return Where(Abs(x) < near, series, Exp(x) - 1);
}

Val Atan2(const Call& c) {
  const Val y = c.self(), x = c.tensor(1);
  const Val up = Where(y.Call("signbit"), -1, 1).To(y.dtype());
  const Val slope = Where(IsInf(x) & IsInf(y), x.Call("sign") * up,
                          Where(Equal(y, 0) & Equal(x, 0), y, y / x));
  return slope.Call("atan") + Where(x.Call("signbit"), up * pi, 0);
}

Val Hypot(const Call& c) {
  const Val a = Abs(c.self()), b = Abs(c.tensor(1)), large = Maximum(a, b);
  const Val ratio = Where(Equal(large, 0), 0, Minimum(a, b) / large);
  return Where(IsInf(a) | IsInf(b), kInfinity, large * Sqrt(1 + ratio * ratio));
}

Val LogAddExp(const Val& a, const Val& b) {
  return Where(IsInf(a) & Equal(a, b), a,
               Maximum(a, b) + Log1p(Exp(-Abs(a - b))));
}

// x * log_y, which is 0 wherever x is and y is a number.
Val TimesLog(const Val& x, const Val& y, const Val& log_y) {
  return Where(Equal(x, 0) & ~IsNaN(y), 0, x * log_y);
}

Val Logit(const Call& c) {
  const Val x = c.has("eps") ? Clamp(c.self(), c.real("eps"), 1 - c.real("eps"))
                             : c.self();
  return Log(x / (1 - x));
}

constexpr OpDef Unary(std::string_view schema, Decomposition rule) {
  return Arithmetic(kFloat, schema, "f32[6]{-1,0,1e-9,0.05,3,inf}; i64[3]",
                    rule);
}

constexpr OpDef SpecialOfTwo(std::string_view schema, Decomposition rule) {
  return Arithmetic(
      kFloat, schema,
      "f32[2,4], f32[4]; f32[5]{0,0,-inf,1,inf}, f32[5]{0,-1,-inf,0,2}", rule);
}

constexpr OpDef kSpecialOps[] = {
    Unary("log1p|special_log1p(Tensor self)",
          [](const Call& c) { return Log1p(c.self()); }),
    Unary("expm1|special_expm1(Tensor self)",
          [](const Call& c) { return Expm1(c.self()); }),
    Unary("log2(Tensor self)",
          [](const Call& c) { return Log(c.self()) / std::numbers::ln2; }),
    Unary("log10(Tensor self)",
          [](const Call& c) { return Log(c.self()) / std::numbers::ln10; }),
    Unary("exp2|special_exp2(Tensor self)",
          [](const Call& c) { return Power(2, c.self()); }),
    Unary("special_ndtr(Tensor self)",
          [](const Call& c) {
            return 0.5 + 0.5 * (c.self() / std::numbers::sqrt2).Call("erf");
          }),
    Unary("deg2rad(Tensor self)",
          [](const Call& c) { return c.self() * (pi / 180); }),
    Unary("rad2deg(Tensor self)",
          [](const Call& c) { return c.self() * (180 / pi); }),
    Unary("sinc|special_sinc(Tensor self)",
          [](const Call& c) {
            const Val angle = c.self() * pi;
            return Where(Equal(angle, 0), 1, angle.Call("sin") / angle);
          }),
    Unary("special_entr(Tensor self)",
          [](const Call& c) {
            const Val x = c.self();
            return Where(x < 0, -kInfinity, TimesLog(-x, x, Log(x)));
          }),
    Arithmetic(kFloat, "logit|special_logit(Tensor self, float? eps=None)",
               "f32[3]{0.2,0,2}; f32[4], 0.1", Logit),
    SpecialOfTwo("atan2|arctan2(Tensor self, Tensor other)", Atan2),
    SpecialOfTwo("hypot(Tensor self, Tensor other)", Hypot),
    SpecialOfTwo(
        "logaddexp(Tensor self, Tensor other)",
        [](const Call& c) { return LogAddExp(c.self(), c.tensor(1)); }),
    SpecialOfTwo("logaddexp2(Tensor self, Tensor other)",
                 [](const Call& c) {
                   using std::numbers::ln2;
                   return LogAddExp(c.self() * ln2, c.tensor(1) * ln2) / ln2;
                 }),
    SpecialOfTwo("xlogy|special_xlogy(Tensor self, Tensor other)",
                 [](const Call& c) {
                   return TimesLog(c.self(), c.tensor(1), Log(c.tensor(1)));
                 }),
    SpecialOfTwo("special_xlog1py(Tensor self, Tensor other)",
                 [](const Call& c) {
                   return TimesLog(c.self(), c.tensor(1), Log1p(c.tensor(1)));
                 }),
};

}  // namespace

std::span<const OpDef> SpecialOps() { return kSpecialOps; }

}  // namespace ferry::ops
