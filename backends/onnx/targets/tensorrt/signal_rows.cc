// The Fourier transforms that TensorRT lacks.

#include "ferry/backends/onnx/targets/fourier_by_products.h"
#include "ferry/backends/onnx/targets/tensorrt/rows.h"

namespace ferry::onnx_backend::tensorrt {
namespace {

bool IsUnusualStft(const Emitter&, const Match& m) {
  const Node& stft = m.root();
  return m.type().dtype != DType::kF32 || stft.input()->shape().back() != 1 ||
         stft.input(1)->constant() == nullptr ||
         (stft.input(2) != nullptr && stft.input(2)->constant() == nullptr);
}

Pattern OneConstant(const char* name) {
  return Constant(name)
      .Where([](const Value& v) { return v.constant()->numel() == 1; })
      .Optional();
}

}  // namespace

Rows SignalRows() {
  return {
      {.name = "dft",
       .reason = "DFT is missing",
       .pattern = Op(kDFT, {"x", OneConstant("length"), OneConstant("axis")}),
       .rewrite = DftByProducts},
      {.name = "other-dft",
       .reason = "DFT is missing, and a product can replace it only for a "
                 "static length up to 2^22 with no prime factor above 2048",
       .pattern = Op(kDFT)},
      {.name = "stft",
       .reason = "STFT takes only a real signal of f32, and a constant step "
                 "and window",
       .pattern = Op(kSTFT),
       .when = IsUnusualStft,
       .rewrite = StftByProducts},
      {.name = "other-stft",
       .reason = "STFT takes only a real signal of f32, and a constant step "
                 "and window; a product can replace it only as it can a DFT",
       .pattern = Op(kSTFT),
       .when = IsUnusualStft},
  };
}

}  // namespace ferry::onnx_backend::tensorrt
