// Finds the big operators and the GELUs that models spell out in arithmetic.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/passes/rule_sets.h"

namespace ferry::onnx_backend {
namespace {

// sqrt(mean(x^2) + epsilon). The mean of an axis that may be empty is no
// ReduceMean.
Pattern RootMeanSquare() {
  const Pattern mean =
      Op(kReduceMean, {Squared("x"), Pattern("axes").Optional()})
          .With("keepdims", true)
          .As("mean");
  return Op(kSqrt, {Op(kAdd, {mean, "epsilon"})});
}

Value* RmsNorm(Emitter& e, const Match& m) {
  const Dims axes = ReducedAxes(m.node("mean"));
  const std::optional<double> epsilon = Filling(m["epsilon"]);
  // Runtimes compute the whole operator in f32, whatever its operands are.
  if (m.type().dtype != DType::kF32 || m["x"]->type != m.type() || !epsilon ||
      m["epsilon"]->rank() > 0 || axes.empty() ||
      axes != AxisRange(axes[0], m.type().rank())) {
    return nullptr;
  }
  return e.Like(kRmsNormOp, {m["x"]},
                {{"axis", axes[0]}, {"epsilon", *epsilon}});
}

Value* WeightRmsNorm(Emitter& e, const Match& m) {
  const Node& norm = m.node("norm");
  if (m["weight"]->shape() != SubShape(m["x"]->shape(), AxisOf(norm)))
    return nullptr;
  return e.Like(kRmsNormOp, {m["x"], m["weight"]}, norm.attrs);
}

// The first or the second half of x, if its sizes say so.
Pattern Half(const char* name, const char* start, size_t index) {
  const auto of_two = [](const Value& part) {
    return part.producer->outputs.size() == 2;
  };
  return OneOf({Op(kSplit, {"x", Pattern("").Optional()})
                    .Output(index)
                    .Where(of_two),
                Op(kSlice, {"x", start, "", Pattern("").Optional()})})
      .As(name)
      .UsedOnce();
}

Value* Rotary(Emitter& e, const Match& m) {
  const int64_t last = m.type().rank() - 1;
  const Shape& part = m["front"]->shape();
  const std::optional<int64_t> half = part.back().AsInt();
  const auto starts_at = [&](const char* start, int64_t index) {
    return m[start] == nullptr || Filling(m[start]) == index;
  };
  if (!half || m["x"]->type != m.type() || m["back"]->shape() != part ||
      m.type().shape != WithSize(part, last, 2 * *half) ||
      AxisOf(m.node("rotated")) != last || !starts_at("front_start", 0) ||
      !(starts_at("back_start", *half) || starts_at("back_start", -*half))) {
    return nullptr;
  }
  return e.Like(kRotaryOp, {m["x"], m["cos"], m["sin"]});
}

Pattern Rotated() {
  return Op(kConcat, {Op(kNeg, {Half("back", "back_start", 1)}).UsedOnce(),
                      Half("front", "front_start", 0)})
      .As("rotated");
}

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> AsCubic(const Value* value, const Value* x, int depth) {
  if (value == x) return Cubic{0, 1};
  if (const std::optional<double> number = Filling(value))
    return Cubic{*number};
  const Node* node = value->producer;
  constexpr OpName kArithmetic[] = {kAdd, kDiv, kMul, kPow};
  if (node == nullptr || depth == 0 || !node->op.IsAnyOf(kArithmetic))
    return std::nullopt;
  const std::optional<double> second = Filling(node->input(1));
  if (node->Is(kPow))
    return node->input() == x && second == 3 ? std::optional(Cubic{0, 0, 0, 1})
                                             : std::nullopt;
  const std::optional<Cubic> a = AsCubic(node->input(0), x, depth - 1);
  std::optional<Cubic> b = AsCubic(node->input(1), x, depth - 1);
  if (!a || !b || (node->Is(kDiv) && !second)) return std::nullopt;
  if (node->Is(kDiv)) b = Cubic{1 / *second};
  Cubic result = {};
  for (size_t i = 0; i < result.size(); ++i) {
    if (node->Is(kAdd)) result[i] = (*a)[i] + (*b)[i];
    for (size_t j = 0; j < result.size() && !node->Is(kAdd); ++j) {
      const double term = (*a)[i] * (*b)[j];
      if (term != 0 && i + j >= result.size()) return std::nullopt;
      if (term != 0) result[i + j] += term;
    }
  }
  return result;
}

Value* WrittenOutGelu(Emitter& e, const Match& m) {
  constexpr int kDepth = 5;
  const bool by_tanh = m.node("curve").Is(kTanh);
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Cubic exact = by_tanh ? Cubic{0, slope, 0, slope * 0.044715}
                              : Cubic{0, 1 / std::numbers::sqrt2};
  // Models give the constants to about the precision of f32.
  const auto is_near = [](double given, double wanted) {
    return std::fabs(given - wanted) <= 3e-7 * wanted;
  };
  const std::optional<Cubic> inner = AsCubic(m["inner"], m["x"], kDepth);
  if (e.opset() < 20 || m.type().dtype != DType::kF32 ||
      m["x"]->type != m.type() || !inner ||
      !std::ranges::equal(*inner, exact, is_near))
    return nullptr;
  return e.Like(kGelu, {m["x"]}, {{"approximate", by_tanh ? "tanh" : "none"}});
}

// 0.5 * x * (1 + curve(inner)), in any order.
Pattern GeluProduct() {
  const Pattern step =
      Op(kAdd, {Op({kErf, kTanh}, {"inner"}).As("curve").UsedOnce(), Filled(1)})
          .Commutative()
          .UsedOnce();
  const auto times = [](const Pattern& a, const Pattern& b) {
    return Op(kMul, {a, b}).Commutative();
  };
  return OneOf({times(times("x", Filled(0.5)), step),
                times(times("x", step), Filled(0.5)),
                times(times(step, Filled(0.5)), "x")});
}

}  // namespace

const Rules& RecognitionRules() {
  static const absl::NoDestructor rules(Rules{
      {"rms-norm",
       OneOf({Op(kDiv, {"x", RootMeanSquare()}),
              Op(kMul, {"x", Op(kReciprocal, {RootMeanSquare()})})
                  .Commutative()}),
       RmsNorm},
      {"rms-norm-weight",
       Op(kMul, {Op(kRmsNormOp, {"x"}).As("norm").UsedOnce(), "weight"})
           .Commutative(),
       WeightRmsNorm},
      {"rotary",
       Op(kAdd, {Op(kMul, {"x", "cos"}).UsedOnce(),
                 Op(kMul, {Rotated(), "sin"}).UsedOnce()}),
       Rotary},
      {"gelu", GeluProduct(), WrittenOutGelu},
  });
  return *rules;
}

}  // namespace ferry::onnx_backend
