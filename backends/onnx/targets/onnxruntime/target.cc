#include <algorithm>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/targets/built_in.h"
#include "ferry/backends/onnx/targets/fourier_by_products.h"
#include "ferry/backends/onnx/targets/onnxruntime/contrib.h"
#include "ferry/backends/onnx/targets/portable_rows.h"

namespace ferry::onnx_backend {
namespace {

Value* DeclareFusedOperands(Emitter& e, const Match& m) {
  e.DeclareNotEmpty(m.type().shape);
  if (m.root().Is(contrib::kMultiHeadAttention) && m.root().input(1) != nullptr)
    e.DeclareNotEmpty(m.root().input(1)->shape());
  return nullptr;
}

}  // namespace

const Target& OnnxRuntimeTarget() {
  static const absl::NoDestructor target([] {
    Target result = PortableTarget();
    result.name = "onnxruntime";
    result.device = "onnxruntime";
    result.quantization.packs_blocks = true;
    result.passes = {
        {"pack-quantized-blocks",
         contrib::PackQuantizedBlocks,
         {.before = "lower"}},
        {"recognize-attention", contrib::RecognizeAttention},
        {"fuse-attention", contrib::FuseAttention},
        {"fuse-norms-and-biases", contrib::FuseLayers},
        {"share-cache-buffers",
         contrib::ShareCacheBuffers,
         {.before = "materialize-sizes"}},
    };
    // Products are several times as fast as the same transform in f64.
    const auto in_f64 =
        std::ranges::find(result.workarounds, "stft-of-f32", &Workaround::name);
    Workaround by_products = *in_f64;
    by_products.name = "stft-by-products";
    by_products.rewrite = StftByProducts;
    by_products.is_obstacle = false;
    result.workarounds.insert(in_f64, by_products);
    result.workarounds.push_back(
        {.name = "empty-fused-attention",
         .reason = "MultiHeadAttention and GroupQueryAttention crash or give "
                   "NaN on an empty tensor",
         .seen_in = kIn126,
         .pattern =
             Op({contrib::kGroupQueryAttention, contrib::kMultiHeadAttention,
                 contrib::kPackedAttention, contrib::kRotary}),
         .rewrite = DeclareFusedOperands,
         .stage = Workaround::Stage::kLate});
    return result;
  }());
  return *target;
}

}  // namespace ferry::onnx_backend
