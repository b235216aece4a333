#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/targets/built_in.h"

namespace ferry::onnx_backend {

const Target& TensorRtTarget() {
  static const absl::NoDestructor target([] {
    Target result = PortableTarget();
    result.name = "tensorrt";
    return result;
  }());
  return *target;
}

}  // namespace ferry::onnx_backend
