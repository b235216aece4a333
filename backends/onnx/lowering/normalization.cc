#include "ferry/backends/onnx/lowering/formula.h"
#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

// The last argument is epsilon; the others are tensors, in ONNX's order.
Arg Whole(Emitter& e, const Primitive& p, std::string_view op) {
  return e.Multi(op, {p.args.begin(), p.args.end() - 1}, {p.type()},
                 {{"epsilon", p.args.back()}})[0];
}

Formula Widened(Emitter& e, Value* x) {
  return {e, IsHalf(x->dtype()) ? e.Cast(x, DType::kF32) : x};
}

// Normalizes over `axis` and all later axes. ONNX Runtime fuses this form.
Value* SpelledOut(Emitter& e, const Primitive& p, Value* input, int64_t axis,
                  Value* weight, Value* bias) {
  const Dims axes = AxisRange(axis, p.type().rank());
  const Formula x = Widened(e, input);
  const Formula centred = x - x.Reduce("ReduceMean", axes, true);
  const Formula variance = Square(centred).Reduce("ReduceMean", axes, true);
  Formula y = centred / (variance + *p.args.back().AsDouble()).Apply("Sqrt") *
              Widened(e, weight);
  if (bias != nullptr) y = y + Widened(e, bias);
  return y.To(p.type().dtype).value();
}

// The whole operators compute their statistics in f32.
Arg LayerNorm(Emitter& e, const Primitive& p) {
  // ONNX Runtime loses digits if a row's mean is far larger than its deviation,
  // which happens by chance in very short rows. Their mean is taken off first.
  constexpr int64_t kShortRow = 4;
  Value* x = p.input();
  if (x->dtype() == DType::kF32 &&
      e.Knows(Le(Product(SubShape(x->shape(), p.integer(1))), kShortRow))) {
    const Formula rows(e, x);
    x = (rows -
         rows.Reduce("ReduceMean", AxisRange(p.integer(1), x->rank()), true))
            .value();
  }
  if (e.opset() < 17 || p.type().dtype == DType::kF64)
    return SpelledOut(e, p, x, p.integer(1), p.input(2), p.input(3));
  return e.Like(
      "LayerNormalization", {x, p.input(2), p.input(3)},
      {{"axis", p.integer(1) - p.type().rank()}, {"epsilon", p.args[4]}});
}

Arg InstanceNorm(Emitter& e, const Primitive& p) {
  if (p.type().dtype != DType::kF64)
    return Whole(e, p, "InstanceNormalization");
  const Shape channels =
      WithSize(Shape(p.type().rank() - 1, 1), 0, p.type().shape[1]);
  return SpelledOut(e, p, p.input(), 2, e.Reshape(p.input(1), channels),
                    e.Reshape(p.input(2), channels));
}

constexpr Lowering kLowerings[] = {
    {"ferry::batch_norm",
     [](Emitter& e, const Primitive& p) {
       return Whole(e, p, "BatchNormalization");
     }},
    {"ferry::instance_norm", InstanceNorm},
    {"ferry::layer_norm", LayerNorm},
};

}  // namespace

std::span<const Lowering> NormalizationLowerings() { return kLowerings; }

}  // namespace ferry::onnx_backend
