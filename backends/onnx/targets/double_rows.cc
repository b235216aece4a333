// Keeps the precision of f64 where ONNX Runtime has an operator only for f32.

#include <cmath>
#include <numbers>
#include <utility>

#include "ferry/backends/onnx/decompositions.h"
#include "ferry/backends/onnx/targets/portable_rows.h"

namespace ferry::onnx_backend {
namespace {

using std::numbers::pi;

// Beyond this, adding 1 to the square changes nothing.
constexpr double kHuge = 1e9;

Formula WithSignOf(const Formula& x, const Formula& magnitude) {
  return Where(x < 0, magnitude.Apply(kNeg), magnitude);
}

// The rounding error of 1 + x cancels in the ratio.
Formula Log1p(const Formula& x) {
  const Formula sum = x + 1;
  return Where(Equal(sum, 1).Apply(kOr, Equal(x, INFINITY)), x,
               sum.Apply(kLog) * (x / (sum - 1)));
}

Formula Cos(const Formula& x) {
  const Formula half = (x * 0.5).Apply(kSin);
  return 1 - 2 * half * half;
}

Formula Tan(const Formula& x) { return x.Apply(kSin) / Cos(x); }

Formula Cosh(const Formula& x) {
  const Formula power = x.Apply(kAbs).Apply(kExp);
  return 0.5 * power + 0.5 / power;
}

Formula Sinh(const Formula& x) { return x.Apply(kTanh) * Cosh(x); }

// What the f32 answer misses is so small that it equals its own tangent.
Formula Atan(const Formula& x) {
  const Formula steep = 1 < x.Apply(kAbs), slope = Where(steep, 1 / x, x);
  const Formula rough = slope.To(DType::kF32).Apply(kAtan).To(DType::kF64),
                reached = Tan(rough);
  const Formula angle = rough + (slope - reached) / (1 + slope * reached);
  return Where(steep, WithSignOf(x, x.Number(pi / 2)) - angle, angle);
}

Formula Asin(const Formula& x) {
  return Atan(x / ((1 - x) * (1 + x)).Apply(kSqrt));
}

Formula Acos(const Formula& x) {
  return 2 * Atan(((1 - x) / (1 + x)).Apply(kSqrt));
}

Formula Asinh(const Formula& x) {
  const Formula a = x.Apply(kAbs), square = a * a;
  return WithSignOf(x,
                    Where(kHuge < a, a.Apply(kLog) + std::numbers::ln2,
                          Log1p(a + square / (1 + (1 + square).Apply(kSqrt)))));
}

Formula Acosh(const Formula& x) {
  const Formula t = x - 1;
  return Where(kHuge < x, x.Apply(kLog) + std::numbers::ln2,
               Log1p(t + t.Apply(kSqrt) * (t + 2).Apply(kSqrt)));
}

Formula Atanh(const Formula& x) { return 0.5 * (Log1p(x) - Log1p(0 - x)); }

// Near 0 a Taylor series. Elsewhere the midpoint rule on
// erfc(x) = 2x/pi * integral of exp(-x^2 - t^2) / (x^2 + t^2) dt, with a term
// for the integrand's pole.
Formula Erf(const Formula& x) {
  constexpr int kTerms = 13;
  constexpr double kStep = 0.5, kSaturated = 7;
  const Formula magnitude = x.Apply(kAbs);
  const Formula a =
      Where(kSaturated < magnitude, x.Number(kSaturated), magnitude);
  const Formula square = a * a;
  Formula series = x.Number(0), sum = x.Number(0);
  for (int k = kTerms; k-- > 0;) {
    const double t = (k + 0.5) * kStep;
    series = 1 / (std::tgamma(k + 1) * (2 * k + 1)) - series * square;
    sum = sum + std::exp(-t * t) / (square + t * t);
  }
  const Formula tail = (0 - square).Apply(kExp) * a * (2 * kStep / pi) * sum +
                       2 / (1 + (a * (2 * pi / kStep)).Apply(kExp));
  return Where(a < 0.5, x * series * (2 * std::numbers::inv_sqrtpi),
               WithSignOf(x, 1 - tail));
}

Formula Sigmoid(const Formula& x) {
  return 1 / (1 + x.Apply(kNeg).Apply(kExp));
}

Formula Softplus(const Formula& x) {
  return x.Apply(kRelu) + Log1p((0 - x.Apply(kAbs)).Apply(kExp));
}

constexpr std::pair<OpName, Formula (*)(const Formula&)> kFormulas[] = {
    {kAcos, Acos}, {kAcosh, Acosh}, {kAsin, Asin},         {kAsinh, Asinh},
    {kAtan, Atan}, {kAtanh, Atanh}, {kCos, Cos},           {kCosh, Cosh},
    {kErf, Erf},   {kSinh, Sinh},   {kSoftplus, Softplus}, {kTan, Tan},
};

Value* FunctionByFormula(Emitter& e, const Match& m) {
  for (const auto& [op, formula] : kFormulas) {
    if (m.root().Is(op)) return formula({e, m["x"]}).value();
  }
  return nullptr;
}

Value* ActivationByFormula(Emitter& e, const Match& m) {
  const Node& node = m.root();
  if (node.Is(kGelu))
    return SpellOutGelu(e, m["x"], m.attr("approximate").text() == "tanh");
  const Formula x(e, m["x"]),
      slope = node.Is(kPRelu) ? Formula(e, m["slope"])
                              : x.Number(*m.attr("alpha").AsDouble());
  // This product is exp(x) - 1, without its loss of digits near 0.
  return Where(0 < x, x,
               (node.Is(kElu) ? (x * 0.5).Apply(kTanh) * (x.Apply(kExp) + 1)
                              : x) *
                   slope)
      .value();
}

Value* ClipByExtremes(Emitter& e, const Match& m) {
  Value* x = Filling(m["min"]) == -INFINITY ? m["x"]
                                            : e.Extreme(kMax, m["x"], m["min"]);
  return Filling(m["max"]) == INFINITY ? x : e.Extreme(kMin, x, m["max"]);
}

Value* LogSoftmaxByFormula(Emitter& e, const Match& m) {
  const Dims axes = {AxisOf(m.root())};
  const Formula x(e, m["x"]), shifted = x - x.Reduce(kReduceMax, axes, true);
  return (shifted -
          shifted.Apply(kExp).Reduce(kReduceSum, axes, true).Apply(kLog))
      .value();
}

Value* LayerByReducing(Emitter& e, const Match& m) {
  const int rank = m.type().rank();
  if (m.root().Is(kGlobalAveragePool))
    return e.Reduce(kReduceMean, m["x"], AxisRange(2, rank), true);
  const Shape channels = WithSize(Shape(rank - 1, 1), 0, m.type().shape[1]);
  return SpellOutNormalization(e, m["x"], 2, e.Reshape(m["weight"], channels),
                               e.Reshape(m["bias"], channels),
                               *m.attr("epsilon").AsDouble());
}

// The fusion finds a normalization by its Pow.
Value* SquareByMultiplying(Emitter& e, const Match& m) {
  return e.Expand(e.Like(kMul, {m["x"], m["x"]}), m.type().shape);
}

Value* CopyOperands(Emitter& e, const Match& m) {
  const auto apart = [&](Value* x) {
    return x->constant() != nullptr ? x : e.Apart(x);
  };
  return e.Op(kMatMul, {apart(m["a"]), apart(m["b"])}, m.type());
}

Pattern InF64(const Pattern& pattern) {
  return pattern.Where(OfType(DType::kF64));
}

}  // namespace

Rows DoubleRows() {
  std::vector<OpName> functions;
  for (const auto& [op, formula] : kFormulas) functions.push_back(op);
  return {
      {.name = "activations-of-f64",
       .reason = "Elu, Gelu, LeakyRelu and PRelu have no kernel for f64",
       .seen_in = kInBoth,
       .pattern = InF64(Op({kElu, kGelu, kLeakyRelu, kPRelu},
                           {"x", Pattern("slope").Optional()})),
       .rewrite = ActivationByFormula},
      {.name = "functions-of-f64",
       .reason = "Erf, Softplus, and most trigonometric and hyperbolic "
                 "functions have no kernel for f64",
       .seen_in = kInBoth,
       .pattern = InF64(Op(functions, {"x"})),
       .rewrite = FunctionByFormula},
      {.name = "sigmoid-of-f64",
       .reason = "x * Sigmoid(x) is fused into an operator that has no kernel "
                 "for f64",
       .seen_in = kInBoth,
       .pattern = InF64(Op(kSigmoid, {"x"})),
       .rewrite = [](Emitter& e,
                     const Match& m) { return Sigmoid({e, m["x"]}).value(); }},
      {.name = "clip-of-f64",
       .reason = "Clip has no kernel for f64 before opset 12",
       .seen_in = kInBoth,
       .pattern = InF64(Op(kClip, {"x", "min", "max"})),
       .when = [](const Emitter& e, const Match&) { return e.opset() < 12; },
       .rewrite = ClipByExtremes},
      {.name = "log-softmax-of-f64",
       .reason = "LogSoftmax of f64 loses a NaN",
       .seen_in = kInBoth,
       .pattern = InF64(Op(kLogSoftmax, {"x"})),
       .rewrite = LogSoftmaxByFormula},
      {.name = "layers-of-f64",
       .reason =
           "GlobalAveragePool and InstanceNormalization have no kernel for f64",
       .seen_in = kInBoth,
       .pattern =
           InF64(OneOf({Op(kGlobalAveragePool, {"x"}),
                        Op(kInstanceNormalization, {"x", "weight", "bias"})})),
       .rewrite = LayerByReducing},
      {.name = "epsilon-of-fused-norm",
       .reason = "The fusion of a normalization drops its epsilon unless that "
                 "is of f32",
       .seen_in = kInBoth,
       .pattern = Op(kPow, {"x", Filled(2)}).Where([](const Value& y) {
         return y.dtype() != DType::kF32;
       }),
       .rewrite = SquareByMultiplying},
      {.name = "product-of-f64",
       .reason = "A Transpose is fused with MatMul into an operator that has "
                 "no kernel for f64",
       .seen_in = kIn124,
       .pattern = InF64(Op(kMatMul, {"a", "b"})),
       .rewrite = CopyOperands},
  };
}

}  // namespace ferry::onnx_backend
