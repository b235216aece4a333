// Attention, norms and neighbouring nodes that ONNX Runtime gets wrong.

#include "ferry/backends/onnx/decompositions.h"
#include "ferry/backends/onnx/targets/big_operators.h"
#include "ferry/backends/onnx/targets/portable_rows.h"

namespace ferry::onnx_backend {
namespace {

// A mean far larger than the deviation happens by chance in very short rows.
bool HasShortRows(const Emitter& e, const Match& m) {
  constexpr int64_t kShortRow = 4;
  return e.Knows(
      Le(Product(SubShape(m.type().shape, AxisOf(m.root()))), kShortRow));
}

Value* CentreFirst(Emitter& e, const Match& m) {
  const Formula x(e, m["x"]);
  const Formula centred =
      x -
      x.Reduce(kReduceMean, AxisRange(AxisOf(m.root()), m.type().rank()), true);
  return e.Like(kLayerNormOp, {centred.value(), m["weight"], m["bias"]},
                m.root().attrs);
}

// [queries, keys].
Shape ScoresOf(const Match& m) {
  return {m["query"]->shape()[2], m["key"]->shape()[2]};
}

bool MayHaveOneQuery(const Emitter& e, const Match& m) {
  const Shape scores = ScoresOf(m);
  return !e.Knows(Eq(scores[0], scores[1]) || Gt(scores[0], 1));
}

Value* MaskTheFuture(Emitter& e, const Match& m) {
  return e.Op(kAttention,
              {m["query"], m["key"], m["value"],
               CausalMask(e, ScoresOf(m), m.type().dtype)},
              m.type(), WithAttribute(m.root().attrs, "is_causal", {}));
}

Shape FullMask(const Match& m) {
  return Joined(BatchOf(m["mask"]), ScoresOf(m));
}

Value* ExpandMask(Emitter& e, const Match& m) {
  return e.Op(
      kAttention,
      {m["query"], m["key"], m["value"], e.Expand(m["mask"], FullMask(m))},
      m.type(), m.root().attrs);
}

bool HasComputedShape(const Value& value) {
  const Value* inner = &value;
  // Runtimes inline functions.
  while (const Node* boundary = inner->DefinedBy(kBoundaryOp))
    inner = boundary->input();
  const Node* reshape = inner->DefinedBy(kReshape);
  return reshape != nullptr && reshape->input(1)->constant() == nullptr &&
         value.rank() > 0;
}

bool HasStaticShape(const Value& value) {
  return StaticDims(value.shape()).has_value();
}

Value* CopyBetween(Emitter& e, const Match& m) {
  return e.Op(m.root().op, {e.Apart(m["x"]), m["shape"]}, m.type(),
              m.root().attrs);
}

}  // namespace

Rows LayerRows() {
  return {
      {.name = "attention-of-f64",
       .reason = "Attention has no kernel for f64",
       .seen_in = kInBoth,
       .pattern = Op(kAttentionOp).Where(OfType(DType::kF64)),
       .rewrite = Decompose,
       .stage = Workaround::Stage::kBigOperators},
      {.name = "rotary-of-bf16",
       .reason = "RotaryEmbedding has no kernel for bf16",
       .seen_in = kInBoth,
       .pattern = Op(kRotaryOp).Where(OfType(DType::kBF16)),
       .rewrite = Decompose,
       .stage = Workaround::Stage::kBigOperators},
      {.name = "layer-norm-of-short-rows",
       .reason = "LayerNormalization loses digits if a row's mean is far "
                 "larger than its deviation",
       .seen_in = kInBoth,
       .pattern = Op(kLayerNormOp, {"x", "weight", Pattern("bias").Optional()})
                      .Where(OfType(DType::kF32)),
       .when = HasShortRows,
       .rewrite = CentreFirst,
       .stage = Workaround::Stage::kBigOperators},
      {.name = "one-causal-query",
       .reason = "Attention ignores is_causal for a single query",
       .seen_in = kInBoth,
       .pattern =
           Op(kAttention, {"query", "key", "value"}).With("is_causal", 1),
       .when = MayHaveOneQuery,
       .rewrite = MaskTheFuture},
      {.name = "attention-mask",
       .reason = "Attention does not broadcast the last two axes of its mask",
       .seen_in = kInBoth,
       .pattern = Op(kAttention, {"query", "key", "value", "mask"}),
       .when = [](const Emitter&,
                  const Match& m) { return m["mask"]->shape() != FullMask(m); },
       .rewrite = ExpandMask},
      {.name = "merged-reshapes",
       .reason = "A model does not load if a Reshape to a computed shape is "
                 "followed by one to a static shape",
       .seen_in = kIn126,
       .pattern = Op({kReshape, kSqueeze, kUnsqueeze},
                     {Pattern("x").Where(HasComputedShape),
                      Pattern("shape").Optional()})
                      .Where(HasStaticShape),
       .rewrite = CopyBetween,
       .stage = Workaround::Stage::kFinal},
  };
}

}  // namespace ferry::onnx_backend
