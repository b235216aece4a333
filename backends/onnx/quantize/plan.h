#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_PLAN_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_PLAN_H_

// Everything that tells a quantized program from its float network.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/ir/graph.h"

namespace ferry::quantize {

// What becomes of a layer's input.
enum class Activations : uint8_t {
  kFloat,
  kBlocks,   // A runtime may round each block of it to 8 bits.
  kDynamic,  // It is rounded to 8 bits over its own range.
  kStatic,   // It is rounded to 8 bits over a calibrated range.
};

// How a layer is stored and computed.
struct Format {
  bool is_integer() const { return bits <= 8; }
  int stored_bits() const { return bits == 7 ? 8 : bits; }
  int low() const { return is_signed ? -(1 << (bits - 1)) : 0; }
  int high() const { return low() + (1 << bits) - 1; }
  DType dtype() const { return is_signed ? DType::kI8 : DType::kU8; }
  int64_t CountBlocks(int64_t columns) const {
    return (columns + block - 1) / block;
  }
  bool operator==(const Format&) const = default;

  // 4, 7 or 8; 16 for f16; 32 for a layer that stays as the source has it.
  // Without VNNI, x86 adds two products of bytes in 16 bits, which only 7-bit
  // weights cannot overflow.
  int bits = 32;
  int64_t block = 0;       // So many neighbours in a row share a scale.
  bool is_signed = false;  // Then every zero point is 0.
  Activations activations = Activations::kFloat;
};

// For each column of a weight, the exponent of a factor that it is multiplied
// by, and the input divided by. Empty for none.
using Smoothing = std::vector<int8_t>;
inline constexpr float kSmoothingStepsPerOctave = 4;
// In place of an exponent: the column is left out of the quantized product, and
// multiplied in f32 beside it.
inline constexpr int8_t kOutlier = INT8_MAX;
inline float WeightFactor(int8_t exponent) {
  return exponent == kOutlier ? 0
                              : std::exp2(static_cast<float>(exponent) /
                                          kSmoothingStepsPerOctave);
}
inline float InputFactor(int8_t exponent) {
  return exponent == kOutlier ? 0 : 1 / WeightFactor(exponent);
}

inline int8_t ExponentNear(double factor) {
  constexpr int64_t kMost = 12 * kSmoothingStepsPerOctave;
  return static_cast<int8_t>(std::clamp<int64_t>(
      std::lround(std::log2(factor) * kSmoothingStepsPerOctave), -kMost,
      kMost));
}

struct LayerPlan {
  Format format;
  // As `ferry::quantized_linear` takes them, for an integer format.
  HostTensor codes, scales, zero_points;
  Smoothing smoothing;
  // Replaces the bias of the layer's only use.
  std::optional<HostTensor> bias;
};

// The 256 levels to which a value is rounded.
struct ActivationGrid {
  float scale = 1;
  int zero_point = 0;
};

struct Plan {
  std::vector<LayerPlan> layers;  // As in the network.
  absl::flat_hash_map<const Value*, ActivationGrid> grids;
  // Whether the grids are signed and centred. Then only the inputs of layers
  // are rounded, and biases are not.
  bool is_symmetric = false;
};

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_PLAN_H_
