#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/targets/built_in.h"

namespace ferry::onnx_backend {

const Target& OpenVinoTarget() {
  static const absl::NoDestructor target([] {
    Target result = PortableTarget();
    result.name = "openvino";
    return result;
  }());
  return *target;
}

}  // namespace ferry::onnx_backend
