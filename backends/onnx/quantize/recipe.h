#ifndef FERRY_BACKENDS_ONNX_QUANTIZE_RECIPE_H_
#define FERRY_BACKENDS_ONNX_QUANTIZE_RECIPE_H_

// What a file records of its plan, so that it can be verified later without the
// calibration samples: all but the codes, scales and zero points, which the
// file holds anyway, and of which it records a checksum, as it does of the
// float weights.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/quantize/equalization.h"
#include "ferry/backends/onnx/quantize/plan.h"

namespace ferry::quantize {

inline constexpr std::string_view kRecipeKey = "ferry.quantization";

// Of the values that a quantized matrix stands for, so it stays the same if
// codes and zero points are shifted alike.
struct Checksum {
  // `block` is as in `Format`.
  static Checksum Of(const HostTensor& codes, const HostTensor& scales,
                     const HostTensor& zero_points, int64_t block);
  // The index of the block that differs, if only one of `blocks` does.
  std::optional<int64_t> Locate(const Checksum& other, int64_t blocks) const;
  bool operator==(const Checksum&) const = default;

  // The sum of the blocks' hashes, and that of each times its index.
  uint64_t sum = 0, moment = 0;
};

// What was done to a float network before its layers were rounded.
struct Rewrites {
  absl::StatusOr<std::unique_ptr<Network>> Apply(
      std::unique_ptr<Network> network) const;

  bool splits_tables = false;
  Equalization equalization;
};

// `network` is the one that `rewrites` have made.
std::string WriteRecipe(const Rewrites& rewrites, const Network& network,
                        const Plan& plan);

struct Recipe {
  std::unique_ptr<Network> network;
  Plan plan;  // Without codes, scales and zero points.
  // By layer.
  std::vector<Checksum> checksums;
  std::vector<uint32_t> fingerprints;
};

// An error if the text is damaged, or is for other primitives.
absl::StatusOr<Recipe> ReadRecipe(std::string_view text, Program primitives);

}  // namespace ferry::quantize

#endif  // FERRY_BACKENDS_ONNX_QUANTIZE_RECIPE_H_
