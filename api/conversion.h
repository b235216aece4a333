#ifndef FERRY_API_CONVERSION_H_
#define FERRY_API_CONVERSION_H_

// From a prepared source to what will be written, by the backend that was
// chosen.

#include <vector>

#include "ferry/api/export.h"
#include "ferry/api/overrides.h"
#include "ferry/backends/onnx/quantize/layers.h"
#include "ferry/backends/onnx/quantize/plan.h"
#include "ferry/backends/stages.h"

namespace ferry {

// The pass that applies int8 and int4.
inline constexpr char kQuantizePass[] = "quantize";

// The format of each layer, where a `Quantizer` has chosen them.
struct PrecisionPlan {
  const quantize::Network* network = nullptr;  // Null if none has.
  quantize::Plan plan;
  std::string recipe;
};

// The passes that follow every ONNX backend: those of the precision, and then
// the user's that name no place. The arguments must outlive the list.
backends::Stages FinishingStages(Precision precision, const PrecisionPlan& plan,
                                 const Overrides& overrides);

// Runs the backend and then those passes. "auto" tries dynamo and then legacy,
// unless the model contradicts how its sizes were declared. Each try is added
// to `attempts`. For a `FileBackend`, the result holds its primitives, and the
// opset 0.
absl::StatusOr<OnnxProgram> RunConversion(const Program& source,
                                          const ExportOptions& options,
                                          const Overrides& overrides,
                                          const PrecisionPlan& plan,
                                          rewrite::PassObserver& observer,
                                          std::vector<Attempt>& attempts);

// The source as the pass `quantize` would get it.
absl::StatusOr<Program> PrimitivesOf(const Program& source,
                                     const ExportOptions& options,
                                     const Overrides& overrides);

}  // namespace ferry

#endif  // FERRY_API_CONVERSION_H_
