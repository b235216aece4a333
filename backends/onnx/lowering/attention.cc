#include <cmath>

#include "ferry/backends/onnx/lowering/formula.h"
#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

Shape Batch(const Value* x) { return SubShape(x->shape(), 0, x->rank() - 2); }

// The mask that hides from each query the keys after it.
Value* Future(Emitter& e, const Shape& scores, DType dtype) {
  return Triangle(e, e.Expand(e.Scalar(-INFINITY, dtype), scores), 1, true);
}

// Attention takes [batch, head, position, size], and broadcasts only its mask.
bool FitsAttention(const Emitter& e, const Primitive& p) {
  const Value *query = p.input(0), *key = p.input(1), *value = p.input(2);
  const Shape batch = Batch(query);
  if (e.opset() < 23 || query->dtype() == DType::kF64 || query->rank() != 4 ||
      key->rank() != 4 || p.type().rank() != 4 || Batch(key) != Batch(value)) {
    return false;
  }
  // ONNX Runtime reads a scale of 0 as the default, and ONNX takes its root.
  return p.args[5].AsDouble().value_or(1) > 0 &&
         e.Knows(Eq(key->shape()[0], batch[0]) &&
                 Eq(key->shape()[1] * p.integer(6), batch[1]) &&
                 Eq(p.type().shape[0], batch[0]) &&
                 Eq(p.type().shape[1], batch[1]));
}

Value* Whole(Emitter& e, const Primitive& p) {
  const Shape scores = {p.input(0)->shape()[2], p.input(1)->shape()[2]};
  Value* mask = p.input(3);
  // ONNX Runtime does not broadcast the mask's last two axes.
  if (mask != nullptr) mask = e.Expand(mask, Joined(Batch(mask), scores));
  Attributes attributes;
  // It also lets a single query see every key.
  if (p.flag(4) && e.Knows(Eq(scores[0], scores[1]) || Gt(scores[0], 1))) {
    attributes.push_back({"is_causal", 1});
  } else if (p.flag(4)) {
    mask = Future(e, scores, p.type().dtype);
  }
  if (!p.args[5].is_none()) attributes.push_back({"scale", p.args[5]});
  return e.Op("Attention", {p.input(0), p.input(1), p.input(2), mask}, p.type(),
              attributes);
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

Formula Product(const Formula& a, Value* b) {
  Emitter& e = a.emitter();
  const Shape shape = Joined(e.Broadcast(Batch(a.value()), Batch(b)),
                             {a.value()->shape().end()[-2], b->shape().back()});
  return {e, MatMul(e, a.value(), b, shape)};
}

Formula Scale(const Formula& query, const Arg& given) {
  Emitter& e = query.emitter();
  const Expr size = e.sizes().Simplify(query.value()->shape().back());
  if (!given.is_none() || size.is_constant()) {
    return query.Number(given.AsDouble().value_or(
        1 / std::sqrt(static_cast<double>(size.offset()))));
  }
  return (1 / Formula(e, e.Int(size)).To(DType::kF64).Apply("Sqrt"))
      .To(query.value()->dtype());
}

Arg Attention(Emitter& e, const Primitive& p) {
  if (FitsAttention(e, p)) return Whole(e, p);
  const DType dtype = p.type().dtype;
  // The scores of bf16 stay in f32, where its products are computed anyway.
  const auto operand = [&](size_t i) {
    return e.Cast(p.input(i), dtype == DType::kBF16 ? DType::kF32 : dtype);
  };
  const Formula query(e, operand(0)), scale = Scale(query, p.args[5]);
  Value* key = RepeatHeads(e, operand(1), p.integer(6));
  key = e.SwapAxes(key, key->rank() - 2, key->rank() - 1);
  // Unscaled products can overflow f16, so that type scales first.
  Formula scores = dtype == DType::kF16 ? Product(query * scale, key)
                                        : Product(query, key) * scale;
  if (p.input(3) != nullptr) scores = scores + Formula(e, operand(3));
  const int64_t last = scores.value()->rank() - 1;
  if (p.flag(4)) {
    const Shape square = SubShape(scores.value()->shape(), last - 1);
    scores = scores + Formula(e, Future(e, square, key->dtype()));
  }
  const Formula weights(e,
                        e.Like("Softmax", {scores.value()}, {{"axis", last}}));
  return Product(weights, RepeatHeads(e, operand(2), p.integer(6)))
      .To(dtype)
      .value();
}

constexpr Lowering kLowerings[] = {{"ferry::attention", Attention}};

}  // namespace

std::span<const Lowering> AttentionLowerings() { return kLowerings; }

}  // namespace ferry::onnx_backend
