// Keeps every dynamic size symbolic. It proves each condition on sizes that an
// operator's meaning depends on, or refuses.

#include <utility>

#include "absl/base/no_destructor.h"
#include "ferry/backends/backend.h"
#include "ferry/backends/onnx/convert.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/passes/elaborate.h"

namespace ferry {
namespace {

class Dynamo : public Backend {
 public:
  std::string_view name() const override { return "dynamo"; }

  absl::StatusOr<OnnxProgram> Export(
      const Program& source, const BackendOptions& options) const override {
    FERRY_RETURN_IF_ERROR(onnx_backend::CheckOpset(
        name(), onnx_backend::kFirstDynamoOpset, options.opset));
    FERRY_ASSIGN_OR_RETURN(
        Program primitives,
        Elaborate(source, {.rules = {.follow_sizes = options.runtime_asserts,
                                     .check_all = options.runtime_asserts},
                           .overrides = options.overrides,
                           .keep_modules = options.keep_modules}));
    return onnx_backend::Convert(std::move(primitives), options);
  }
};

}  // namespace

const Backend& DynamoBackend() {
  static const absl::NoDestructor<Dynamo> backend;
  return *backend;
}

}  // namespace ferry
