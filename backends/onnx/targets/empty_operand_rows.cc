// Kernels of ONNX Runtime that fail, crash or give a wrong result if an operand
// has no elements. Where avoiding that is not cheap, the export declares that
// the sizes are at least 1.

#include <algorithm>

#include "ferry/backends/onnx/targets/portable_rows.h"

namespace ferry::onnx_backend {
namespace {

bool MayBeEmpty(const Emitter& e, const Shape& sizes) {
  return std::ranges::any_of(
      sizes, [&](const Expr& size) { return !e.Knows(Gt(size, 0)); });
}

Shape AllButAxis(const Match& m) {
  return WithoutAxis(m["x"]->shape(), AxisOf(m.root()));
}

// An empty axis gets one lane, which is sliced off again. If a lane is little
// work, the axis always gets one, which needs no arithmetic on sizes.
Replacement SortPadded(Emitter& e, const Match& m) {
  constexpr int64_t kSmallLane = 1 << 14;
  const int64_t axis = AxisOf(m.root()), rank = m["x"]->rank();
  Shape padded = m["x"]->shape(), pads(2 * rank, 0), axes, ends;
  for (int64_t i = 0; i < rank; ++i) {
    if (i == axis || e.Knows(Gt(padded[i], 0))) continue;
    const bool always =
        e.Knows(Le(Product(WithoutAxis(m["x"]->shape(), i)), kSmallLane));
    axes.emplace_back(i);
    ends.push_back(always ? -1 : padded[i]);
    pads[rank + i] = always ? 1 : 1 - Min(padded[i], 1);
    padded[i] = always ? padded[i] + 1 : Max(padded[i], 1);
  }
  Value* x = e.Op(kPad, {m["x"], e.Ints(pads)}, {m["x"]->dtype(), padded});
  const Shape shape = WithSize(padded, axis, m.type().shape[axis]);
  std::vector<Value*> results =
      e.Multi(kTopK, {x, m["k"]}, {{x->dtype(), shape}, {DType::kI64, shape}},
              m.root().attrs);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = e.Op(
        kSlice,
        {results[i], e.Ints(Shape(axes.size(), 0)), e.Ints(ends), e.Ints(axes)},
        m.type(i));
  return results;
}

// Whether ONNX Runtime makes the Transpose that gives `x` part of a product.
bool IsFusedTranspose(const Value* x) {
  while (x->DefinedBy(kCast) || x->DefinedBy(kBoundaryOp))
    x = x->producer->input();
  const Node* transpose = x->DefinedBy(kTranspose);
  if (transpose == nullptr) return false;
  Dims batch = transpose->attr("perm").ints();
  batch.resize(batch.size() - 2);
  return batch == AxisRange(0, std::ssize(batch)) ||
         batch == AxisRange(1, std::ssize(batch) + 1);
}

bool IsWeight(const Value* x) {
  const Node* dequantize = x->DefinedBy(kDequantizeLinear);
  return (dequantize != nullptr ? dequantize->input() : x)->constant() !=
         nullptr;
}

Value* MendProduct(Emitter& e, const Match& m) {
  Value *a = m["a"], *b = m["b"];
  const Shape batch = BatchOf(m.root().output());
  const Expr terms = a->shape().back();
  const bool no_terms = MayBeEmpty(e, {terms}), no_batch = MayBeEmpty(e, batch);
  // It takes an empty `b` for one matrix, by the rows that `b` has in memory.
  const Shape risky =
      Joined(batch, {terms, IsFusedTranspose(b) ? b->shape().back() : 1});
  const bool one_matrix = Product(BatchOf(b)) == 1;
  const bool expands_a = BatchOf(a) != batch && MayBeEmpty(e, risky),
             expands_b = no_batch && !one_matrix && BatchOf(b) != batch;
  const bool copies_a = IsFusedTranspose(a) &&
                        (no_terms || (no_batch && BatchOf(b) != batch)),
             copies_b = IsFusedTranspose(b) && no_terms;
  if (!expands_a && !expands_b && !copies_a && !copies_b) return nullptr;
  // A layer with weights is worth more than a copy on every call.
  if ((IsWeight(a) || IsWeight(b)) && e.DeclareNotEmpty(risky)) return nullptr;
  const Expr empty = 1 - Min(Product(risky), 1);
  Shape stretched = batch;
  for (Expr& size : stretched) size = 1 + (size - 1) * empty;
  const auto mended = [&](Value* x, bool expands, bool copies) {
    return expands
               ? e.Expand(x, e.Broadcast(x->shape(), Joined(stretched, {1, 1})))
           : copies ? e.Apart(x)
                    : x;
  };
  return e.Op(kMatMul,
              {mended(a, expands_a, copies_a), mended(b, expands_b, copies_b)},
              m.type());
}

Value* DeclareOperands(Emitter& e, const Match& m) {
  const size_t count = m.root().Is(kAttention)    ? 3
                       : m.root().Is(kGridSample) ? 2
                                                  : 1;
  for (size_t i = 0; i < count; ++i)
    e.DeclareNotEmpty(m.root().input(i)->shape());
  return nullptr;
}

Value* DeclareRows(Emitter& e, const Match& m) {
  e.DeclareNotEmpty(m.root().Is(kLayerNormalization)
                        ? m["weight"]->shape()
                        : Shape{m.type().shape.back()});
  return nullptr;
}

// Whether each axis that changes gets a size that the data decides, and one of
// them may be 0. If that data is constant, the runtime computes them in
// advance.
bool MayExpandToConstantZero(const Emitter& e, const Match& m) {
  const Shape &from = m["x"]->shape(), &to = m.type().shape;
  Shape changed;
  for (size_t i = 0; from.size() == to.size() && i < to.size(); ++i) {
    if (from[i] == to[i]) continue;
    if (from[i] != 1 || !e.sizes().DependsOnData(Eq(to[i], 0))) return false;
    changed.push_back(to[i]);
  }
  return MayBeEmpty(e, changed);
}

Value* ExpandByTiling(Emitter& e, const Match& m) {
  Shape repeats = m.type().shape;
  for (size_t i = 0; i < repeats.size(); ++i) {
    if (repeats[i] == m["x"]->shape()[i]) repeats[i] = 1;
  }
  return e.Op(kTile, {m["x"], e.Ints(repeats)}, m.type());
}

// A GELU, whole or spelled out, of something with a bias.
Pattern BiasedGelu() {
  const Pattern biased = Op(kAdd, {"", Pattern("").Where([](const Value& bias) {
                                     return bias.rank() == 1;
                                   })})
                             .Commutative();
  return Op({kGelu, kErf}, {OneOf({biased, Op({kDiv, kMul}, {biased, ""})})});
}

}  // namespace

Rows EmptyOperandRows() {
  return {
      {.name = "empty-product",
       .reason =
           "MatMul broadcasts wrongly if a batch axis or the summed axis is "
           "empty. Fused with a Transpose, it leaves empty sums uninitialized",
       .seen_in = kInBoth,
       .pattern = Op(kMatMul, {"a", "b"}).Where([](const Value& y) {
         return y.rank() > 2;
       }),
       .rewrite = MendProduct,
       .stage = Workaround::Stage::kLate},
      {.name = "empty-layer",
       .reason = "Attention, recurrent layers, pooling, InstanceNormalization "
                 "and GridSample fail or crash on an empty tensor",
       .seen_in = kInBoth,
       .pattern =
           Op({kAttention, kAveragePool, kGRU, kGlobalAveragePool, kGridSample,
               kInstanceNormalization, kLSTM, kMaxPool, kRNN}),
       .rewrite = DeclareOperands,
       .stage = Workaround::Stage::kLate},
      {.name = "empty-rows",
       .reason = "LayerNormalization, and a GELU that is fused with its bias, "
                 "fail or crash on rows without elements",
       .seen_in = kInBoth,
       .pattern = OneOf({Op(kLayerNormalization,
                            {"x", "weight", Pattern("bias").Optional()}),
                         BiasedGelu()}),
       .rewrite = DeclareRows,
       .stage = Workaround::Stage::kLate},
      {.name = "empty-expansion",
       .reason = "An Expand from 1 to 0 is dropped if the 0 follows from "
                 "constants, as from a mask that is all false",
       .seen_in = kInBoth,
       .pattern = Op(kExpandOp, {"x"}),
       .when = MayExpandToConstantZero,
       .rewrite = ExpandByTiling,
       .stage = Workaround::Stage::kLate},
      {.name = "empty-sort",
       .reason = "TopK crashes if another axis than the sorted one is empty",
       .seen_in = kInBoth,
       .pattern = Op(kTopK, {"x", "k"}),
       .when = [](const Emitter& e,
                  const Match& m) { return MayBeEmpty(e, AllButAxis(m)); },
       .rewrite = SortPadded},
  };
}

}  // namespace ferry::onnx_backend
