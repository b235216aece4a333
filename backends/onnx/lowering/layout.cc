#include <limits>

#include "ferry/backends/onnx/decompositions.h"
#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

// Once nothing is mutated, a copy is the tensor itself. A complex tensor is
// held as its parts anyway.
Arg Unchanged(Emitter&, const Primitive& p) { return p.self(); }

Arg Slice(Emitter& e, const Primitive& p) {
  const int64_t axis = p.integer("axis");
  // A bound at a fixed distance from the end needs no size at run time.
  const auto bound = [&](std::string_view name) {
    const Expr index = e.sizes().Simplify(p.arg(name).expr()),
               back = index - p.self()->shape()[axis];
    const bool shorter =
        !index.is_constant() && back.is_constant() && back.offset() < 0;
    return shorter && e.Knows(Ge(index, 0)) ? back : index;
  };
  return e.Slice(p.self(), axis, bound("start"), bound("end"),
                 p.arg("step").expr(), p.type().shape[axis]);
}

Arg Split(Emitter& e, const Primitive& p) {
  return e.Split(p.self(), p.integer("axis"), p.arg("sizes").exprs());
}

Arg Windows(Emitter& e, const Primitive& p) {
  const int64_t axis = p.integer("axis");
  const Expr count = p.type().shape[axis], size = p.arg("size").expr();
  Value* starts = e.Reshape(e.Range(count, p.arg("step").expr()), {count, 1});
  Value* places =
      e.Op(kAdd, {starts, e.Range(size)}, {DType::kI64, {count, size}});
  return e.Op(kGather, {p.self(), places}, p.type(), {{"axis", axis}});
}

Arg Strided(Emitter& e, const Primitive& p) {
  const Shape strides = p.arg("strides").exprs();
  Value* places = e.Int(p.arg("offset").expr());
  for (size_t i = 0; i < strides.size(); ++i) {
    places = e.Zip(kAdd, e.Reshape(places, Joined(places->shape(), {1})),
                   e.Zip(kMul, e.Range(p.type().shape[i]), e.Int(strides[i])));
  }
  return e.Op(kGather, {p.self(), places}, p.type());
}

Arg Diagonal(Emitter& e, const Primitive& p) {
  const int64_t last = p.type().rank() - 1;
  const Expr n = p.type().shape[last];
  return e.Slice(e.Reshape(p.self(), WithSize(p.type().shape, last, n * n)),
                 last, 0, kEnd, n + 1, n);
}

Arg Flip(Emitter& e, const Primitive& p) {
  const Shape axes = p.arg("axes").exprs();
  Value* backwards = e.Ints(Shape(axes.size(), -1));
  return e.Like(kSlice, {p.self(), backwards, e.Ints(Shape(axes.size(), -kEnd)),
                         e.Ints(axes), backwards});
}

// PyTorch converts 8-bit floats by way of f32, and saturates only f8e4m3fn.
Arg ConvertType(Emitter& e, const Primitive& p) {
  using enum DType;
  const auto is_f8 = [](DType dtype) {
    return dtype >= kF8E4M3 && dtype <= kF8E5M2Uz;
  };
  const DType from = p.self()->dtype(), to = p.type().dtype;
  if (from == to || (!is_f8(from) && !is_f8(to))) return e.Cast(p.self(), to);
  Value* x = e.Cast(p.self(), kF32);
  if (!is_f8(to) || to == kF8E4M3) return e.Cast(x, to);
  return e.Op(kCast, {x}, p.type(), {{"to", to}, {"saturate", 0}});
}

constexpr Lowering kLayoutLowerings[] = {
    {"ferry::as_complex", Unchanged},
    {"ferry::as_real", Unchanged},
    {"ferry::cast", ConvertType},
    {"ferry::cat",
     [](Emitter& e, const Primitive& p) -> Arg {
       const std::span<const Arg> parts = p.arg("parts").items();
       return e.Multi(kConcat, {parts.begin(), parts.end()}, {p.type()},
                      {{"axis", p.arg("axis")}})[0];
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
       return e.Expand(p.self(), p.type().shape);
     }},
    {"ferry::flip", Flip},
    {"ferry::iota",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Range(p.arg("count").expr());
     }},
    {"ferry::number", Unchanged},
    {"ferry::pad",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op(kPad,
                   {p.self(), e.Ints(p.arg("pads").exprs()), p.tensor("value")},
                   p.type(), {{"mode", p.arg("mode")}});
     }},
    {"ferry::permute",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Transpose(p.self(), p.arg("order").ints());
     }},
    {"ferry::select",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op(kGather, {p.self(), e.Int(p.arg("index").expr())}, p.type(),
                   {{"axis", p.arg("axis")}});
     }},
    {"ferry::size",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Int(p.arg("size").expr());
     }},
    {"ferry::slice", Slice},
    {"ferry::split", Split},
    {"ferry::strided", Strided},
    {"ferry::tile",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Op(kTile, {p.self(), e.Ints(p.arg("repeats").exprs())},
                   p.type());
     }},
    {"ferry::triangle",
     [](Emitter& e, const Primitive& p) -> Arg {
       return Triangle(e, p.self(), p.arg("diagonal").expr(), p.flag("upper"));
     }},
    {"ferry::view",
     [](Emitter& e, const Primitive& p) -> Arg {
       return e.Reshape(p.self(), p.type().shape);
     }},
    {"ferry::windows", Windows},
};

}  // namespace

std::span<const Lowering> LayoutLowerings() { return kLayoutLowerings; }

}  // namespace ferry::onnx_backend
