#include "ferry/backends/dynamo/dynamo.h"

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/pipeline.h"

namespace ferry {
namespace dynamo {
namespace {

using backends::Conversion;

absl::StatusOr<bool> ElaborateByProof(Conversion& conversion) {
  // With asserts, the graph checks at run time what could not be proved.
  const bool asserts = conversion.options.runtime_asserts;
  FERRY_ASSIGN_OR_RETURN(
      conversion.result.program,
      Elaborate(conversion.source,
                WithSizeRules(conversion, {.follow_sizes = asserts,
                                           .check_all = asserts})));
  return true;
}

class Dynamo : public Backend {
 public:
  std::string_view name() const override { return "dynamo"; }

  absl::StatusOr<OnnxProgram> Export(
      const Program& source, const BackendOptions& options) const override {
    FERRY_RETURN_IF_ERROR(
        onnx_backend::CheckOpset(name(), kFirstOpset, options.opset));
    return backends::Convert(
        onnx_backend::ThenToOnnx(Preparation(), options.target), source,
        options);
  }
};

}  // namespace

backends::Stages Preparation() {
  return {
      {{"elaborate"}, ElaborateByProof},
      {{"functionalize"}, backends::RemoveWrites},
      {{"declare-index-bounds"}, backends::DeclareBounds},
  };
}

}  // namespace dynamo

const Backend& DynamoBackend() {
  static const absl::NoDestructor<dynamo::Dynamo> backend;
  return *backend;
}

}  // namespace ferry
