#ifndef FERRY_BACKENDS_CHOOSE_H_
#define FERRY_BACKENDS_CHOOSE_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/backends/backend.h"

namespace ferry {

struct Attempt {
  std::string backend;
  absl::Status status;
};

// Exports with the backend of this name: dynamo, legacy, or one of `others`.
// "auto" tries dynamo and then legacy, unless the model contradicts how its
// sizes were declared. Appends each try to `attempts`; an unknown name is
// kNotFound.
absl::StatusOr<OnnxProgram> ExportWith(
    std::string_view name,
    std::span<const std::shared_ptr<const Backend>> others,
    const Program& source, const BackendOptions& options,
    std::vector<Attempt>& attempts);

// The error that `ExportWith` gives for an unknown name, or for two backends of
// one name.
absl::Status CheckBackendName(
    std::string_view name,
    std::span<const std::shared_ptr<const Backend>> others);

// An error if this built-in backend, or `auto`, cannot write the opset.
absl::Status CheckOpset(std::string_view name, int opset);

}  // namespace ferry

#endif  // FERRY_BACKENDS_CHOOSE_H_
