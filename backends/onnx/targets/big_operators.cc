#include "ferry/backends/onnx/targets/big_operators.h"

#include <cmath>
#include <optional>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/decompositions.h"
#include "ferry/backends/onnx/passes/rotary_tables.h"

namespace ferry::onnx_backend {
namespace {

// The first opset with Attention, RMSNormalization and RotaryEmbedding.
constexpr int kTransformerOpset = 23;

Pattern AttentionCall() {
  return Op(kAttentionOp,
            {"query", "key", "value", Pattern("mask").Optional()});
}

// Attention takes [batch, head, position, size], broadcasts only its mask, and
// takes the root of its scale.
Value* StandardAttention(Emitter& e, const Match& m) {
  const Shape batch = BatchOf(m["query"]), &key = m["key"]->shape(),
              &result = m.type().shape;
  if (e.opset() < kTransformerOpset || m["query"]->rank() != 4 ||
      key.size() != 4 || result.size() != 4 ||
      BatchOf(m["key"]) != BatchOf(m["value"]) ||
      m.attr("scale").AsDouble().value_or(1) <= 0 ||
      !m.attr("softcap").is_none() ||
      !e.Knows(Eq(key[0], batch[0]) &&
               Eq(key[1] * m.attr("groups").expr(), batch[1]) &&
               Eq(result[0], batch[0]) && Eq(result[1], batch[1]))) {
    return nullptr;
  }
  Attributes attributes;
  if (m.attr("causal").AsInt() != 0) attributes.push_back({"is_causal", 1});
  return e.Op(kAttention, {m["query"], m["key"], m["value"], m["mask"]},
              m.type(), WithAttribute(attributes, "scale", m.attr("scale")));
}

// Each key head serves a run of adjacent query heads.
Value* RepeatHeads(Emitter& e, Value* x, int64_t groups) {
  if (groups == 1) return x;
  const Shape& shape = x->shape();
  const int64_t head = x->rank() - 3;
  return e.Reshape(e.Expand(e.Reshape(x, WithAxis(shape, head + 1, 1)),
                            WithAxis(shape, head + 1, groups)),
                   WithSize(shape, head, shape[head] * groups));
}

Formula Times(const Formula& a, Value* b) {
  Emitter& e = a.emitter();
  const Shape shape = Joined(e.Broadcast(BatchOf(a.value()), BatchOf(b)),
                             {a.value()->shape().end()[-2], b->shape().back()});
  return {e, e.Op(kMatMul, {a.value(), b}, {b->dtype(), shape})};
}

Formula ScaleFor(const Formula& query, const Arg& given) {
  Emitter& e = query.emitter();
  const Expr size = e.sizes().Simplify(query.value()->shape().back());
  if (!given.is_none() || size.is_constant()) {
    return query.Number(given.AsDouble().value_or(
        1 / std::sqrt(static_cast<double>(size.offset()))));
  }
  return (1 / Formula(e, e.Int(size)).To(DType::kF64).Apply(kSqrt))
      .To(query.value()->dtype());
}

Value* DecomposeAttention(Emitter& e, const Node& node) {
  const DType dtype = node.output()->dtype(),
              wide = dtype == DType::kBF16 ? DType::kF32 : dtype;
  const int64_t groups = node.attr("groups").expr().offset();
  // The scores of bf16 stay in f32, where its products are computed anyway.
  const Formula query(e, e.Cast(node.input(0), wide)),
      scale = ScaleFor(query, node.attr("scale"));
  Value *key = RepeatHeads(e, e.Cast(node.input(1), wide), groups),
        *value = node.input(2), *mask = node.input(3);
  key = e.SwapAxes(key, key->rank() - 2, key->rank() - 1);
  // Unscaled products can overflow f16, so that type scales first.
  Formula scores = dtype == DType::kF16 ? Times(query * scale, key)
                                        : Times(query, key) * scale;
  if (const std::optional<double> cap = node.attr("softcap").AsDouble())
    scores = (scores / *cap).Apply(kTanh) * *cap;
  if (mask != nullptr) scores = scores + Formula(e, mask).To(wide);
  const int64_t last = scores.value()->rank() - 1;
  if (node.attr("causal").AsInt() != 0)
    scores =
        scores +
        Formula(e, CausalMask(e, SubShape(scores.value()->shape(), last - 1),
                              wide));
  const Formula weights(e,
                        e.Like(kSoftmax, {scores.value()}, {{"axis", last}}));
  return Times(weights, RepeatHeads(e, e.Cast(value, wide), groups))
      .To(dtype)
      .value();
}

// A factor for each pair, as [batch, position, size / 2], if they are the same
// for all heads.
Value* RotaryCache(Emitter& e, Value* factors, const Shape& x) {
  Value* halved =
      factors->rank() < 2 ? nullptr : FactorOfEachPair(e, factors, false);
  if (halved == nullptr) return nullptr;
  const Shape shape = Joined(Shape(4 - halved->rank(), 1), halved->shape());
  if (shape[1] != 1 || 2 * shape[3] != x[3]) return nullptr;
  return e.Expand(e.Reshape(halved, WithoutAxis(shape, 1)),
                  {x[0], x[2], shape[3]});
}

Value* StandardRotary(Emitter& e, const Match& m) {
  const DType dtype = m.type().dtype;
  if (e.opset() < kTransformerOpset || m.type().rank() != 4 ||
      (dtype != DType::kF32 && !IsHalf(dtype)))
    return nullptr;
  Value* cos = RotaryCache(e, m["cos"], m.type().shape);
  Value* sin = RotaryCache(e, m["sin"], m.type().shape);
  return cos && sin ? e.Like(kRotaryEmbedding, {m["x"], cos, sin}) : nullptr;
}

Value* DecomposeRotary(Emitter& e, const Node& node) {
  Value *x = node.input(0), *cos = node.input(1), *sin = node.input(2);
  const int64_t last = x->rank() - 1;
  const Expr half = FloorDiv(x->shape()[last], 2);
  Value* straight = e.Like(kMul, {x, cos});
  const std::vector<Value*> halves = e.Split(x, last, {half, half});
  Value* rotated = e.Op(kConcat, {e.Like(kNeg, {halves[1]}), halves[0]},
                        x->type, {{"axis", last}});
  return e.Like(kAdd, {straight, e.Like(kMul, {rotated, sin})});
}

Attributes NormAttributes(const Match& m) {
  return {{"axis", AxisOf(m.root()) - m.type().rank()},
          {"epsilon", m.attr("epsilon")}};
}

Value* StandardRmsNorm(Emitter& e, const Match& m) {
  if (e.opset() < kTransformerOpset) return nullptr;
  Value* weight = m["weight"] != nullptr
                      ? m["weight"]
                      : e.Expand(e.Scalar(1, m.type().dtype),
                                 SubShape(m.type().shape, AxisOf(m.root())));
  return e.Like(kRMSNormalization, {m["x"], weight}, NormAttributes(m));
}

// Runtimes fuse this form, but not a product with a Reciprocal.
Value* DecomposeRmsNorm(Emitter& e, const Node& node) {
  const Formula x(e, node.input(0));
  const Formula mean = Square(x).Reduce(
      kReduceMean, AxisRange(AxisOf(node), node.output()->rank()), true);
  const Formula unit =
      x / (mean + *node.attr("epsilon").AsDouble()).Apply(kSqrt);
  Value* weight = node.input(1);
  return (weight != nullptr ? unit * Formula(e, weight) : unit).value();
}

// It computes its statistics in f32.
Value* StandardLayerNorm(Emitter& e, const Match& m) {
  if (e.opset() < 17 || m.type().dtype == DType::kF64) return nullptr;
  return e.Like(kLayerNormalization, {m["x"], m["weight"], m["bias"]},
                NormAttributes(m));
}

}  // namespace

Value* Decompose(Emitter& e, const Match& m) {
  const Node& node = m.root();
  if (node.Is(kAttentionOp)) return DecomposeAttention(e, node);
  if (node.Is(kRotaryOp)) return DecomposeRotary(e, node);
  if (node.Is(kRmsNormOp)) return DecomposeRmsNorm(e, node);
  if (!node.Is(kLayerNormOp)) return nullptr;
  return SpellOutNormalization(e, node.input(0), AxisOf(node), node.input(1),
                               node.input(2), *node.attr("epsilon").AsDouble());
}

const Rules& DefaultsForBigOperators() {
  static const absl::NoDestructor rules(Rules{
      {"standard-attention", AttentionCall(), StandardAttention},
      {"standard-rotary", Op(kRotaryOp, {"x", "cos", "sin"}), StandardRotary},
      {"standard-rms-norm", Op(kRmsNormOp, {"x", Pattern("weight").Optional()}),
       StandardRmsNorm},
      {"standard-layer-norm",
       Op(kLayerNormOp, {"x", "weight", Pattern("bias").Optional()}),
       StandardLayerNorm},
      {"decompose", Op({kAttentionOp, kRotaryOp, kRmsNormOp, kLayerNormOp}),
       Decompose},
  });
  return *rules;
}

}  // namespace ferry::onnx_backend
