#ifndef FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_SIDE_OUTPUTS_H_
#define FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_SIDE_OUTPUTS_H_

// A fused node may also output a value from inside the pattern that it
// replaces, such as a residual sum or a grown cache. A rule replaces only its
// root, so it notes such values on the node, for a sweep after the rules.

#include <vector>

#include "ferry/backends/onnx/emitter.h"

namespace ferry::onnx_backend::contrib {

// The note: for each output, the earlier value that it equals, or null.
NamedArg SideOutputs(const std::vector<Value*>& equals);

// Has later nodes read the side outputs, and removes the notes and what is no
// longer read.
void UseSideOutputs(Block& graph);

}  // namespace ferry::onnx_backend::contrib

#endif  // FERRY_BACKENDS_ONNX_TARGETS_ONNXRUNTIME_SIDE_OUTPUTS_H_
