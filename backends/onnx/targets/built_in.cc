#include "ferry/backends/onnx/targets/built_in.h"

namespace ferry::onnx_backend {

std::vector<const Target*> BuiltInTargets() {
  return {&PortableTarget(), &OnnxRuntimeTarget(), &OpenVinoTarget(),
          &TensorRtTarget(), &WebTarget()};
}

}  // namespace ferry::onnx_backend
