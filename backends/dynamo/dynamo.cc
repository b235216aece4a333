#include "ferry/backends/dynamo/dynamo.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/convert.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/passes/elaborate.h"

namespace ferry {

absl::StatusOr<OnnxProgram> DynamoBackend::Export(
    const Program& source, const BackendOptions& options) const {
  constexpr int kFirstOpset = 18;
  if (options.opset < kFirstOpset || options.opset > onnx_backend::kLastOpset) {
    return absl::InvalidArgumentError(
        absl::StrCat("the dynamo backend writes opsets ", kFirstOpset, " to ",
                     onnx_backend::kLastOpset, ", not ", options.opset));
  }
  FERRY_ASSIGN_OR_RETURN(Program primitives, Elaborate(source));
  return onnx_backend::Convert(std::move(primitives), options.opset,
                               options.optimize);
}

}  // namespace ferry
