#include "ferry/backends/onnx/quantize/formats.h"

#include <algorithm>
#include <optional>

namespace ferry::quantize {
namespace {

using enum LayerUse::Kind;

constexpr int64_t kLeastBlock = 16, kBlockOf4Bits = 32, kBlockOf8Bits = 256;

// The block for a row of these `columns`, up to `most`; 0 if there is none.
// Runtimes prefer powers of two, and not all of them take a short last block.
int64_t BlockFor(const Layer& layer, const Scheme& scheme, int64_t most) {
  const int64_t columns = layer.columns();
  for (int64_t block = most; block >= kLeastBlock; block /= 2) {
    // GatherBlockQuantized misreads a row with an odd number of 4-bit blocks.
    const bool needs_pairs = most == kBlockOf4Bits &&
                             scheme.support.packs_blocks &&
                             layer.IsUsedAs(kLookup);
    if (columns % (needs_pairs ? 2 * block : block) == 0) return block;
  }
  if (layer.IsUsedAs(kLookup) || columns < kLeastBlock) return 0;
  if (scheme.support.packs_blocks) return std::min(columns, kBlockOf4Bits);
  for (int64_t block = 2 * most; block >= kLeastBlock; --block) {
    if (columns % block == 0) return block;
  }
  return 0;
}

// A format that leaves the rounding of activations to the runtime.
Format WeightOnly(const Layer& layer, const Scheme& scheme, int bits) {
  const bool is_product = layer.IsUsedAs(kProduct);
  // ONNX Runtime cannot load a subgraph in which it fuses a DequantizeLinear.
  const bool may_fuse =
      is_product && (!layer.is_in_region || scheme.support.packs_blocks);
  Format format = {bits, layer.columns(), scheme.support.symmetric_only,
                   may_fuse ? Activations::kBlocks : Activations::kFloat};
  // Standard operators have blocks from opset 21, which int8 should not need.
  if (bits == 8 && !(is_product && (scheme.support.packs_blocks ||
                                    (scheme.bits == 4 && !format.is_signed))))
    return format;
  if (const int64_t block =
          BlockFor(layer, scheme, bits == 4 ? kBlockOf4Bits : kBlockOf8Bits))
    format.block = block;
  return format;
}

bool CanHave4Bits(const Layer& layer, const Scheme& scheme) {
  if (scheme.support.symmetric_only) {
    return !layer.IsUsedAs(kLookup) && layer.IsUsedAs(kProduct) &&
           layer.columns() % kBlockOf4Bits == 0 && layer.rows() % 2 == 0;
  }
  // No standard operator reads rows of a 4-bit matrix that a product reads too.
  const bool is_tied = layer.IsUsedAs(kLookup) && layer.IsUsedAs(kProduct);
  return BlockFor(layer, scheme, kBlockOf4Bits) > 0 &&
         (scheme.support.packs_blocks || !is_tied);
}

// The format with which a runtime multiplies bytes, if there is one.
std::optional<Format> IntegerProduct(const Layer& layer, const Scheme& scheme) {
  const bool symmetric = scheme.support.symmetric_only;
  Format format = {symmetric ? 8 : 7, layer.columns(), true,
                   Activations::kStatic};
  if (scheme.is_calibrated &&
      (layer.IsOnly(kConvolution) || (symmetric && layer.IsOnly(kProduct))))
    return format;
  format.activations = Activations::kDynamic;
  if (scheme.support.dynamic_products && layer.IsUsedAs(kProduct) &&
      !layer.IsUsedAs(kLookup))
    return format;
  return std::nullopt;
}

}  // namespace

std::vector<Format> FormatsFor(const Layer& layer, const Scheme& scheme) {
  if (scheme.bits == 16) return {{16}, {}};
  std::vector<Format> formats;
  if (scheme.bits == 4 && CanHave4Bits(layer, scheme))
    formats.push_back(WeightOnly(layer, scheme, 4));
  if (const auto integer = IntegerProduct(layer, scheme);
      integer && scheme.bits == 8)
    formats.push_back(*integer);
  formats.push_back(WeightOnly(layer, scheme, 8));
  formats.emplace_back();
  return formats;
}

int64_t StoredBytes(const Layer& layer, const Format& format) {
  const int64_t elements = layer.weight.numel();
  if (format.bits == 32) {
    const LayerUse& use = layer.uses[0];
    return elements * SizeOf(use.node->input(use.operand)->dtype());
  }
  const int64_t blocks =
      format.is_integer() ? layer.rows() * format.CountBlocks(layer.columns())
                          : 0;
  return (elements + blocks) * format.stored_bits() / 8 +
         blocks * SizeOf(DType::kF32);
}

}  // namespace ferry::quantize
