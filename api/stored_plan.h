#ifndef FERRY_API_STORED_PLAN_H_
#define FERRY_API_STORED_PLAN_H_

#include <optional>

#include "absl/status/statusor.h"
#include "ferry/backends/onnx/quantize/recipe.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/runtime/verify/verification.h"

namespace ferry {

// Gives each layer of the recipe the codes, scales and zero points that the
// file holds for it. If those, or the source's weights, are not the ones that
// the recipe was made with, it says where.
absl::StatusOr<std::optional<Divergence>> FillInWeights(
    ModelFile& file, quantize::Recipe& recipe);

}  // namespace ferry

#endif  // FERRY_API_STORED_PLAN_H_
