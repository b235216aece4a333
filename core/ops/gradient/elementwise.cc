// Gradients of the elementwise primitives. At a kink they are PyTorch's.

#include <numbers>

#include "ferry/core/ops/gradient/pullback.h"

namespace ferry::ops::gradient {
namespace {

// For a function y of x, whose result has the gradient g.
#define FERRY_UNARY(primitive, formula)                        \
  Rule {                                                       \
    primitive, [](const Step& s) {                             \
      [[maybe_unused]] const Val x = s.self(), y = s.result(), \
                                 g = s.gradient();             \
      s.Pass(x, [&] { return formula; });                      \
    }                                                          \
  }
// The same, for a function of a and b.
#define FERRY_OF_TWO(primitive, to_a, to_b)                        \
  Rule {                                                           \
    primitive, [](const Step& s) {                                 \
      [[maybe_unused]] const Val a = s.self(), b = s.tensor(1),    \
                                 y = s.result(), g = s.gradient(); \
      s.Pass(a, [&] { return to_a; });                             \
      s.Pass(b, [&] { return to_b; });                             \
    }                                                              \
  }

Val ToBase(const Val& g, const Val& base, const Val& exponent) {
  const HostTensor* known = exponent.value()->constant();
  if (known == nullptr || known->rank() > 0)
    return Where(Equal(exponent, 0), 0,
                 g * exponent * Power(base, exponent - 1));
  const double n = known->ToDoubles()[0];
  if (n == 0) return Zeros(g);
  return n == 1 ? g : g * n * (n == 2 ? base : Power(base, n - 1));
}

Val ToExponent(const Val& g, const Val& base, const Val& exponent,
               const Val& power) {
  return g * Where(Equal(base, 0) & (exponent >= 0), 0, power * Log(base));
}

// Equal operands share the gradient.
Val Unless(const Val& loses, const Val& ties, const Val& g) {
  return Where(loses, 0, Where(ties, g / 2, g));
}

void Clip(const Step& s) {
  const Val x = s.self(), min = s.tensor("min"), max = s.tensor("max");
  s.Pass(x, [&] {
    const Val inside =
        min && max ? (x >= min) & (x <= max) : (min ? x >= min : x <= max);
    return Where(inside, s.gradient(), 0);
  });
}

void Choice(const Step& s) {
  const Val condition = s.self();
  s.Pass("self", [&] { return Where(condition, s.gradient(), 0); });
  s.Pass("other", [&] { return Where(condition, 0, s.gradient()); });
}

constexpr Rule kElementwiseRules[] = {
    FERRY_UNARY("exp", (y * g)),
    FERRY_UNARY("log", g / x),
    FERRY_UNARY("sqrt", g / (2 * y)),
    FERRY_UNARY("reciprocal", (-g * (y * y))),
    FERRY_UNARY("sin", x.Call("cos") * g),
    FERRY_UNARY("cos", -x.Call("sin") * g),
    FERRY_UNARY("tan", (1 + y * y) * g),
    FERRY_UNARY("asin", g / Sqrt(1 - x * x)),
    FERRY_UNARY("acos", -g / Sqrt(1 - x * x)),
    FERRY_UNARY("atan", g / (1 + x * x)),
    FERRY_UNARY("sinh", x.Call("cosh") * g),
    FERRY_UNARY("cosh", x.Call("sinh") * g),
    FERRY_UNARY("tanh", g.Call("tanh_backward", {y})),
    FERRY_UNARY("asinh", g / Sqrt(x * x + 1)),
    FERRY_UNARY("acosh", g / Sqrt(x * x - 1)),
    FERRY_UNARY("atanh", g / (1 - x * x)),
    FERRY_UNARY("erf", 2 * std::numbers::inv_sqrtpi * Exp(-x * x) * g),
    FERRY_UNARY("sigmoid", g.Call("sigmoid_backward", {y})),
    FERRY_UNARY("neg", -g),
    FERRY_UNARY("abs", x.Call("sign") * g),
    {"sign", [](const Step&) {}},
    {"floor", [](const Step&) {}},
    {"ceil", [](const Step&) {}},
    {"round", [](const Step&) {}},
    FERRY_UNARY("relu", g.Call("threshold_backward", {y, 0})),
    FERRY_UNARY("hardsigmoid", g.Call("hardsigmoid_backward", {x})),
    FERRY_UNARY("hardswish", g.Call("hardswish_backward", {x})),
    FERRY_UNARY("gelu",
                s.builder().Result(s.builder().Apply(
                    "gelu_backward", {{g, x}},
                    {{{"approximate", s.flag("by_tanh") ? "tanh" : "none"}}}))),
    FERRY_UNARY("leaky_relu",
                g.Call("leaky_relu_backward", {x, s.arg("slope"), false})),
    FERRY_UNARY("elu",
                g.Call("elu_backward", {s.arg("alpha"), 1, 1, false, x})),
    FERRY_UNARY("softplus", Sigmoid(x) * g),
    FERRY_OF_TWO("prelu", Where(a > 0, g, (g * b)), Where(a > 0, 0, (g * a))),
    {"clip", Clip},
    FERRY_OF_TWO("add", g, g),
    FERRY_OF_TWO("sub", g, -g),
    FERRY_OF_TWO("mul", (g * b), (g * a)),
    FERRY_OF_TWO("div", g / b, (-g * (y / b))),
    FERRY_OF_TWO("fmod", g, -(a / b).Call("trunc") * g),
    FERRY_OF_TWO("pow", ToBase(g, a, b), ToExponent(g, a, b, y)),
    FERRY_OF_TWO("maximum", Unless(a < b, Equal(a, b), g),
                 Unless(b < a, Equal(a, b), g)),
    FERRY_OF_TWO("minimum", Unless(b < a, Equal(a, b), g),
                 Unless(a < b, Equal(a, b), g)),
    {"where", Choice},
};
#undef FERRY_UNARY
#undef FERRY_OF_TWO

}  // namespace

std::span<const Rule> ElementwiseRules() { return kElementwiseRules; }

}  // namespace ferry::ops::gradient
