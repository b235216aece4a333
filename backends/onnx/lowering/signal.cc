#include <cstdint>

#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

Arg Dft(Emitter& e, const Primitive& p) {
  if (e.opset() < 17) return p.NeedsOpset(17, "(a Fourier transform) ");
  const Shape& shape = p.self()->shape();
  const int64_t axis = p.self()->rank() - 2;
  const Shape rows = {Product(SubShape(shape, 0, axis)), shape[axis],
                      shape.back()};
  const DType dtype = p.type().dtype == DType::kF64 ? DType::kF64 : DType::kF32;
  // The default axis is 1 before opset 20, and -2 from then on.
  Value* spectrum =
      e.Op(kDFT, {e.Cast(e.Reshape(p.self(), rows), dtype)},
           {dtype, WithSize(rows, 2, 2)}, {{"inverse", p.arg("inverse")}});
  return e.Reshape(e.Cast(spectrum, p.type().dtype), p.type().shape);
}

Arg Stft(Emitter& e, const Primitive& p) {
  if (e.opset() < 17) return p.NeedsOpset(17, "(a Fourier transform) ");
  Value* window = p.tensor("window");
  return e.Op(kSTFT,
              {e.Reshape(p.self(), Joined(p.self()->shape(), {1})),
               e.Int(p.arg("hop").expr()), window, e.Int(window->shape()[0])},
              p.type(), {{"onesided", p.arg("onesided")}});
}

Arg Random(Emitter& e, const Primitive& p) {
  return e.Like(p.flag("normal") ? kRandomNormalLike : kRandomUniformLike,
                {e.Expand(e.Scalar(0, DType::kF32), p.type().shape)});
}

constexpr Lowering kSignalLowerings[] = {
    {"ferry::dft", Dft}, {"ferry::random", Random}, {"ferry::stft", Stft}};

}  // namespace

std::span<const Lowering> SignalLowerings() { return kSignalLowerings; }

}  // namespace ferry::onnx_backend
