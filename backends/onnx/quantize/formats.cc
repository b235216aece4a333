#include "ferry/backends/onnx/quantize/formats.h"

namespace ferry::quantize {
namespace {

constexpr int64_t kLeastBlock = 16, kBlockOf4Bits = 32, kBlockOf8Bits = 128;

// The longest block up to `most` that divides a row; 0 if none does.
int64_t DividingBlock(int64_t columns, int64_t most) {
  for (int64_t block = most; block >= kLeastBlock; block /= 2) {
    if (columns % block == 0) return block;
  }
  return 0;
}

// A format that leaves the rounding of activations to the runtime.
Format WeightOnly(const Layer& layer, const Scheme& scheme, int bits) {
  using enum LayerUse::Kind;
  const int64_t columns = layer.columns();
  const bool is_product = layer.IsUsedAs(kProduct);
  Format format = {bits, columns, scheme.support.symmetric_only,
                   is_product ? Activations::kBlocks : Activations::kFloat};
  // Standard operators have blocks from opset 21, which int8 should not need.
  if (bits == 8 && !(is_product && (scheme.support.packs_blocks ||
                                    (scheme.bits == 4 && !format.is_signed))))
    return format;
  const int64_t most = bits == 4 ? kBlockOf4Bits : kBlockOf8Bits;
  if (const int64_t block = DividingBlock(columns, most)) {
    format.block = block;
  } else if (!layer.IsUsedAs(kLookup) && columns > kLeastBlock) {
    format.block = kBlockOf4Bits;
  }
  return format;
}

bool CanHave4Bits(const Layer& layer, const Scheme& scheme) {
  using enum LayerUse::Kind;
  const int64_t columns = layer.columns();
  if (scheme.support.symmetric_only) {
    return !layer.IsUsedAs(kLookup) && layer.IsUsedAs(kProduct) &&
           columns % kBlockOf4Bits == 0 && layer.rows() % 2 == 0;
  }
  if (!layer.IsUsedAs(kLookup)) return columns >= kLeastBlock;
  // No standard operator reads rows of a 4-bit matrix that a product reads too.
  return columns % kLeastBlock == 0 &&
         (scheme.support.packs_blocks || layer.uses.size() == 1 ||
          !layer.IsUsedAs(kProduct));
}

// The format with which a runtime multiplies bytes, if there is one.
std::optional<Format> IntegerProduct(const Layer& layer, const Scheme& scheme) {
  using enum LayerUse::Kind;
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
