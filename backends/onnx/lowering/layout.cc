#include <limits>

#include "ferry/backends/onnx/lowering/lowering.h"
#include "ferry/backends/onnx/sized_ops.h"

namespace ferry::onnx_backend {
namespace {

constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

// Once nothing is mutated, a copy is the tensor itself. A complex tensor is
// held as its parts anyway.
Arg Unchanged(Emitter&, const Primitive& p) { return p.input(); }

Arg Slice(Emitter& e, const Primitive& p) {
  const int64_t axis = p.integer(1);
  // A bound at a fixed distance from the end needs no size at run time.
  const auto bound = [&](size_t i) {
    const Expr index = e.sizes().Simplify(p.args[i].expr()),
               back = index - p.input()->shape()[axis];
    const bool shorter =
        !index.is_constant() && back.is_constant() && back.offset() < 0;
    return shorter && e.Knows(Ge(index, 0)) ? back : index;
  };
  return e.Slice(p.input(), axis, bound(2), bound(3), p.args[4].expr(),
                 p.type().shape[axis]);
}

Arg Split(Emitter& e, const Primitive& p) {
  std::vector<Type> types;
  types.reserve(p.node.outputs.size());
  for (const auto& output : p.node.outputs) types.push_back(output->type);
  if (types.size() == 1) return p.input();
  const Shape sizes = p.args[2].exprs();
  if (e.opset() >= 13) {
    return e.Multi("Split", {p.input(), e.Ints(sizes)}, types,
                   {{"axis", p.args[1]}});
  }
  if (StaticDims(sizes)) {
    return e.Multi("Split", {p.input()}, types,
                   {{"axis", p.args[1]}, {"split", sizes}});
  }
  std::vector<Value*> parts;
  Expr start = 0;
  for (const Expr& size : sizes) {
    parts.push_back(
        e.Slice(p.input(), p.integer(1), start, start + size, 1, size));
    start = start + size;
  }
  return parts;
}

Arg Windows(Emitter& e, const Primitive& p) {
  const int64_t axis = p.integer(1);
  const Expr count = p.type().shape[axis], size = p.args[2].expr();
  Value* starts = e.Reshape(e.Range(count, p.args[3].expr()), {count, 1});
  Value* places =
      e.Op("Add", {starts, e.Range(size)}, {DType::kI64, {count, size}});
  return e.Op("Gather", {p.input(), places}, p.type(), {{"axis", axis}});
}

Arg Strided(Emitter& e, const Primitive& p) {
  const Shape strides = p.args[2].exprs();
  Value* places = e.Int(p.args[3].expr());
  for (size_t i = 0; i < strides.size(); ++i) {
    places = e.Zip("Add", e.Reshape(places, Joined(places->shape(), {1})),
                   e.Zip("Mul", e.Range(p.type().shape[i]), e.Int(strides[i])));
  }
  return e.Op("Gather", {p.input(), places}, p.type());
}

Arg Diagonal(Emitter& e, const Primitive& p) {
  const int64_t last = p.type().rank() - 1;
  const Expr n = p.type().shape[last];
  return e.Slice(e.Reshape(p.input(), WithSize(p.type().shape, last, n * n)),
                 last, 0, kEnd, n + 1, n);
}

Arg Flip(Emitter& e, const Primitive& p) {
  const Shape axes = p.args[1].exprs();
  Value* backwards = e.Ints(Shape(axes.size(), -1));
  return e.Like("Slice",
                {p.input(), backwards, e.Ints(Shape(axes.size(), -kEnd)),
                 e.Ints(axes), backwards});
}

constexpr Lowering kLowerings[] = {
    {"ferry::as_complex", Unchanged},
    {"ferry::as_real", Unchanged},
    {"ferry::cast",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Cast(p.input(), p.type().dtype);
     }},
    {"ferry::cat",
     [](Emitter& e, const Primitive& p) -> Arg {
       const std::span<const Arg> parts = p.args[0].items();
       return e.Multi("Concat", {parts.begin(), parts.end()}, {p.type()},
                      {{"axis", p.args[1]}})[0];
     }},
    {"ferry::contiguous", Unchanged},
    {"ferry::copy", Unchanged},
    {"ferry::define",
     [](Emitter& e, const Primitive& p) -> Arg {
       e.Append(kDefineOp, p.args, {});
       return {};
     }},
    {"ferry::diagonal", Diagonal},
    {"ferry::expand",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Expand(p.input(), p.type().shape);
     }},
    {"ferry::flip", Flip},
    {"ferry::iota",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Range(p.args[0].expr());
     }},
    {"ferry::number", Unchanged},
    {"ferry::pad",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op("Pad", {p.input(), e.Ints(p.args[1].exprs()), p.input(3)},
                   p.type(), {{"mode", p.args[2]}});
     }},
    {"ferry::permute",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Transpose(p.input(), p.args[1].ints());
     }},
    {"ferry::select",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op("Gather", {p.input(), e.Int(p.args[2].expr())}, p.type(),
                   {{"axis", p.args[1]}});
     }},
    {"ferry::size",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Int(p.args[0].expr());
     }},
    {"ferry::slice", Slice},
    {"ferry::split", Split},
    {"ferry::strided", Strided},
    {"ferry::tile",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op("Tile", {p.input(), e.Ints(p.args[1].exprs())}, p.type());
     }},
    {"ferry::triangle",
     [](Emitter& e, const Primitive& p) -> Arg {
       return Triangle(e, p.input(), p.args[1].expr(), p.flag(2));
     }},
    {"ferry::view",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Reshape(p.input(), p.type().shape);
     }},
    {"ferry::windows", Windows},
};

}  // namespace

Value* Triangle(Emitter& e, Value* x, const Expr& diagonal, bool upper) {
  if (e.opset() >= 14)
    return e.Like("Trilu", {x, e.Int(diagonal)}, {{"upper", upper}});
  const Expr rows = x->shape().end()[-2];
  Value* edge =
      e.Zip("Add", e.Reshape(e.Range(rows), {rows, 1}), e.Int(diagonal));
  Value* column = e.Range(x->shape().back());
  return e.Where(
      upper ? e.Zip("Less", column, edge) : e.Zip("Less", edge, column),
      e.Scalar(0, x->dtype()), x);
}

std::span<const Lowering> LayoutLowerings() { return kLowerings; }

}  // namespace ferry::onnx_backend
