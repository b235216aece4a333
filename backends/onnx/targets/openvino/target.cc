#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/targets/built_in.h"
#include "ferry/backends/onnx/targets/resize_by_products.h"

namespace ferry::onnx_backend {

const Target& OpenVinoTarget() {
  static const absl::NoDestructor target([] {
    Target result = {.name = "openvino", .device = "openvino"};
    result.workarounds.push_back(
        {.name = "antialiased-resize",
         .reason = "Resize ignores antialiasing",
         .seen_in = "OpenVINO 2026.5.1",
         .pattern = Op(kResize).With("antialias", 1),
         .rewrite = ResizeByProducts});
    return result;
  }());
  return *target;
}

}  // namespace ferry::onnx_backend
