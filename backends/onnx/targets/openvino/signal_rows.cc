// Fourier transforms, which become the products that TensorRT gets too.

#include <bit>

#include "ferry/backends/onnx/targets/built_in.h"
#include "ferry/backends/onnx/targets/openvino/rows.h"

namespace ferry::onnx_backend::openvino {

bool IsAccurateTransform(const ShapeEnv& sizes, const Node& dft) {
  constexpr int64_t kShort = 16;
  if (dft.input()->rank() != 3) return false;
  const Expr length = sizes.Simplify(dft.input()->shape()[1]);
  return sizes.Proves(Le(length, kShort)) ||
         std::has_single_bit(static_cast<uint64_t>(length.AsInt().value_or(0)));
}

Rows SignalRows() {
  Workaround dft = SharedRow(
      "dft", "DFT loses three digits unless the length is a power of two",
      TensorRtTarget());
  dft.when = [](const Emitter& e, const Match& m) {
    return !IsAccurateTransform(e.sizes(), m.root());
  };
  Workaround stft = SharedRow(
      "stft",
      "STFT takes only static shapes, and becomes one DFT for each frame",
      TensorRtTarget());
  stft.when = nullptr;
  return {dft, stft};
}

}  // namespace ferry::onnx_backend::openvino
