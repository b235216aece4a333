#ifndef FERRY_BACKENDS_DYNAMO_DYNAMO_H_
#define FERRY_BACKENDS_DYNAMO_DYNAMO_H_

#include "ferry/backends/backend.h"

namespace ferry {

// Keeps every dynamic size symbolic. It proves each condition on sizes that an
// operator's meaning depends on, or refuses.
class DynamoBackend : public Backend {
 public:
  std::string_view name() const override { return "dynamo"; }
  absl::StatusOr<OnnxProgram> Export(
      const Program& source, const BackendOptions& options) const override;
};

}  // namespace ferry

#endif  // FERRY_BACKENDS_DYNAMO_DYNAMO_H_
