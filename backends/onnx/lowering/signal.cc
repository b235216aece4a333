#include <bit>
#include <cstdint>

#include "ferry/backends/onnx/lowering/lowering.h"

namespace ferry::onnx_backend {
namespace {

Arg Dft(Emitter& e, const Primitive& p) {
  if (e.opset() < 17) return p.NeedsOpset(17, "(a Fourier transform) ");
  const Shape& shape = p.input()->shape();
  const int64_t axis = p.input()->rank() - 2;
  const Shape rows = {Product(SubShape(shape, 0, axis)), shape[axis],
                      shape.back()};
  // At other lengths than powers of two, ONNX Runtime loses four digits.
  const bool accurate = std::has_single_bit(static_cast<uint64_t>(
      e.sizes().Simplify(shape[axis]).AsInt().value_or(0)));
  const DType dtype =
      accurate && p.type().dtype != DType::kF64 ? DType::kF32 : DType::kF64;
  // The default axis is 1 before opset 20, and -2 from then on.
  Value* spectrum =
      e.Op("DFT", {e.Cast(e.Reshape(p.input(), rows), dtype)},
           {dtype, WithSize(rows, 2, 2)}, {{"inverse", p.args[1]}});
  return e.Reshape(e.Cast(spectrum, p.type().dtype), p.type().shape);
}

constexpr Lowering kLowerings[] = {{"ferry::dft", Dft}};

}  // namespace

std::span<const Lowering> SignalLowerings() { return kLowerings; }

}  // namespace ferry::onnx_backend
