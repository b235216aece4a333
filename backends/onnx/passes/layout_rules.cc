// Removes and merges nodes that only move data.

#include <algorithm>
#include <utility>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/passes/rule_sets.h"

namespace ferry::onnx_backend {
namespace {

Value* SameShape(Emitter&, const Match& m) {
  return m["x"]->shape() == m.type().shape ? m["x"] : nullptr;
}
Value* ReshapeX(Emitter& e, const Match& m) {
  return e.Reshape(m["x"], m.type().shape);
}
Value* ExpandX(Emitter& e, const Match& m) {
  return e.Expand(m["x"], m.type().shape);
}

Value* OnlyAddAxes(Emitter& e, const Match& m) {
  const Shape &from = m["x"]->shape(), &to = m.type().shape;
  return Joined(Shape(to.size() - from.size(), 1), from) == to ? ReshapeX(e, m)
                                                               : nullptr;
}

Value* MergeTransposes(Emitter& e, const Match& m) {
  const Dims first = m.node("inner").attr("perm").ints();
  Dims merged;
  for (const int64_t axis : m.attr("perm").ints())
    merged.push_back(first[axis]);
  return e.Transpose(m["x"], merged);
}

// Moving only axes of size 1 moves no data.
Value* TransposeByReshaping(Emitter& e, const Match& m) {
  int64_t previous = -1;
  for (const int64_t axis : m.attr("perm").ints()) {
    if (m["x"]->shape()[axis] != 1 && axis < std::exchange(previous, axis))
      return nullptr;
  }
  return ReshapeX(e, m);
}

Value* DropEmptyParts(Emitter& e, const Match& m) {
  std::vector<Arg> parts = m.root().args;
  const auto empty = [&](const Arg& part) {
    return part.value()->shape()[AxisOf(m.root())] == 0;
  };
  if (std::erase_if(parts, empty) == 0) return nullptr;
  if (parts.size() <= 1)
    return parts.empty() ? m.root().input() : parts[0].value();
  return e.Multi(kConcat, parts, {m.type()}, m.root().attrs)[0];
}

// Stacking rows and then flattening the stack joins them end to end.
Value* FlattenStack(Emitter& e, const Match& m) {
  const int64_t last = m.type().rank() - 1;
  if (AxisOf(m.node("stack")) != last) return nullptr;
  const Shape outer = SubShape(m.type().shape, 0, last);
  std::vector<Arg> rows;
  Expr width = 0;
  for (const Arg& part : m.node("stack").args) {
    const Node* reshape = part.value()->DefinedBy(kReshapeOp);
    const Shape& shape = part.value()->shape();
    const Expr size = Product(SubShape(shape, last));
    if (reshape == nullptr || SubShape(shape, 0, last) != outer ||
        reshape->input()->shape() != Joined(outer, {size})) {
      return nullptr;
    }
    rows.emplace_back(reshape->input());
    width = width + size;
  }
  if (width != m.type().shape.back()) return nullptr;
  return e.Multi(kConcat, rows, {m.type()}, {{"axis", last}})[0];
}

// A reshape that only puts back the axes that were reduced.
Value* KeepAxes(Emitter& e, const Match& m) {
  const Dims axes = ReducedAxes(m.node("reduced"));
  Shape kept = m["x"]->shape();
  for (const int64_t axis : axes) kept[axis] = 1;
  if (axes.empty() || kept != m.type().shape) return nullptr;
  return e.Reduce(m.node("reduced").op, m["x"], axes, true);
}

Value* ListOneSize(Emitter& e, const Match& m) {
  return m["size"]->rank() == 0 && m.type().rank() == 1
             ? e.Ints({m.node("size").arg(0).expr()})
             : nullptr;
}

// A product with one matrix needs its rows in no single axis.
Value* MultiplyUnflattened(Emitter& e, const Match& m) {
  const Shape &from = m["x"]->shape(), &to = m.type().shape,
              &flat = m["product"]->shape();
  if (flat.size() != 2 || (m["bias"] && m["bias"]->shape() != Shape{flat[1]}))
    return nullptr;
  for (size_t n = 2; n < std::min(from.size(), to.size()); ++n) {
    const Shape rows = SubShape(from, 0, n);
    if (rows != SubShape(to, 0, n) || Product(rows) != flat[0]) continue;
    Value* x = e.Reshape(m["x"], Joined(rows, {m["weight"]->shape()[0]}));
    Value* y = e.Op(kMatMul, {x, m["weight"]},
                    {m.type().dtype, Joined(rows, {flat[1]})});
    return e.Reshape(m["bias"] ? e.Like(kAdd, {y, m["bias"]}) : y, to);
  }
  return nullptr;
}

// Nor does a batch of products need a single batch axis.
Value* MultiplyBatchesUnflattened(Emitter& e, const Match& m) {
  const Shape& to = m.type().shape;
  if (to.size() < 4 || m["product"]->rank() != 3) return nullptr;
  const Shape batch = BatchOf(m.root().output());
  const Expr count = Product(batch);
  for (size_t i = 0; i < 2; ++i) {
    const Value* flat = m.node("product").input(i);
    const Shape& own = flat->producer->input()->shape();
    if (own.size() != to.size() || SubShape(own, 0, batch.size()) != batch ||
        flat->shape() != Joined({count}, SubShape(own, batch.size()))) {
      return nullptr;
    }
  }
  if (SubShape(m["product"]->shape(), 1) != SubShape(to, batch.size()))
    return nullptr;
  return e.Op(kMatMul, {m["a"], m["b"]}, m.type());
}

Pattern FlatProduct() {
  const Pattern product =
      Op(kMatMul, {Op(kReshapeOp, {"x"}), "weight"}).As("product").UsedOnce();
  return OneOf({product, Op(kAdd, {product, "bias"}).UsedOnce()});
}

Pattern Reduced() {
  return Op({kReduceL2, kReduceMax, kReduceMean, kReduceMin, kReduceProd,
             kReduceSum},
            {"x", Pattern("axes").Optional()})
      .As("reduced");
}

}  // namespace

const Rules& LayoutRules() {
  static const absl::NoDestructor rules(Rules{
      {"merge-reshapes", Op(kReshapeOp, {Op(kReshapeOp, {"x"})}), ReshapeX},
      {"drop-idle-reshape", Op(kReshapeOp, {"x"}), SameShape},
      {"drop-idle-tile", Op(kTile, {"x", "repeats"}), SameShape},
      // With a step, the slice might reverse.
      {"drop-whole-slice",
       Op(kSlice, {"x", "start", "end", Pattern("axis").Optional()}),
       SameShape},
      {"merge-expands", Op(kExpandOp, {Op(kExpandOp, {"x"})}), ExpandX},
      {"expand-by-reshaping", Op(kExpandOp, {"x"}), OnlyAddAxes},
      {"merge-transposes", Op(kTranspose, {Op(kTranspose, {"x"}).As("inner")}),
       MergeTransposes},
      {"transpose-by-reshaping", Op(kTranspose, {"x"}), TransposeByReshaping},
      {"drop-empty-parts", Op(kConcat), DropEmptyParts},
      {"flatten-stack", Op(kReshapeOp, {Op(kConcat).As("stack").UsedOnce()}),
       FlattenStack},
      {"list-one-size", Op(kReshapeOp, {Op(kSizesOp).As("size")}), ListOneSize},
      {"multiply-unflattened", Op(kReshapeOp, {FlatProduct()}),
       MultiplyUnflattened},
      {"multiply-batches-unflattened",
       Op(kReshapeOp,
          {Op(kMatMul, {Op(kReshapeOp, {"a"}), Op(kReshapeOp, {"b"})})
               .As("product")
               .UsedOnce()}),
       MultiplyBatchesUnflattened},
      {"keep-axes", Op(kReshapeOp, {Reduced().UsedOnce()}), KeepAxes},
  });
  return *rules;
}

}  // namespace ferry::onnx_backend
