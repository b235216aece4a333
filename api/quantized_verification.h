#ifndef FERRY_API_QUANTIZED_VERIFICATION_H_
#define FERRY_API_QUANTIZED_VERIFICATION_H_

// Verifies a file that Ferry has quantized.

#include <optional>
#include <string>

#include "ferry/api/export.h"
#include "ferry/api/overrides.h"

namespace ferry {

// One model, on its way to a quantized file.
struct RoundedSource {
  const Program &source, &primitives, &rounded;
};

// Compares the file with `rounded`, and `primitives` with `source` and with the
// expected outputs. Both comparisons are tight, since neither spans the
// rounding of a weight.
absl::StatusOr<Verification> VerifyRounded(const RoundedSource& model,
                                           const std::string& path,
                                           const VerifyOptions& options);

// The same for an existing file, whose rounding is rebuilt from its recipe and
// its weights. Nothing if it has no recipe.
std::optional<absl::StatusOr<Verification>> VerifyByRecipe(
    const Program& source, const std::string& path,
    const VerifyOptions& options, const Overrides& overrides);

}  // namespace ferry

#endif  // FERRY_API_QUANTIZED_VERIFICATION_H_
