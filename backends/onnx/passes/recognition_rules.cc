// Finds the big operators that models spell out in arithmetic.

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
  });
  return *rules;
}

}  // namespace ferry::onnx_backend
