#ifndef FERRY_API_CONVERSION_H_
#define FERRY_API_CONVERSION_H_

// From a prepared source to what will be written, by the backend that was
// chosen.

#include <vector>

#include "ferry/api/export.h"
#include "ferry/api/overrides.h"
#include "ferry/backends/stages.h"

namespace ferry {

// The passes that follow every ONNX backend: those of the precision, and then
// the user's that name no place. `overrides` must outlive the list.
backends::Stages FinishingStages(Precision precision,
                                 const Overrides& overrides);

// Runs the backend and then those passes. "auto" tries dynamo and then legacy,
// unless the model contradicts how its sizes were declared. Each try is added
// to `attempts`. For a `FileBackend`, the result holds its primitives, and the
// opset 0.
absl::StatusOr<OnnxProgram> RunConversion(const Program& source,
                                          const ExportOptions& options,
                                          const Overrides& overrides,
                                          rewrite::PassObserver& observer,
                                          std::vector<Attempt>& attempts);

}  // namespace ferry

#endif  // FERRY_API_CONVERSION_H_
